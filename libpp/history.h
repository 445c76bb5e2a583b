// SPDX-License-Identifier: GPL-2.0-or-later
/* The load in each of a profile's slices of time, and what caused most of it. */
#pragma once

#include "libpp/render.h"

#define PP_HISTORY_CONSUMERS 5

struct pp_consumer {
	const char *name; /* The profile's. */
	uint64_t value;
};

struct pp_history_row {
	struct odb_span span;
	uint64_t recorded_ns; /* Less than the span if it has a gap. */
	uint64_t value;	      /* Of the first column. */
	uint64_t count;	      /* The samples as taken, or else the value. */
	double load;	      /* The mean number of busy CPUs, if the history has that. */
	struct pp_consumer top[PP_HISTORY_CONSUMERS]; /* The largest first. */
	size_t n_top;
};

/*
 * It is of the profile's first event, whatever its classes. Consumers are cgroups or names if the
 * profile separates those, otherwise symbols if it has any, and otherwise programs.
 */
struct pp_history {
	const struct pp_class *class;
	bool has_load;
	struct pp_history_row *rows; /* One for each slice. */
	size_t n_rows;
};

/* Fills a zeroed @history, which must be released even on failure. */
OP_MUST_USE bool pp_history_build(struct pp_history *history, const struct pp_report *report,
				  struct op_error *err);
void pp_history_release(struct pp_history *history); /* Suits OP_SCOPED. */

/* history_write.c: the renderers for pp_format.write_history. */
OP_MUST_USE bool pp_write_history_text(const struct pp_report *report, FILE *out,
				       struct op_error *err);
OP_MUST_USE bool pp_write_history_json(const struct pp_report *report, FILE *out,
				       struct op_error *err);
OP_MUST_USE bool pp_write_history_csv(const struct pp_report *report, FILE *out,
				      struct op_error *err);
