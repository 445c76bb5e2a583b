// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Steps that no rule describes: by frame records, by the kernel's chain of them, and out of a leaf
 * function that has none. Each checks its answer against the code before it gives it.
 */
#include "libimage/unwind_walk.h"

/* The callee-saved registers and padding. */
#define MAX_PUSHES 8

/* What is known of a word that may be a return address. */
struct candidate {
	enum unwind_call call;
	bool in_file;
	bool has_rule;
};

static struct candidate examine_in(const struct unwind_mapping *mapping, uint64_t address,
				   int64_t *budget)
{
	if (!mapping)
		return (struct candidate){ .call = UNWIND_CALL_NONE };
	if (!mapping->table)
		return (struct candidate){ .call = UNWIND_CALL_INDIRECT };

	struct unwind_rule rule =
		*unwind_table_rule(mapping->table, offset_in(mapping, address), true, budget);
	struct candidate candidate = { UNWIND_CALL_INDIRECT, true, rule.kind < UNWIND_NO_RULE };

	if (!rule.is_planted && rule.kind != UNWIND_ROOT)
		candidate.call =
			unwind_table_call(mapping->table, offset_in(mapping, address), budget);
	return candidate;
}

static struct candidate examine(struct walk *walk, uint64_t address)
{
	address &= walk->address_mask;
	return examine_in(walk->space->find(walk->space->context, address - 1), address,
			  &walk->budget);
}

static bool may_be_to_no_rules(enum unwind_call call)
{
	return call == UNWIND_CALL_INDIRECT || call == UNWIND_CALL_DIRECT;
}

bool unwind_trusts_record(const struct unwind_mapping *mapping, uint64_t address)
{
	return may_be_to_no_rules(examine_in(mapping, address, &(int64_t){ INT64_MAX }).call);
}

/*
 * Whether @address can be where a function without rules returns to. Such a function may keep no
 * frame record, and then the frame pointer leads to some outer function's. That shows when the call
 * was to a function that does have rules.
 */
static bool may_return_to(struct walk *walk, uint64_t address, bool has_rule)
{
	enum unwind_call call = examine(walk, address).call;

	return may_be_to_no_rules(call) || (call == UNWIND_CALL_TO_RULES && has_rule);
}

bool walk_step_chain(struct walk *walk, bool has_rule)
{
	if (walk->chain_index >= walk->input->chain_len)
		return false;
	walk->at.pc = walk->input->chain[walk->chain_index++];
	walk->at.is_return = true;
	return may_return_to(walk, walk->at.pc, has_rule);
}

/*
 * The kernel followed frame pointers from the sampled one, whether or not they were any. Its chain
 * is ours from the point where it passes through the current frame's record, if it does.
 */
bool walk_join_chain(struct walk *walk, bool has_rule)
{
	uint64_t record = walk->first_fp;
	size_t index = 1;

	for (; index < walk->input->chain_len && record != walk->at.fp; index++) {
		uint64_t pc;

		if (!cfi_load(&walk->stack, record + walk->stack.word_bytes, &pc) ||
		    (pc ^ walk->input->chain[index]) & walk->address_mask ||
		    !cfi_load(&walk->stack, record, &record))
			return false;
	}
	walk->footing = ON_CHAIN;
	walk->chain_index = index;
	return walk->at.fp && walk_step_chain(walk, has_rule);
}

bool walk_step_record(struct walk *walk)
{
	uint64_t record = walk->at.fp, word_bytes = walk->stack.word_bytes, pc, fp;

	if (!cfi_load(&walk->stack, record, &fp) ||
	    !cfi_load(&walk->stack, record + word_bytes, &pc))
		return walk_join_chain(walk, false);
	if (record < walk->at.sp || record % word_bytes || !may_return_to(walk, pc, false))
		return false;
	walk->at = (struct position){ pc, record + 2 * word_bytes, fp, true };
	/* With a link register, the record may be anywhere in the frame. */
	if (walk->arch->link != UNWIND_UNUSED)
		walk->footing = ON_RECORDS;
	forget_registers(walk, walk->depth + 1);
	return true;
}

/* Whether @address is the return address of the interrupted function, which has no rules. */
static bool is_leaf_caller(struct walk *walk, uint64_t address)
{
	struct candidate candidate = examine(walk, address);
	bool leaf_in_file = walk->frames[walk->depth].mapping->table != NULL;

	/* A link register into code without rules may be left from the function's own call. */
	if (!candidate.in_file || (walk->arch->link != UNWIND_UNUSED && !candidate.has_rule))
		return false;
	return candidate.call == UNWIND_CALL_INDIRECT ||
	       (leaf_in_file && candidate.call >= UNWIND_CALL_DIRECT);
}

/* Whether the call before @address went to at most @reach bytes before the interrupted address. */
static bool calls_leaf(struct walk *walk, uint64_t address, uint64_t reach)
{
	const struct unwind_mapping *mapping = walk->frames[walk->depth].mapping;

	if (!mapping->table || address <= mapping->start || address > mapping->end ||
	    examine(walk, address).call != UNWIND_CALL_DIRECT ||
	    !unwind_pay_for_miss(&walk->budget))
		return false;

	int64_t distance = unwind_table_call_distance(mapping->table, offset_in(mapping, address));

	return walk->at.pc - (address + (uint64_t)distance) <= reach;
}

static bool find_pushed_caller(struct walk *walk, const struct unwind_rule *rule, uint64_t *pc)
{
	uint64_t word_bytes = walk->stack.word_bytes, slot = walk->at.sp;
	bool is_top = true;

	for (int i = 0; i <= MAX_PUSHES && cfi_load(&walk->stack, slot, pc); i++) {
		slot += word_bytes;
		/* A call is made with the stack aligned, which rules out most stale words. */
		if (slot % 16 == 0 &&
		    (is_top ? is_leaf_caller(walk, *pc)
			    : calls_leaf(walk, *pc, (uint64_t)rule->cfa_offset))) {
			walk->at.sp = slot;
			return true;
		}
		/*
		 * Half way through a prologue, the frame pointer is on top of the return address.
		 */
		is_top = !i && *pc == walk->at.fp;
	}
	return false;
}

static bool find_linked_caller(struct walk *walk, uint64_t *pc)
{
	uint64_t recorded;

	if (!current_register(walk, walk->arch->link, pc) || !is_leaf_caller(walk, *pc) ||
	    (cfi_load(&walk->stack, walk->at.fp + walk->stack.word_bytes, &recorded) &&
	     recorded == *pc))
		return false;
	walk->footing = ON_RECORDS;
	return true;
}

/* An interrupted function may have no record of its own: not yet, no longer, or never. */
bool walk_step_frameless(struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t pc = 0;

	if (walk->arch->link == UNWIND_UNUSED ? !find_pushed_caller(walk, rule, &pc)
					      : !find_linked_caller(walk, &pc))
		return false;
	walk->at.pc = pc;
	walk->at.is_return = true;
	forget_registers(walk, walk->depth + 1);
	return true;
}
