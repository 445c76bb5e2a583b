// SPDX-License-Identifier: GPL-2.0-or-later
/* What ocount was asked to do, and how it prints the result. */
#pragma once

#include <stdio.h>

#include "events/counting.h"
#include "libutil/arena.h"
#include "libutil/strings.h"

struct ocount_options {
	struct op_arena arena;
	struct op_strings events;
	enum counting_scope scope;
	const char *const *command;
	bool is_system_wide;
	int *ids; /* Of processes, threads or CPUs. */
	size_t n_ids;
	size_t ids_capacity;
	bool separate_cpu;
	bool separate_thread;
	uint64_t interval_ms; /* 0 for one total. */
	uint64_t n_intervals; /* 0 for no limit. */
	bool brief;
	bool verbose;
	const char *output_path;
};

/* Fills zeroed @options. False if main() is to return *@status, after any message. */
OP_MUST_USE bool ocount_parse(int argc, const char **argv, struct ocount_options *options,
			      int *status);
void ocount_options_release(struct ocount_options *options);

/* Writes the last update of @counting as one block: an interval, or a whole run of @elapsed_ns. */
void ocount_print(struct op_buffer *out, const struct ocount_options *options,
		  const struct event_list *events, const struct counting *counting,
		  uint64_t elapsed_ns);
