// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A profile's samples by source file and line, and by image and function for disassembly.h. It
 * knows nothing of output formats, and reads no source: source_files.h does that on demand.
 * An annotation owns all that it points to, and is for one thread at a time.
 */
#pragma once

#include "libpp/listing.h"
#include "libpp/source_files.h"

/* Load the profile with these, and with libraries merged. Without lines there are no files. */
#define PP_ANNOTATION_WANTS (PP_WANT_SYMBOLS | PP_WANT_SYMBOL_LINES | PP_WANT_FRAME_LINES)

/* A zeroed one takes everything. */
struct pp_annotation_options {
	struct pp_filter filter;
	/* Globs for a source file's name or for that of a directory above it. Exclusion wins. */
	struct op_strings include_files;
	struct op_strings exclude_files;
	double threshold; /* A percentage that a file, or an image's function, must reach. */
	/* Inlined code counts for the line that calls it, and is among that line's @inlined. */
	bool call_sites;
	struct pp_source_dirs dirs;
};

struct pp_lines {
	struct pp_line **items;
	size_t count;
	size_t capacity;
};

/* A line that has samples, or where a sampled function starts. Cells are shares of their class. */
struct pp_line {
	struct pp_source_file *file; /* NULL only among @inlined. */
	uint32_t number;	     /* 0 for code that belongs to no line. */
	struct pp_cell *cells;	     /* NULL if it has no samples. */
	struct pp_rows functions;    /* Those that start here, the hottest first. */
	struct pp_lines inlined;     /* They add up to no more than the line. */
	const char *function;	     /* Among @inlined: whose line it is, for people. */
	/* Private. */
	const struct pp_lines *home;
	const char *mangled;
};

struct pp_annotated_file {
	struct pp_source_file *source;
	struct pp_cell *cells;
	struct pp_lines lines; /* Ascending. */
};

struct pp_annotated_image {
	const struct pp_image *image;
	struct pp_rows functions; /* The hottest first. Their parts are their sampled addresses. */
};

struct pp_annotation {
	struct pp_profile *profile;
	const struct pp_annotation_options *options;
	struct pp_source_files sources;
	struct pp_annotated_file **files; /* The hottest first, as are the images. */
	struct pp_annotated_image *images;
	size_t n_files, n_images;
	/* Private. */
	struct pp_view view;
	struct pp_listing *listing;
	struct op_map returns, by_source, by_line, names;
	struct pp_lines all_lines;
	size_t files_capacity, images_capacity;
	struct op_arena arena;
};

/* Borrows its arguments until destroyed. */
OP_MUST_USE bool pp_annotation_create(struct pp_profile *profile,
				      const struct pp_annotation_options *options,
				      struct pp_annotation **ret, struct op_error *err);
void pp_annotation_destroy(struct pp_annotation *annotation); /* Accepts NULL. */

static inline void pp_drop_annotation(struct pp_annotation **annotation)
{
	pp_annotation_destroy(*annotation);
}

/* An address in the instruction that a function's @part stands for: the call, if it is a return. */
uint64_t pp_annotation_address(const struct pp_annotation *annotation, const struct pp_row *part);
/* Adds a row's cells to *@cells, which it makes if that is NULL. False for want of memory. */
OP_MUST_USE bool pp_annotation_add(const struct pp_annotation *annotation, struct op_arena *arena,
				   struct pp_cell **cells, const struct pp_row *row);
/* The name for people of a symbol or inlined function. @name must last. */
const char *pp_annotation_demangle(struct pp_annotation *annotation, const char *name);

/* gaps.c: warnings of what a report could not show. Give them once it is written. */

/* Names the hottest of @functions after @problem, and ends with @remedy. */
void pp_warn_of_functions(const struct pp_annotation *annotation, const struct pp_rows *functions,
			  const char *problem, const char *remedy);
/* Says which functions lack lines or source, and which sources may not match. */
OP_MUST_USE bool pp_warn_of_source_gaps(struct pp_annotation *annotation, struct op_error *err);
