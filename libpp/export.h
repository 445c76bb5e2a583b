// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Private to libpp: a profile's values for viewers that do their own adding up. Classes of one
 * event share their series, and every value is a whole number.
 */
#pragma once

#include "libpp/render.h"

/* One column of one event. A sampled event has its samples first, and then their weight. */
struct pp_series {
	const char *name; /* Distinct, and of letters, digits and "_" only. */
	const char *unit;
	const struct pp_class *class; /* The first that has it. */
	uint32_t column;
	bool is_samples; /* The weight in mean periods, as in the text report. */
};

struct pp_export {
	struct pp_profile *profile;
	struct pp_series *series;
	size_t n_series;
	/* Private. */
	const struct pp_filter *filter;
	uint32_t *first_series; /* By class. */
	uint64_t *samples;	/* By entry. */
	struct op_arena arena;
};

/*
 * Fills two zeroed exports, which must be released even on failure: @old only in a differential,
 * where it has as many series as @now. Tells the notices of columns that cannot be added up.
 */
OP_MUST_USE bool pp_export_prepare(const struct pp_report *report, struct pp_export *now,
				   struct pp_export *old, struct op_error *err);
void pp_export_release(struct pp_export *export); /* Suits OP_SCOPED. */

/* Writes an entry's value in each series. False if all are 0, or the view's filter drops it. */
bool pp_export_values(const struct pp_export *export, size_t index, uint64_t *values);

/* The same for one of the profile's arcs. */
void pp_export_arc_values(const struct pp_export *export, const struct pp_entry *arc,
			  uint64_t *values);

/* The program that an entry is filed under. */
const struct pp_image *pp_export_program(const struct pp_profile *profile,
					 const struct pp_entry *entry);
/* A function's name, or its image's if no symbols were wanted. */
const char *pp_export_name(struct pp_profile *profile, struct pp_symbol *symbol);
