// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/walk_slow.h"

#include <sys/mman.h>

#include "agents/common/agent.h"
#include "agents/common/clock.h"
#include "agents/common/modules.h"
#include "libimage/unwind_table.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* How much of a stack that is not the thread's own is tried, in turn. */
#define FIRST_REACH_BYTES (8 * OP_KIB)
#define LAST_REACH_BYTES (512 * OP_KIB)
/* Readings of the maps that find nothing take one part in this many of the time. */
#define PAUSE_FACTOR 20

/* Where the loader has put those bytes of the module's file, or 0. */
static uint64_t loaded_address(const struct agent_module *module, uint64_t offset, size_t len)
{
	const struct op_binary *binary = &module->image.binary;
	const struct op_load *code = NULL, *wanted = NULL;

	for (const struct op_load *load = binary->loads; load < binary->loads + binary->n_loads;
	     load++) {
		if (!code && load->offset + load->bytes > module->range.offset)
			code = load;
		if (offset >= load->offset && offset + len <= load->offset + load->bytes)
			wanted = load;
	}
	if (!code || !wanted)
		return 0;
	return module->range.start - module->range.offset + offset +
	       (wanted->address - wanted->offset) - (code->address - code->offset);
}

/* A sanitizer's memcpy() would end the program for the gaps between its variables. */
static void copy_loaded(uint8_t *out, uint64_t address, size_t len)
{
	const volatile uint8_t *from = (const uint8_t *)(uintptr_t)address;

	for (size_t i = 0; i < len; i++)
		out[i] = from[i];
}

/* The program owns the descriptors, so none is kept open. Nearly all rules are in memory anyway. */
static size_t read_module(void *context, uint64_t offset, void *out, size_t len)
{
	const struct agent_module *module = context;
	uint64_t address = loaded_address(module, offset, len);
	OP_SCOPED(op_drop_fd) int fd = -1;
	ssize_t got;

	if (address && bounds_is_readable(address, len)) {
		copy_loaded(out, address, len);
		return len;
	}
	fd = agent_open_module(module);
	if (fd >= 0) {
		got = pread(fd, out, len, (off_t)offset);
		return OP_MAX(got, 0);
	}
	/* The file is out of reach. What lies beside its loaded parts is of no use. */
	for (size_t i = 0; i < len; i++) {
		address = loaded_address(module, offset + i, 1);
		((uint8_t *)out)[i] = address && bounds_is_readable(address, 1)
					      ? *(uint8_t *)(uintptr_t)address
					      : 0;
	}
	return len;
}

static void create_table(struct agent_module *module)
{
	OP_SCOPED(op_drop_fd) int fd = agent_open_module(module);
	uint8_t headers[2 * OP_KIB];
	struct op_error ignored;

	if (fd < 0) {
		fd = memfd_create("headers", MFD_CLOEXEC);
		if (fd < 0 ||
		    !op_write_all(fd, headers, read_module(module, 0, headers, sizeof(headers))))
			return;
	}
	if (unwind_table_create(fd, &module->image.binary, &module->range.table, &ignored))
		unwind_table_use_reader(module->range.table, read_module, module);
}

static const struct unwind_mapping *find_mapping(uint64_t address)
{
	struct agent_module *module = agent_find_module(address);

	if (module && !module->range.table && module->image.kind != ODB_IMAGE_ANONYMOUS)
		create_table(module);
	return module ? &module->range : NULL;
}

struct rule_search {
	uint64_t pc;
	struct slow_rule found;
};

static void search_rule(void *context)
{
	const int32_t word_bytes = sizeof(uintptr_t);
	struct rule_search *search = context;
	const struct unwind_mapping *mapping = find_mapping(search->pc - 1);
	struct slow_rule *found = &search->found;
	int64_t budget = INT64_MAX;

	/* A file's table may be lacking only for now, for want of a descriptor. */
	if (!mapping || (!mapping->table &&
			 agent_find_module(search->pc - 1)->image.kind != ODB_IMAGE_ANONYMOUS))
		return;
	found->may_be_guessed = unwind_trusts_record(mapping, search->pc);
	if (mapping->table)
		found->rule = *unwind_table_rule(mapping->table,
						 search->pc - mapping->start + mapping->offset,
						 true, &budget);
	/* With a link register, a record does not tell where its frame ends. */
	found->is_guess =
		found->rule.kind == UNWIND_NO_RULE && unwind_arch_get(false)->link == UNWIND_UNUSED;
	if (found->is_guess)
		found->rule = (struct unwind_rule){ .kind = UNWIND_FROM_FP,
						    .cfa_offset = 2 * word_bytes,
						    .return_offset = -word_bytes,
						    .fp_offset = -word_bytes };
}

struct slow_rule slow_rule(uint64_t pc)
{
	struct rule_search search = { pc, { .rule.kind = UNWIND_NO_RULE } };

	agent_run_roomy(search_rule, &search);
	return search.found;
}

struct whole_walk {
	const struct caller *caller;
	struct bounds *bounds;
	struct slow_stack stack;
	bool ends_outside_code; /* So more of the stack would not help. */
};

/*
 * A coroutine's stack may end in any word, and does so at each of its allocations. So the maps are
 * not read for an address where nothing is, and only now and then while reading them is in vain.
 */
static const struct unwind_mapping *guess_mapping(void *context, uint64_t address)
{
	static uint64_t next_try_ns;
	struct whole_walk *whole = context;
	const struct unwind_mapping *mapping = NULL;
	uint64_t now_ns;

	if (agent_is_known_code(address)) {
		mapping = find_mapping(address);
	} else if (bounds_is_readable(address, 1) && (now_ns = agent_kernel_ns()) >= next_try_ns) {
		mapping = find_mapping(address);
		if (!mapping)
			next_try_ns = now_ns + PAUSE_FACTOR * (agent_kernel_ns() - now_ns);
	}
	whole->ends_outside_code = !mapping;
	return mapping;
}

static void walk_whole(void *context)
{
	static struct unwind_frame frames[WALK_MAX_FRAMES];
	const struct unwind_arch *arch = unwind_arch_get(false);
	struct whole_walk *whole = context;
	const struct caller *caller = whole->caller;
	const struct unwind_space space = { .find = guess_mapping, .context = whole };
	uint64_t registers[CFI_REGISTERS + 1], reach = FIRST_REACH_BYTES;
	struct unwind_input input = { .registers = registers,
				      .stack = (const uint8_t *)(uintptr_t)caller->sp,
				      .after_call = true };
	size_t count = 0, n_kept = 0;

	for (size_t i = 0; i < arch->n_sampled; i++) {
		unsigned number = arch->sampled[i];

		registers[i] = number == UNWIND_PC  ? caller->pc
			       : number == arch->sp ? caller->sp
			       : number == arch->fp ? caller->fp
						    : 0;
	}
	/* The caller is no guess. */
	agent_find_module(caller->pc - 1);
	for (;; reach *= 8) {
		size_t last_bytes = input.stack_bytes;

		input.stack_bytes = bounds_probe(whole->bounds, caller->sp, reach) - caller->sp;
		if (input.stack_bytes == last_bytes)
			break;
		count = unwind_stack(&input, &space, frames, OP_COUNT(frames),
				     &whole->stack.is_complete);
		if (whole->stack.is_complete || whole->ends_outside_code ||
		    reach >= LAST_REACH_BYTES)
			break;
	}
	for (size_t i = 0; i < count; i++)
		if (!is_own_code(frames[i].address))
			frames[n_kept++] = frames[i];
	if (!n_kept)
		frames[n_kept++] =
			(struct unwind_frame){ .address = caller->pc, .is_return = true };
	whole->stack.frames = frames;
	whole->stack.n_frames = n_kept;
}

struct slow_stack slow_walk(const struct caller *caller, struct bounds *bounds)
{
	struct whole_walk whole = { .caller = caller, .bounds = bounds };

	agent_run_roomy(walk_whole, &whole);
	return whole.stack;
}
