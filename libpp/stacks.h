// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile's stacks as one tree of functions, for every view that needs them whole. */
#pragma once

#include "libpp/profile.h"

/* Names as for pp_symbol_is_among(). Exclusion wins. A zeroed filter keeps everything. */
struct pp_filter {
	struct op_strings include;
	struct op_strings exclude;
};

bool pp_filter_keeps(const struct pp_filter *filter, struct pp_profile *profile,
		     struct pp_symbol *symbol);
/* For when nothing is left: warns of each included name that no symbol has. */
void pp_filter_explain(const struct pp_filter *filter, struct pp_profile *profile);

/*
 * Drops the samples that have none of @names in their stack, but leaves the totals. Warns of a name
 * that is in no stack. Fails if the profile has no stacks.
 */
OP_MUST_USE bool pp_profile_focus(struct pp_profile *profile, const struct op_strings *names,
				  struct op_error *err);
/* Fails, saying that @what needs whole stacks and how to get them, if the profile has none. */
OP_MUST_USE bool pp_profile_need_stacks(const struct pp_profile *profile, const char *what,
					struct op_error *err);

/*
 * By place, on the heap: its symbol's index if there is no more to it, or 0. This fits a cache, as
 * the frames do not. NULL for want of memory.
 */
uint32_t *pp_find_plain_symbols(const struct pp_profile *profile);
/* Shows progress, if a walk over all stacks will take a while. */
void pp_announce_adding_up(const struct pp_profile *profile);

#define PP_NO_SITE UINT32_MAX

/*
 * Node 0 is the root, and as a child or sibling means none. Its children stand for programs, by
 * their images' @rest symbols. A parent's index is lower than its child's.
 */
struct pp_stack_node {
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t symbol;
	union {
		uint32_t site;	      /* The frame that made the call, or PP_NO_SITE. */
		uint32_t application; /* In a program's node: as in pp_context. */
	};
};

struct pp_stacks {
	struct pp_stack_node *nodes;
	size_t n_nodes;
	/* The first column of each class, for each node in turn. */
	uint64_t *self;
	uint64_t *total;
	uint64_t *wholes;      /* Each class's total, less what the filter dropped. */
	uint32_t *entry_nodes; /* Where each of the profile's entries went; 0 if it was dropped. */
};

struct pp_stack_options {
	const struct pp_filter *filter; /* Judges a sample by its innermost frame. May be NULL. */
	bool sites;			/* Calls from different addresses get different nodes. */
};

/* Fills a zeroed @stacks, which must be released even on failure. */
OP_MUST_USE bool pp_stacks_build(struct pp_stacks *stacks, struct pp_profile *profile,
				 const struct pp_stack_options *options, struct op_error *err);
void pp_stacks_release(struct pp_stacks *stacks); /* Suits OP_SCOPED. */
