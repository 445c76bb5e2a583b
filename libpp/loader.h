// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: the steps by which pp_profile_load() fills a profile. */
#pragma once

#include "libdb/segment.h"
#include "libpp/profile.h"
#include "libutil/map.h"

#define PP_NO_INDEX UINT32_MAX
/* As PP_AHEAD. Nodes come in chains, and only the first of each refers to anything far away. */
#define PP_NODES_AHEAD ((size_t)8 * PP_AHEAD)
/* Of a path and an ID. */
#define PP_BUILD_NAME_FORMAT "%s@%.8s"

/* Finds the items of one of the profile's arrays by their hash. */
struct pp_index {
	struct op_map map;
	size_t capacity; /* Of the array. */
	/*
	 * Items from here on are not in the map yet. A lone segment repeats none, so needs no map.
	 */
	size_t n_mapped;
};

/* A ratio as a segment has it, between metrics. */
struct pp_metric_ratio {
	struct pp_ratio ratio;
	struct odb_metric numerator;
	struct odb_metric denominator;
};

/* The entry that was last added to at a place. Without callers, the next is mostly the same. */
struct pp_recent_entry {
	uint32_t caller;
	uint32_t context; /* Plus one; 0 if there is none. */
	uint32_t first_value;
};

struct pp_loader {
	struct pp_profile *profile;
	const struct pp_spec *spec;
	struct pp_index images, names, places, nodes, classes, contexts, entries, slices;
	size_t arcs_capacity, values_capacity, tallies_capacity;
	struct pp_recent_entry *recent; /* By place. */
	size_t n_recent, recent_capacity;
	struct pp_metric_ratio *ratios;
	size_t n_ratios, ratios_capacity;
	size_t n_segments;
	uint64_t step_ns;     /* Of the slices; 0 if there are none. */
	uint32_t slice;	      /* Of the segment in hand. */
	bool has_flat_rows;   /* They start at ODB_NODE_TRUNCATED until pp_root_flat_entries(). */
	bool segment_repeats; /* Nodes or rows of the segment in hand may be equal. */
};

/* These fail only for want of memory: where they return an index, with PP_NO_INDEX. */

/* intern.c: each finds the profile's equal of a segment's item, or adds a copy. */
uint32_t pp_intern_image(struct pp_loader *loader, const struct odb_image *record);
uint32_t pp_intern_name(struct pp_loader *loader, const struct odb_name *name);
uint32_t pp_intern_place(struct pp_loader *loader, const struct pp_place *place);
uint32_t pp_intern_context(struct pp_loader *loader, const struct pp_context *context);
/* With @is_new the caller knows that the profile has no such node or entry. */
uint32_t pp_intern_node(struct pp_loader *loader, struct pp_node node, bool is_new);
/* Returns the index of its values. A new entry gets @n_columns zeros. */
uint32_t pp_intern_entry(struct pp_loader *loader, struct pp_entry entry, size_t n_columns,
			 bool is_new);
/* Starts to fetch what that will need. */
void pp_expect_entry(const struct pp_loader *loader, const struct pp_entry *entry);
OP_MUST_USE bool pp_add_arc(struct pp_loader *loader, struct pp_entry arc, uint64_t value);
/* Replaces a string by a copy that the profile owns. */
OP_MUST_USE bool pp_keep_text(struct pp_profile *profile, const char **text);
OP_MUST_USE bool pp_keep_metric(struct pp_profile *profile, struct odb_metric *metric);

/* classes.c */
uint32_t pp_intern_class(struct pp_loader *loader, const struct odb_metric *metric,
			 const struct pp_labels *labels);
OP_MUST_USE bool pp_add_ratios(struct pp_loader *loader, const struct odb_segment *segment);
/* A sample without a stack is a root, unless others of its class have stacks. */
void pp_root_flat_entries(struct pp_profile *profile);
/* Sorts the classes, and works out their totals, periods, axes and ratios. */
OP_MUST_USE bool pp_finish_classes(struct pp_loader *loader);
/* Works out the totals again, after entries have changed. Both need the stacks in order. */
void pp_add_up_classes(struct pp_profile *profile);
uint64_t pp_labels_hash(const struct pp_labels *labels);
int pp_labels_compare(const struct pp_labels *a, const struct pp_labels *b);

/*
 * load.c: adds what the specification selects, and may take the segment's links. @has_callers is
 * how the segment was read.
 */
OP_MUST_USE bool pp_load_segment(struct pp_loader *loader, struct odb_segment *segment,
				 bool has_callers);

/* remote.c: adds what the specification selects from its fleet. */
OP_MUST_USE bool pp_load_remote(struct pp_loader *loader, struct op_error *err);

/* order.c: renumbers nodes and entries, so nothing can be added afterwards. */
OP_MUST_USE bool pp_order_stacks(struct pp_profile *profile);

/* symbolize.c: names the images, and gives each place its frames. */
OP_MUST_USE bool pp_symbolize(struct pp_profile *profile, struct op_error *err);

/* hiding.c: applies the options' hiding. Fails with OP_ERR_NOT_FOUND if nothing is left. */
OP_MUST_USE bool pp_hide_frames(struct pp_profile *profile, struct op_error *err);

/* advice.c */
void pp_report_losses(const struct pp_profile *profile);
void pp_report_scaling(const struct pp_profile *profile);
void pp_report_states(const struct pp_profile *profile);
/* If @err is that no samples were found, adds how to read any that @spec names as an image. */
void pp_advise_on_place(const struct pp_spec *spec, struct op_error *err);
/* Says why nothing was selected, and fails. */
OP_MUST_USE bool pp_fail_empty(struct pp_profile *profile, const struct pp_spec *spec,
			       struct op_error *err);
