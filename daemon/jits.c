// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jits.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

#include "daemon/jit_convert.h"
#include "daemon/jit_follow.h"
#include "daemon/jit_sites.h"
#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/text.h"

#define ID_BYTES 20
/* How far samples can be out of order. */
#define DISORDER_NS OP_NS_PER_S
/* Past this, details would overflow, so the process goes on as a new one. */
#define MAX_AGE_NS ((UINT32_MAX - 1000000ULL) * ODB_DETAIL_NS)
/* A process that has no dump to follow, or is idle, is looked at this often. */
#define SLOW_LOOK_NS OP_NS_PER_S
#define TURN_NS (3 * OP_NS_PER_S)
/* Conversions that nobody asked for let reports beside the collector have names. */
#define FIRST_CONVERSION_NS (200 * OP_NS_PER_MS)
#define MAX_CONVERSION_GAP_NS (600 * OP_NS_PER_S)
/* The bytes of changed code that one tick works through, and the most that one change has. */
#define CHANGE_BUDGET_BYTES (8 * OP_MIB)

struct jit_process {
	struct job look;
	unsigned refs;
	LIST_ENTRY(jit_process) link;
	struct jits *jits;
	uint32_t serial;
	struct odb_image image; /* Its time base is 0 until the first sample. */
	char program[NAME_MAX + 1];
	struct jit_sites sites;
	struct code *marker;
	bool has_new_marker; /* No look has started since it was mapped. */
	bool has_new_samples, wants_look, is_looking, has_ended, has_warned_of_lag;
	bool has_times, lags; /* As of the last look. */
	uint64_t looked_ns, convert_ns, end_real_ns;
	size_t n_applied;
	struct job *postponed; /* A conversion; one is enough. */
	struct quota_claim claim;
	bool has_been_struck;

	/* The scout's while it is looking. */
	struct jit_files files;
	struct jit_follower follower;
	struct code *marker_in_use;

	struct jit_history history; /* The store's worker's. */
};

struct convert_job {
	struct job job;
	struct jit_process *process;
	struct jit_conversion conversion;
	struct worker *worker;
	struct op_error shortage;
};

static void drop_process(struct jit_process *process)
{
	if (--process->refs)
		return;
	jit_files_release(&process->files);
	jit_follower_release(&process->follower);
	jit_sites_release(&process->sites);
	code_drop(process->marker);
	quota_release(&process->claim);
	free(process);
}

void jits_release(struct jits *jits)
{
	worker_destroy(jits->scout);
	for (struct jit_process *process = LIST_FIRST(&jits->processes), *next; process;
	     process = next) {
		next = LIST_NEXT(process, link);
		drop_process(process);
	}
	jit_recent_release(&jits->recent);
}

static void run_look(struct job *job)
{
	struct jit_process *process = (struct jit_process *)job;

	jit_files_search(&process->files, process->marker_in_use);
	if (process->follower.since_ns)
		jit_follower_read(&process->follower, &process->files, process->looked_ns);
}

static void finish_look(struct job *job)
{
	struct jit_process *process = (struct jit_process *)job;

	code_drop(process->marker_in_use);
	process->is_looking = false;
	if (process->files.is_abandoned && !process->has_been_struck)
		quota_strike(process->claim.quota);
	process->has_been_struck = process->files.is_abandoned;
	process->has_times = process->follower.has_times;
	process->lags = process->follower.lags;
	process->wants_look |= process->follower.has_more;
}

/* Only when it is not looking, and all changes have been applied. */
static void look(struct jit_process *process)
{
	process->look = (struct job){ .run = run_look, .finish = finish_look };
	process->marker_in_use = code_hold(process->marker);
	process->follower.since_ns = process->image.time_base_ns;
	process->looked_ns = tasks_now_ns(process->jits->tasks);
	process->n_applied = 0;
	process->wants_look = process->has_new_samples = process->has_new_marker = false;
	process->is_looking = true;
	worker_submit(process->jits->scout, &process->look);
}

static struct jit_process *obtain(struct jits *jits, struct process *owner)
{
	struct jit_process *process = owner->jit;
	struct op_error ignored;
	struct quota_turn turn;

	if (process || !quota_begin(&turn, owner->pid) ||
	    !quota_has_room(turn.quota, JIT_MAX_DESCRIPTORS) ||
	    (!jits->scout && !worker_create(&jits->scout, &ignored)))
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || getrandom(process->image.binary.id.bytes, ID_BYTES, 0) != ID_BYTES) {
		free(process);
		return NULL;
	}
	process->refs = 1;
	process->claim = quota_claim(turn.quota, JIT_MAX_DESCRIPTORS, 0);
	process->jits = jits;
	process->serial = ++jits->last_serial;
	process->image.kind = ODB_IMAGE_ANONYMOUS;
	process->image.binary.id.kind = OP_ID_BUILD;
	process->image.binary.id.len = ID_BYTES;
	process->image.tgid = owner->pid;
	process->image.process_start_ns = owner->start_ns;
	process->image.program = process->program;
	op_copy_text(process->program, sizeof(process->program),
		     owner->program ? op_base_name(owner->program->image.path) : owner->comm);
	jit_files_init(&process->files, owner->pid, owner->start_ns, jits->store->options.notices);
	for (size_t i = 0; i < owner->maps.count; i++) {
		struct mapping *mapping = &owner->maps.items[i];

		mapping->number.generation = 0;
		if (!process->marker && jit_is_marker(mapping->code->image.path))
			process->marker = code_hold(mapping->code);
	}
	LIST_INSERT_HEAD(&jits->processes, process, link);
	look(process);
	quota_end(&turn, false);
	return owner->jit = process;
}

void jits_note_end(struct process *owner, uint64_t time_ns)
{
	struct jit_process *process = owner->jit;

	if (!process)
		return;
	owner->jit = NULL;
	process->has_ended = true;
	process->wants_look = process->image.time_base_ns;
	if (time_ns)
		process->end_real_ns = op_clock_ns(CLOCK_REALTIME) -
				       (tasks_now_ns(process->jits->tasks) - time_ns);
}

static uint32_t as_detail(const struct jit_process *process, uint64_t time_ns)
{
	uint64_t base_ns = process->image.time_base_ns;

	return OP_MIN((OP_MAX(time_ns, base_ns) - base_ns) / ODB_DETAIL_NS + 1, UINT32_MAX);
}

static uint32_t detail_at(void *context, uint64_t address, uint64_t time_ns)
{
	struct jit_process *process = context;

	return jit_sites_detail(&process->sites, address, as_detail(process, time_ns));
}

static struct jit_process *begin_sampling(struct jits *jits, struct process *owner,
					  uint64_t time_ns)
{
	struct jit_process *process;

	if (owner->jit && owner->jit->image.time_base_ns)
		jits_note_end(owner, 0);
	process = obtain(jits, owner);
	if (process) {
		process->image.time_base_ns = time_ns - OP_MIN(time_ns - 1, DISORDER_NS);
		process->convert_ns = time_ns + FIRST_CONVERSION_NS;
	}
	return process;
}

uint32_t jits_detail(struct jits *jits, struct process *owner, struct mapping *mapping,
		     uint64_t address, uint64_t time_ns)
{
	struct jit_process *process = owner->jit;
	struct store *store = jits->store;

	if (op_unlikely(!process || !process->image.time_base_ns ||
			time_ns > process->image.time_base_ns + MAX_AGE_NS)) {
		process = begin_sampling(jits, owner, time_ns);
		if (!process)
			return 0;
	}
	if (op_unlikely(mapping->number.generation != store->generation)) {
		struct odb_image image = process->image;

		image.path = mapping->code->image.path;
		image.start = mapping->range.start;
		image.end = mapping->range.end;
		mapping->number.value = odb_writer_image(store->live.writer, &image);
		if (!mapping->number.value)
			return 0;
		mapping->number.generation = store->generation;
	}
	process->has_new_samples = true;
	/* A young process may have a dump that has not been found yet. */
	if (process->has_times || time_ns < process->image.time_base_ns + 3 * SLOW_LOOK_NS)
		jits->in_hand = process->serial;
	return detail_at(process, address, time_ns);
}

static void follow_store(struct jits *jits)
{
	if (op_likely(jits->recent_generation == jits->store->generation))
		return;
	jit_recent_release(&jits->recent);
	jits->recent_generation = jits->store->generation;
}

void jits_note_sample(struct jits *jits, const struct odb_sample *sample, uint64_t time_ns)
{
	follow_store(jits);
	jit_recent_add(&jits->recent, jits->in_hand, time_ns, sample);
}

static void revise(struct jit_process *process, uint64_t since_ns)
{
	struct jits *jits = process->jits;

	follow_store(jits);
	if (!jits->store->live.writer)
		return;
	if (since_ns < jits->recent.forgotten_ns && process->lags && !process->has_warned_of_lag) {
		op_warn(jits->store->options.notices,
			"process %u held back its JIT dump for long, so some samples in code that it "
			"replaced meanwhile may have the name of the earlier code",
			process->image.tgid);
		process->has_warned_of_lag = true;
	}
	jit_recent_revise(&jits->recent,
			  &(struct jit_revision){ process->serial, since_ns, detail_at, process },
			  jits->store->live.writer);
}

/* A change waits until the samples before it are in, since it only affects sampled sites. */
static void apply_changes(struct jit_process *process, uint64_t horizon_ns)
{
	const struct jit_follower *follower = &process->follower;
	uint64_t since_ns = UINT64_MAX;

	for (uint64_t spent = 0;
	     process->n_applied < follower->n_changes && spent < CHANGE_BUDGET_BYTES;
	     process->n_applied++) {
		const struct jit_change *change = &follower->changes[process->n_applied];
		uint64_t size = OP_MIN(change->size, CHANGE_BUDGET_BYTES);

		if (change->time_ns > horizon_ns)
			break;
		spent += size + JIT_SITE_BYTES;
		if (change->address <= INT64_MAX &&
		    jit_sites_change(&process->sites, change->address, size,
				     as_detail(process, change->time_ns)))
			since_ns = OP_MIN(since_ns, change->time_ns);
	}
	if (since_ns != UINT64_MAX)
		revise(process, since_ns);
}

/* Does what is next for the process. True if that is nothing, up to @horizon_ns. */
static bool advance(struct jit_process *process, uint64_t horizon_ns)
{
	const struct jit_follower *follower = &process->follower;

	if (process->is_looking)
		return false;
	apply_changes(process, horizon_ns);
	if (process->n_applied < follower->n_changes)
		return follower->changes[process->n_applied].time_ns > horizon_ns;
	if (process->wants_look)
		look(process);
	return !process->is_looking;
}

void jits_note_mapping(struct jits *jits, struct process *owner, struct code *code)
{
	const bool is_marker = jit_is_marker(code->image.path);
	struct jit_process *process =
		is_marker || code->image.kind == ODB_IMAGE_ANONYMOUS ? obtain(jits, owner) : NULL;

	if (!process || !is_marker || process->marker == code)
		return;
	code_drop(process->marker);
	process->marker = code_hold(code);
	process->wants_look = process->has_new_marker = jits->is_urgent = true;
}

void jits_hurry(struct jits *jits)
{
	if (!jits->is_urgent)
		return;
	jits->is_urgent = false;
	worker_collect(jits->scout);
	for (struct jit_process *process = LIST_FIRST(&jits->processes); process;
	     process = LIST_NEXT(process, link)) {
		if (process->has_new_marker)
			advance(process, 0);
		jits->is_urgent |= process->has_new_marker && process->is_looking;
	}
}

static void run_conversion(struct job *generic)
{
	struct convert_job *job = (struct convert_job *)generic;
	struct quota *quota = job->process->claim.quota;
	const uint64_t start_ns = op_now_ns();

	if (quota_may_convert(quota)) {
		jit_convert(&job->conversion, &job->process->history);
		quota_note_conversion(quota, start_ns);
		job->shortage = job->process->history.shortage;
	} else if (!job->conversion.is_interim) {
		op_warn(job->conversion.notices,
			"the JIT code of process %u is not converted: its user's dumps have taken more than their share of time",
			job->process->image.tgid);
	}
}

static void finish_conversion(struct job *generic)
{
	struct convert_job *job = (struct convert_job *)generic;
	struct jit_process *process = job->process;

	if (process->postponed == generic)
		process->postponed = NULL;
	if (job->shortage.code && !job->conversion.is_interim && !process->postponed &&
	    worker_postpone(job->worker, generic, &job->shortage, false)) {
		process->postponed = generic;
		return;
	}
	drop_process(process);
	free(job);
}

static void convert(struct jit_process *process, bool is_interim)
{
	const struct store_options *options = &process->jits->store->options;
	struct convert_job *job;

	if (!process->image.time_base_ns || !process->files.count)
		return;
	job = malloc(sizeof(*job));
	if (!job) {
		op_warn(options->notices, "the JIT code of process %u: out of memory",
			process->image.tgid);
		return;
	}
	process->refs++;
	*job = (struct convert_job){ { .run = run_conversion, .finish = finish_conversion },
				     process,
				     { .files = &process->files,
				       .id = process->image.binary.id,
				       .images = options->directory->images,
				       .limit_bytes = process->jits->limit_bytes,
				       .end_real_ns = process->end_real_ns,
				       .is_interim = is_interim,
				       .notices = options->notices },
				     .worker = options->worker };
	worker_submit(options->worker, &job->job);
}

static void tick_process(struct jit_process *process, uint64_t horizon_ns)
{
	const uint64_t age_ns = horizon_ns - process->image.time_base_ns;
	const bool is_eager = process->has_times || age_ns < 3 * SLOW_LOOK_NS;

	if (!process->has_ended && ((process->has_new_samples && is_eager) ||
				    ((process->has_new_samples || process->lags) &&
				     horizon_ns > process->looked_ns + SLOW_LOOK_NS)))
		process->wants_look = true;
	if (advance(process, horizon_ns) && process->has_ended) {
		convert(process, false);
		LIST_REMOVE(process, link);
		drop_process(process);
	} else if (process->convert_ns && horizon_ns > process->convert_ns &&
		   process->files.count) {
		convert(process, true);
		process->convert_ns = horizon_ns + OP_MIN(age_ns, MAX_CONVERSION_GAP_NS);
	}
}

void jits_tick(struct jits *jits, uint64_t horizon_ns)
{
	bool lags = false;

	if (LIST_EMPTY(&jits->processes))
		return;
	worker_collect(jits->scout);
	for (struct jit_process *process = LIST_FIRST(&jits->processes), *next; process;
	     process = next) {
		next = LIST_NEXT(process, link);
		lags |= process->lags || (process->is_looking && process->has_times);
		tick_process(process, horizon_ns);
	}
	if (LIST_EMPTY(&jits->processes)) {
		jit_recent_release(&jits->recent);
	} else if (!lags && horizon_ns > jits->turned_ns + TURN_NS) {
		jit_recent_turn(&jits->recent);
		jits->turned_ns = horizon_ns;
	}
}

void jits_flush(struct jits *jits, uint64_t horizon_ns, unsigned patience_ms)
{
	const uint64_t deadline_ns = op_now_ns() + patience_ms * OP_NS_PER_MS;
	struct jit_process *process;
	bool is_done = LIST_EMPTY(&jits->processes);

	LIST_FOREACH(process, &jits->processes, link)
	process->wants_look |= !!process->image.time_base_ns;
	while (!is_done && op_now_ns() < deadline_ns) {
		worker_collect(jits->scout);
		is_done = true;
		LIST_FOREACH(process, &jits->processes, link)
		is_done &= advance(process, horizon_ns);
		if (!is_done)
			poll(&(struct pollfd){ .fd = worker_fd(jits->scout), .events = POLLIN }, 1,
			     1);
	}
	LIST_FOREACH(process, &jits->processes, link)
	convert(process, false);
}
