// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: which columns a listing has as text. text.c fills them. */
#pragma once

#include "libpp/table.h"

struct pp_printer {
	struct pp_table table;
	const struct pp_report *report;
	const struct pp_listing *listing;
	bool on_terminal;
	bool has_totals, has_ratios, has_columns, has_image, has_application;
	bool has_units; /* Otherwise other programs parse the layout, and take plain numbers. */
	char reserved;	/* What parsers of this layout cannot take in a path. */
	struct pp_cell *running;
};

/* How a class's columns are laid out. */
enum pp_look {
	PP_AS_SAMPLES,
	PP_AS_CALLS,   /* Calls, total, self, mean and maximum. */
	PP_AS_A_COUNT, /* The calls alone, beside their times. */
	PP_LEFT_OUT,
};

/* Adds them to the table, and sets the flags of @printer. */
void pp_text_add_columns(struct pp_printer *printer);
enum pp_look pp_text_look(const struct pp_printer *printer, const struct pp_class *class);
/* How many of a class's columns are shown after its first. */
size_t pp_text_extra_columns(const struct pp_printer *printer, const struct pp_class *class);
