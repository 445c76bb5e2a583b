// SPDX-License-Identifier: LGPL-2.1-or-later
/* The state of one walk, which its steps by rules and its steps without them share. */
#pragma once

#include "libimage/unwind_table.h"

/* One frame's state. An @fp of 0 is not known. */
struct position {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	bool is_return;
};

enum footing {
	ON_STACK,
	ON_RECORDS, /* The stack pointer is only a lower bound. */
	ON_CHAIN,   /* Past the copy, in the kernel's chain. */
};

/* The copy was written by another CPU, long ago, so each line of it is a cache miss. */
struct prefetcher {
	uint64_t known[UNWIND_TRAIL_FRAMES +
		       1]; /* The trail within the copy, and then UINT64_MAX. */
	size_t n_passed;
	uint64_t done_bytes;
};

struct walk {
	const struct unwind_arch *arch;
	const struct unwind_input *input;
	const struct unwind_space *space;
	struct cfi_memory stack;
	uint64_t address_mask;
	int64_t budget;
	struct prefetcher *prefetcher;
	uint64_t first_fp;

	struct unwind_frame *frames;
	size_t depth; /* The index of the frame at @at. */
	struct position at;
	enum footing footing;
	size_t chain_index; /* On the chain, where the next caller is. */

	struct cfi_registers registers;
	size_t registers_depth; /* The frame that they belong to. */
};

static inline uint64_t offset_in(const struct unwind_mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}

static inline const struct unwind_rule *
rule_at(struct walk *walk, const struct unwind_mapping *mapping, uint64_t address, bool is_return)
{
	static const struct unwind_rule no_rule = { .kind = UNWIND_NO_RULE };

	if (!mapping->table)
		return &no_rule;
	return unwind_table_rule(mapping->table, offset_in(mapping, address), is_return,
				 &walk->budget);
}

/* Keeps only the two registers that @walk->at has, as those of the frame at @depth. */
static inline void forget_registers(struct walk *walk, size_t depth)
{
	walk->registers_depth = depth;
	walk->registers.known = 0;
	cfi_set_register(&walk->registers, walk->arch->sp, walk->at.sp);
	if (walk->at.fp)
		cfi_set_register(&walk->registers, walk->arch->fp, walk->at.fp);
}

static inline bool current_register(const struct walk *walk, unsigned number, uint64_t *ret)
{
	return walk->registers_depth == walk->depth && cfi_register(&walk->registers, number, ret);
}

/*
 * Each of these moves @walk->at to the caller, or is false. @has_rule is about the current frame.
 */
bool walk_step_frameless(struct walk *walk, const struct unwind_rule *rule);
bool walk_step_record(struct walk *walk);
bool walk_join_chain(struct walk *walk, bool has_rule);
bool walk_step_chain(struct walk *walk, bool has_rule);
