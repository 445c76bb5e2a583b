// SPDX-License-Identifier: GPL-2.0-or-later
/* The pieces of text that every report has in common. None depends on the locale. */
#pragma once

#include "libpp/profile.h"

#define PP_NUMBER_BYTES 32

/* These write to @out and return it. */
/* Seven characters: " 9.7255", "100.000", "6.7e-04" or "      0". */
const char *pp_format_percent(double percent, char out[static PP_NUMBER_BYTES]);
/* The same with a sign, which makes it wider. */
const char *pp_format_change(double percent, char out[static PP_NUMBER_BYTES]);
const char *pp_format_count(uint64_t count, char out[static PP_NUMBER_BYTES]);

/* The lines that open a report, each after @prefix and with its newline. */
void pp_add_preamble(struct op_buffer *out, const struct pp_profile *profile, const char *prefix);
/* What tells a class from the others, such as "cpu:1" or "CYCLES:100000". */
void pp_add_class_label(struct op_buffer *out, const struct pp_profile *profile,
			const struct pp_class *class);

/* As op_add_printable(), but @reserved, unless 0, and bytes that are not UTF-8 become \xNN too. */
void pp_add_escaped(struct op_buffer *out, const char *text, char reserved);

/* A field of CSV. A spreadsheet would run a name that starts like a formula, so that gets a "'". */
void pp_add_csv_name(struct op_buffer *out, const char *name);

/* Whether its first column is a time, and not a number of samples. */
bool pp_class_is_time(const struct pp_class *class);
/* What its first column holds: "samples", "time" or "calls". */
const char *pp_class_title(const struct pp_class *class);

static inline const char *pp_image_name(const struct pp_image *image, bool long_filenames)
{
	return long_filenames ? image->name : image->short_name;
}

/* Ends @text with an ellipsis if it is wider than @most characters. Returns its width. */
size_t pp_cut_text(struct op_buffer *text, size_t most);
