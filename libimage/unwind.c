// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The walk. Nearly every frame needs only the stack and frame pointers, so those two are all that a
 * step updates. When a rule turns out to need another register, the frames since the last full set
 * of registers are gone through again with their whole rows.
 */
#include "libimage/unwind.h"

#include "libimage/unwind_walk.h"

/* The bytes of unwind information that one walk may work through. */
#define WALK_BUDGET (512 * OP_KIB)

#define LINE_BYTES 64
#define PREFETCH_BYTES 1024

static const struct cfi_row *row_of(struct walk *walk, const struct unwind_frame *frame)
{
	const struct unwind_mapping *mapping = frame->mapping;

	if (!mapping->table)
		return NULL;
	return unwind_table_row(mapping->table, offset_in(mapping, frame->address),
				frame->is_return, &walk->budget);
}

static void set_register(struct walk *walk, unsigned number, uint64_t value)
{
	if (walk->stack.word_bytes == 4)
		value = (uint32_t)value;
	if (number == UNWIND_PC)
		walk->at.pc = value;
	else
		cfi_set_register(&walk->registers, number, value);
}

/* Goes on from @walk->registers, which are those of the frame at @depth. */
static void adopt_registers(struct walk *walk, size_t depth)
{
	walk->registers_depth = depth;
	walk->at.sp = walk->registers.values[walk->arch->sp];
	if (!cfi_register(&walk->registers, walk->arch->fp, &walk->at.fp))
		walk->at.fp = 0;
}

static inline bool step_compact(const struct cfi_memory *stack, const struct unwind_rule *rule,
				struct position *at)
{
	uint64_t cfa =
		(rule->kind == UNWIND_FROM_FP ? at->fp : at->sp) + (uint64_t)rule->cfa_offset;
	uint64_t slot = cfa + (uint64_t)rule->return_offset;

	if (cfa <= at->sp || !cfi_load(stack, slot, &at->pc))
		return false;
	if (rule->fp_offset && !cfi_load(stack, slot + (uint64_t)rule->fp_offset, &at->fp))
		at->fp = 0;
	at->sp = cfa;
	at->is_return = !rule->interrupts;
	return true;
}

/* Turns @walk->registers into the caller's, and gives its pc. */
static bool apply_row(struct walk *walk, const struct unwind_frame *frame, uint64_t *pc)
{
	const struct cfi_row *row = row_of(walk, frame);
	unsigned sp = walk->arch->sp;
	struct cfi_registers caller;

	if (!row)
		return false;
	/* On x86 this is the instruction pointer, by which a PLT's rule tells its parts apart. */
	if (walk->arch->link == UNWIND_UNUSED)
		cfi_set_register(&walk->registers, row->return_register, frame->address);
	if (!cfi_apply_row(row, &walk->registers, &walk->stack, sp, &caller) ||
	    !cfi_register(&caller, row->return_register, pc) || !(caller.known >> sp & 1))
		return false;
	if (!row->is_signal_frame)
		caller.known &= ~(1U << row->return_register);
	walk->registers = caller;
	return true;
}

static bool step_row(struct walk *walk, const struct unwind_rule *rule)
{
	const struct unwind_frame *frame = &walk->frames[walk->depth];
	struct cfi_registers older = walk->registers;
	size_t older_depth = walk->registers_depth;
	uint64_t pc = 0;

	if (older_depth < walk->depth)
		forget_registers(walk, walk->depth);
	if (!apply_row(walk, frame, &pc)) {
		if (older_depth == walk->depth)
			return false;
		walk->registers = older;
		for (size_t i = older_depth; i <= walk->depth; i++)
			if (!apply_row(walk, &walk->frames[i], &pc))
				return false;
	}
	walk->at.pc = pc;
	walk->at.is_return = !rule->interrupts;
	adopt_registers(walk, walk->depth + 1);
	return true;
}

static bool step_link(struct walk *walk, const struct unwind_rule *rule)
{
	if (!current_register(walk, walk->arch->link, &walk->at.pc))
		return false;
	walk->at.sp += (uint64_t)rule->cfa_offset;
	walk->at.is_return = true;
	return true;
}

static bool step_signal(struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	uint64_t slot = walk->at.sp + arch->signal_offset;

	for (size_t i = 0; i < arch->n_signal_saved; i++, slot += arch->word_bytes) {
		uint64_t value;

		if (!cfi_load(&walk->stack, slot, &value))
			return false;
		set_register(walk, arch->signal_saved[i], value);
	}
	walk->at.is_return = false;
	adopt_registers(walk, walk->depth + 1);
	return true;
}

static bool step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t record_offset = (uint64_t)rule->cfa_offset + (uint64_t)rule->return_offset +
				 (uint64_t)rule->fp_offset;

	if (walk->footing == ON_RECORDS) {
		if (rule->kind == UNWIND_FROM_SP && !rule->has_record)
			return false;
		if (rule->kind == UNWIND_FROM_SP)
			walk->at.sp = walk->at.fp - record_offset;
		walk->footing = ON_STACK;
		forget_registers(walk, walk->depth);
	}
	if (step_compact(&walk->stack, rule, &walk->at))
		return true;
	if (rule->kind == UNWIND_FROM_SP && walk->at.fp != walk->at.sp + record_offset)
		return false;
	return rule->has_record && walk_join_chain(walk, true);
}

/* Moves to the caller in any of the ways that there are. */
static bool step(struct walk *walk, const struct unwind_rule *rule)
{
	if (walk->footing == ON_CHAIN)
		return (rule->has_record || rule->kind == UNWIND_NO_RULE) &&
		       walk_step_chain(walk, rule->has_record);

	switch (rule->kind) {
	case UNWIND_FROM_SP:
	case UNWIND_FROM_FP:
	case UNWIND_CLONED:
		return step_by_rule(walk, rule);
	case UNWIND_FROM_LINK:
		return step_link(walk, rule);
	case UNWIND_ROW:
		return walk->footing == ON_STACK && step_row(walk, rule);
	case UNWIND_SIGRETURN:
		return walk->footing == ON_STACK && step_signal(walk);
	case UNWIND_NO_RULE:
		return (!walk->at.is_return && walk_step_frameless(walk, rule)) ||
		       walk_step_record(walk);
	case UNWIND_NO_RECORD:
		return !walk->at.is_return && walk_step_frameless(walk, rule);
	default:
		return false;
	}
}

static bool is_root(const struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t result;

	/* A system call's result is in register 0. */
	return rule->kind == UNWIND_ROOT ||
	       (rule->kind == UNWIND_CLONED && current_register(walk, 0, &result) && !result);
}

static void prefetch_trail(struct walk *walk)
{
	struct unwind_trail *trail = walk->space->trail;
	struct prefetcher *prefetcher = walk->prefetcher;
	size_t count = 0;

	for (size_t i = 0; trail && i < trail->count; i++) {
		/* The return address is just below the caller's stack pointer. */
		const uint64_t offset = trail->stack_pointers[i] - 1 - walk->stack.start;

		if (offset >= walk->stack.len)
			continue;
		__builtin_prefetch(walk->stack.bytes + offset);
		prefetcher->known[count++] = trail->stack_pointers[i];
	}
	prefetcher->known[count] = UINT64_MAX;
	prefetcher->n_passed = prefetcher->done_bytes = 0;
	if (trail)
		trail->count = 0;
}

/* Off the trail, this fetches all that lies ahead of @sp. */
static inline void prefetch_from(struct walk *walk, const struct cfi_memory *stack, uint64_t sp)
{
	struct unwind_trail *trail = walk->space->trail;
	struct prefetcher *prefetcher = walk->prefetcher;
	uint64_t offset = OP_MAX(sp - stack->start, prefetcher->done_bytes);
	const uint64_t end = OP_MIN(sp - stack->start + PREFETCH_BYTES, stack->len);

	if (trail && trail->count < UNWIND_TRAIL_FRAMES)
		trail->stack_pointers[trail->count++] = sp;
	while (prefetcher->known[prefetcher->n_passed] < sp)
		prefetcher->n_passed++;
	if (prefetcher->known[prefetcher->n_passed] == sp)
		return;
	for (; offset < end; offset += LINE_BYTES)
		__builtin_prefetch(stack->bytes + offset);
	prefetcher->done_bytes = offset;
}

/*
 * Records frames for as long as their rules are compact, and returns the rule of the frame at
 * @walk->depth where that ends; NULL if that frame is in no mapping.
 */
static const struct unwind_rule *run(struct walk *walk, size_t capacity)
{
	/* These are copies, so that they can stay in registers. */
	const struct cfi_memory stack = walk->stack;
	const uint64_t address_mask = walk->address_mask;
	const size_t last = walk->footing == ON_STACK ? capacity - 1 : walk->depth;
	struct unwind_frame *frames = walk->frames;
	struct position at = walk->at;
	size_t depth = walk->depth;
	const struct unwind_mapping *mapping = depth ? frames[depth - 1].mapping : NULL;
	const struct unwind_rule *rule;

	for (;; depth++) {
		prefetch_from(walk, &stack, at.sp);
		at.pc &= address_mask;

		uint64_t inside = at.pc - at.is_return;

		if (!mapping || inside < mapping->start || inside >= mapping->end)
			mapping = walk->space->find(walk->space->context, inside);
		if (!mapping) {
			rule = NULL;
			break;
		}
		frames[depth] = (struct unwind_frame){ at.pc, mapping, at.is_return };
		rule = rule_at(walk, mapping, at.pc, at.is_return);
		if (rule->kind > UNWIND_FROM_FP || depth == last ||
		    !step_compact(&stack, rule, &at))
			break;
	}
	walk->at = at;
	walk->depth = depth;
	return rule;
}

static size_t walk_stack(struct walk *walk, size_t capacity, bool *complete)
{
	for (;;) {
		const struct unwind_rule *cached = run(walk, capacity);

		if (!cached)
			return walk->depth;

		const struct unwind_rule rule = *cached;
		struct unwind_frame *frame = &walk->frames[walk->depth];
		/* A signal's trampoline has not run yet, and called nothing. */
		bool is_hidden = rule.is_planted && frame->is_return && rule.kind != UNWIND_ROOT;

		*complete = is_root(walk, &rule);
		if (*complete || (walk->depth + 1 == capacity && !is_hidden) ||
		    !step(walk, &rule)) {
			frame->is_return &= !rule.is_planted;
			return walk->depth + 1;
		}
		if (is_hidden)
			walk->registers_depth = walk->depth;
		else
			walk->depth++;
	}
}

static size_t copy_chain(const struct unwind_input *input, const struct unwind_space *space,
			 struct unwind_frame *frames, size_t capacity)
{
	size_t count = 0;

	for (; count < OP_MIN(capacity, input->chain_len); count++) {
		uint64_t address = input->chain[count];
		const struct unwind_mapping *mapping =
			space->find(space->context, address - (count > 0));

		if (!mapping)
			break;
		frames[count] = (struct unwind_frame){ address, mapping, count > 0 };
	}
	return count;
}

static size_t walk_input(const struct unwind_input *input, const struct unwind_space *space,
			 struct unwind_frame *frames, size_t capacity, bool *complete,
			 int64_t *budget)
{
	const struct unwind_arch *arch = unwind_arch_get(input->is_32_bit);
	struct prefetcher prefetcher;
	size_t count;

	*complete = false;
	if (!capacity || !arch->n_sampled || (!input->registers && !input->pc))
		return copy_chain(input, space, frames, capacity);

	struct walk walk = {
		.arch = arch,
		.input = input,
		.space = space,
		.stack = { input->stack, 0, input->stack_bytes, arch->word_bytes },
		.address_mask = unwind_address_mask(),
		.budget = *budget,
		.prefetcher = &prefetcher,
		.frames = frames,
	};

	set_register(&walk, UNWIND_PC, input->pc);
	set_register(&walk, arch->sp, input->sp);
	for (size_t i = 0; input->registers && i < arch->n_sampled; i++)
		set_register(&walk, arch->sampled[i], input->registers[i]);
	adopt_registers(&walk, 0);
	walk.stack.start = walk.at.sp;
	walk.first_fp = walk.at.fp;
	walk.at.is_return = input->after_call;
	prefetch_trail(&walk);
	count = walk_stack(&walk, capacity, complete);
	*budget = walk.budget;
	return count;
}

size_t unwind_stack(const struct unwind_input *input, const struct unwind_space *space,
		    struct unwind_frame *frames, size_t capacity, bool *complete)
{
	return walk_input(input, space, frames, capacity, complete, &(int64_t){ WALK_BUDGET });
}

size_t unwind_known_stack(const struct unwind_input *input, const struct unwind_space *space,
			  struct unwind_frame *frames, size_t capacity, bool *complete)
{
	int64_t budget = 0;
	size_t count = walk_input(input, space, frames, capacity, complete, &budget);

	return budget ? 0 : count;
}
