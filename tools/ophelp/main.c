// SPDX-License-Identifier: GPL-2.0-or-later
/* ophelp: lists, searches and checks events. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/ophelp/ophelp.h"

/* OProfile's allowance for the cost of a stack. */
#define CALLGRAPH_FACTOR 15
/* Edge, any, invert and the counter mask, in an x86 event selector. */
#define MODIFIER_BITS 0xffa40000

/* The options that are actions have their letters as codes. */
enum {
	OPTION_CHECK = 256,
	OPTION_CALLGRAPH,
};

static const struct poptOption options[] = {
	{ "search", 's', POPT_ARG_STRING, NULL, 's', "list the events that mention every WORD",
	  "WORD,..." },
	{ "all", 'a', POPT_ARG_NONE, NULL, 'a', "also list events that cannot be counted here",
	  NULL },
	{ "tracepoints", 't', POPT_ARG_NONE, NULL, 't', "list the tracepoints", NULL },
	{ "xml", 'X', POPT_ARG_NONE, NULL, 'X', "list as XML", NULL },
	{ "check", 0, POPT_ARG_NONE, NULL, OPTION_CHECK,
	  "say what profiling is possible here, and how to get more", NULL },
	{ "cpu-type", 'c', POPT_ARG_STRING, NULL, 'c', "answer for another CPU: a libpfm4 model",
	  "MODEL" },
	{ "get-cpu-type", 'r', POPT_ARG_NONE, NULL, 'r', "print the CPU's name", NULL },
	{ "get-default-event", 'd', POPT_ARG_NONE, NULL, 'd', "print the default event", NULL },
	{ "check-events", 'e', POPT_ARG_NONE, NULL, 'e', "validate the events given", NULL },
	{ "unit-mask", 'u', POPT_ARG_NONE, NULL, 'u', "print the event's unit mask", NULL },
	{ "extra-mask", 'E', POPT_ARG_NONE, NULL, 'E', "print the modifier bits of its unit mask",
	  NULL },
	{ "ignore-count", 'i', POPT_ARG_NONE, NULL, 'i', "events have no count field, as in ocount",
	  NULL },
	{ "callgraph", 0, POPT_ARG_STRING, NULL, OPTION_CALLGRAPH,
	  "unless 0, check counts against the minimum for stacks", "DEPTH" },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, CLI_USAGE, "print a short usage message", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"With an EVENT and no action, prints its code.\n"
	"\nExamples:\n"
	"  ophelp                       the events that this machine can count\n"
	"  ophelp -s tlb,miss           those about TLB misses\n"
	"  ophelp --check               what can be profiled here\n"
	"  ophelp -c skl -s load        a Skylake's events about loads\n"
	"  ophelp -e page-faults:100    is this a valid event?\n";

struct request {
	int action; /* 0 for the list, or an event's code. */
	char *cpu_type;
	enum event_syntax syntax;
	uint64_t callgraph_depth;
	struct ophelp_selection selection;
	bool has_list_option;
	const char **events;
};

static void request_release(struct request *request)
{
	free(request->cpu_type);
	op_strings_release(&request->selection.words);
}

static void ophelp_release(struct ophelp *ophelp)
{
	event_catalog_destroy(ophelp->catalog);
	free(ophelp->scratch);
}

const char *ophelp_cpu_name(const struct ophelp *ophelp)
{
	/* ARM's /proc/cpuinfo has no name, and Intel's generic table says less than it does. */
	if (ophelp->model.name &&
	    (ophelp->is_other_cpu || strcmp(ophelp->model.name, "ix86arch") != 0))
		return ophelp->model.description;
	return ophelp->machine.cpu_name;
}

bool ophelp_resolve(struct ophelp *ophelp, const char *specs, enum event_syntax syntax,
		    struct op_error *err)
{
	ophelp->scratch->n_events = ophelp->scratch->n_ratios = 0;
	return event_list_add(ophelp->scratch, ophelp->catalog, specs, syntax, err);
}

bool ophelp_require_support(const struct ophelp *ophelp, struct op_error *err)
{
	for (size_t i = 0; !ophelp->is_other_cpu && i < ophelp->scratch->n_events; i++) {
		const struct event *event = &ophelp->scratch->events[i];

		if (event_probe(event, err))
			continue;
		if (err->code != OP_ERR_PERMISSION ||
		    (event->kind == EVENT_HARDWARE && !ophelp->machine.has_core_pmu))
			return false;
	}
	return true;
}

bool ophelp_resolve_default(struct ophelp *ophelp, struct op_error *err)
{
	return ophelp_resolve(ophelp, "default", EVENT_SAMPLING, err) &&
	       (ophelp_require_support(ophelp, err) ||
		ophelp_resolve(ophelp, "TIMER", EVENT_SAMPLING, err));
}

static bool print_code(struct ophelp *ophelp, const char *name, struct op_error *err)
{
	OP_SCOPED(event_listing_release) struct event_listing listing = { 0 };
	uint64_t code;

	if (!ophelp_resolve(ophelp, name, EVENT_COUNTING, err) ||
	    !event_listing_add(&listing, ophelp->catalog, EVENT_FROM_VENDOR, err))
		return false;
	if (ophelp->scratch->n_events > 1)
		return op_fail(err, OP_ERR_INVALID, "%s is not one event, so it has no code", name);
	code = ophelp->scratch->events->code;
	/* A common name resolves to the kernel's generic event, but the CPU's code is wanted. */
	for (size_t i = listing.count; i--;)
		if (!strcasecmp(listing.entries[i].name, name))
			code = listing.entries[i].code;
	printf("%" PRIu64 "\n", code);
	return true;
}

static bool print_mask(struct ophelp *ophelp, const struct request *request, struct op_error *err)
{
	const struct event *event = ophelp->scratch->events;
	uint64_t modifiers;

	if (!ophelp_resolve(ophelp, request->events[0], request->syntax, err))
		return false;
	modifiers = *event->unit_mask_name ? event->variants[0].attr.config & MODIFIER_BITS : 0;
	if (request->action == 'u' && *event->unit_mask_name)
		printf("%s\n", event->unit_mask_name);
	else
		printf("%" PRIu64 "\n",
		       request->action == 'E' && modifiers ? modifiers : event->unit_mask);
	return true;
}

static bool check_events(struct ophelp *ophelp, const struct request *request, struct op_error *err)
{
	struct event_list *list = ophelp->scratch;

	for (const char **spec = request->events; *spec; spec++)
		if (!event_list_add(list, ophelp->catalog, *spec, request->syntax, err))
			return false;
	for (size_t i = 0; request->callgraph_depth && i < list->n_events; i++) {
		const struct event *event = &list->events[i];
		uint64_t least = event->min_count * CALLGRAPH_FACTOR;

		if (event->kind == EVENT_HARDWARE && event->count && event->count < least)
			return op_fail(
				err, OP_ERR_INVALID,
				"with call graphs, the count of %s should be at least %" PRIu64,
				event->name, least);
	}
	if (!ophelp_require_support(ophelp, err))
		return false;
	/* The kernel assigns the real counters, and shares them when they run out. */
	for (size_t i = 0; i < list->n_events; i++)
		printf("%zu ", i);
	printf("\n");
	return true;
}

static bool answer(struct ophelp *ophelp, const struct request *request, struct op_error *err)
{
	switch (request->action) {
	case OPTION_CHECK:
		return ophelp_check(ophelp, err);
	case 'r':
		printf("%s\n", ophelp_cpu_name(ophelp));
		return true;
	case 'd':
		if (!ophelp_resolve_default(ophelp, err))
			return false;
		printf("%s:0:0:1:1\n", ophelp->scratch->events->name);
		return true;
	case 'e':
		return check_events(ophelp, request, err);
	case 'u':
	case 'E':
		return print_mask(ophelp, request, err);
	default:
		return request->events ? print_code(ophelp, request->events[0], err)
				       : ophelp_list(ophelp, &request->selection, err);
	}
}

static bool run(const struct request *request, struct op_error *err)
{
	OP_SCOPED(ophelp_release) struct ophelp ophelp = { .is_other_cpu = request->cpu_type };
	/* Another CPU is neither hybrid nor limited as this machine's PMUs may be. */
	struct event_catalog_options settings = {
		.cpu_type = request->cpu_type,
		.sysfs = request->cpu_type ? "/dev/null" : NULL,
		.notices = request->action == 'e' ? cli_notices(false) : NULL,
	};

	ophelp.scratch = calloc(1, sizeof(*ophelp.scratch));
	if (!ophelp.scratch)
		return op_fail_memory(err);
	machine_inspect(&ophelp.machine);
	return event_catalog_create(&settings, &ophelp.catalog, err) &&
	       event_catalog_model(ophelp.catalog, &ophelp.model, err) &&
	       answer(&ophelp, request, err);
}

static bool take_option(struct request *request, int code, char **value, struct op_error *err)
{
	request->has_list_option |= code == 's' || code == 'a' || code == 't' || code == 'X';
	switch (code) {
	case 's':
		for (char *blank = *value; (blank = strchr(blank, ' '));)
			*blank = ',';
		return op_strings_split(&request->selection.words, *value) || op_fail_memory(err);
	case 'a':
		request->selection.all = true;
		return true;
	case 't':
		request->selection.tracepoints = true;
		return true;
	case 'X':
		request->selection.xml = true;
		return true;
	case 'c':
		free(request->cpu_type);
		request->cpu_type = op_take(*value);
		return true;
	case 'i':
		request->syntax = EVENT_COUNTING;
		return true;
	case OPTION_CALLGRAPH:
		return op_parse_number("--callgraph", *value, 0, UINT32_MAX,
				       &request->callgraph_depth, err);
	default:
		if (request->action && request->action != code)
			return op_fail(err, OP_ERR_INVALID, "ask one thing at a time; see --help");
		request->action = code;
		return true;
	}
}

static bool check_request(const struct request *request, struct op_error *err)
{
	int action = request->action;
	bool needs_event = action == 'e' || action == 'u' || action == 'E';

	if (request->has_list_option && action)
		return op_fail(err, OP_ERR_INVALID,
			       "--search, --all, --tracepoints and --xml go only with the list");
	if (request->has_list_option && request->events)
		return op_fail(err, OP_ERR_INVALID, "to search for \"%s\", write --search=%s",
			       request->events[0], request->events[0]);
	if (action == OPTION_CHECK && request->cpu_type)
		return op_fail(err, OP_ERR_INVALID,
			       "--check is about this machine; drop --cpu-type");
	if (needs_event && !request->events)
		return op_fail(err, OP_ERR_INVALID, "no event was given; see --help");
	if (request->events && action && !needs_event)
		return op_fail(err, OP_ERR_INVALID, "unexpected argument \"%s\"",
			       request->events[0]);
	if (request->events && request->events[1] && action != 'e')
		return op_fail(err, OP_ERR_INVALID, "give only one event");
	return true;
}

int main(int argc, const char **argv)
{
	OP_SCOPED(cli_drop_context)
	poptContext context = poptGetContext("ophelp", argc, argv, options, 0);
	OP_SCOPED(request_release) struct request request = { .syntax = EVENT_SAMPLING };
	struct op_error err;
	int code;

	if (!context)
		return cli_failf("out of memory");
	poptSetOtherOptionHelp(context, "[OPTION...] [EVENT...]");
	while ((code = poptGetNextOpt(context)) > 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (cli_is_about(code))
			return cli_print_about(context, code, examples);
		if (!take_option(&request, code, &value, &err))
			return cli_fail(&err);
	}
	if (code < -1)
		return cli_fail_option(context, options, code);
	request.events = poptGetArgs(context);
	if (check_request(&request, &err) && run(&request, &err))
		return cli_finish(EXIT_SUCCESS);
	fflush(stdout);
	return cli_fail(&err);
}
