// SPDX-License-Identifier: GPL-2.0-or-later
/* Stores a thread's real time at a stack, as WALL_TIME and, unless it ran, as OFF_CPU_TIME. */
#pragma once

#include "daemon/attribute.h"

/* A stack as addresses, which outlasts its sample and its segment. A zeroed one is not known. */
struct trace {
	struct trace_frame {
		uint64_t address;
		bool is_return;
	} * frames; /* From the inside out. */
	size_t n_frames, capacity;
	size_t n_kernel_frames;
	bool is_complete;
	uint64_t time_ns;
};

void trace_release(struct trace *trace);

/* Who spent some time. */
struct spender {
	uint32_t pid, tid;
	int cpu;
	uint64_t cgroup_id;
};

/* Replaces @trace by the stack of a thread that is leaving its CPU, or has left it. */
void attribute_trace(struct attributor *attributor, struct sample *sample, struct trace *trace);

/* @trace may be NULL. Time that cannot be stored is counted. */
void attribute_time(struct attributor *attributor, const struct spender *spender,
		    const struct trace *trace, enum thread_state state, uint64_t ns);
/* The same at the stack that attribute_sample() has just stored. */
void attribute_time_again(struct attributor *attributor, const struct spender *spender,
			  enum thread_state state, uint64_t ns);
