// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/walk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agents/common/agent.h"
#include "agents/common/modules.h"
#include "agents/mem/walk_slow.h"
#include "libimage/unwind_arch.h"
#include "libutil/hash.h"

#define FIRST_RULES 256
#define PROBED_BYTES (16 * OP_KIB)
/* Of a frame without rules. Beyond, its frame pointer is more likely just a number. */
#define MAX_GUESSED_BYTES (16 * OP_KIB)
/* In place of a frame pointer on which no outer frame depends. */
#define ANY_FP UINT64_MAX

struct rule {
	uint64_t pc;	/* 0 in an empty slot. */
	uint64_t token; /* A hash of its image and offset; 0 in the agent's own code. */
	int32_t cfa_offset;
	int32_t return_offset; /* From the CFA. */
	int16_t fp_offset;     /* From the return address; 0 if it is not saved. */
	uint8_t kind;	       /* An unwind_kind. */
	bool is_guess;	       /* So it holds only if the caller may be guessed. */
	bool may_be_guessed;
};

/* The root of a truncated stack. Its pc is 0, as at the end of a hand-made coroutine's. */
static const struct rule dead_end = { .token = ODB_NODE_TRUNCATED,
				      .kind = UNWIND_ROOT,
				      .may_be_guessed = true };

/* A frame of the walk under way. */
struct step {
	struct caller at;
	const struct rule *rule;
};

/* A word of the stack on which the last walk depended. */
struct check {
	const uintptr_t *address;
	uintptr_t value;
};

/* A frame of the last stack. */
struct frame {
	struct caller at;
	uint64_t hash;	   /* From the root to here. */
	uint32_t n_checks; /* Those that lead from here to the root. */
	uint32_t node;	   /* 0 until it is stored. */
};

struct walker {
	struct bounds bounds;
	struct rule *rules; /* Open addressing, at most half full. */
	uint32_t rules_mask, n_rules;
	uint64_t address_mask;
	size_t depth; /* 0 after a slow walk, which stores its stack at once. */
	bool is_stored;
	struct stored_stack stored;
	struct rule stump; /* For the step at which a walk breaks off. */
	/* From the root inwards, after one that is above all others. */
	struct frame frames[1 + WALK_MAX_FRAMES];
	struct check checks[2 * WALK_MAX_FRAMES];
	struct step steps[WALK_MAX_FRAMES];
};

struct walker *walker_create(void)
{
	struct walker *walker = calloc(1, sizeof(*walker));

	if (!walker)
		return NULL;
	walker->rules = calloc(FIRST_RULES, sizeof(*walker->rules));
	if (!walker->rules) {
		free(walker);
		return NULL;
	}
	walker->rules_mask = FIRST_RULES - 1;
	walker->address_mask = unwind_address_mask();
	return walker;
}

void walker_reset(struct walker *walker, uint64_t seed)
{
	bounds_init(&walker->bounds);
	walker->frames[0] =
		(struct frame){ .at = { .sp = UINT64_MAX, .fp = ANY_FP }, .hash = seed };
	walker->depth = 0;
}

void walker_forget_stack(struct walker *walker)
{
	walker->depth = 0;
}

void walker_forget_code(struct walker *walker)
{
	memset(walker->rules, 0, (walker->rules_mask + 1ULL) * sizeof(*walker->rules));
	walker->n_rules = 0;
	walker->depth = 0;
}

static inline uint64_t extend_hash(uint64_t hash, uint64_t token)
{
	hash = (hash ^ token) * 0x9fb21c651e98df25;
	return hash ^ hash >> 32;
}

static uint64_t token_of(const struct odb_frame *frame)
{
	return op_hash_mix(op_hash_mix(op_hash_mix(frame->flags, frame->image), frame->offset), 1) |
	       1;
}

static inline struct rule *slot_of(const struct walker *walker, uint64_t pc)
{
	for (uint32_t at = (uint32_t)pc * 0x9e3779b1 >> 12;; at++) {
		struct rule *slot = &walker->rules[at & walker->rules_mask];

		if (op_likely(slot->pc == pc) || !slot->pc)
			return slot;
	}
}

static bool grow_rules(struct walker *walker)
{
	size_t n_old = walker->rules_mask + 1ULL;
	struct rule *old = walker->rules, *rules = calloc(2 * n_old, sizeof(*rules));

	if (!rules)
		return false;
	walker->rules = rules;
	walker->rules_mask = 2 * n_old - 1;
	for (size_t i = 0; i < n_old; i++)
		if (old[i].pc)
			*slot_of(walker, old[i].pc) = old[i];
	free(old);
	return true;
}

static bool learn_locked(struct walker *walker, uint64_t pc)
{
	const struct slow_rule slow = slow_rule(pc);
	const struct unwind_rule found = slow.rule;
	struct rule rule = { .pc = pc,
			     .cfa_offset = found.cfa_offset,
			     .return_offset = found.return_offset,
			     .fp_offset = found.fp_offset,
			     .kind = found.kind,
			     .is_guess = slow.is_guess,
			     .may_be_guessed = slow.may_be_guessed };
	struct odb_frame frame;

	if (!agent_frame(pc, found.is_planted ? 0 : ODB_FRAME_RETURN, &frame) ||
	    (walker->n_rules >= walker->rules_mask / 2 && !grow_rules(walker)))
		return false;
	if (!is_own_code(pc))
		rule.token = token_of(&frame);
	if (found.interrupts || (found.is_planted && found.kind != UNWIND_ROOT))
		rule.kind = UNWIND_ROW; /* For the slow walk. */
	*slot_of(walker, pc) = rule;
	walker->n_rules++;
	return true;
}

/* A guess may be any word, and those are not worth a slot. */
static __attribute__((noinline)) bool learn(struct walker *walker, const struct step *step)
{
	bool is_guessed = step > walker->steps && step[-1].rule->is_guess, ok;

	if (!agent_lock())
		return false;
	ok = (!is_guessed || agent_is_known_code(step->at.pc - 1)) &&
	     learn_locked(walker, step->at.pc);
	agent_unlock();
	return ok;
}

static inline uint64_t cfa_of(const struct caller *at, const struct rule *rule)
{
	return (rule->kind == UNWIND_FROM_FP ? at->fp : at->sp) + (uint64_t)rule->cfa_offset;
}

/*
 * How many of the first @count checks are left when one fails, from the inside out; 0 if none does.
 * In this order it reads only what a walk would.
 */
static inline size_t failed_check(const struct check *checks, size_t count)
{
	while (count && *checks[count - 1].address == checks[count - 1].value)
		count--;
	return count;
}

enum outcome {
	JOINED,	    /* The steps go on from the frame at the walker's depth. */
	NEEDS_RULE, /* For the last step's pc. */
	NEEDS_STACK,
	NEEDS_SLOW_WALK,
};

/* Ends the walk at @step, which has no caller that the slow walk could find either. */
static enum outcome break_off(struct walker *walker, struct step *step, size_t *n_steps)
{
	if (*n_steps == WALK_MAX_FRAMES)
		return NEEDS_SLOW_WALK;
	walker->stump = *step->rule;
	walker->stump.kind = UNWIND_ROOT;
	step[0].rule = &walker->stump;
	step[1] = (struct step){ { .sp = step->at.sp }, &dead_end };
	++*n_steps;
	walker->depth = 0;
	return JOINED;
}

/* Whether the frame pointer cannot point at a record, on a stack that is known up to @end. */
static inline bool is_junk(const struct walker *walker, const struct caller *at, uint64_t end)
{
	return at->fp % sizeof(long) || at->fp < at->sp ||
	       (at->fp >= end && end == walker->bounds.high);
}

/* Fills the steps, from the inside out, until they meet the last stack or reach the root. */
static inline enum outcome climb(struct walker *walker, struct caller at, size_t *n_steps)
{
	const uint64_t end = bounds_end(&walker->bounds, at.sp),
		       address_mask = walker->address_mask;
	const struct frame *old = &walker->frames[walker->depth];
	size_t n_trusted = SIZE_MAX; /* A frame with this many checks, or more, is not the same. */
	struct step *step = walker->steps;
	bool is_guessed = false;

	for (; step < walker->steps + WALK_MAX_FRAMES; step++) {
		const struct rule *rule;
		uint64_t cfa, slot, fp_slot;

		at.pc &= address_mask;
		while (old->at.sp < at.sp)
			old--;
		if (old->at.sp == at.sp && old->at.pc == at.pc && !is_guessed &&
		    old->n_checks < n_trusted && (old->at.fp == ANY_FP || old->at.fp == at.fp) &&
		    !(n_trusted = failed_check(walker->checks, old->n_checks))) {
			walker->depth = old - walker->frames;
			*n_steps = step - walker->steps;
			return walker->depth + *n_steps <= WALK_MAX_FRAMES ? JOINED
									   : NEEDS_SLOW_WALK;
		}
		rule = slot_of(walker, at.pc);
		*step = (struct step){ at, rule };
		*n_steps = step + 1 - walker->steps;
		if (op_unlikely(!rule->pc)) {
			if (at.pc)
				return NEEDS_RULE;
			step->rule = rule = &dead_end;
		}
		if (op_unlikely(is_guessed) && !rule->may_be_guessed)
			return NEEDS_SLOW_WALK;
		is_guessed = rule->is_guess;
		if (op_unlikely(rule->kind > UNWIND_FROM_FP)) {
			if (rule->kind == UNWIND_STOP || rule->kind == UNWIND_NO_RECORD)
				return break_off(walker, step, n_steps);
			walker->depth = 0;
			return rule->kind == UNWIND_ROOT ? JOINED : NEEDS_SLOW_WALK;
		}
		cfa = cfa_of(&at, rule);
		slot = cfa + (uint64_t)rule->return_offset;
		fp_slot = slot + (uint64_t)rule->fp_offset;
		if (op_unlikely(is_guessed) && is_junk(walker, &at, end))
			return break_off(walker, step, n_steps);
		if (op_unlikely(is_guessed) && at.fp - at.sp > MAX_GUESSED_BYTES)
			return NEEDS_SLOW_WALK;
		if (op_unlikely(cfa <= at.sp || OP_MIN(slot, fp_slot) < at.sp))
			return NEEDS_SLOW_WALK;
		if (op_unlikely(OP_MAX(slot, fp_slot) / sizeof(long) >= end / sizeof(long)))
			return NEEDS_STACK;
		at.pc = *(const uintptr_t *)(uintptr_t)slot;
		if (rule->fp_offset)
			at.fp = *(const uintptr_t *)(uintptr_t)fp_slot;
		at.sp = cfa;
	}
	return NEEDS_SLOW_WALK;
}

/* Adds the steps to the frames that are left, with what it takes to tell them again. */
static inline uint64_t descend(struct walker *walker, size_t n_steps)
{
	struct frame *frame = &walker->frames[walker->depth];
	struct check *check = &walker->checks[frame->n_checks];
	uint64_t hash = frame->hash, outer_fp = frame->at.fp;

	for (const struct step *step = &walker->steps[n_steps]; step-- > walker->steps;) {
		const struct rule *rule = step->rule;
		uint64_t slot = cfa_of(&step->at, rule) + (uint64_t)rule->return_offset;
		bool needs_fp = rule->kind == UNWIND_FROM_FP || rule->is_guess ||
				(outer_fp != ANY_FP && !rule->fp_offset);

		if (op_likely(rule->kind != UNWIND_ROOT)) {
			const uintptr_t *address = (const uintptr_t *)(uintptr_t)slot;

			if (outer_fp != ANY_FP && rule->fp_offset)
				*check++ =
					(struct check){ (const uintptr_t *)((const char *)address +
									    rule->fp_offset),
							outer_fp };
			*check++ = (struct check){ address, *address };
		}
		if (op_likely(rule->token))
			hash = extend_hash(hash, rule->token);
		outer_fp = needs_fp ? step->at.fp : ANY_FP;
		*++frame = (struct frame){
			{ step->at.pc, step->at.sp, outer_fp }, hash, check - walker->checks, 0
		};
	}
	walker->depth += n_steps;
	return hash;
}

static bool frame_of(const struct unwind_frame *frame, struct odb_frame *ret)
{
	return agent_frame(frame->address, frame->is_return ? ODB_FRAME_RETURN : 0, ret);
}

/* Extends *@hash by the frames. */
static bool store_slow(const struct slow_stack *stack, uint64_t *hash, struct stored_stack *ret)
{
	ret->is_truncated = !stack->is_complete;
	ret->caller = stack->is_complete ? ODB_NODE_ROOT : ODB_NODE_TRUNCATED;
	if (ret->is_truncated)
		*hash = extend_hash(*hash, ODB_NODE_TRUNCATED);
	for (size_t i = stack->n_frames; i--;) {
		if (!frame_of(&stack->frames[i], &ret->leaf) ||
		    (i &&
		     !(ret->caller = odb_writer_node(agent_writer(), ret->caller, &ret->leaf))))
			return false;
		*hash = extend_hash(*hash, token_of(&ret->leaf));
	}
	return true;
}

bool walk_and_store(const struct caller *caller, struct stored_stack *ret)
{
	struct slow_stack stack;
	struct bounds bounds;
	uint64_t hash = 0;

	bounds_init(&bounds);
	stack = slow_walk(caller, &bounds);
	return store_slow(&stack, &hash, ret);
}

static uint64_t walk_slowly(struct walker *walker, const struct caller *caller)
{
	uint64_t hash = walker->frames[0].hash;
	struct slow_stack stack;

	walker->depth = 0;
	walker->is_stored = false;
	if (!agent_lock())
		return 0;
	stack = slow_walk(caller, &walker->bounds);
	walker->is_stored = store_slow(&stack, &hash, &walker->stored);
	agent_unlock();
	return walker->is_stored ? hash : 0;
}

/* Whether more of the stack can be read now. */
static bool probe(struct walker *walker, uint64_t sp)
{
	uint64_t end = bounds_end(&walker->bounds, sp);
	int saved = errno;
	bool has_grown =
		bounds_probe(&walker->bounds, sp, 2 * (OP_MAX(end, sp) - sp) + PROBED_BYTES) > end;

	errno = saved;
	return has_grown && end < sp + OP_MIB;
}

uint64_t walk(struct walker *walker, const struct caller *caller)
{
	for (;;) {
		size_t n_steps;
		enum outcome outcome = climb(walker, *caller, &n_steps);

		if (op_likely(outcome == JOINED))
			return descend(walker, n_steps);
		if (outcome == NEEDS_RULE ? !learn(walker, &walker->steps[n_steps - 1])
					  : outcome != NEEDS_STACK || !probe(walker, caller->sp))
			return walk_slowly(walker, caller);
	}
}

static bool store_frame(const struct walker *walker, size_t index, struct odb_frame *ret)
{
	uint64_t pc = walker->frames[index].at.pc;

	return agent_frame(pc, index == 1 && slow_rule(pc).rule.is_planted ? 0 : ODB_FRAME_RETURN,
			   ret);
}

bool walker_store(struct walker *walker, struct stored_stack *ret)
{
	struct frame *frames = walker->frames;
	size_t leaf = walker->depth, known;

	if (!leaf) {
		*ret = walker->stored;
		return walker->is_stored;
	}
	if (!frames[1].at.pc)
		frames[1].node = ODB_NODE_TRUNCATED;
	while (leaf > 1 && is_own_code(frames[leaf].at.pc))
		leaf--;
	for (known = leaf - 1; known && !frames[known].node;)
		known--;
	for (size_t i = known + 1; i < leaf; i++) {
		struct odb_frame frame;

		if (is_own_code(frames[i].at.pc))
			frames[i].node = frames[i - 1].node;
		else if (!store_frame(walker, i, &frame) ||
			 !(frames[i].node =
				   odb_writer_node(agent_writer(), frames[i - 1].node, &frame)))
			return false;
	}
	*ret = (struct stored_stack){ .caller = frames[leaf - 1].node,
				      .is_truncated = !frames[1].at.pc };
	return store_frame(walker, leaf, &ret->leaf);
}
