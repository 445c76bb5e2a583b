// SPDX-License-Identifier: GPL-2.0-or-later
/* The events that the kernel defines for every CPU, under perf's names, and raw codes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "events/catalog.h"
#include "libutil/text.h"

/* The kernel's timer quietly lengthens a shorter period. */
#define MIN_CLOCK_PERIOD_NS 10000
/* With fewer, the CPU would do little but take samples. */
#define MIN_CYCLE_COUNT 6000
/* Newer than some of the headers that we build with. */
#define SW_CGROUP_SWITCHES 11

struct generic {
	const char *name;
	const char *other_name;
	uint32_t type;
	uint64_t config;
	const char *description;
};

#define HW(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SW(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct generic generics[] = {
	{ "cycles", "cpu-cycles", HW(CPU_CYCLES), "Core cycles while not halted" },
	{ "instructions", NULL, HW(INSTRUCTIONS), "Instructions retired" },
	{ "cache-references", NULL, HW(CACHE_REFERENCES), "Cache accesses, mostly last-level" },
	{ "cache-misses", NULL, HW(CACHE_MISSES), "Cache misses, mostly last-level" },
	{ "branches", "branch-instructions", HW(BRANCH_INSTRUCTIONS), "Branches retired" },
	{ "branch-misses", NULL, HW(BRANCH_MISSES), "Mispredicted branches" },
	{ "bus-cycles", NULL, HW(BUS_CYCLES), "Bus cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HW(STALLED_CYCLES_FRONTEND),
	  "Cycles stalled for want of instructions" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HW(STALLED_CYCLES_BACKEND),
	  "Cycles stalled for want of data or execution units" },
	{ "ref-cycles", NULL, HW(REF_CPU_CYCLES), "Cycles of a constant clock while not halted" },
	{ "TIMER", NULL, SW(CPU_CLOCK), "CPU time in nanoseconds, from the kernel's timer" },
	{ "cpu-clock", NULL, SW(CPU_CLOCK), "CPU time in nanoseconds, by the CPU's clock" },
	{ "task-clock", NULL, SW(TASK_CLOCK), "CPU time in nanoseconds, by the task's clock" },
	{ "page-faults", "faults", SW(PAGE_FAULTS), "Page faults" },
	{ "minor-faults", NULL, SW(PAGE_FAULTS_MIN), "Page faults served from memory" },
	{ "major-faults", NULL, SW(PAGE_FAULTS_MAJ), "Page faults that waited for storage" },
	{ "context-switches", "cs", SW(CONTEXT_SWITCHES), "Context switches" },
	{ "cpu-migrations", "migrations", SW(CPU_MIGRATIONS), "Moves of a task to another CPU" },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, SW_CGROUP_SWITCHES,
	  "Context switches to a task of another cgroup" },
	{ "alignment-faults", NULL, SW(ALIGNMENT_FAULTS),
	  "Unaligned accesses that the kernel fixed" },
	{ "emulation-faults", NULL, SW(EMULATION_FAULTS), "Instructions that the kernel emulated" },
};

/* In the order of enum perf_hw_cache_id. */
static const struct {
	const char *name;
	const char *description;
	bool has_stores;
	bool has_prefetches;
} caches[] = {
	{ "L1-dcache", "Level 1 data cache", true, true },
	{ "L1-icache", "Level 1 instruction cache", false, true },
	{ "LLC", "Last-level cache", true, true },
	{ "dTLB", "Data TLB", true, true },
	{ "iTLB", "Instruction TLB", false, false },
	{ "branch", "Branch predictor", false, false },
	{ "node", "Local memory", true, true },
};

/* By enum perf_hw_cache_op_id, and then by enum perf_hw_cache_op_result_id. */
static const char *const accesses[] = {
	"loads", "load-misses", "stores", "store-misses", "prefetches", "prefetch-misses",
};

#define N_GENERICS (OP_COUNT(generics) + OP_COUNT(caches) * OP_COUNT(accesses))

struct generic_texts {
	char name[32];
	char description[64];
};

/* Number @index of the table and then of the cache events. False for a senseless combination. */
static bool nth_generic(size_t index, struct generic *ret, struct generic_texts *texts)
{
	size_t cache, access, operation;

	if (index < OP_COUNT(generics)) {
		*ret = generics[index];
		return true;
	}
	cache = (index - OP_COUNT(generics)) / OP_COUNT(accesses);
	access = (index - OP_COUNT(generics)) % OP_COUNT(accesses);
	operation = access / 2;
	if ((operation == PERF_COUNT_HW_CACHE_OP_WRITE && !caches[cache].has_stores) ||
	    (operation == PERF_COUNT_HW_CACHE_OP_PREFETCH && !caches[cache].has_prefetches))
		return false;
	snprintf(texts->name, sizeof(texts->name), "%s-%s", caches[cache].name, accesses[access]);
	snprintf(texts->description, sizeof(texts->description), "%s %s", caches[cache].description,
		 accesses[access]);
	*ret = (struct generic){ .name = texts->name,
				 .type = PERF_TYPE_HW_CACHE,
				 .config = cache | operation << 8 | access % 2 << 16,
				 .description = texts->description };
	return true;
}

static bool is_same(const char *a, const char *b, bool loosely)
{
	return loosely ? !op_edit_distance(a, b) : !strcasecmp(a, b);
}

/* Leaves in @ret->name the spelling that @name stands for. */
static bool find_generic(const char *name, bool loosely, struct generic *ret,
			 struct generic_texts *texts)
{
	for (size_t i = 0; i < N_GENERICS; i++) {
		if (!nth_generic(i, ret, texts))
			continue;
		if (ret->other_name && is_same(name, ret->other_name, loosely))
			ret->name = ret->other_name;
		if (is_same(name, ret->name, loosely))
			return true;
	}
	return false;
}

bool generic_parse_raw(const char *name, uint64_t *ret)
{
	const char *digits = name + 1;
	size_t len;

	if (*name != 'r' && *name != 'R')
		return false;
	digits += strncasecmp(digits, "0x", 2) ? 0 : 2;
	len = strspn(digits, "0123456789abcdefABCDEF");
	*ret = strtoull(digits, NULL, 16);
	return len && len <= 16 && !digits[len];
}

static bool find_raw(const char *name, struct generic *ret)
{
	*ret = (struct generic){ .name = name,
				 .type = PERF_TYPE_RAW,
				 .description = "Raw hardware event" };
	return generic_parse_raw(name, &ret->config);
}

bool generic_has_name(const char *name)
{
	struct generic_texts texts;
	struct generic found;

	return find_generic(name, false, &found, &texts) || find_raw(name, &found);
}

static bool runs_with_the_clock(const struct generic *generic)
{
	return generic->type == PERF_TYPE_HARDWARE &&
	       (generic->config == PERF_COUNT_HW_CPU_CYCLES ||
		generic->config == PERF_COUNT_HW_REF_CPU_CYCLES ||
		generic->config == PERF_COUNT_HW_INSTRUCTIONS);
}

static bool can_be_precise(const struct generic *generic)
{
	return generic->type == PERF_TYPE_HARDWARE &&
	       (generic->config == PERF_COUNT_HW_CPU_CYCLES ||
		generic->config == PERF_COUNT_HW_INSTRUCTIONS);
}

static enum lookup look_up(struct event_catalog *catalog, const struct spec *spec, bool loosely,
			   struct event *event, struct op_error *err)
{
	struct perf_event_attr attr = { 0 };
	struct generic_texts texts;
	struct generic found;

	if (!find_generic(spec->name, loosely, &found, &texts) && !find_raw(spec->name, &found))
		return LOOKUP_ABSENT;
	op_copy_text(event->name, sizeof(event->name), found.name);
	op_copy_text(event->description, sizeof(event->description), found.description);
	attr.type = found.type;
	event->code = attr.config = found.config;
	if (found.type != PERF_TYPE_SOFTWARE) {
		event->kind = EVENT_HARDWARE;
		event->min_count = runs_with_the_clock(&found) ? MIN_CYCLE_COUNT : 0;
		if (can_be_precise(&found) && !catalog->options.for_stacks)
			attr.precise_ip = CATALOG_PRECISE;
		return catalog_add_core_variants(catalog, event, &attr, err);
	}
	event->kind = EVENT_SOFTWARE;
	event->is_clock =
		found.config == PERF_COUNT_SW_CPU_CLOCK || found.config == PERF_COUNT_SW_TASK_CLOCK;
	event->min_count = event->is_clock ? MIN_CLOCK_PERIOD_NS : 0;
	return catalog_add_variant(catalog, event, NULL, &attr, err);
}

enum lookup generic_lookup(struct event_catalog *catalog, const struct spec *spec,
			   struct event *event, struct op_error *err)
{
	return look_up(catalog, spec, false, event, err);
}

enum lookup generic_lookup_loosely(struct event_catalog *catalog, const struct spec *spec,
				   struct event *event, struct op_error *err)
{
	return look_up(catalog, spec, true, event, err);
}

bool generic_list(struct event_listing *listing, struct op_error *err)
{
	struct generic_texts texts;
	struct generic generic;

	for (size_t i = 0; i < N_GENERICS; i++) {
		char description[EVENT_TEXT_BYTES];

		if (!nth_generic(i, &generic, &texts))
			continue;
		snprintf(description, sizeof(description), "%s%s%s", generic.description,
			 generic.other_name ? "; also called " : "",
			 generic.other_name ? generic.other_name : "");
		if (!listing_append(listing, EVENT_FROM_KERNEL, generic.name, description))
			return op_fail_memory(err);
	}
	return true;
}
