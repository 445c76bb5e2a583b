// SPDX-License-Identifier: GPL-2.0-or-later
/* Aliases and derived metrics, from data files. doc/events.md has their format. */
#pragma once

#include <stdint.h>

#include "libutil/arena.h"
#include "libutil/error.h"
#include "libutil/map.h"
#include "libutil/strings.h"

#define TABLES_MAX_EVENTS 8

struct definition {
	const char *name;
	const char *description;
	const char *place; /* FILE:LINE. */
	bool is_metric;
	/* An alias's choices in order of preference, or a metric's numerator and denominator. */
	const char *events[TABLES_MAX_EVENTS];
	size_t n_events;
	uint64_t scale_milli;
	const char *unit;
};

/* Zeroed tables are empty. They own their definitions. */
struct tables {
	struct op_arena arena;
	struct definition **items; /* In the order read, with those that later ones replace. */
	size_t count;
	size_t capacity;
	struct op_map by_name;
};

/* Reads the installed files, then those in ~/.oprofile/events and $OPROFILE_EVENTS_DIR. */
OP_MUST_USE bool tables_load(struct tables *tables, struct op_error *err);
/* Adds the definitions in @text, which it changes. @path is for messages. */
OP_MUST_USE bool tables_parse(struct tables *tables, const char *path, char *text,
			      struct op_error *err);
/* Leaves the tables empty and usable. Suits OP_SCOPED. */
void tables_release(struct tables *tables);

/* The last definition of @name, in any letter case, or NULL. */
const struct definition *tables_find(const struct tables *tables, const char *name);

/* Adds the directories that are loaded: the installed one, the user's, and OPROFILE_EVENTS_DIR. */
OP_MUST_USE bool tables_list_dirs(struct op_strings *dirs);
