// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/attribute.h"

#include "daemon/jits.h"
#include "libutil/file.h"

bool attributor_init(struct attributor *attributor, struct op_error *err)
{
	attributor->max_kernel_frames =
		op_read_number("/proc/sys/kernel/perf_event_max_stack", 127);
	attributor->sees_idle_task = procfs_is_first_pid_namespace();
	attributor->unknown.code = code_create(ODB_IMAGE_UNKNOWN, "[unknown]", NULL);
	return attributor->unknown.code || op_fail_memory(err);
}

void attributor_release(struct attributor *attributor)
{
	code_drop(attributor->unknown.code);
}

static void open_mapping(struct attributor *attributor, struct mapping *mapping)
{
	files_open(attributor->tasks->files, mapping->code, attributor->process->pid,
		   mapping->range.start, mapping->range.end);
}

struct mapping *attributor_find_user(struct attributor *attributor, uint64_t address)
{
	struct mapping *mapping = maps_find(&attributor->process->maps, address);

	if (mapping && op_unlikely(mapping->code->is_unopened))
		open_mapping(attributor, mapping);
	return mapping && op_unlikely(mapping->code->is_unopened) ? NULL : mapping;
}

static const struct unwind_mapping *find_for_unwinder(void *attributor, uint64_t address)
{
	struct mapping *mapping = attributor_find_user(attributor, address);
	struct op_error ignored;
	struct code *code;

	if (!mapping || op_likely(mapping->range.table))
		return (struct unwind_mapping *)mapping;
	code = mapping->code;
	if (code->fd >= 0 && !code->table) {
		if (!unwind_table_create(code->fd, &code->image.binary, &code->table, &ignored))
			return NULL;
		unwind_table_use_inflater(code->table, &unwind_standard_inflater);
	}
	code->is_table_used = true;
	mapping->range.table = code->table;
	return &mapping->range;
}

static inline bool push_frame(struct attributor *attributor, struct mapping *mapping,
			      uint64_t address, bool is_return)
{
	struct process *process = attributor->process;
	enum odb_image_kind kind = mapping->code->image.kind;
	uint64_t offset = address - mapping->range.start + mapping->range.offset;
	uint32_t detail = 0;

	if (kind == ODB_IMAGE_ANONYMOUS && process)
		detail = jits_detail(attributor->tasks->jits, process, mapping, address - is_return,
				     attributor->time_ns);
	if (op_unlikely(mapping->number.generation != attributor->store->generation) &&
	    !store_mapping(attributor->store, mapping, process ? process->pid : 0,
			   process ? process->start_ns : 0))
		return false;
	if (kind == ODB_IMAGE_ANONYMOUS)
		offset = address;
	/* Where the start of kernel code is not known, the offset would be a raw address. */
	else if (kind == ODB_IMAGE_UNKNOWN || !mapping->range.end)
		offset = is_return = 0;
	attributor->frames[attributor->n_frames++] = (struct odb_frame){
		.offset = offset,
		.image = mapping->number.value,
		.detail = detail,
		.flags = is_return ? ODB_FRAME_RETURN : 0,
	};
	return true;
}

bool attributor_push(struct attributor *attributor, struct mapping *mapping, uint64_t address,
		     bool is_return)
{
	return push_frame(attributor, mapping, address, is_return);
}

static bool push_kernel_callers(struct attributor *attributor, const struct sample *sample,
				size_t depth)
{
	for (size_t i = 1; i < sample->kernel_chain_len && attributor->n_frames < depth; i++) {
		struct mapping *mapping =
			kernel_find(attributor->kernel, sample->kernel_chain[i] - 1);
		const struct odb_frame *callee = &attributor->frames[attributor->n_frames - 1];

		/* A run of frames that cannot be told apart is one frame. */
		if (!mapping->range.end &&
		    mapping->number.generation == attributor->store->generation &&
		    mapping->number.value == callee->image)
			continue;
		if (!push_frame(attributor, mapping, sample->kernel_chain[i], true))
			return false;
	}
	return true;
}

/* /proc does not say how wide a sleeping thread's registers are. */
static bool is_in_32_bit_code(struct attributor *attributor, uint64_t address)
{
	const struct mapping *mapping = attributor_find_user(attributor, address);
	const struct code *code =
		mapping && mapping->code->inode ? mapping->code : attributor->process->program;

	return code && code->image.binary.word_bytes == 4;
}

size_t attributor_unwind(struct attributor *attributor, const struct sample *sample,
			 size_t capacity, bool *complete)
{
	struct unwind_space space = { find_for_unwinder, attributor, &attributor->trail };
	struct unwind_input input = sample->user;

	*complete = false;
	if (sample->kernel_chain_len >= attributor->max_kernel_frames)
		return 0;
	if (!input.registers && !input.chain_len && !input.pc) {
		*complete = sample->mode == PERF_RECORD_MISC_KERNEL &&
			    sample->kernel_chain_len <= attributor->settings->depth;
		return 0;
	}
	if (!attributor->process || attributor->process->is_in_exec || !capacity)
		return 0;
	if (input.pc)
		input.is_32_bit = is_in_32_bit_code(attributor, input.pc);
	return unwind_stack(&input, &space, attributor->unwound, capacity, complete);
}

/* Whether a walk of the sample in hand, of up to @capacity frames, would give the early one. */
static bool is_early_walk_good(const struct attributor *attributor, size_t capacity)
{
	const struct early_walk *early = attributor->early;
	const struct process *process = attributor->process;

	return early && process && process->maps_version == early->maps_version &&
	       !process->is_in_exec &&
	       (early->capacity == capacity || early->n_frames < OP_MIN(early->capacity, capacity));
}

/* Adds the callers to the leaf. False if the store had no room for an image. */
static bool push_callers(struct attributor *attributor, const struct sample *sample)
{
	size_t depth = OP_MIN(attributor->settings->depth, SETTINGS_MAX_DEPTH), capacity, count;
	const struct unwind_frame *frames = attributor->unwound;
	/* In user mode the unwinder's first frame is the leaf again. */
	size_t first = sample->mode == PERF_RECORD_MISC_USER;

	if (!push_kernel_callers(attributor, sample, depth))
		return false;
	capacity = sample->kernel_chain_len > depth ? 0 : depth + first - attributor->n_frames;
	if (sample->kernel_chain_len < attributor->max_kernel_frames &&
	    is_early_walk_good(attributor, capacity)) {
		frames = attributor->early->frames;
		count = attributor->early->n_frames;
		attributor->is_complete = attributor->early->is_complete;
	} else {
		count = attributor_unwind(attributor, sample, capacity, &attributor->is_complete);
	}
	for (const struct unwind_frame *frame = frames + first; frame < frames + count; frame++)
		if (!push_frame(attributor, (struct mapping *)frame->mapping, frame->address,
				frame->is_return))
			return false;
	return true;
}

/* The program may never have been opened, if no sample has been in it. */
static uint32_t program_number(struct attributor *attributor)
{
	struct process *process = attributor->process;

	for (size_t i = 0; process->program->is_unopened && i < process->maps.count; i++)
		if (process->maps.items[i].code == process->program)
			open_mapping(attributor, &process->maps.items[i]);
	if (process->program->is_unopened)
		files_open(attributor->tasks->files, process->program, process->pid, 0, 0);
	return store_image(attributor->store, process->program);
}

static uint32_t define_context(struct attributor *attributor, const struct sample *sample, int cpu,
			       enum thread_state state)
{
	static const char *const states[] = { NULL, ODB_STATE_RUNNING, ODB_STATE_RUNNABLE,
					      ODB_STATE_BLOCKED };
	const struct settings *settings = attributor->settings;
	const struct thread *thread = attributor->thread;
	struct odb_context context = { .cgroup =
					       cgroups_path(attributor->cgroups, sample->cgroup_id),
				       .state = states[state] };

	if (attributor->process && attributor->process->program) {
		context.program = program_number(attributor);
		if (!context.program)
			return 0;
	}
	context.application = attributor->under_application ? context.program : 0;
	if (thread)
		context.comm = settings->separate_thread ? thread->comm : thread->process->comm;
	if (settings->separate_thread) {
		context.labels |= ODB_LABEL_TGID | ODB_LABEL_TID;
		context.tgid = (int32_t)sample->pid < 0 ? 0 : sample->pid;
		context.tid = (int32_t)sample->tid < 0 ? 0 : sample->tid;
		context.process_start_ns = thread ? thread->process->start_ns : 0;
	}
	if (settings->separate_cpu) {
		context.labels |= ODB_LABEL_CPU;
		context.cpu = cpu;
	}
	return odb_writer_context(attributor->store->live.writer, &context);
}

uint32_t attributor_context(struct attributor *attributor, const struct sample *sample, int cpu,
			    enum thread_state state)
{
	struct context_cache wanted = { .generation = attributor->store->generation,
					.cpu = attributor->settings->separate_cpu ? cpu : 0,
					.cgroup_id = sample->cgroup_id };
	struct context_cache *cache = attributor->process ? &attributor->thread->contexts : &wanted;
	uint32_t *number = &cache->numbers[state][attributor->under_application];

	if (cache->generation != wanted.generation || cache->cpu != wanted.cpu ||
	    cache->cgroup_id != wanted.cgroup_id)
		*cache = wanted;
	if (op_unlikely(!*number))
		*number = define_context(attributor, sample, cpu, state);
	return *number;
}

/* That is all the code of most binaries. */
static bool is_in_first_load(const struct mapping *mapping, uint64_t address)
{
	const struct op_load *load = &mapping->code->image.binary.loads[0];

	return address - mapping->range.start + mapping->range.offset - load->offset < load->bytes;
}

static struct mapping *find_leaf(struct attributor *attributor, const struct sample *sample)
{
	struct mapping *mapping;

	if (sample->mode == PERF_RECORD_MISC_KERNEL)
		return kernel_find(attributor->kernel, sample->ip);
	if (sample->mode != PERF_RECORD_MISC_USER || !attributor->process)
		return &attributor->unknown;
	attributor->process->is_in_exec = false;
	mapping = attributor_find_user(attributor, sample->ip);
	if (op_likely(mapping && is_in_first_load(mapping, sample->ip)))
		return mapping;
	if (mapping)
		return tasks_explain_data(attributor->tasks, attributor->process, mapping,
					  sample->ip)
			       ?: &attributor->unknown;
	attributor->puzzling_tid = sample->tid;
	return tasks_explain_stray(attributor->tasks, attributor->process, sample->ip)
		       ?: &attributor->unknown;
}

static bool is_filed_under_application(const struct attributor *attributor, const struct code *leaf)
{
	const struct settings *settings = attributor->settings;

	if (!attributor->process || !attributor->process->program)
		return false;
	switch (leaf->image.kind) {
	case ODB_IMAGE_KERNEL:
	case ODB_IMAGE_MODULE:
	case ODB_IMAGE_BPF:
		return settings->separate_kernel;
	case ODB_IMAGE_ANONYMOUS:
		return true;
	default:
		return settings->separate_library || settings->separate_kernel;
	}
}

bool attributor_admits(struct attributor *attributor, struct code *leaf)
{
	const struct op_strings *images = &attributor->settings->images;

	attributor->under_application = is_filed_under_application(attributor, leaf);
	return !images->count || code_is_listed(leaf, images) ||
	       (attributor->under_application &&
		code_is_listed(attributor->process->program, images));
}

void attributor_begin(struct attributor *attributor, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = tasks_find(attributor->tasks, pid, tid, time_ns);

	attributor->thread = thread;
	attributor->process = thread && (!time_ns || time_ns >= thread->process->blind_until_ns)
				      ? thread->process
				      : NULL;
	attributor->time_ns = time_ns;
	attributor->n_frames = 0;
	attributor->is_complete = false;
	attributor->tasks->jits->in_hand = 0;
}

static uint64_t weight_of(const struct feed *feed, const struct sample *sample)
{
	if (!feed->period)
		return sample->period;
	return sample->time_ns < feed->changed_ns ? feed->earlier_period : feed->period;
}

static enum odb_count store_sample(struct attributor *attributor, const struct odb_sample *stored,
				   const struct receipt *receipt)
{
	struct odb_writer *writer = attributor->store->live.writer;
	struct jits *jits = attributor->tasks->jits;
	enum odb_count fate;

	if (!jits->in_hand && !attributor->store->plan->wall.is_wanted) {
		batch_add(&attributor->batch, writer, stored, receipt);
		return ODB_N_COUNTS;
	}
	fate = batch_store_at_once(writer, stored, receipt);
	if (fate == ODB_N_COUNTS && jits->in_hand)
		jits_note_sample(jits, stored, attributor->time_ns);
	return fate;
}

/* Returns the cause for which the sample was dropped, or ODB_N_COUNTS. */
static enum odb_count file_sample(struct attributor *attributor, const struct feed *feed,
				  const struct sample *sample, struct tally *tally)
{
	const bool with_stack = attributor->settings->depth;
	uint64_t values[BATCH_COLUMNS] = { weight_of(feed, sample), 1 };
	struct odb_writer *writer = attributor->store->live.writer;
	struct odb_sample stored = { .metric = attributor->store->metrics[feed->event],
				     .frames = attributor->frames,
				     .values = values };
	struct receipt receipt = { .tally = tally, .has_stack = with_stack };
	struct mapping *leaf;

	attributor_begin(attributor, sample->pid, sample->tid, sample->time_ns);
	/* Skid into an exec: the user code that it came from is gone. */
	if (sample->user.in_kernel && sample->mode == PERF_RECORD_MISC_USER &&
	    attributor->process && attributor->process->is_in_exec)
		return ODB_COUNT_FILTERED;
	leaf = find_leaf(attributor, sample);
	if (!attributor_admits(attributor, leaf->code))
		return ODB_COUNT_FILTERED;
	if (!writer)
		return ODB_COUNT_STORE_FULL;
	stored.context = attributor_context(attributor, sample, feed->cpu, THREAD_ANY_STATE);
	if (!stored.context || !push_frame(attributor, leaf, sample->ip, false) ||
	    (with_stack && !push_callers(attributor, sample)))
		return batch_cause_of_failure(writer);
	stored.n_frames = attributor->n_frames;
	stored.truncated = with_stack && !attributor->is_complete;
	receipt.is_unmapped = leaf == &attributor->unknown;
	return store_sample(attributor, &stored, &receipt);
}

/*
 * A counter that overflows in user mode may interrupt only once the thread has entered the kernel.
 * The events were the user code's all the same. False if the sample does not say where that was.
 */
static bool undo_skid(struct sample *sample)
{
	if (!sample->user.chain_len)
		return false;
	sample->mode = PERF_RECORD_MISC_USER;
	sample->ip = sample->user.chain[0];
	sample->kernel_chain_len = 0;
	return true;
}

enum odb_count attribute_sample(struct attributor *attributor, const struct feed *feed,
				struct sample *sample, const struct early_walk *early)
{
	struct tally *tally = &attributor->store->tallies[feed->event];
	const struct event *event = &attributor->store->plan->events.events[feed->event];
	enum odb_count cause;

	attributor->early = early;
	/*
	 * The timer leaves out idle time by itself, but a CPU that polls while idle counts cycles.
	 */
	if (!sample->tid && attributor->sees_idle_task && event->is_default)
		cause = ODB_COUNT_IDLE;
	else if (sample->mode == PERF_RECORD_MISC_KERNEL &&
		 event->variants[0].attr.exclude_kernel && !undo_skid(sample))
		cause = ODB_COUNT_FILTERED;
	else
		cause = file_sample(attributor, feed, sample, tally);
	tally->counts[ODB_COUNT_RECEIVED]++;
	if (cause != ODB_N_COUNTS)
		tally->counts[cause]++;
	return cause;
}
