// SPDX-License-Identifier: GPL-2.0-or-later
/* The trace that hand-made tracers write: "e" or "x", a function, a call site and a time a line. */
#pragma once

#include "libutil/arena.h"
#include "libutil/error.h"
#include "libutil/map.h"

struct text_function {
	const char *name; /* NULL for an address. */
	uint64_t address;
	size_t n_open; /* Private. */
};

enum text_kind {
	TEXT_ENTRY,
	TEXT_EXIT,
	TEXT_THREAD, /* What follows is another thread's. Each trace starts with one. */
};

struct text_event {
	uint64_t time_ns;
	uint64_t site; /* 0 unless it is an address. */
	uint32_t function;
	enum text_kind kind;
};

struct text_events {
	struct text_event *items;
	size_t count, capacity;
};

struct text_trace {
	struct text_function *functions;
	size_t n_functions;
	/* Balanced: an exit ends the innermost call, and time goes back only between threads. */
	struct text_events events;
	uint64_t start_ns, end_ns;
	size_t n_bad_lines, n_repairs;
	/* Private. */
	size_t functions_capacity;
	struct op_map index;
	struct op_arena arena;
};

/*
 * Fills a zeroed @trace, which must be released even on failure. Bad lines are skipped, and the
 * first few are told to @notices. Fails if there is no good one.
 */
OP_MUST_USE bool text_trace_read(struct text_trace *trace, const char *path,
				 const struct op_notices *notices, struct op_error *err);
void text_trace_release(struct text_trace *trace); /* Suits OP_SCOPED. */
