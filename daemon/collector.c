// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/collector.h"

#include <fcntl.h>
#include <malloc.h>

#include "broker/broker.h"
#include "daemon/drain.h"
#include "daemon/jits.h"
#include "daemon/pace.h"
#include "daemon/quota.h"
#include "daemon/switches.h"
#include "libutil/account.h"
#include "libutil/scoped.h"
#include "libutil/times.h"

/* How far a report beside the collector may lag. */
#define TICK_NS (250 * OP_NS_PER_MS)
/* Waking up costs as much as hundreds of flat samples, so it is put off if only those come. */
#define SLOW_TICK_NS OP_NS_PER_S
#define CALM_AFTER_NS OP_NS_PER_S
/* A tick that is only this part of its period away is taken along, to save waking up for it. */
#define EARLY_PART 3
#define NAP_NS (3 * OP_NS_PER_MS)
#define SLOW_NAP_NS (250 * OP_NS_PER_MS)
#define CHECK_NS OP_NS_PER_S
/* Unwind rules go when they have been idle for so long, and all of them after so many rounds. */
#define EVICTION_NS OP_NS_PER_MINUTE
#define EVICTIONS_IN_CYCLE 60
/* How long to wait for news of JIT code while the rings fill, and once they no longer do. */
#define JIT_PATIENCE_MS 40
#define JIT_LAST_PATIENCE_MS 10000
#define JIT_HURRY_NS (2 * OP_NS_PER_MS)
/* While waits come without stacks, sleeping threads are looked at this often, so many at a time. */
#define PEEK_NS (7 * OP_NS_PER_MS)
#define PEEKS_IN_ROUND 16

struct collector {
	struct counters counters;
	struct files files;
	struct tasks tasks;
	struct kernel kernel;
	struct cgroups cgroups;
	struct store store;
	struct jits jits;
	const struct op_notices *notices;
	int cgroup_fd;
	uint64_t n_uevents;
	bool is_watched;
	uint64_t tick_ns, last_news_ns;
	uint64_t next_tick_ns, next_check_ns, next_peek_ns, next_eviction_ns;
	unsigned n_evictions;
	struct pace pace;
	bool is_peeking;
	struct attributor attributor;
	struct waits waits;
	struct drain drain;
};

void collector_prepare_process(void)
{
	store_catch_faults();
	op_raise_limit(RLIMIT_NOFILE);
	op_raise_limit(RLIMIT_MEMLOCK);
}

static bool set_up(struct collector *collector, const struct collector_options *options,
		   struct op_error *err)
{
	const struct settings *settings = options->settings;
	struct target target = { .kind = options->target,
				 .pid = options->pid,
				 .cgroup_fd = -1,
				 .with_family = options->with_family };

	collector->notices = collector->files.notices = options->store.notices;
	collector->cgroup_fd = -1;
	collector->is_watched = options->is_watched;
	collector->last_news_ns = op_now_ns();
	collector->pace.nap_ns = options->plan->is_slow ? SLOW_NAP_NS : NAP_NS;
	collector->files.are_seldom_sampled = options->plan->is_slow;
	collector->next_eviction_ns = op_now_ns() + EVICTION_NS;
	if (options->target == TARGET_SYSTEM)
		quota_enable(collector->notices);
	tasks_init(&collector->tasks, &collector->files);
	collector->jits = (struct jits){ .store = &collector->store,
					 .tasks = &collector->tasks,
					 .limit_bytes = settings_kept_bytes(settings) };
	collector->tasks.jits = &collector->jits;
	cgroups_init(&collector->cgroups);
	collector->attributor.settings = settings;
	collector->attributor.tasks = &collector->tasks;
	collector->attributor.kernel = &collector->kernel;
	collector->attributor.cgroups = &collector->cgroups;
	collector->attributor.store = &collector->store;
	collector->drain.counters = &collector->counters;
	collector->drain.attributor = &collector->attributor;
	collector->drain.waits = options->plan->wall.is_wanted ? &collector->waits : NULL;
	waits_init(&collector->waits, &collector->attributor, &collector->counters);
	if (options->target != TARGET_COMMAND && !procfs_is_ours())
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "/proc does not show this pid namespace; mount one that does, as "
			       "\"unshare --mount-proc\" would");
	if (settings->cgroup) {
		collector->cgroup_fd = cgroups_open(&collector->cgroups, settings->cgroup, err);
		if (collector->cgroup_fd < 0)
			return false;
		target.cgroup_fd = collector->cgroup_fd;
	}
	return attributor_init(&collector->attributor, err) &&
	       kernel_init(&collector->kernel, settings->vmlinux, options->setup_notices, err) &&
	       counters_open(&collector->counters, options->plan, settings, &target,
			     options->setup_notices, err) &&
	       store_init(&collector->store, &options->store, options->plan, settings, err);
}

bool collector_create(const struct collector_options *options, struct collector **ret,
		      struct op_error *err)
{
	OP_SCOPED(id_list_release) struct id_list family = { 0 };
	struct collector *collector = calloc(1, sizeof(*collector));

	if (!collector)
		return op_fail_memory(err);
	if (!set_up(collector, options, err)) {
		collector_destroy(collector);
		return false;
	}
	/* The side band is running, so nothing falls between what is read here and its records. */
	if (options->target == TARGET_COMMAND)
		tasks_expect_exec(&collector->tasks, options->pid);
	else if (options->with_family && procfs_list_family(options->pid, &family))
		for (size_t i = 0; i < family.count; i++)
			tasks_scan(&collector->tasks, family.ids[i]);
	else
		tasks_scan(&collector->tasks, options->target == TARGET_SYSTEM ? 0 : options->pid);
	*ret = collector;
	return true;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	store_release(&collector->store);
	drain_release(&collector->drain);
	waits_release(&collector->waits);
	counters_close(&collector->counters);
	attributor_release(&collector->attributor);
	tasks_release(&collector->tasks);
	jits_release(&collector->jits);
	files_release(&collector->files);
	kernel_release(&collector->kernel);
	cgroups_release(&collector->cgroups);
	op_drop_fd(&collector->cgroup_fd);
	free(collector);
}

bool collector_start(struct collector *collector, struct op_error *err)
{
	if (!store_begin_segment(&collector->store, err))
		return false;
	broker_hasten();
	counters_start(&collector->counters);
	if (collector->drain.waits)
		waits_start(collector->drain.waits, tasks_now_ns(&collector->tasks));
	return true;
}

/* A service manager removes a cgroup and makes it anew at each restart. True if that happened. */
static bool follow_cgroup(struct collector *collector)
{
	const char *path = collector->attributor.settings->cgroup;
	struct op_error ignored;
	OP_SCOPED(op_drop_fd)
	int fd = path ? cgroups_open(&collector->cgroups, path, &ignored) : -1;
	struct stat old, new;

	if (fd < 0 || fstat(fd, &new) < 0 || fstat(collector->cgroup_fd, &old) < 0 ||
	    new.st_ino == old.st_ino || dup3(fd, collector->cgroup_fd, O_CLOEXEC) < 0)
		return false;
	op_inform(collector->notices,
		  "the cgroup %s has been made anew, and is sampled from now on", path);
	return true;
}

static void evict(struct collector *collector, uint64_t now_ns)
{
	tasks_evict_rules(&collector->tasks, ++collector->n_evictions % EVICTIONS_IN_CYCLE == 0);
	malloc_trim(0);
	collector->next_eviction_ns = now_ns + EVICTION_NS;
}

static void drain(struct collector *collector)
{
	files_begin_round(&collector->files, collector->pace.nap_until_ns);
	collector->pace.nap_until_ns = 0;
	drain_rings(&collector->drain);
	jits_hurry(&collector->jits);
	collector->store.tallies[0].counts[ODB_COUNT_REFUSED] +=
		quota_take_refusals() + collector->files.n_missed;
	collector->files.n_missed = 0;
	if (collector->drain.sideband_bytes)
		collector->last_news_ns = op_now_ns();
	/* Without privilege, a library that is deleted once it is loaded cannot be opened later. */
	if (collector->counters.target.kind == TARGET_SYSTEM)
		pace_note_drain(&collector->pace, op_now_ns(), collector->drain.sideband_bytes,
				collector->counters.feeds.sideband_ring_bytes);
}

static void tick(struct collector *collector, bool check)
{
	struct counters *counters = &collector->counters;
	uint32_t tid = collector->attributor.puzzling_tid;

	if (check && counters_are_worth_reading(counters))
		counters_read(counters, collector->store.tallies);
	if (check && counters_follow_cpus(counters, follow_cgroup(collector), collector->notices))
		tasks_distrust(&collector->tasks);
	counters_vary(counters, tasks_now_ns(&collector->tasks));
	if (tid)
		tasks_reconsider(&collector->tasks, tid);
	collector->attributor.puzzling_tid = 0;
	if (check && collector->drain.waits)
		waits_settle(collector->drain.waits, collector->drain.horizon_ns, false);
	tasks_sweep(&collector->tasks, collector->drain.horizon_ns);
	jits_tick(&collector->jits, collector->drain.horizon_ns);
	files_sweep(&collector->files);
	store_publish(&collector->store, check);
}

static void follow_waits(struct collector *collector, uint64_t now_ns)
{
	collector->is_peeking = switches_pace(&collector->counters, collector->drain.horizon_ns);
	if (now_ns < collector->next_peek_ns)
		return;
	waits_peek(collector->drain.waits, PEEKS_IN_ROUND);
	collector->next_peek_ns = now_ns + PEEK_NS;
}

static bool is_calm(const struct collector *collector, uint64_t now_ns)
{
	return now_ns > collector->last_news_ns + CALM_AFTER_NS && !collector->is_watched &&
	       !collector->drain.waits && LIST_EMPTY(&collector->jits.processes);
}

void collector_work(struct collector *collector)
{
	uint64_t now_ns = op_now_ns();
	bool is_due = now_ns + collector->tick_ns / EARLY_PART >= collector->next_tick_ns;
	bool check;

	if (is_due && kernel_notice_changes(&collector->kernel) != collector->n_uevents) {
		collector->n_uevents = collector->kernel.n_uevents;
		collector->next_check_ns = 0;
	}
	drain(collector);
	if (collector->drain.waits)
		follow_waits(collector, now_ns);
	collector->tick_ns = collector->counters.plan->is_slow || is_calm(collector, now_ns)
				     ? SLOW_TICK_NS
				     : TICK_NS;
	collector->next_tick_ns = OP_MIN(collector->next_tick_ns, now_ns + collector->tick_ns);
	if (!is_due)
		return;
	check = now_ns + collector->tick_ns / EARLY_PART >= collector->next_check_ns;
	tick(collector, check);
	collector->next_tick_ns = now_ns + collector->tick_ns;
	if (check)
		collector->next_check_ns = now_ns + CHECK_NS;
	if (now_ns >= collector->next_eviction_ns)
		evict(collector, now_ns);
}

int collector_fd(const struct collector *collector)
{
	const struct feeds *feeds = &collector->counters.feeds;

	return collector->pace.nap_until_ns ? feeds->samples_epoll_fd : feeds->epoll_fd;
}

int collector_timeout_ms(const struct collector *collector)
{
	uint64_t now_ns = op_now_ns();
	uint64_t due_ns = OP_MIN(collector->next_tick_ns,
				 collector->is_peeking ? collector->next_peek_ns : UINT64_MAX);

	due_ns = OP_MIN(due_ns, collector->pace.nap_until_ns ?: UINT64_MAX);
	due_ns = OP_MIN(due_ns, collector->store.epochs.due_ns);
	due_ns = OP_MIN(due_ns, collector->jits.is_urgent ? now_ns + JIT_HURRY_NS : UINT64_MAX);
	return now_ns < due_ns ? (int)((due_ns - now_ns) / OP_NS_PER_MS) + 1 : 0;
}

void collector_flush(struct collector *collector)
{
	counters_read(&collector->counters, collector->store.tallies);
	drain(collector);
	if (collector->drain.waits) {
		waits_peek(collector->drain.waits, SIZE_MAX);
		drain(collector);
		waits_settle(collector->drain.waits, collector->drain.horizon_ns, true);
	}
	store_publish(&collector->store, true);
}

void collector_convert(struct collector *collector)
{
	jits_flush(&collector->jits, collector->drain.horizon_ns, JIT_PATIENCE_MS);
}

/* On a full disk, a reset or expiry is what makes room, and the store keeps trying. */
static void renew_segment(struct collector *collector, bool seal)
{
	struct op_error err;

	store_end_segment(&collector->store, seal, (struct completion){ 0 });
	if (!store_begin_segment(&collector->store, &err))
		op_warn(collector->notices, "%s", err.text);
}

bool collector_turn_epoch(struct collector *collector)
{
	if (!epochs_is_over(&collector->store.epochs, op_now_ns(), op_clock_ns(CLOCK_REALTIME)))
		return false;
	/* The counters run on: what is taken meanwhile waits in the rings for the next epoch. */
	collector_flush(collector);
	collector_convert(collector);
	renew_segment(collector, true);
	return true;
}

bool collector_replace_current(struct collector *collector, const struct directory *directory,
			       const char *name, struct op_error *err)
{
	if (collector)
		collector_flush(collector);
	if (collector && name)
		collector_convert(collector);
	if (name ? !directory_save(directory, name, err)
		 : !directory_discard(directory, ODB_CURRENT, err))
		return false;
	if (collector)
		renew_segment(collector, name);
	return true;
}

void collector_stop(struct collector *collector, struct completion completion)
{
	/* Once the switches are no longer told, a peek could not be checked. */
	if (collector->drain.waits) {
		drain(collector);
		waits_peek(collector->drain.waits, SIZE_MAX);
		collector->waits.stop_ns = tasks_now_ns(&collector->tasks);
	}
	counters_stop(&collector->counters);
	collector_flush(collector);
	if (collector->counters.target.kind != TARGET_SYSTEM && collector->tasks.shielded_comm[0])
		op_warn(collector->notices,
			"%s was not sampled, nor what it started: the kernel shields a program that gains privilege or may not be read; run operf as root, with --system-wide if need be",
			collector->tasks.shielded_comm);
	jits_flush(&collector->jits, collector->drain.horizon_ns, JIT_LAST_PATIENCE_MS);
	store_end_segment(&collector->store, true, completion);
}

struct store *collector_store(struct collector *collector)
{
	return &collector->store;
}

struct counters *collector_counters(struct collector *collector)
{
	return &collector->counters;
}

void collector_tally(const struct collector *collector, struct tally *sum)
{
	for (size_t i = 0; i < collector->store.plan->events.n_events; i++)
		tally_add(sum, &collector->store.tallies[i], 1);
}

uint64_t collector_ring_bytes(const struct collector *collector)
{
	return feeds_total_bytes(&collector->counters.feeds);
}

bool collector_target_has_ended(struct collector *collector)
{
	return counters_target_has_ended(&collector->counters);
}

size_t collector_count_processes(const struct collector *collector)
{
	return tasks_count_living_processes(&collector->tasks);
}
