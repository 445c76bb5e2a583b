// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a lane does the first time that it meets a function, a path or a call site. */
#include "agents/common/modules.h"
#include "agents/trace/lane.h"
#include "libdb/calls.h"

/* Takes the lock, and returns the time for end_setup(); 0 if there is no lock to be had. */
static uint64_t begin_setup(void)
{
	uint64_t start_ns = agent_kernel_ns();

	return agent_lock() ? start_ns : 0;
}

static void end_setup(uint64_t start_ns)
{
	tracer_tally(TRACE_SETUP_NS, agent_kernel_ns() - start_ns);
	agent_unlock();
}

/* Another thread may have ended the segment since this one looked. */
static struct odb_writer *writer_of(const struct lane *lane)
{
	return lane->context && lane->segment_serial == agent_segment_serial() ? agent_writer()
									       : NULL;
}

static struct function *find_function(struct lane *lane, const struct call *call)
{
	struct function *function = op_map_get_pointer(&lane->functions, call->address);

	if (function)
		return function;
	function = op_arena_array(&lane->arena, 1, sizeof(*function));
	if (!function || !op_map_add(&lane->functions, call->address, (uintptr_t)function))
		return NULL;
	function->is_hidden = tracer_hides(call->address, !call->hook_pc);
	return function;
}

static struct path *add_path(struct lane *lane, struct path *caller, const struct call *call)
{
	struct function *function = find_function(lane, call);
	struct path *path = function ? op_arena_array(&lane->arena, 1, sizeof(*path)) : NULL;

	caller = caller->callees_under;
	if (!path || !op_map_add(&lane->paths, path_key(caller, call->address), (uintptr_t)path))
		return NULL;
	*path = (struct path){ .address = call->address,
			       .is_hidden = function->is_hidden,
			       .is_named = !call->hook_pc,
			       .depth = caller->depth + 1,
			       .caller = caller,
			       .function = function };
	path->callees_under = path->depth < tracer.max_depth ? path : &lane->too_deep;
	return path;
}

struct path *lane_add_path(struct lane *lane, struct path *caller, const struct call *call)
{
	uint64_t start_ns = begin_setup();
	struct path *path;

	if (!start_ns)
		return NULL;
	path = add_path(lane, caller, call);
	end_setup(start_ns);
	return path;
}

static bool store_function(const struct path *path)
{
	const struct trace_name *named = (const struct trace_name *)path->address;
	struct odb_frame frame;

	if (path->function->frame.image)
		return true;
	if (!(path->is_named ? agent_named_frame(named->label, &named->name, &frame)
			     : agent_frame(path->address, 0, &frame)))
		return false;
	path->function->frame = frame;
	return true;
}

/* A caller is always stored before its callees, so one that is not could not be. */
static bool store_path(struct lane *lane, struct odb_writer *writer, struct path *path)
{
	struct path *caller = path->caller;
	struct odb_sample sample = { .metric = tracer.calls_metric,
				     .context = lane->context,
				     .frames = &path->function->frame,
				     .n_frames = 1 };

	if (caller->depth && !caller->node && caller->times)
		caller->node =
			odb_writer_node(writer, caller->caller->node, &caller->function->frame);
	if ((caller->depth && !caller->node) || !store_function(path))
		return false;
	path->calls = odb_writer_row(writer, &sample, caller->node);
	sample.metric = tracer.time_metric;
	path->times = path->calls ? odb_writer_row(writer, &sample, caller->node) : NULL;
	return path->times;
}

bool lane_store_path(struct lane *lane, struct path *path)
{
	uint64_t start_ns = begin_setup();
	struct odb_writer *writer;

	if (!start_ns)
		return false;
	writer = writer_of(lane);
	if (writer && !store_path(lane, writer, path))
		agent_count(ODB_COUNT_STORE_FULL, 1);
	end_setup(start_ns);
	return path->times;
}

static uint32_t store_site(struct odb_writer *writer, const struct frame *frame)
{
	uint32_t parent = ODB_NODE_ROOT;
	struct odb_frame site;

	if (frame->call.site && (!agent_frame(frame->call.site, ODB_FRAME_RETURN, &site) ||
				 !(parent = odb_writer_node(writer, parent, &site))))
		return 0;
	return odb_writer_node(writer, parent, &frame->path->function->frame);
}

static __attribute__((noinline)) uint32_t add_site(struct lane *lane, const struct frame *frame,
						   uint64_t key)
{
	uint64_t start_ns = begin_setup();
	struct odb_writer *writer;
	struct site *site;
	uint32_t node;

	if (!start_ns)
		return 0;
	writer = writer_of(lane);
	node = writer ? store_site(writer, frame) : 0;
	site = node ? op_arena_array(&lane->arena, 1, sizeof(*site)) : NULL;
	if (site && op_map_add(&lane->sites, key, (uintptr_t)site))
		*site = (struct site){ frame->call.address, frame->call.site, node };
	if (writer && !node)
		agent_count(ODB_COUNT_STORE_FULL, 1);
	end_setup(start_ns);
	return node;
}

uint32_t lane_site_node(struct lane *lane, const struct frame *frame)
{
	uint64_t key = site_key(frame->call.address, frame->call.site);
	struct op_map_probe probe = op_map_probe(&lane->sites, key);
	const struct site *site;

	while ((site = op_map_next_pointer(&probe)))
		if (site->address == frame->call.address && site->site == frame->call.site)
			return site->node;
	return add_site(lane, frame, key);
}

void lane_forget_paths(struct lane *lane)
{
	struct odb_writer *writer = writer_of(lane);

	op_map_release(&lane->paths);
	op_map_release(&lane->functions);
	op_map_release(&lane->sites);
	op_arena_release(&lane->arena);
	lane->root = (struct path){ .callees_under = &lane->root };
	lane->too_deep = (struct path){ .depth = INT32_MAX, .callees_under = &lane->too_deep };
	lane->frames[0] = (struct frame){ .call.sp = UINTPTR_MAX, .path = &lane->root };
	for (struct frame *frame = lane->frames + 1; frame <= lane->top; frame++) {
		struct path *caller = frame[-1].path;

		frame->path = lane_find_path(lane, caller, frame->call.address)
				      ?: add_path(lane, caller, &frame->call) ?: &lane->too_deep;
		if (frame->times && writer && frame->path != &lane->too_deep)
			store_path(lane, writer, frame->path);
	}
}
