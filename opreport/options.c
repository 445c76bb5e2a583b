// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/options.h"

#include <string.h>

#include "fleet/fetch.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "opreport/memory.h"

#define TREE_THRESHOLD 0.5
/* An hour goes by minutes, and a day by half hours; on a page, by ten minutes. */
#define HISTORY_ROWS 64
#define PAGE_SLICES 150
#define MAX_GROWTH 1e6

/* Flags go by their letters. Those without one follow. */
enum {
	INCLUSIVE = 0x80,
	TREE,
	HISTORY,
	FOCUS,
	BY_IMAGE,
	INLINE,
	NO_INLINE,
	ENTRY_NUMBERS,
	SEPARATE,
	FORMAT,
	FAIL_ABOVE,
	NO_SOURCE,
	SEARCH_DIRS,
	BASE_DIRS,
	N_CODES,
};

#define FLAG(name, letter, help)                                                                   \
	{                                                                                          \
		name, letter, POPT_ARG_NONE, NULL, letter, help, NULL                              \
	}
#define LONG_FLAG(name, code, help)                                                                \
	{                                                                                          \
		name, 0, POPT_ARG_NONE, NULL, code, help, NULL                                     \
	}

static struct poptOption view_options[] = {
	FLAG("symbols", 'l', "a row for each symbol, not the image summary"),
	FLAG("details", 'd', "also a row for each address; with -c, for each call site"),
	FLAG("callgraph", 'c', "each symbol's callers and callees"),
	LONG_FLAG("inclusive", INCLUSIVE, "add totals that include callees"),
	{ "tree", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, TREE,
	  "a call tree from the roots, or from the sampled functions", "callers" },
	{ "history", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, HISTORY,
	  "the load over time, with its top consumers", "STEP" },
	{ "focus", 0, POPT_ARG_STRING, NULL, FOCUS, "take only stacks with this symbol; repeatable",
	  "SYMBOL" },
	LONG_FLAG("by-image", BY_IMAGE, "treat each image as one symbol"),
	LONG_FLAG("inline", INLINE, "inlined functions get their own rows"),
	LONG_FLAG("no-inline", NO_INLINE, "nor do they in trees and flame graphs"),
	{ "separate", 0, POPT_ARG_STRING, NULL, SEPARATE, "columns for each comm or cgroup",
	  "LIST" },
	{ "threshold", 't', POPT_ARG_STRING, NULL, 't', "hide rows below this percentage", "PCT" },
	{ "sort", 's', POPT_ARG_STRING, NULL, 's',
	  "by sample, image, app-name, symbol, debug, vma, diff, self, calls, mean or max",
	  "KEYS" },
	FLAG("reverse-sort", 'r', "in the opposite order"),
	{ "fail-above", 0, POPT_ARG_STRING, NULL, FAIL_ABOVE,
	  "exit with 2 if a symbol's share grew by more than this", "PCT" },
	POPT_TABLEEND
};

static struct poptOption output_options[] = {
	FLAG("debug-info", 'g', "add source files and lines"),
	FLAG("show-address", 'w', "add addresses"),
	FLAG("accumulated", 'a', "add running totals"),
	FLAG("global-percent", '%', "all percentages are of the grand total"),
	FLAG("long-filenames", 'f', "whole paths"),
	FLAG("no-header", 'n', "no preamble and no titles"),
	LONG_FLAG("entry-numbers", ENTRY_NUMBERS, "number the symbols, as gprof does"),
	{ "format", 0, POPT_ARG_STRING, NULL, FORMAT,
	  "text, html, svg, xml, json, csv, folded, pprof or callgrind", "FORMAT" },
	FLAG("xml", 'X', "the same as --format=xml"),
	{ "output-file", 'o', POPT_ARG_STRING, NULL, 'o',
	  "write here; the extension chooses the format", "FILE" },
	LONG_FLAG("no-source", NO_SOURCE, "keep source code out of an HTML page"),
	{ "search-dirs", 0, POPT_ARG_STRING, NULL, SEARCH_DIRS,
	  "prefixes to try for the page's source files", "DIRS" },
	{ "base-dirs", 0, POPT_ARG_STRING, NULL, BASE_DIRS,
	  "prefixes to take off their names first", "DIRS" },
	POPT_TABLEEND
};

static struct poptOption fleet_options[] = {
	{ "fleet", 0, POPT_ARG_STRING, NULL, CLI_FLEET,
	  "read what opfleet has pushed; select with host: and label:", "URL" },
	POPT_TABLEEND
};

static const struct poptOption all_options[] = {
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, view_options, 0, "Views:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, memory_options, 0,
	  "Views of what opmem recorded:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_symbol_options, 0, "Symbols:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, output_options, 0, "Output:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, fleet_options, 0, "Many machines:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_report_options, 0, "General:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"A specification is a program or library, or any of these tags with a value.\n"
	"  where  session: session-exclude: session-dir: archive: fleet: root: image-path:\n"
	"  code   image: image-exclude: lib-image: lib-image-exclude:\n"
	"  what   event: count: unit-mask: state:\n"
	"  who    cpu: tgid: tid: comm: cgroup: host: label:\n"
	"since: and until: take a time, such as 10m, 03:15 or 2026-03-14T03:15.\n"
	"\n"
	"Examples:\n"
	"  opreport                           time by program and library\n"
	"  opreport -l -t 1                   functions with at least 1%\n"
	"  opreport --tree=callers comm:java  who calls java's hot functions\n"
	"  opreport -c --focus=malloc         the call graph around malloc\n"
	"  opreport --allocators -s bytes     after opmem: who allocates most\n"
	"  opreport -o report.html            a flame graph and more, for a browser\n"
	"  opreport -o stacks.folded          for other flame graph tools\n"
	"  opreport -o cpu.pb.gz              for go tool pprof\n"
	"  opreport -o callgrind.out          for KCachegrind\n"
	"  opreport --history since:1d        what the daemon saw, over time\n"
	"  opreport -l { since:2h until:1h } { since:1h }\n"
	"  opreport -l { session:previous } { session:current }\n";

struct parser {
	struct options *options;
	bool given[N_CODES];
	size_t tree;
	char *sort; /* Its keys depend on the view. */
};

static void release_parser(struct parser *parser)
{
	free(parser->sort);
}

static bool parse_sort(struct pp_view *view, const char *value, struct op_error *err)
{
	static const char *const keys[PP_N_SORT_KEYS] = {
		[PP_SORT_SAMPLE] = "sample", [PP_SORT_IMAGE] = "image",
		[PP_SORT_SYMBOL] = "symbol", [PP_SORT_APPLICATION] = "app-name",
		[PP_SORT_DEBUG] = "debug",   [PP_SORT_VMA] = "vma",
		[PP_SORT_DIFF] = "diff",     [PP_SORT_SELF] = "self",
		[PP_SORT_CALLS] = "calls",   [PP_SORT_MEAN] = "mean",
		[PP_SORT_MAX] = "max",
	};
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };
	unsigned seen = 0;
	size_t key;

	if (!op_strings_split(&items, value))
		return op_fail_memory(err);
	view->n_sort = 0;
	for (size_t i = 0; i < items.count; i++) {
		if (!cli_parse_choice("--sort", items.items[i], keys, OP_COUNT(keys), &key, err))
			return false;
		if (!(seen & 1U << key))
			view->sort[view->n_sort++] = key;
		seen |= 1U << key;
	}
	return true;
}

static bool parse_separate(unsigned *axes, const char *value, struct op_error *err)
{
	static const char *const words[] = { "comm", "cgroup" };
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };
	size_t choice;

	if (!op_strings_split(&items, value))
		return op_fail_memory(err);
	*axes = 0;
	for (size_t i = 0; i < items.count; i++) {
		if (!cli_parse_choice("--separate", items.items[i], words, OP_COUNT(words), &choice,
				      err))
			return false;
		*axes |= choice ? PP_AXIS_CGROUP : PP_AXIS_COMM;
	}
	return true;
}

static bool take_option(void *context, int code, const char *value, struct op_error *err)
{
	static const char *const trees[] = { "callees", "callers" };
	struct parser *parser = context;
	struct options *options = parser->options;

	if (code >= FIRST_MEMORY_CODE)
		return memory_take_option(&options->memory, code, value, err);
	parser->given[code] = true;
	switch (code) {
	case TREE:
		return cli_parse_choice("--tree", value ?: trees[0], trees, OP_COUNT(trees),
					&parser->tree, err);
	case HISTORY:
		return op_parse_interval("--history", value ?: "0",
					 &options->common.load.slicing.step_ns, err);
	case FOCUS:
		return op_strings_add(&options->view.focus, value) || op_fail_memory(err);
	case INLINE:
	case NO_INLINE:
		parser->given[code == INLINE ? NO_INLINE : INLINE] = false;
		return true;
	case SEPARATE:
		return parse_separate(&options->common.load.separate, value, err);
	case FORMAT:
	case 'X':
		return pp_format_find(code == 'X' ? "xml" : value, &options->format, err);
	case FAIL_ABOVE:
		return cli_parse_percent("--fail-above", value, MAX_GROWTH, &options->fail_above,
					 err);
	case SEARCH_DIRS:
		return cli_set_paths(&options->source_dirs.search, value, err);
	case BASE_DIRS:
		return cli_set_paths(&options->source_dirs.base, value, err);
	case 't':
		return cli_parse_percent("--threshold", value, 100, &options->view.threshold, err);
	case 's':
		free(parser->sort);
		parser->sort = strdup(value);
		return parser->sort || op_fail_memory(err);
	case 'o':
		free(options->output_path);
		options->output_path = op_expand_home(value);
		return options->output_path || op_fail_memory(err);
	default:
		return true;
	}
}

static bool sorts_by(const struct pp_view *view, enum pp_sort_key key)
{
	for (size_t i = 0; i < view->n_sort; i++)
		if (view->sort[i] == key)
			return true;
	return false;
}

/* Whatever makes sense only for symbols asks for them. */
static bool implies_symbols(const struct parser *parser)
{
	static const int codes[] = { 'l', 'd', 'g', 'w', 'a', INCLUSIVE, FOCUS, INLINE, BY_IMAGE };
	const struct options *options = parser->options;
	const struct pp_filter *filter = &options->common.filter;

	for (size_t i = 0; i < OP_COUNT(codes); i++)
		if (parser->given[codes[i]])
			return true;
	return (pp_hiding_wants(&options->common.load.hiding) & PP_WANT_SYMBOLS) ||
	       filter->include.count || filter->exclude.count || options->common.is_differential ||
	       sorts_by(&options->view, PP_SORT_VMA) || options->format->takes_stacks ||
	       (options->format->wants & PP_WANT_SYMBOLS);
}

static void choose_view(const struct parser *parser)
{
	struct options *options = parser->options;
	struct pp_view *view = &options->view;
	const bool *given = parser->given;

	if (given[TREE])
		view->layout = parser->tree ? PP_LAYOUT_CALLERS_TREE : PP_LAYOUT_TREE;
	else if (given['c'] || (given[ENTRY_NUMBERS] && !implies_symbols(parser)))
		view->layout = PP_LAYOUT_CALLGRAPH;
	else
		view->layout = implies_symbols(parser) ? PP_LAYOUT_SYMBOLS : PP_LAYOUT_IMAGES;
	if (given[TREE] && !given['t'])
		view->threshold = TREE_THRESHOLD;
	view->details = given['d'];
	view->inclusive = given[INCLUSIVE];
	view->global_percent = given['%'];
	view->reverse = given['r'];
	view->filter = options->common.filter;
	options->style = (struct pp_style){ .addresses = given['w'] || given['d'],
					    .lines = given['g'],
					    .accumulated = given['a'],
					    .long_filenames = given['f'],
					    .no_header = given['n'],
					    .no_source = given[NO_SOURCE],
					    .entry_numbers = given[ENTRY_NUMBERS] };
}

static void choose_wants(const struct parser *parser)
{
	struct options *options = parser->options;
	struct pp_load_options *load = &options->common.load;
	const struct pp_view *view = &options->view;
	const bool *given = parser->given;
	bool shows_stacks = given[TREE] || options->format->takes_stacks;

	load->wants = options->format->wants;
	load->pool_jit = !view->details;
	load->fetch = fleet_fetch;
	if (view->details)
		load->wants |= PP_WANT_ADDRESSES;
	if (shows_stacks || view->layout == PP_LAYOUT_CALLGRAPH || view->inclusive || given[FOCUS])
		load->wants |= PP_WANT_CALLERS;
	if (options->format->takes_stacks)
		load->merge |= PP_AXIS_CPU | PP_AXIS_TGID;
	if (view->layout == PP_LAYOUT_IMAGES || given[BY_IMAGE])
		return;
	load->wants |= PP_WANT_SYMBOLS;
	if (given[INLINE] ||
	    (shows_stacks && !given[NO_INLINE] && !(load->wants & PP_WANT_OWN_LINES)))
		load->wants |= PP_WANT_INLINES;
	if (given['g'] || sorts_by(view, PP_SORT_DEBUG))
		load->wants |= PP_WANT_SYMBOL_LINES;
	if (given['g'] && view->details)
		load->wants |= PP_WANT_FRAME_LINES;
}

static void choose_slices(const struct parser *parser)
{
	struct options *options = parser->options;
	struct pp_slicing *slicing = &options->common.load.slicing;

	options->is_history = parser->given[HISTORY] && options->format->write_history;
	slicing->needs_epochs = !parser->given[HISTORY];
	if (options->is_history)
		slicing->max_slices = HISTORY_ROWS;
	else if (options->format->write == pp_write_html && !options->common.is_differential)
		slicing->max_slices = PAGE_SLICES;
}

static const char *find_history_conflict(const struct parser *parser)
{
	const struct options *options = parser->options;
	const bool *given = parser->given;

	if (options->common.is_differential)
		return "--history is of one profile; leave out the braces";
	if (options->format->write == pp_write_html)
		return NULL;
	if (!options->format->write_history)
		return "--history can be written as text, json, csv or html";
	if (given[TREE] || given['c'] || given['d'] || given[INCLUSIVE])
		return "--history is a view of its own; leave out --tree, -c, -d and --inclusive";
	return NULL;
}

static const char *find_conflict(const struct parser *parser)
{
	const struct options *options = parser->options;

	if (parser->given[HISTORY] && find_history_conflict(parser))
		return find_history_conflict(parser);
	if (parser->given[TREE] && (parser->given['c'] || parser->given['d']))
		return "--tree is a view of its own; leave out -c and -d";
	if (!options->common.is_differential &&
	    (parser->given[FAIL_ABOVE] || sorts_by(&options->view, PP_SORT_DIFF)))
		return "--fail-above and --sort=diff need two profiles, such as "
		       "{ session:previous } { session:current }";
	if (options->format->write == pp_write_xml &&
	    (options->common.is_differential || parser->given[TREE] || parser->given[INCLUSIVE] ||
	     parser->given['a'] || parser->given['%']))
		return "XML has no place for a differential, --tree, --inclusive, --accumulated or "
		       "--global-percent; use --format=json";
	return NULL;
}

/* popt would take the next word, which is part of the specification, as the option's value. */
static void add_default_values(int argc, const char **argv)
{
	static const char *const defaults[] = { "--tree=callees", "--history=0", "--lifetimes=size",
						"--fragmentation=latest" };

	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		for (size_t d = 0; d < OP_COUNT(defaults); d++)
			if (strlen(argv[i]) == strcspn(defaults[d], "=") &&
			    op_after_prefix(defaults[d], argv[i]))
				argv[i] = defaults[d];
}

static bool choose_memory(const struct parser *parser, struct op_error *err)
{
	const bool *given = parser->given;
	const struct memory_choices choices = {
		.sort = parser->sort,
		.has_format = given[FORMAT] || parser->options->format != pp_format_for_path(NULL),
		.has_other_view = given['c'] || given[TREE] || given[INCLUSIVE] ||
				  given[BY_IMAGE] || given[HISTORY],
		.has_threshold = given['t'],
		.no_inline = given[NO_INLINE],
	};

	return memory_choose(parser->options, &choices, err);
}

int options_parse(struct options *options, int argc, const char **argv)
{
	OP_SCOPED(release_parser) struct parser parser = { .options = options };
	const struct cli_report_command command = { .options = all_options,
						    .examples = examples,
						    .take_option = take_option,
						    .context = &parser,
						    .compares = true,
						    .using_for = "samples directory." };
	const char *conflict;
	struct op_error err;
	int status;

	add_default_values(argc, argv);
	options->fail_above = -1;
	status = cli_report_parse(&options->common, &command, argc, argv);
	if (status != CLI_GO_ON)
		return status;
	if (!options->format && !pp_format_check_path(options->output_path, &err))
		return cli_fail(&err);
	options->format = options->format ?: pp_format_for_path(options->output_path);
	if (parser.sort && !memory_is_asked(&options->memory) &&
	    !parse_sort(&options->view, parser.sort, &err))
		return cli_fail(&err);
	conflict = find_conflict(&parser);
	if (conflict)
		return cli_failf("%s", conflict);
	if (options->format->write == pp_write_xml && options->view.n_sort) {
		op_warn(options->common.load.notices, "--sort is ignored with XML");
		options->view.n_sort = 0;
	}
	choose_view(&parser);
	choose_wants(&parser);
	choose_slices(&parser);
	return choose_memory(&parser, &err) ? CLI_GO_ON : cli_fail(&err);
}

void options_release(struct options *options)
{
	cli_report_release(&options->common);
	op_strings_release(&options->view.focus);
	op_strings_release(&options->memory.wrappers.globs);
	op_strings_release(&options->source_dirs.search);
	op_strings_release(&options->source_dirs.base);
	free(options->output_path);
}
