// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A profile: the samples that a specification selects, pooled, sorted into classes and named. It
 * knows nothing of output formats. listing.h and stacks.h aggregate it, and render.h prints those.
 *
 * A profile owns all that it points to. It is for one thread at a time; callers only read it.
 */
#pragma once

#include "libdb/model.h"
#include "libpp/demangle.h"
#include "libpp/hiding.h"
#include "libpp/remote.h"
#include "libpp/spec.h"
#include "libutil/arena.h"

/* One build of a binary under one path, or some other home of code. */
struct pp_image {
	uint32_t index;
	struct odb_image record;
	/*
	 * For people: the path, or "anon (tgid:... range:...)". Where several builds ran under one
	 * path, "@" and the start of the build ID follow.
	 */
	const char *name;
	const char *short_name; /* Without the directory. */
	bool is_kernel;
	struct image *reader; /* NULL unless symbols were wanted and it is a binary with samples. */
	struct pp_symbol *rest; /* Stands for all of it that no other symbol covers. */
};

/* Whether it is one process's JIT code, whose path, such as "java [jit]", names no file. */
static inline bool pp_image_is_jit(const struct pp_image *image)
{
	return image->record.kind == ODB_IMAGE_FILE && image->record.tgid;
}

/* The same, with names or without. */
static inline bool pp_image_is_generated(const struct pp_image *image)
{
	return pp_image_is_jit(image) ||
	       (image->record.kind == ODB_IMAGE_ANONYMOUS && *image->record.program);
}

enum pp_symbol_kind {
	PP_SYMBOL_FUNCTION,
	PP_SYMBOL_INLINED,  /* Seen only inside others; it has the lowest address where it was. */
	PP_SYMBOL_STRIPPED, /* Known from its unwind entry, and named "library+0x1234". */
	PP_SYMBOL_NAMED,    /* An interpreter's function or a marker, without an address. */
	PP_SYMBOL_REST,	    /* Named as its image is. */
};

struct pp_symbol {
	uint32_t index;
	enum pp_symbol_kind kind;
	const struct pp_image *image;
	const char *name;  /* As in the binary. */
	const char *shown; /* Private to pp_symbol_name(). */
	uint64_t address;
	uint64_t size;
	const char *file; /* Where it starts; NULL if unknown or not wanted. */
	uint32_t line;
	const char *label; /* "name (file:line)" for a named one that has a namesake, or NULL. */
};

/* A position in one function. */
struct pp_frame {
	struct pp_symbol *symbol;
	uint64_t address; /* Link-time. A return address stays one; all else is about its call. */
	const char *file; /* NULL if unknown or not wanted. */
	uint32_t line;
};

/* A distinct address. Its frames are its function, and then those inlined there, inwards. */
struct pp_place {
	uint64_t offset; /* As in odb_frame; in a named image, an index into @names. */
	uint32_t image;
	uint32_t detail; /* As in odb_frame; in BPF code, an index into @names. */
	bool is_return;
	uint16_t n_frames; /* At least 1. */
	uint32_t first_frame;
};

/* Callers, as in the store: nodes ODB_NODE_ROOT and ODB_NODE_TRUNCATED have no place. */
struct pp_node {
	uint32_t parent; /* Lower than the node's own index. */
	uint32_t place;
};

/* What can tell classes apart. */
enum pp_axis {
	PP_AXIS_EVENT = 1 << 0, /* With its count and modes. */
	PP_AXIS_UNIT_MASK = 1 << 1,
	PP_AXIS_TGID = 1 << 2,
	PP_AXIS_TID = 1 << 3,
	PP_AXIS_CPU = 1 << 4,
	PP_AXIS_COMM = 1 << 5,
	PP_AXIS_CGROUP = 1 << 6,
};

struct pp_labels {
	unsigned known; /* Which of PP_AXIS_TGID, PP_AXIS_TID and PP_AXIS_CPU are set. */
	uint32_t tgid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t process_start_ns;
	const char *comm; /* These two are "" if unknown. */
	const char *cgroup;
};

/* A count that the collector kept beside its samples; see libdb/counters.h. */
struct pp_tally {
	const char *name;
	uint64_t value;
};

/* One group of columns, with a total of its own. */
struct pp_class {
	struct odb_metric metric; /* Its shape is the richest that any of its samples has. */
	struct pp_labels labels;  /* Those that were not merged away. */
	const char *task_name;	  /* Of the class's thread or process; "" if it has many. */
	bool is_sampled;	  /* Its columns are a weight and a number of samples. */
	bool is_traced;	    /* Its columns are those of libdb/calls.h. Such classes come first. */
	size_t first_value; /* Where its columns start in a row of values of all classes. */
	/* Of each column. Weights are scaled up for the time that the event was not counted. */
	uint64_t totals[ODB_MAX_COLUMNS];
	/* The mean weight of a sample as taken; 1 unless the class is sampled. */
	double period;
	double counted_share; /* Below 1 if the event had to share a counter. */
	uint64_t n_stacks;    /* Samples that have a stack, or the first column if not sampled. */
	uint64_t n_truncated; /* Those of them that did not reach their thread's root. */
};

struct pp_context {
	uint32_t class_index;
	uint32_t application;	 /* An image; 0 files each symbol under its own image. */
	uint32_t program;	 /* An image; 0 if unknown. */
	struct pp_labels labels; /* As recorded. */
	const char *state;
	const char *host;
	uint32_t slice; /* 0 if the profile has none. */
};

/* What was measured at one stack in one context. */
struct pp_entry {
	uint32_t place;
	uint32_t caller; /* A node. */
	uint32_t context;
	uint32_t first_value; /* Its class's columns are at this index in @values. */
};

/* How many items ahead a long loop starts to fetch what they refer to. */
#define PP_AHEAD 12

/* @scale times one class's first column over another's. */
struct pp_ratio {
	const char *name;
	const char *description;
	const char *unit;
	size_t numerator;
	size_t denominator;
	double scale;
};

enum pp_want {
	PP_WANT_CALLERS = 1 << 0, /* Otherwise each entry's caller is just the root of its stack. */
	PP_WANT_SYMBOLS = 1 << 1, /* Otherwise no binary is opened: all is its image's @rest. */
	PP_WANT_SYMBOL_LINES = 1 << 2,
	PP_WANT_FRAME_LINES = 1 << 3,
	PP_WANT_INLINES = 1 << 4,
	/* Frame lines, but inlined code that is no frame has the line that calls it. */
	PP_WANT_OWN_LINES = 1 << 5,
	/* Otherwise, unless lines are wanted, a fleet gives a frame its function's address. */
	PP_WANT_ADDRESSES = 1 << 6,
	PP_WANT_MINOR_METRICS = 1 << 7, /* Even if the specification names no event. */
};

/* Keeps the samples of different times apart. A zeroed one does not. */
struct pp_slicing {
	size_t max_slices;
	uint64_t step_ns;  /* 0 for the shortest round one that gives at most @max_slices. */
	bool needs_epochs; /* Without any, there are no slices. */
};

/* A zeroed one merges nothing and names nothing. */
struct pp_load_options {
	unsigned wants;	   /* pp_wants. */
	unsigned merge;	   /* pp_axes; events never merge. */
	unsigned separate; /* PP_AXIS_COMM and PP_AXIS_CGROUP, which otherwise are merged. */
	bool merge_libraries;
	bool exclude_dependent;
	/* One symbol for each JIT method; a frame's address may then lie outside its symbol. */
	bool pool_jit;
	struct pp_slicing slicing;
	struct pp_hiding hiding;		/* Whatever it needs counts as wanted. */
	const struct pp_source_options *source; /* May be NULL. */
	const struct pp_demangler *demangler;	/* NULL leaves names as they are. */
	const struct op_notices *notices;
	struct pp_shelf *shelf; /* May be NULL. */
	pp_fetch_fn *fetch;	/* Without it, fleet: is refused. */
};

struct pp_profile {
	struct pp_load_options options;
	struct odb_origin origin; /* Of the first segment. */
	uint64_t start_real_ns;	  /* What the segments cover together. */
	uint64_t end_real_ns;
	struct pp_coverage *slices; /* In the order of time. */
	size_t n_slices;

	struct pp_class *classes; /* At least one, in the order of their columns. */
	size_t n_classes;
	size_t row_values; /* The columns of all classes together. */
	unsigned axes;	   /* Those along which the classes differ. */

	struct pp_image **images; /* [0] is the image of @truncated. */
	struct pp_symbol **symbols;
	struct pp_frame *frames;
	struct pp_place *places;
	struct odb_name *names;
	struct pp_node *nodes; /* Depth first, those below ODB_NODE_TRUNCATED before the others. */
	struct pp_context *contexts;
	size_t n_images, n_symbols, n_frames, n_places, n_names, n_nodes, n_contexts;
	struct pp_symbol *truncated; /* The false root of incomplete stacks. */

	struct pp_entry *entries; /* In the order of their callers, if those are wanted. */
	/* From sessions without stacks: @place was called from @caller. No part of any total. */
	struct pp_entry *arcs;
	uint64_t *values;
	struct pp_ratio *ratios;
	struct pp_tally *tallies;
	size_t n_entries, n_arcs, n_values, n_ratios, n_tallies;

	struct pp_source *source; /* It has no segments if @remote has one. */
	struct pp_remote remote;
	struct image_finder *finder;
	struct op_arena arena;
};

/*
 * Borrows @spec and what @options point to until the profile is destroyed. Losses, and segments
 * that were skipped, are told to the notices. Fails with OP_ERR_NOT_FOUND if no sample is selected,
 * after telling them what there is.
 */
OP_MUST_USE bool pp_profile_load(const struct pp_spec *spec, const struct pp_load_options *options,
				 struct pp_profile **ret, struct op_error *err);
void pp_profile_destroy(struct pp_profile *profile); /* Accepts NULL. */

static inline void pp_drop_profile(struct pp_profile **profile)
{
	pp_profile_destroy(*profile);
}

/* Fails, and suggests a tag or a merge, if the classes do not lie along a single axis. */
OP_MUST_USE bool pp_profile_check_axis(const struct pp_profile *profile, struct op_error *err);
/* That axis. Unit masks count as PP_AXIS_EVENT, and so does a lone class. */
enum pp_axis pp_profile_axis(const struct pp_profile *profile);
/* Whether two classes with these metrics differ in their labels at most. */
bool pp_is_same_metric(const struct odb_metric *a, const struct odb_metric *b);
/* The class for an output that has room for one: the first with stacks, or else the first. */
const struct pp_class *pp_profile_stack_class(const struct pp_profile *profile);
/* The richest shape of any class. */
enum odb_shape pp_profile_shape(const struct pp_profile *profile);

/* The sum of the counters called @name; 0 if there are none. */
uint64_t pp_profile_tally(const struct pp_profile *profile, const char *name);

/* The name for people, demangled on first use. */
const char *pp_symbol_name(struct pp_profile *profile, struct pp_symbol *symbol);
/* Whether @names has the symbol's name, as in the binary or demangled. */
bool pp_symbol_is_among(struct pp_profile *profile, struct pp_symbol *symbol,
			const struct op_strings *names);

/* The innermost frame of a place. */
static inline const struct pp_frame *pp_place_frame(const struct pp_profile *profile,
						    uint32_t place)
{
	return &profile->frames[profile->places[place].first_frame +
				profile->places[place].n_frames - 1];
}

static inline const struct pp_class *pp_entry_class(const struct pp_profile *profile,
						    const struct pp_entry *entry)
{
	return &profile->classes[profile->contexts[entry->context].class_index];
}

/* Combines the values of two different stacks. "Last" is a rule between segments: these add up. */
static inline uint64_t pp_combine(enum odb_merge merge, uint64_t a, uint64_t b)
{
	return merge == ODB_MERGE_MAX ? OP_MAX(a, b) : a + b;
}

/* The same for a class's first column, by which reports rank. */
static inline uint64_t pp_class_combine(const struct pp_class *class, uint64_t a, uint64_t b)
{
	return pp_combine(class->metric.columns[0].merge, a, b);
}

/* A value of the first column as it is shown: in mean periods if the class is sampled. */
uint64_t pp_class_count(const struct pp_class *class, uint64_t value);

static inline double pp_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
