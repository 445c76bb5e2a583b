// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * replay CPUS SAMPLES COMMAND...: tapes the command's ring records, and plays them to the collector
 * as so many CPUs with so many samples each. It does so twice: into the session directory "one"
 * with one draining thread, and into "many" with as many as the collector likes. The rings are
 * filled and drained in turn, and only the draining of the second half of the samples is timed.
 */
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

#include "bench/tape.h"
#include "cli/cli.h"
#include "cli/launch.h"
#include "daemon/collector.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

/* As feeds.c gives them to 256 CPUs at 997 Hz. */
#define SAMPLE_RING_BYTES (4 * OP_MIB)
#define SIDEBAND_RING_BYTES (256 * OP_KIB)
#define POLL_MS 20

/* A collector on a command that has not been released. */
struct rig {
	struct settings settings;
	struct plan plan;
	struct cli_child child;
	struct directory directory;
	struct worker *worker;
	struct collector *collector;
};

struct job_size {
	size_t n_cpus, samples_each;
};

static void rig_release(struct rig *rig)
{
	cli_child_abandon(&rig->child);
	collector_destroy(rig->collector);
	worker_destroy(rig->worker);
	directory_close(&rig->directory);
	settings_release(&rig->settings);
}

static bool rig_init(struct rig *rig, const char *directory, const char *const *command,
		     struct op_error *err)
{
	struct collector_options options = {
		.settings = &rig->settings,
		.plan = &rig->plan,
		.target = TARGET_COMMAND,
		.store = { &rig->directory, .notices = cli_notices(true), .writer = "replay",
			   .command = command[0] },
		.setup_notices = cli_notices(false),
	};

	settings_init(&rig->settings);
	rig->settings.frequency_hz = PLAN_DEFAULT_HZ;
	if (!cli_child_start(&rig->child, command, err) ||
	    !plan_make(&rig->plan, &rig->settings, false, cli_notices(false), err) ||
	    !directory_create(&rig->directory, directory, err) || !worker_create(&rig->worker, err))
		return false;
	options.pid = rig->child.pid;
	options.store.worker = rig->worker;
	return collector_create(&options, &rig->collector, err);
}

static bool record(struct tape *tape, const char *const *command, struct op_error *err)
{
	OP_SCOPED(rig_release) struct rig rig = { 0 };
	int status = 0;

	if (!rig_init(&rig, "one", command, err) || !cli_child_release(&rig.child, &status, err))
		return false;
	while (rig.child.pid) {
		poll(&(struct pollfd){ collector_fd(rig.collector), POLLIN, 0 }, 1, POLL_MS);
		cli_child_wait(&rig.child, false, &status);
		if (!tape_take(tape, collector_counters(rig.collector)))
			return op_fail_memory(err);
	}
	tape_sort(tape);
	return (!status && tape->n_samples) ||
	       op_fail(err, OP_ERR_OS, "%s failed, or gave no samples", command[0]);
}

/* The collector owns it. */
static struct feed *add_feed(struct feeds *feeds, int cpu, size_t event, size_t bytes)
{
	const size_t page_bytes = (size_t)getpagesize();
	OP_SCOPED(op_drop_memory) struct feed *feed = calloc(1, sizeof(*feed));
	uint8_t *base;

	if (!feed || !op_reserve(feeds->items, feeds->capacity, feeds->count + 1))
		return NULL;
	base = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	if (base == MAP_FAILED)
		return NULL;
	/* The kernel's rings are in small pages. */
	madvise(base, page_bytes + bytes, MADV_NOHUGEPAGE);
	*feed = (struct feed){
		.ring = { .fd = -1,
			  .control = (void *)base,
			  .data = base + page_bytes,
			  .bytes = bytes },
		.cpu = cpu,
		.event = event,
		.period = feeds->items[1]->period,
	};
	return feeds->items[feeds->count++] = op_take(feed);
}

static uint64_t count_received(const struct collector *collector)
{
	struct tally tally = { 0 };

	collector_tally(collector, &tally);
	return tally.counts[ODB_COUNT_RECEIVED];
}

static void drain_in_turns(const char *name, struct collector *collector, const struct tape *tape,
			   struct player *players, const struct job_size *size)
{
	const uint64_t total = size->n_cpus * size->samples_each;
	uint64_t n_timed = 0, wall_ns = 0, cpu_ns = 0;

	for (uint64_t done = 0; done < total;) {
		const uint64_t before = done, filled_ns = op_now_ns();

		for (size_t i = 0; i < size->n_cpus; i++)
			tape_play(tape, &players[i], filled_ns);

		const uint64_t start_ns = op_now_ns();
		const uint64_t start_cpu_ns = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		collector_work(collector);
		done = count_received(collector);
		if (done <= total / 2)
			continue;
		n_timed += done - before;
		wall_ns += op_now_ns() - start_ns;
		cpu_ns += op_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns;
	}
	printf("%s: %" PRIu64 " samples in %" PRIu64 " ns, with %" PRIu64 " ns of CPU\n", name,
	       n_timed, wall_ns, cpu_ns);
}

static bool replay(const char *name, const struct tape *tape, const struct job_size *size,
		   struct op_error *err)
{
	OP_SCOPED(rig_release) struct rig rig = { 0 };
	struct player players[TAPE_MAX_CPUS];

	if (!rig_init(&rig, name, (const char *const[]){ "true", NULL }, err) ||
	    !collector_start(rig.collector, err))
		return false;
	for (size_t i = 0; i < size->n_cpus; i++) {
		struct feeds *feeds = &collector_counters(rig.collector)->feeds;

		players[i] =
			(struct player){ .samples_left = size->samples_each,
					 .samples_to_skip = i * tape->n_samples / size->n_cpus };
		players[i].sideband = add_feed(feeds, (int)i, FEED_SIDEBAND, SIDEBAND_RING_BYTES);
		players[i].samples = add_feed(feeds, (int)i, 0, SAMPLE_RING_BYTES);
		if (!players[i].sideband || !players[i].samples)
			return op_fail_memory(err);
	}
	drain_in_turns(name, rig.collector, tape, players, size);
	collector_stop(rig.collector, (struct completion){ 0 });
	return true;
}

int main(int argc, const char **argv)
{
	OP_SCOPED(tape_release) struct tape tape = { 0 };
	struct job_size size;
	struct op_error err;
	cpu_set_t one_cpu;

	if (argc < 4)
		return cli_failf("usage: replay CPUS SAMPLES COMMAND...");
	size = (struct job_size){ strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10) };
	if (!size.n_cpus || size.n_cpus > TAPE_MAX_CPUS)
		return cli_failf("the number of CPUs must be from 1 to %d", TAPE_MAX_CPUS);
	collector_prepare_process();
	if (!record(&tape, argv + 3, &err) || !replay("many", &tape, &size, &err))
		return cli_fail(&err);
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	if (sched_setaffinity(0, sizeof(one_cpu), &one_cpu) < 0)
		return cli_failf("cannot keep to one CPU: %m");
	return replay("one", &tape, &size, &err) ? 0 : cli_fail(&err);
}
