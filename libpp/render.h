// SPDX-License-Identifier: GPL-2.0-or-later
/* Output formats. A renderer prints a listing or a profile's stacks. */
#pragma once

#include <stdio.h>

#include "libpp/listing.h"
#include "libpp/source_files.h"

/* A zeroed style gives the classic layout, with no optional column. */
struct pp_style {
	bool addresses;
	bool lines;
	bool accumulated;
	bool long_filenames;
	bool no_header;
	bool entry_numbers;
	bool no_source; /* A page quotes no source file. */
	unsigned width; /* Of the terminal that the report goes to, or 0. */
	bool colour;
	bool unicode; /* The terminal shows UTF-8, and LC_CTYPE says so. */
};

struct pp_report {
	const struct pp_spec *spec;
	struct pp_profile *profile;
	struct pp_profile *old; /* NULL unless it is a differential. */
	const struct pp_view *view;
	const struct pp_listing *listing;    /* NULL for a format that takes stacks. */
	const struct pp_memory_view *memory; /* See memory.h. For other formats it may be NULL. */
	struct pp_style style;
	const char *command_line;
	/* For a page. Either may be NULL. */
	const struct pp_source_dirs *source_dirs;
	const struct op_strings *warnings; /* Those given while loading: see notes.h. */
};

struct pp_format {
	const char *name;
	const char *extensions; /* Each is followed by a space. One without a dot is a prefix. */
	unsigned wants;		/* pp_wants, beyond those of the view. */
	bool takes_stacks;
	bool needs_one_axis;
	bool is_binary;
	/* The caller looks for errors on @out. */
	bool (*write)(const struct pp_report *report, FILE *out, struct op_error *err);
	/* The same for a profile with slices, and no listing. NULL if the format has no history. */
	bool (*write_history)(const struct pp_report *report, FILE *out, struct op_error *err);
};

/* Letter case does not matter. The error lists the formats. */
OP_MUST_USE bool pp_format_find(const char *name, const struct pp_format **ret,
				struct op_error *err);
/* The format that a file's extension stands for, or text. Accepts NULL. */
const struct pp_format *pp_format_for_path(const char *path);
/* Fails for an extension, such as .png, that promises what no format gives. Accepts NULL. */
OP_MUST_USE bool pp_format_check_path(const char *path, struct op_error *err);

OP_MUST_USE bool pp_write_text(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_xml(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_json(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_pprof(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_callgrind(const struct pp_report *report, FILE *out,
				    struct op_error *err);
OP_MUST_USE bool pp_write_csv(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_folded(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_svg(const struct pp_report *report, FILE *out, struct op_error *err);
OP_MUST_USE bool pp_write_html(const struct pp_report *report, FILE *out, struct op_error *err);

/* For renderers: moves @text to @out, once enough has gathered or if @is_last. */
void pp_flush(struct op_buffer *text, FILE *out, bool is_last);
/* For renderers: a row's name. Where only images were wanted, it is the image's. */
const char *pp_row_name(const struct pp_report *report, const struct pp_row *row);
