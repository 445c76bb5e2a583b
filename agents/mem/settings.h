// SPDX-License-Identifier: LGPL-2.1-or-later
/* What to record. opmem's options reach the agent as these variables of the environment. */
#pragma once

#include "libdb/blocks.h"

enum mem_setting {
	MEM_TIMELINE,
	MEM_SAMPLE,
	MEM_DELAY,
	MEM_MIN_SIZE,
	MEM_MAX_SIZE,
	MEM_TRACE_SIZE,
	MEM_BREAK,
	MEM_RESOURCES,
	MEM_ORIGIN, /* What the delay counts from, in ns on CLOCK_MONOTONIC; else the program's
		       start. */
	MEM_N_SETTINGS,
};

struct mem_settings {
	bool has_timeline, breaks, traces_size;
	unsigned resources; /* A bit for each odb_resource. */
	uint64_t sample_bytes;
	uint64_t min_bytes, max_bytes;
	uint64_t origin_ns, delay_ns;
};

#define MEM_DEFAULT_SETTINGS                                                                       \
	{                                                                                          \
		.resources = ODB_ALL_RESOURCES, .max_bytes = UINT64_MAX                            \
	}

const char *mem_setting_variable(enum mem_setting setting);
/* Errors name @what. */
OP_MUST_USE bool mem_settings_set(struct mem_settings *settings, enum mem_setting setting,
				  const char *what, const char *value, struct op_error *err);
/* Takes whichever variables are set, and checks that they go together. */
OP_MUST_USE bool mem_settings_read(struct mem_settings *settings, struct op_error *err);

static inline bool mem_takes_all_blocks(const struct mem_settings *settings)
{
	return !settings->sample_bytes && !settings->min_bytes && settings->max_bytes == UINT64_MAX;
}

/* Whether a debugger is attached to the calling thread. */
bool mem_is_debugged(void);
