// SPDX-License-Identifier: GPL-2.0-or-later
/* The reports and pictures of what opmem has recorded. */
#pragma once

#include "libpp/allocations.h"
#include "libpp/render.h"

enum pp_memory_layout {
	PP_MEMORY_NONE,
	PP_MEMORY_ALLOCATORS,
	PP_MEMORY_STACKS, /* By the number of blocks. */
	PP_MEMORY_LEAKS,
	PP_MEMORY_PEAK,
	PP_MEMORY_SIZES,
	PP_MEMORY_LIFETIMES,
	PP_MEMORY_FRAGMENTATION,
};

#define PP_AT_PEAK SIZE_MAX

/* A zeroed one has the defaults. */
struct pp_memory_view {
	enum pp_memory_layout layout;
	unsigned resources; /* A bit for each odb_resource; 0 for all that the profile has. */
	struct pp_wrappers wrappers;
	enum pp_figure sort; /* Of allocators, as for pp_allocations_sort(). */
	bool reverse;
	bool by_line;
	bool by_stack;	    /* Lifetimes have a band for each size and stack. */
	bool has_threshold; /* Otherwise a text shows only the first stacks. */
	double threshold;
	size_t moment; /* For fragmentation: a snapshot from 1, PP_AT_PEAK, or 0 for the best. */
	uint64_t pid;  /* Whose lifetimes or fragmentation; 0 for the busiest process. */
	uint64_t start_ns, end_ns; /* Of the lifetimes; an end of 0 is the process's. */
};

/* As @report->memory asks. They fail with OP_ERR_NOT_FOUND if there is nothing of the kind. */
OP_MUST_USE bool pp_write_memory_text(const struct pp_report *report, FILE *out,
				      struct op_error *err);
OP_MUST_USE bool pp_write_memory_csv(const struct pp_report *report, FILE *out,
				     struct op_error *err);
OP_MUST_USE bool pp_write_memory_json(const struct pp_report *report, FILE *out,
				      struct op_error *err);
OP_MUST_USE bool pp_write_memory_svg(const struct pp_report *report, FILE *out,
				     struct op_error *err);

/* The rest is private to libpp. */

struct pp_resource_words {
	const char *title;	    /* "Heap" */
	const char *block, *blocks; /* "mapping" */
	const char *freed;	    /* "closed" */
};

const struct pp_resource_words *pp_resource_words(enum odb_resource resource);
/* "1 block", "12 descriptors". */
void pp_add_blocks(struct op_buffer *out, enum odb_resource resource, uint64_t count);

/* The resources to show. */
OP_MUST_USE bool pp_memory_resources(const struct pp_report *report, unsigned *ret,
				     struct op_error *err);
OP_MUST_USE bool pp_write_fragmentation_text(const struct pp_report *report, unsigned resources,
					     FILE *out, struct op_error *err);
/* The figure by which the view ranks. */
enum pp_figure pp_memory_figure(const struct pp_memory_view *view);
/* Gathers and sorts the view's items, less those that have none of that figure. */
OP_MUST_USE bool pp_memory_gather(const struct pp_report *report, enum odb_resource resource,
				  struct pp_allocations *all);
/* Whether an item is above the threshold. */
bool pp_memory_shows(const struct pp_memory_view *view, const struct pp_allocations *all,
		     const struct pp_allocation *item);
/* "file.c:12", or nothing if the line is not known. */
void pp_add_frame_line(struct op_buffer *out, const struct pp_frame *frame, bool long_filenames);
