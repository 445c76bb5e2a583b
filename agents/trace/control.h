// SPDX-License-Identifier: LGPL-2.1-or-later
/* What optrace tells its agent. */
#pragma once

#include <stdint.h>

/* The shortest call to keep in a timeline, in ns. Without it there is no timeline. */
#define TRACE_ENV_TIMELINE "OPTRACE_TIMELINE"
#define TRACE_ENV_DEPTH "OPTRACE_DEPTH"
/* Set to 1 if the launcher has filters, and so must be asked about each function. */
#define TRACE_ENV_FILTERED "OPTRACE_FILTERED"

/*
 * The number of a question is the function's file offset, with its binary as the descriptor. Its
 * text is lines: the image's label, the name if it has no binary, and patterns from optrace_hide().
 * The reply is 1 to hide it.
 */

/* In the session directory. Each run makes a new one, and every traced process maps it. */
#define TRACE_CONTROL_FILE "optrace.control"
#define TRACE_LOG_LENGTH 64

enum trace_action {
	TRACE_START,
	TRACE_PAUSE,
	TRACE_RESET,
};

/* The latest commands, in a ring. A writer fills one in before it raises @count. */
struct trace_log {
	uint64_t count;
	struct trace_command {
		uint64_t time_ns;
		uint32_t action;
		uint32_t is_paused; /* Afterwards. */
	} commands[TRACE_LOG_LENGTH];
};

struct trace_control {
	struct trace_log log;
	uint64_t start_real_ns; /* Of the run. */
};

/* The last of the first @count commands. With none, it is all zeros. */
static inline struct trace_command trace_log_last(const struct trace_log *log, uint64_t count)
{
	return count ? log->commands[(count - 1) % TRACE_LOG_LENGTH] : (struct trace_command){ 0 };
}

static inline void trace_log_add(struct trace_log *log, enum trace_action action, uint64_t time_ns)
{
	uint32_t was_paused = trace_log_last(log, log->count).is_paused;

	log->commands[log->count % TRACE_LOG_LENGTH] = (struct trace_command){
		time_ns, action, action == TRACE_RESET ? was_paused : action == TRACE_PAUSE
	};
	__atomic_store_n(&log->count, log->count + 1, __ATOMIC_RELEASE);
}

/* The first of @count commands that a reader who has seen @seen can still get. */
static inline uint64_t trace_log_resume(uint64_t seen, uint64_t count)
{
	return count - seen < TRACE_LOG_LENGTH ? seen : count - (TRACE_LOG_LENGTH - 1);
}
