// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/memory.h"

#include <string.h>
#include <strings.h>

#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

/* A view's code is the first plus its layout. */
#define VIEW(layout) (FIRST_MEMORY_CODE + (layout))

enum {
	ALLOC_FN = VIEW(PP_MEMORY_FRAGMENTATION) + 1,
	NO_DEFAULT_ALLOC_FNS,
	RESOURCE,
	PID,
	BETWEEN,
};

#define OPTIONAL_VALUE (POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL)

struct poptOption memory_options[] = {
	{ "allocators", 0, POPT_ARG_NONE, NULL, VIEW(PP_MEMORY_ALLOCATORS),
	  "a row for each allocating function, or with -d each line; --sort takes blocks, bytes, "
	  "reallocs, short-lived, lifespan, peak, leaked or symbol",
	  NULL },
	{ "alloc-stacks", 0, POPT_ARG_NONE, NULL, VIEW(PP_MEMORY_STACKS),
	  "the stacks that allocate most often", NULL },
	{ "leaks", 0, POPT_ARG_NONE, NULL, VIEW(PP_MEMORY_LEAKS),
	  "the stacks of what was never freed", NULL },
	{ "peak", 0, POPT_ARG_NONE, NULL, VIEW(PP_MEMORY_PEAK),
	  "the stacks of what was in use at the peak", NULL },
	{ "sizes", 0, POPT_ARG_NONE, NULL, VIEW(PP_MEMORY_SIZES),
	  "a histogram of sizes, as text or SVG", NULL },
	{ "lifetimes", 0, OPTIONAL_VALUE, NULL, VIEW(PP_MEMORY_LIFETIMES),
	  "a picture of each block's life, in bands by size, or by size and stack", "stack" },
	{ "fragmentation", 0, OPTIONAL_VALUE, NULL, VIEW(PP_MEMORY_FRAGMENTATION),
	  "blocks and holes at the peak or at snapshot N, as text or SVG", "peak|N" },
	{ "alloc-fn", 0, POPT_ARG_STRING, NULL, ALLOC_FN,
	  "count this wrapper's blocks for its caller; a glob, and repeatable", "NAME" },
	{ "no-default-alloc-fns", 0, POPT_ARG_NONE, NULL, NO_DEFAULT_ALLOC_FNS,
	  "do not skip operator new, g_malloc, xmalloc and their like", NULL },
	{ "resource", 0, POPT_ARG_STRING, NULL, RESOURCE, "only heap, pool, mapping or fd",
	  "LIST" },
	{ "pid", 0, POPT_ARG_STRING, NULL, PID,
	  "whose lifetimes or fragmentation, if not the busiest's", "PID" },
	{ "between", 0, POPT_ARG_STRING, NULL, BETWEEN,
	  "lifetimes of only this time, such as 1.2s,1.3s", "FROM,TO" },
	POPT_TABLEEND
};

static bool parse_moment(const char *value, size_t *ret, struct op_error *err)
{
	uint64_t number = 0;

	if (!strcasecmp(value, "peak"))
		number = PP_AT_PEAK;
	else if (strcasecmp(value, "latest") != 0 &&
		 !op_parse_number("", value, 1, UINT32_MAX, &number, err))
		return op_fail(
			err, OP_ERR_INVALID,
			"--fragmentation takes \"peak\" or the number of a snapshot, not \"%.200s\"",
			value);
	*ret = number;
	return true;
}

static bool parse_between(struct pp_memory_view *view, const char *value, struct op_error *err)
{
	size_t len = strcspn(value, ",-");
	OP_SCOPED(op_drop_memory) char *from = strndup(value, len);

	if (!from)
		return op_fail_memory(err);
	if (value[len] && (!op_parse_duration("--between", from, &view->start_ns, err) ||
			   !op_parse_duration("--between", value + len + 1, &view->end_ns, err)))
		return false;
	return (value[len] && view->start_ns < view->end_ns) ||
	       op_fail(err, OP_ERR_INVALID,
		       "--between takes a time and a later one, such as 1.2s,1.3s");
}

bool memory_take_option(struct pp_memory_view *view, int code, const char *value,
			struct op_error *err)
{
	static const char *const bands[] = { "size", "stack" };
	enum pp_memory_layout layout = code - FIRST_MEMORY_CODE;
	size_t choice = 0;

	if (code == ALLOC_FN)
		return op_strings_add(&view->wrappers.globs, value) || op_fail_memory(err);
	if (code == RESOURCE)
		return odb_parse_resources("--resource", value, &view->resources, err);
	if (code == PID)
		return op_parse_number("--pid", value, 1, INT32_MAX, &view->pid, err);
	if (code == BETWEEN)
		return parse_between(view, value, err);
	if (code == NO_DEFAULT_ALLOC_FNS) {
		view->wrappers.without_defaults = true;
		return true;
	}
	if (view->layout && view->layout != layout)
		return op_fail(err, OP_ERR_INVALID,
			       "--%s and --%s are two reports; ask for one at a time",
			       memory_options[view->layout - 1].longName,
			       memory_options[layout - 1].longName);
	view->layout = layout;
	if (layout == PP_MEMORY_LIFETIMES && value && *value &&
	    !cli_parse_choice("--lifetimes", value, bands, OP_COUNT(bands), &choice, err))
		return false;
	view->by_stack = choice;
	return layout != PP_MEMORY_FRAGMENTATION ||
	       parse_moment(value ?: "latest", &view->moment, err);
}

static bool parse_sort(const char *value, enum pp_figure *ret, struct op_error *err)
{
	static const char *const keys[] = { "blocks",	"bytes", "reallocs", "short-lived",
					    "lifespan", "peak",	 "leaked",   "symbol" };
	static const char *const synonyms[] = { "sample",    "size",	      "reallocations",
						"temporary", "mean-lifespan", "at-peak",
						"leaks",     "allocator" };
	size_t key;

	if (!cli_parse_choice("--sort", value, synonyms, OP_COUNT(synonyms), &key, err) &&
	    !cli_parse_choice("--sort", value, keys, OP_COUNT(keys), &key, err))
		return false;
	*ret = key + 1 == OP_COUNT(keys) ? PP_N_FIGURES : key;
	return true;
}

static bool choose_format(struct options *options, bool is_given, struct op_error *err)
{
	static const struct pp_format formats[] = {
		{ "text", .takes_stacks = true, .write = pp_write_memory_text },
		{ "csv", .takes_stacks = true, .write = pp_write_memory_csv },
		{ "json", .takes_stacks = true, .write = pp_write_memory_json },
		{ "svg", .takes_stacks = true, .is_binary = true, .write = pp_write_memory_svg },
	};
	enum pp_memory_layout layout = options->memory.layout;
	const char *name =
		layout == PP_MEMORY_LIFETIMES && !is_given ? "svg" : options->format->name;
	const char *fitting = layout == PP_MEMORY_LIFETIMES	  ? "svg"
			      : layout == PP_MEMORY_FRAGMENTATION ? "text, svg"
			      : layout == PP_MEMORY_SIZES	  ? "text, csv, json, svg"
								  : "text, csv, json";

	for (size_t i = 0; i < OP_COUNT(formats); i++) {
		if (!strcmp(formats[i].name, name) && strstr(fitting, name)) {
			options->format = &formats[i];
			return true;
		}
	}
	return op_fail(err, OP_ERR_INVALID, "--%s cannot be written as %s; choose from %s and html",
		       memory_options[layout - 1].longName, name, fitting);
}

bool memory_is_asked(const struct pp_memory_view *view)
{
	return view->layout || view->wrappers.globs.count || view->wrappers.without_defaults ||
	       view->resources || view->pid || view->start_ns || view->end_ns;
}

bool memory_choose(struct options *options, const struct memory_choices *choices,
		   struct op_error *err)
{
	struct pp_memory_view *view = &options->memory;
	struct pp_load_options *load = &options->common.load;

	/* The page has all of them. */
	if (options->format->write == pp_write_html)
		return true;
	if (!memory_is_asked(view))
		return true;
	view->layout = view->layout
			       ?: view->pid || view->start_ns || view->end_ns
				  ? PP_MEMORY_LIFETIMES
				  : PP_MEMORY_ALLOCATORS;
	if (view->layout < PP_MEMORY_LIFETIMES && view->pid)
		return op_fail(
			err, OP_ERR_INVALID,
			"--pid is for --lifetimes and --fragmentation; here, "
			"use image: or comm:, or record with --separate-thread and use tgid:");
	if (view->layout != PP_MEMORY_LIFETIMES && (view->start_ns || view->end_ns))
		return op_fail(err, OP_ERR_INVALID, "--between is for --lifetimes");
	if (options->common.is_differential)
		return op_fail(err, OP_ERR_INVALID,
			       "--%s shows one profile; to compare two, use "
			       "\"-l event:ALLOC_BYTES { OLD } { NEW }\" or another event",
			       memory_options[view->layout - 1].longName);
	if (choices->has_other_view)
		return op_fail(err, OP_ERR_INVALID,
			       "--%s is a view of its own; leave out -c, --tree, --history and "
			       "--inclusive, or use those with event:ALLOC_BYTES or another event",
			       memory_options[view->layout - 1].longName);
	view->by_line = options->view.details;
	view->reverse = options->view.reverse;
	view->threshold = options->view.threshold;
	view->has_threshold = choices->has_threshold;
	load->wants =
		PP_WANT_ALLOCATIONS | (choices->no_inline ? PP_WANT_OWN_LINES : PP_WANT_INLINES);
	load->merge |= PP_AXIS_CPU | PP_AXIS_TGID;
	return choose_format(options, choices->has_format, err) &&
	       (!choices->sort || parse_sort(choices->sort, &view->sort, err));
}
