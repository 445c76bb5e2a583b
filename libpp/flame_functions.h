// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the frames of a flame graph stand for: functions, and above them programs and labels. In a
 * differential, one function stands for a symbol of each side. For one thread at a time.
 */
#pragma once

#include "libpp/render.h"

/* A profile that is not a differential has only the new one. */
enum pp_side {
	PP_SIDE_NEW,
	PP_SIDE_OLD,
	PP_N_SIDES,
};

enum pp_code_kind {
	PP_CODE_GROUP, /* The root, a program or a label: no code at all. */
	PP_CODE_USER,
	PP_CODE_LIBRARY,
	PP_CODE_KERNEL,
	PP_CODE_JIT,
	PP_CODE_INTERPRETER,
	PP_CODE_OTHER, /* Unknown code, and markers such as [truncated]. */
	PP_N_CODE_KINDS,
};

/* One word, by which the style sheets in viewer/ know it. */
const char *pp_code_kind_name(enum pp_code_kind kind);

struct pp_function {
	const char *name; /* For people: UTF-8 without control characters. */
	enum pp_code_kind kind;
	const struct pp_image *image;	/* NULL for the root and for labels. */
	const struct pp_symbol *symbol; /* NULL for a group. */
};

/* Each array is by the index of a symbol or an image of that side. */
struct pp_side_functions {
	struct pp_profile *profile;
	uint32_t *of_symbol;
	uint32_t *of_program;
	bool *is_program;
	bool knows_programs;
	/* Of the old side: the new side's equals, where there are any. */
	struct pp_symbol **symbol_twins;
	const struct pp_image **program_twins;
};

struct pp_functions {
	struct pp_function *items; /* [0] is the root. */
	size_t count;
	struct pp_listing *comparison; /* In a differential; it serves pp_listing_change(). */
	/* Private. */
	const struct pp_report *report;
	struct pp_side_functions sides[PP_N_SIDES];
	struct pp_view view;
	size_t capacity;
	struct op_map labels;
	struct op_arena arena;
};

/* Fills a zeroed @functions, which borrows @report and must be released even on failure. */
OP_MUST_USE bool pp_functions_start(struct pp_functions *functions, const struct pp_report *report,
				    struct op_error *err);
void pp_functions_release(struct pp_functions *functions);

/* These find or add a function, and return its index; 0 for want of memory. */
uint32_t pp_function_of_symbol(struct pp_functions *functions, enum pp_side side,
			       struct pp_symbol *symbol);
uint32_t pp_function_of_program(struct pp_functions *functions, enum pp_side side,
				const struct pp_image *image);
uint32_t pp_function_of_label(struct pp_functions *functions, const char *label);
