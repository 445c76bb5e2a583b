// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The single calls in a session's timelines. A walk takes memory for the deepest stack and not for
 * the number of calls, and what it gives always balances. For one thread at a time.
 */
#pragma once

#include "libpp/profile.h"
#include "libutil/map.h"

struct pp_call_thread {
	uint64_t number; /* From 1, in the order of the walk. */
	uint32_t tgid;
	uint32_t tid;
	char comm[32];
};

struct pp_call {
	const struct pp_call_thread *thread;
	struct pp_symbol *symbol;
	/* Link-time, in the first program of the walk; 0 for what lies elsewhere. */
	uint64_t address;
	uint64_t site;
	uint64_t start_real_ns;
	uint64_t duration_ns;
	uint64_t self_ns;
	uint32_t depth;
	bool is_continued;  /* It began earlier, when nothing was recorded. */
	bool is_unfinished; /* The trace ends first. */
};

struct pp_calls {
	/* For the caller to set, and keep valid. */
	const struct pp_spec *spec;
	const struct pp_hiding *hiding;
	uint64_t min_ns;

	struct pp_profile *profile; /* For the names. */
	/* Private. */
	struct pp_spec all_threads;
	struct op_map places;
	bool has_warned;
};

/* Of @options, only the demangler and the notices count. It must be closed even on failure. */
OP_MUST_USE bool pp_calls_open(struct pp_calls *calls, const struct pp_load_options *options,
			       struct op_error *err);
void pp_calls_close(struct pp_calls *calls); /* Suits OP_SCOPED. */

/*
 * Visits thread after thread, and each call before those that it made, until @visit returns false.
 * A call is valid only during its visit. Fails with OP_ERR_NOT_FOUND if there is no timeline.
 */
OP_MUST_USE bool pp_calls_walk(struct pp_calls *calls,
			       bool (*visit)(void *context, const struct pp_call *call),
			       void *context, struct op_error *err);
