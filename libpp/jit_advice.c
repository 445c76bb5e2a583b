// SPDX-License-Identifier: GPL-2.0-or-later
/* What to tell the user about JIT code that lacks names or callers. */
#include <string.h>

#include "libimage/image.h"
#include "libpp/jit.h"
#include "libpp/truncation.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Smaller shares of the profile are not worth a line. */
#define MIN_PERCENT 2

/* A method sets its frame pointer after checking its class, the stack, and perhaps a barrier. */
#define PROLOGUE_BYTES 160

/*
 * Code without a frame pointer often leaves its caller's in place. Then the stack does not end: it
 * goes on without that caller. These two tell that of the function in which a sample fell.
 */
static bool java_skips_callers(const struct pp_symbol *symbol,
			       OP_UNUSED const struct pp_image *caller)
{
	static const uint8_t mov_rsp_to_rbp[] = { 0x48, 0x8b, 0xec };
	size_t len = OP_MIN(symbol->size, PROLOGUE_BYTES);
	uint8_t code[PROLOGUE_BYTES];

	/* Only methods have parameter lists; stubs keep frames in ways of their own. */
	return op_ends_with(symbol->name, ")") && strchr(symbol->name, '.') &&
	       symbol->image->reader &&
	       image_read_code(symbol->image->reader, symbol->address, code, len) &&
	       !memmem(code, len, mov_rsp_to_rbp, sizeof(mov_rsp_to_rbp));
}

/* Native code enters Mono's only through wrappers. */
static bool mono_skips_callers(const struct pp_symbol *symbol, const struct pp_image *caller)
{
	return !pp_image_is_jit(caller) && strchr(symbol->name, ':') && *symbol->name != '(';
}

static const struct runtime {
	const char *program; /* How its name starts. */
	const char *for_names, *for_stacks;
	bool (*skips_callers)(const struct pp_symbol *symbol, const struct pp_image *caller);
} runtimes[] = {
	{ "java", "run java with -agentpath:" OP_AGENTDIR "/libjvmti_oprofile.so",
	  "run java with -XX:+PreserveFramePointer", java_skips_callers },
	{ "node", "run node with --perf-prof or --perf-basic-prof", NULL, NULL },
	{ "mono", "run mono with --jitmap", "run mono with MONO_DEBUG=disable_omit_fp",
	  mono_skips_callers },
	{ "dotnet", "run dotnet with DOTNET_PerfMapEnabled=1", NULL, NULL },
	{ "ruby", "run ruby with --yjit-perf", "run ruby with --yjit-perf", NULL },
	{ "julia", "run julia with ENABLE_JITPROFILING=1", NULL, NULL },
	{ "beam", "run erl with +JPperf true", NULL, NULL },
	{ "",
	  "have its runtime write a jitdump or a perf map, as opjitconv(1) describes; "
	  "after fork(), a child has names only for the code that it announces itself",
	  "have its runtime keep frame pointers", NULL },
};

/* Of first columns, each as a percentage of its class. */
struct shortfall {
	const char *program;
	double without_dump, unannounced, cut_short;
};

static size_t runtime_of(const struct pp_image *image)
{
	size_t index = 0;

	while (!op_after_prefix(image->record.program, runtimes[index].program))
		index++;
	return index;
}

static bool skips_callers(const struct pp_profile *profile, const struct pp_entry *entry)
{
	const struct pp_symbol *symbol = pp_place_frame(profile, entry->place)->symbol;
	const struct runtime *runtime = &runtimes[runtime_of(symbol->image)];

	return runtime->skips_callers && symbol->kind == PP_SYMBOL_FUNCTION &&
	       entry->caller >= ODB_FIRST_NODE && !strcmp(profile->origin.machine, "x86_64") &&
	       runtime->skips_callers(
		       symbol,
		       profile->images[profile->places[profile->nodes[entry->caller].place].image]);
}

static void measure(const struct pp_profile *profile, const uint32_t *ends, struct shortfall *out)
{
	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		const struct pp_place *leaf = &profile->places[entry->place];
		const struct pp_image *image = profile->images[leaf->image];
		double percent = pp_percent(profile->values[entry->first_value],
					    pp_entry_class(profile, entry)->totals[0]);
		uint32_t end = pp_truncation_end(profile, entry, ends);

		if (pp_image_is_generated(image)) {
			struct shortfall *own = &out[runtime_of(image)];

			own->program = image->record.program;
			own->without_dump += pp_image_is_jit(image) ? 0 : percent;
			own->unannounced += leaf->offset ? 0 : percent;
			if (end == PP_NO_INDEX && skips_callers(profile, entry))
				own->cut_short += percent;
		}
		image = end == PP_NO_INDEX ? NULL : profile->images[profile->places[end].image];
		if (image && pp_image_is_generated(image)) {
			out[runtime_of(image)].program = image->record.program;
			out[runtime_of(image)].cut_short += percent;
		}
	}
}

static void tell(const struct pp_profile *profile, const struct runtime *runtime,
		 const struct shortfall *shortfall)
{
	OP_SCOPED(op_buffer_release) struct op_buffer buffer = { 0 };
	const struct op_notices *notices = profile->options.notices;
	const char *program;

	op_add_printable(&buffer, shortfall->program);
	program = op_buffer_text(&buffer);
	if (shortfall->without_dump >= MIN_PERCENT)
		op_inform(notices, "the JIT code of %s has no names; %s", program,
			  runtime->for_names);
	if (shortfall->unannounced >= MIN_PERCENT)
		op_inform(
			notices,
			"some JIT code of %s has no names: its runtime had not written them out "
			"when the recording ended, or wrote them seconds after the code ran, or a "
			"forked child ran its parent's code without announcing it again",
			program);
	if (shortfall->cut_short >= MIN_PERCENT && runtime->for_stacks &&
	    (profile->options.wants & PP_WANT_CALLERS))
		op_inform(notices, "stacks lack callers in the JIT code of %s; %s", program,
			  runtime->for_stacks);
}

void pp_jit_advise(const struct pp_profile *profile)
{
	struct shortfall shortfalls[OP_COUNT(runtimes)] = { 0 };
	OP_SCOPED(op_drop_memory) uint32_t *ends = NULL;

	for (size_t i = 0; !ends && i < profile->n_images; i++)
		if (pp_image_is_generated(profile->images[i]))
			ends = pp_truncation_ends(profile);
	if (!ends)
		return;
	measure(profile, ends, shortfalls);
	for (size_t i = 0; i < OP_COUNT(runtimes); i++)
		if (shortfalls[i].program)
			tell(profile, &runtimes[i], &shortfalls[i]);
}
