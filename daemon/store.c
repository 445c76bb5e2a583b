// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/store.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "libdb/origin.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

#define RETRY_NS OP_NS_PER_S

/* A signal handler has no other way to find the writer that the thread is using. */
static _Thread_local struct odb_writer *writer_in_use;

static void rescue(int number, siginfo_t *info, OP_UNUSED void *context)
{
	int saved = errno;

	if (!writer_in_use || !odb_writer_rescue(writer_in_use, info->si_addr))
		signal(number, SIG_DFL);
	errno = saved;
}

void store_catch_faults(void)
{
	struct sigaction action = { .sa_sigaction = rescue, .sa_flags = SA_SIGINFO };

	sigaction(SIGBUS, &action, NULL);
	signal(SIGXFSZ, SIG_IGN);
}

bool store_init(struct store *store, const struct store_options *options, const struct plan *plan,
		const struct settings *settings, struct op_error *err)
{
	store->options = *options;
	store->plan = plan;
	store->with_stacks = settings->depth;
	store->epochs.length_ns = settings->epochs.length_ns;
	odb_origin_describe(&store->origin, options->writer, options->command, &store->arena);
	return keeper_create(options->directory->images, settings, options->worker,
			     options->notices, &store->keeper, err);
}

void store_release(struct store *store)
{
	if (!store->keeper)
		return;
	if (store->live.writer)
		store_end_segment(store, true, (struct completion){ 0 });
	keeper_destroy(store->keeper);
	op_arena_release(&store->arena);
}

static uint32_t define_metric(const struct store *store, const struct event *event)
{
	const struct perf_event_attr *attr = &event->variants[0].attr;
	struct odb_metric metric = {
		.name = event->name,
		.description = event->description,
		.count = event->count,
		.frequency_hz = event->count ? 0 : store->plan->frequency_hz,
		.unit_mask = event->unit_mask,
		.unit_mask_description = event->unit_mask_description,
		.excludes_kernel = attr->exclude_kernel,
		.excludes_user = attr->exclude_user,
		.shape = store->with_stacks ? ODB_SHAPE_STACKS : ODB_SHAPE_FLAT,
		.n_columns = 2,
		.columns = { { ODB_COLUMN_WEIGHT, event->is_clock ? "ns" : "events",
			       ODB_MERGE_SUM },
			     { ODB_COLUMN_SAMPLES, "count", ODB_MERGE_SUM } },
	};

	return odb_writer_metric(store->live.writer, &metric);
}

static uint32_t define_time(const struct store *store, const char *name, const char *description)
{
	struct odb_metric metric = {
		.name = name,
		.description = description,
		.shape = store->with_stacks ? ODB_SHAPE_STACKS : ODB_SHAPE_FLAT,
		.n_columns = 1,
		.columns = { { "time", "ns", ODB_MERGE_SUM } },
	};

	return odb_writer_metric(store->live.writer, &metric);
}

static bool define_times(struct store *store)
{
	store->wall_metric = define_time(store, ODB_WALL_TIME, "Real time of each thread");
	store->off_cpu_metric = define_time(store, ODB_OFF_CPU_TIME, "Time blocked or runnable");
	return store->wall_metric && store->off_cpu_metric;
}

static bool define_events(struct store *store)
{
	const struct event_list *list = &store->plan->events;

	for (size_t i = 0; i < list->n_events; i++)
		if (!(store->metrics[i] = define_metric(store, &list->events[i])))
			return false;
	for (const struct event_ratio *from = list->ratios; from < list->ratios + list->n_ratios;
	     from++) {
		struct odb_ratio ratio = { .name = from->name,
					   .description = from->description,
					   .unit = from->unit,
					   .numerator = store->metrics[from->numerator],
					   .denominator = store->metrics[from->denominator],
					   .scale_milli = from->scale_milli };

		if (!odb_writer_ratio(store->live.writer, &ratio))
			return false;
	}
	return !store->plan->wall.is_wanted || define_times(store);
}

/* The first call gives every counter its room, so that a full disk can be told of. */
static bool write_counters(struct store *store)
{
	size_t n_events = store->plan->events.n_events;

	for (size_t i = 0; i < n_events; i++) {
		for (enum odb_count count = 0; count < ODB_COUNT_WAITS; count++) {
			uint64_t value = 0;

			/* Two events are one metric where the timer stands in for one of them. */
			for (size_t same = 0; same < n_events; same++)
				if (store->metrics[same] == store->metrics[i])
					value += store->tallies[same].counts[count] -
						 store->earlier[same].counts[count];
			if (!odb_writer_count(store->live.writer, store->metrics[i],
					      odb_count_info(count)->name, value))
				return false;
		}
	}
	for (enum odb_count count = ODB_COUNT_WAITS;
	     store->plan->wall.is_wanted && count < ODB_N_COUNTS; count++)
		if (!odb_writer_count(store->live.writer, 0, odb_count_info(count)->name,
				      store->tallies[0].counts[count] -
					      store->earlier[0].counts[count]))
			return false;
	odb_writer_set_end(store->live.writer, op_now_ns());
	memcpy(store->published, store->tallies, n_events * sizeof(*store->tallies));
	return true;
}

static bool create_segment(struct store *store, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int dir = directory_open_current(store->options.directory, err);

	if (dir < 0)
		return false;
	if (!odb_live_create(&store->live, dir, 0666, &store->origin, err))
		return op_fail_within(err, "%s", store->options.directory->path);
	writer_in_use = store->live.writer;
	store->generation++;
	if (define_events(store) && write_counters(store))
		return true;
	errno = odb_writer_error(store->live.writer);
	op_error_set_os(err, "cannot start a sample file in %s", store->options.directory->path);
	unlinkat(dir, store->live.name, 0);
	writer_in_use = NULL;
	odb_live_close(&store->live);
	return false;
}

bool store_begin_segment(struct store *store, struct op_error *err)
{
	store->origin.start_ns = op_now_ns();
	store->origin.start_real_ns = op_clock_ns(CLOCK_REALTIME);
	store->retry_ns = store->origin.start_ns + RETRY_NS;
	epochs_begin(&store->epochs, &store->origin);
	if (create_segment(store, err))
		return true;
	store->obstacle = *err;
	epochs_cancel(&store->epochs);
	return false;
}

struct segment_job {
	struct job job;
	struct odb_live live; /* Without its writer. */
	struct store_options options;
	struct completion completion;
	bool is_final; /* No later job will sync this file. */
	bool ok;
	struct op_error err;
};

static void run_sync(struct job *generic)
{
	struct segment_job *job = (struct segment_job *)generic;

	job->ok = odb_live_sync(&job->live, &job->err) &&
		  directory_sync(job->options.directory, &job->err);
}

static void run_seal(struct job *generic)
{
	struct segment_job *job = (struct segment_job *)generic;

	if (odb_live_seal(&job->live, &job->err)) {
		job->ok = directory_sync(job->options.directory, &job->err);
		return;
	}
	/* It stays as it is, which is larger but no less readable. */
	op_debug(job->options.notices, "%s", job->err.text);
	run_sync(generic);
}

static void finish_job(struct job *generic)
{
	struct segment_job *job = (struct segment_job *)generic;
	struct worker *worker = job->options.worker;

	if (job->completion.done)
		worker_complete(worker, job->completion, job->ok ? NULL : &job->err);
	else if (!job->ok && !generic->failure)
		op_warn(job->options.notices, "%s", job->err.text);
	job->completion.done = NULL;
	if (!job->ok && job->is_final && worker_postpone(worker, generic, &job->err, true))
		return;
	odb_live_close(&job->live);
	free(job);
}

/* NULL if @completion has been told why not. */
static struct segment_job *create_job(struct store *store, struct completion completion)
{
	struct segment_job *job = malloc(sizeof(*job));

	if (job)
		*job = (struct segment_job){ .job.finish = finish_job,
					     .options = store->options,
					     .completion = completion,
					     .ok = true };
	else if (completion.done)
		completion.done(completion.context, &(struct op_error){ .code = OP_ERR_MEMORY,
									.text = "out of memory" });
	return job;
}

static void fail_for_obstacle(const struct store *store, struct segment_job *job)
{
	job->err = store->obstacle;
	job->ok = op_fail_within(&job->err, "samples are being lost");
}

/* The job gets descriptors of its own, which share the file's lock. */
void store_sync(struct store *store, struct completion completion)
{
	struct segment_job *job = create_job(store, completion);

	if (!job)
		return;
	worker_resume(store->options.worker);
	if (store->live.writer || store_begin_segment(store, &job->err)) {
		job->live = store->live;
		job->live.writer = NULL;
		job->live.fd = fcntl(store->live.fd, F_DUPFD_CLOEXEC, 0);
		job->live.dir = fcntl(store->live.dir, F_DUPFD_CLOEXEC, 0);
		if (job->live.fd >= 0 && job->live.dir >= 0)
			job->job.run = run_sync;
		else
			job->ok = op_fail(
				&job->err, OP_ERR_LIMIT,
				"cannot make sure that %s is on disk: no file descriptor is left; raise \"ulimit -n\"",
				store->live.name);
	} else {
		fail_for_obstacle(store, job);
	}
	worker_submit(store->options.worker, &job->job);
}

/* The job takes over the descriptors, so it needs none. Without @run the file is just closed. */
static void end_segment(struct store *store, void (*run)(struct job *),
			struct completion completion)
{
	struct segment_job *job = create_job(store, completion);
	struct op_error err;

	if (store->live.writer)
		write_counters(store);
	/* What could not be written goes into the next one. */
	memcpy(store->earlier, store->published,
	       store->plan->events.n_events * sizeof(*store->earlier));
	writer_in_use = writer_in_use == store->live.writer ? NULL : writer_in_use;
	if (run && store->live.writer && job) {
		odb_writer_destroy(op_take(store->live.writer));
		job->live = store->live;
		job->job.run = run;
		job->is_final = true;
		store->live = (struct odb_live){ 0 };
	} else if (run && store->live.writer && !odb_live_sync(&store->live, &err)) {
		op_warn(store->options.notices, "%s", err.text);
	} else if (run && job && completion.done) {
		fail_for_obstacle(store, job);
	}
	odb_live_close(&store->live);
	store->generation++;
	if (job)
		worker_submit(store->options.worker, &job->job);
}

void store_end_segment(struct store *store, bool seal, struct completion completion)
{
	if (seal)
		worker_resume(store->options.worker);
	end_segment(store, seal ? run_seal : NULL, completion);
}

static void warn_of_room(struct store *store)
{
	bool is_short = false;

	for (size_t i = 0; i < store->plan->events.n_events; i++)
		is_short |= store->tallies[i].counts[ODB_COUNT_STORE_FULL] >
			    store->published[i].counts[ODB_COUNT_STORE_FULL];
	if (!is_short || store->has_warned_of_room)
		return;
	errno = odb_writer_error(store->live.writer);
	op_warn(store->options.notices,
		"samples are being lost: the sample file in %s cannot grow: %m",
		store->options.directory->path);
	store->has_warned_of_room = true;
}

void store_publish(struct store *store, bool check)
{
	struct op_error err;
	struct stat st;

	if (store->live.writer) {
		warn_of_room(store);
		if (write_counters(store) &&
		    (!check || fstat(store->live.fd, &st) < 0 || st.st_nlink))
			return;
		op_warn(store->options.notices,
			"the sample file %s was deleted or cannot be written", store->live.name);
		/* Sealing would map it, and fault as the writer did. */
		end_segment(store, run_sync, (struct completion){ 0 });
		op_error_set(&store->obstacle, OP_ERR_OS,
			     "the sample file was deleted or cannot be written");
	}
	if (op_now_ns() >= store->retry_ns && !store_begin_segment(store, &err))
		op_debug(store->options.notices, "%s", err.text);
}

uint32_t store_image(struct store *store, struct code *code)
{
	if (code->number.generation != store->generation || !code->number.value)
		code->number =
			(struct stored_number){ odb_writer_image(store->live.writer, &code->image),
						store->generation };
	return code->number.value;
}

uint32_t store_mapping(struct store *store, struct mapping *mapping, uint32_t pid,
		       uint64_t start_ns)
{
	struct code *code = mapping->code;
	uint32_t number;

	if (code->image.kind == ODB_IMAGE_ANONYMOUS) {
		struct odb_image own = { .kind = ODB_IMAGE_ANONYMOUS,
					 .path = code->image.path,
					 .tgid = pid,
					 .process_start_ns = start_ns,
					 .start = mapping->range.start,
					 .end = mapping->range.end };

		number = odb_writer_image(store->live.writer, &own);
	} else {
		number = store_image(store, code);
	}
	if (!number)
		return 0;
	mapping->number = (struct stored_number){ number, store->generation };
	if (code->kept_generation != store->generation)
		keeper_keep(store->keeper, code);
	code->kept_generation = store->generation;
	return number;
}
