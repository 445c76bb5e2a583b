// SPDX-License-Identifier: GPL-2.0-or-later
/* What and how to sample: the options of operf and opcontrol, and the keys of a daemonrc. */
#pragma once

#include "libutil/buffer.h"
#include "libutil/error.h"
#include "libutil/strings.h"

#define SETTINGS_FILE "daemonrc"
#define SETTINGS_MAX_DEPTH 4096
#define SETTINGS_MAX_STACK_BYTES (63 * OP_KIB)

enum keep_policy {
	KEEP_AUTO,
	KEEP_WHOLE,
	KEEP_NAMES,
	KEEP_NONE
};

struct epoch_settings {
	uint64_t length_ns; /* 0 for one segment that lasts until sampling stops. */
	uint64_t keep_ns;   /* These two are 0 for no limit. */
	uint64_t max_bytes;
};

/* It owns its strings, each of which is NULL when not set. */
struct settings {
	struct op_strings events; /* As typed. Empty for the default. */
	uint64_t frequency_hz;	  /* 0 for the default. */
	uint64_t depth;		  /* The most frames to record; 0 for the leaf alone. */
	bool separate_library, separate_kernel, separate_thread, separate_cpu;
	bool wall;
	struct op_strings images; /* Absolute paths, or base names. Empty for all. */
	char *vmlinux;
	char *cgroup;
	char *session_dir;
	uint64_t ring_bytes; /* 0 for the default. */
	uint64_t stack_bytes;
	enum keep_policy keep;
	uint64_t keep_limit_bytes;
	struct epoch_settings epochs;
	char *group;
	/* The old driver's, which are remembered and shown but have no effect. */
	uint64_t buffer_size, buffer_watershed, cpu_buffer_size;

	uint32_t given; /* Which were set since this was last zeroed. */
};

void settings_init(struct settings *settings);
void settings_release(struct settings *settings); /* Suits OP_SCOPED. */

/* Applies the option --@name. Each "event" adds to the list. */
OP_MUST_USE bool settings_set_option(struct settings *settings, const char *name, const char *value,
				     const struct op_notices *notices, struct op_error *err);

/* The most for kept binaries: --keep-limit, but with epochs only up to half of --max-size. */
uint64_t settings_kept_bytes(const struct settings *settings);

/* Checks a --verbose list against the comma list @topics. */
OP_MUST_USE bool settings_check_topics(const char *list, const char *topics, struct op_error *err);

/* For daemonrc.c: each setting by its key, in the order of the file. */
size_t settings_count(void);
const char *settings_key(size_t index); /* NULL for one that has only an option. */
OP_MUST_USE bool settings_set(struct settings *settings, size_t index, const char *value,
			      struct op_error *err);
/* Writes the value as settings_set() takes it. False if it is not to be remembered. */
bool settings_get(const struct settings *settings, size_t index, struct op_buffer *out);

#define SETTINGS_EVENTS_GIVEN (1U << 31)
