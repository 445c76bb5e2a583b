// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From specifications to perf_event_attr, for PMUs that the test machine need not have. The
 * expected words follow perf_event_open(2) and the vendors' event selector layouts.
 */
#include <stdbool.h>

#include "events/listing.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tests/unit/unit.h"

#define DEVICES "sys/bus/event_source/devices/"
#define HW PERF_TYPE_HARDWARE
#define SW PERF_TYPE_SOFTWARE
#define RAW PERF_TYPE_RAW
#define CACHE PERF_TYPE_HW_CACHE

static struct event_catalog *catalog;
static struct event_list list;
static struct op_error err;
static char last_notice[512];

struct valid {
	const char *spec;
	const char *name;
	uint64_t type;
	uint64_t config;
	uint64_t count;
	uint64_t unit_mask;
	uint64_t config1;
	bool no_kernel;
	bool no_user;
};

struct invalid {
	const char *spec;
	const char *message;
};

static void put(const char *path, const char *text)
{
	char dir[PATH_MAX];

	op_copy_text(dir, (size_t)(op_base_name(path) - path), path);
	assert_ok(op_make_dirs(dir, 0755, &err));
	assert_ok(op_write_file(AT_FDCWD, path, 0644, text, strlen(text), &err));
}

/* @files is "NAME CONTENTS" lines. */
static void put_pmu(const char *pmu, const char *files)
{
	OP_SCOPED(op_drop_memory) char *copy = strdup(files);
	struct op_lines lines = { .at = copy };
	char path[PATH_MAX], text[256];

	for (char *line; (line = op_lines_next(&lines));) {
		snprintf(path, sizeof(path), DEVICES "%s/%s", pmu, strsep(&line, " "));
		snprintf(text, sizeof(text), "%s\n", line);
		put(path, text);
	}
}

#define INTEL_FORMAT                                                                               \
	"format/event config:0-7\nformat/umask config:8-15\nformat/edge config:18\n"               \
	"format/inv config:23\nformat/cmask config:24-31\nformat/ldlat config1:0-15\n"

static void put_intel(void)
{
	put_pmu("cpu", "type 4\ncaps/max_precise 3\n" INTEL_FORMAT
		       "events/mem-loads event=0xcd,umask=0x1,ldlat=3\n");
}

static void put_hybrid(void)
{
	put_pmu("cpu_core",
		"type 4\ncpus 0-3\ncaps/max_precise 3\n" INTEL_FORMAT
		"events/mem-stores event=0xcd,umask=0x2\nevents/slots event=0,umask=4\n");
	put_pmu("cpu_atom", "type 10\ncpus 4-7\ncaps/max_precise 1\n" INTEL_FORMAT
			    "events/mem-stores event=0xd0,umask=0x6\n");
}

static void keep_notice(OP_UNUSED void *context, OP_UNUSED enum op_notice_level level,
			const char *text)
{
	op_copy_text(last_notice, sizeof(last_notice), text);
}

static void use_model(const char *cpu_type)
{
	static const struct op_notices notices = { .emit = keep_notice };
	struct event_catalog_options options = { .cpu_type = cpu_type,
						 .sysfs = "sys",
						 .notices = &notices };

	/* libpfm4 has only its own architecture's tables. */
#if !defined(HAVE_LIBPFM) || !defined(__x86_64__)
	if (cpu_type)
		skip();
#endif
	event_catalog_destroy(op_take(catalog));
	assert_ok(event_catalog_create(&options, &catalog, &err));
}

static int set_up(void **state)
{
	const char *prefix = getenv("OPSCOPE_PREFIX");
	char dir[PATH_MAX];

	if (!prefix || unit_enter_scratch(state))
		return -1;
	snprintf(dir, sizeof(dir), "%s/share/opscope/events", prefix);
	last_notice[0] = '\0';
	return setenv("HOME", *state, 1) || setenv("OPROFILE_EVENTS_DIR", dir, 1);
}

static int tear_down(void **state)
{
	event_catalog_destroy(op_take(catalog));
	return unit_leave_scratch(state);
}

static bool parse(const char *specs, enum event_syntax syntax)
{
	memset(&list, 0, sizeof(list));
	return event_list_add(&list, catalog, specs, syntax, &err);
}

static void check_valid(const struct valid *cases, size_t count, enum event_syntax syntax)
{
	const struct event *event = list.events;
	const struct perf_event_attr *attr = &event->variants[0].attr;

	for (const struct valid *want = cases; want < cases + count; want++) {
		assert_ok(parse(want->spec, syntax));
		if (list.n_events != 1 || event->n_variants != 1 || attr->size != sizeof(*attr) ||
		    strcmp(event->name, want->name ? want->name : want->spec) != 0 ||
		    attr->type != want->type || attr->config != want->config ||
		    attr->config1 != want->config1 || event->count != want->count ||
		    event->unit_mask != want->unit_mask ||
		    attr->exclude_kernel != want->no_kernel || attr->exclude_user != want->no_user)
			fail_msg("%s gave %s: type %u config %#llx %#llx count %" PRIu64
				 " mask %#" PRIx64 " without kernel %d user %d",
				 want->spec, event->name, attr->type, attr->config, attr->config1,
				 event->count, event->unit_mask, attr->exclude_kernel,
				 attr->exclude_user);
	}
}

static void check_invalid(const struct invalid *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (parse(cases[i].spec, EVENT_SAMPLING))
			fail_msg("%s was accepted", cases[i].spec);
		if (!strstr(err.text, cases[i].message))
			fail_msg("expected \"%s\" in: %s", cases[i].message, err.text);
	}
}

static void generic_events(OP_UNUSED void **state)
{
	static const struct valid sampled[] = {
		{ "cycles", .type = HW, .config = 0 },
		{ " Branch-Misses : 0x1000 ", "branch-misses", HW, 5, .count = 4096 },
		{ "timer:0:0:1:1", "TIMER", SW, .config = 0 },
		{ "page_faults:1", "page-faults", SW, 2, .count = 1 },
		{ "\"cs:7:0:1:0\"", "cs", SW, 3, .count = 7, .no_user = true },
		{ "instructions:::0", "instructions", HW, 1, .no_kernel = true },
		{ "instructions:10000:u", "instructions", HW, 1, 10000, .no_kernel = true },
		{ "L1-dcache-load-misses", .type = CACHE, .config = 0x10000 },
		{ "llc-stores", "LLC-stores", CACHE, .config = 0x00102 },
		{ "dTLB-prefetch-misses", .type = CACHE, .config = 0x10203 },
		{ "r1a8:500", "r1a8", RAW, 0x1a8, .count = 500 },
		{ "cpu_clk_unhalted:100000:0:1:1", "CPU_CLK_UNHALTED", HW, 0, .count = 100000 },
		{ "CPU_CYCLES", .type = HW, .config = 0 },
		{ "INST_RETIRED", .type = HW, .config = 1 },
		{ "BR_MISP_RETIRED", .type = HW, .config = 5 },
	};
	static const struct valid counted[] = {
		{ "faults:0:0:1", "faults", SW, 2, .no_kernel = true },
		{ "cycles:k", "cycles", HW, 0, .no_user = true },
	};

	use_model(NULL);
	check_valid(sampled, OP_COUNT(sampled), EVENT_SAMPLING);
	check_valid(counted, OP_COUNT(counted), EVENT_COUNTING);
}

static void bad_specifications(OP_UNUSED void **state)
{
	static const struct invalid cases[] = {
		{ " , ", "empty" },
		{ ":100", "no name" },
		{ "cycles:5999", "at least 6000" },
		{ "TIMER:9999", "at least 10000 nanoseconds" },
		{ "cs:-1", "whole number" },
		{ "cs:10k", "whole number" },
		{ "cs:99999999999999999999", "must be from" },
		{ "cs:1:2", "takes no unit mask" },
		{ "cs:1:0:2", "kernel field must be 0 or 1" },
		{ "cs:1:0:0:0", "neither" },
		{ "cs:1:0:1:1:1", "too many fields" },
		{ "page-fualts", "page-faults" },
		{ "CPU_CLK_UNHALTD:100000", "CPU_CLK_UNHALTED" },
		{ "L1-dcache-misses", "nearest are L1-dcache-load-misses" },
		{ "{cycles,cs}", "leave out the braces" },
		{ "iTLB-stores", "no such event" },
		{ "r12345678901234567", "no such event" },
		{ "IPC:10000:1", "takes no unit mask" },
	};
	char endless[4096] = { 0 };

	use_model(NULL);
	check_invalid(cases, OP_COUNT(cases));
	memset(endless, 'x', sizeof(endless) - 1);
	check_invalid(&(struct invalid){ endless, "longer than" }, 1);
}

static void lists(OP_UNUSED void **state)
{
	char spec[32];

	use_model(NULL);
	assert_ok(parse("default,cs:1,CS:1,cs:2,", EVENT_SAMPLING));
	assert_int_equal(list.n_events, 3);
	assert_true(list.events[0].is_default);

	assert_ok(parse("cycles:u,cycles:k,cycles:k", EVENT_SAMPLING));
	assert_int_equal(list.n_events, 2);
	assert_string_not_equal(list.events[0].name, list.events[1].name);

	for (int i = 3; i <= EVENT_MAX_EVENTS + 1; i++) {
		snprintf(spec, sizeof(spec), "cs:%d", i);
		assert_int_equal(event_list_add(&list, catalog, spec, EVENT_SAMPLING, &err),
				 i <= EVENT_MAX_EVENTS);
	}
	assert_int_equal(err.code, OP_ERR_LIMIT);
}

static void metrics_share_events(OP_UNUSED void **state)
{
	use_model(NULL);
	assert_ok(parse("default,ipc,BRANCH_MPKI,IPC", EVENT_SAMPLING));
	assert_int_equal(list.n_events, 3);
	assert_int_equal(list.n_ratios, 2);
	assert_false(list.events[0].is_default);
	assert_string_equal(list.ratios[0].name, "IPC");
	assert_string_equal(list.events[list.ratios[0].numerator].name, "instructions");
	assert_int_equal(list.ratios[0].denominator, 0);
	assert_int_equal(list.ratios[1].denominator, list.ratios[0].numerator);
	assert_int_equal(list.ratios[1].scale_milli, 1000 * 1000);

	assert_ok(parse("CACHE_MISS_RATIO:1000:0:0:1", EVENT_SAMPLING));
	assert_string_equal(list.ratios[0].unit, "%");
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(list.events[i].count, 1000);
		assert_true(list.events[i].variants[0].attr.exclude_kernel);
	}
}

static void users_definitions(OP_UNUSED void **state)
{
	static const struct valid cases[] = {
		{ "mine:9", "Mine", SW, 2, .count = 9, .no_kernel = true },
		{ "mine:9:0:1:0", "Mine", SW, 2, .count = 9, .no_user = true },
		{ "second", .type = RAW, .config = 0x1c2 },
	};
	static const struct invalid loops[] = { { "ping", "a.events:5" } };

	put_intel();
	put(".oprofile/events/a.events", "\xef\xbb\xbf# Mine\r\n"
					 "Mine=faults:u: Faults: mine\r\n"
					 "second = missing | cpu/event=0xc2,umask=1/ # Why.\r\n"
					 "\tshare = 0.5 * mine/cs\r\n"
					 "ping\xc2\xa0= pong\npong = ping\n"
					 "uops = cpu/event=0xc2/ / cycles * 100% : Share\n");
	use_model(NULL);
	check_valid(cases, OP_COUNT(cases), EVENT_SAMPLING);
	check_invalid(loops, 1);
	assert_ok(parse("mine,share,uops", EVENT_SAMPLING));
	assert_string_equal(list.events[0].description, "Faults: mine");
	assert_int_equal(list.ratios[0].scale_milli, 500);
	assert_int_equal(list.events[list.ratios[1].numerator].code, 0xc2);
	assert_string_equal(list.ratios[1].unit, "%");
}

static void a_definition_of_a_generic_name_gets_a_warning(OP_UNUSED void **state)
{
	put(".oprofile/events/a.events", "FAULTS = major-faults\nSLOW = FAULTS / cs\n");
	use_model(NULL);
	assert_ok(parse("SLOW", EVENT_COUNTING));
	assert_non_null(strstr(last_notice, "a.events:1 is ignored"));
}

static void bad_definitions(OP_UNUSED void **state)
{
	static const struct invalid files[] = {
		{ "\nfaults", "b.events:2: expected NAME = EVENT" },
		{ "a b = cs", "not a name" },
		{ "a =", "not one event" },
		{ "a = cs + faults", "not one event" },
		{ "a = cs / faults / cycles", "not one event" },
		{ "a = cs * 2", "only a ratio" },
		{ "a = cs / faults * 1,000", "plain number" },
		{ "a = cs / faults * 1 000", "not a unit" },
		{ "a = cs / faults * nan", "plain number" },
	};

	for (size_t i = 0; i < OP_COUNT(files); i++) {
		put(".oprofile/events/b.events", files[i].spec);
		use_model(NULL);
		check_invalid(&(struct invalid){ "IPC", files[i].message }, 1);
		assert_ok(parse("default,TIMER", EVENT_SAMPLING));
	}
}

static void sysfs_terms(OP_UNUSED void **state)
{
	static const struct valid cases[] = {
		{ "cpu/event=0xa8,umask=0x1,cmask=2,inv/", .type = RAW, .config = 0x028001a8 },
		{ "cpu/event=0x3c,umask=0/:200000:0:0:1", "cpu/event=0x3c,umask=0/", RAW, 0x3c,
		  200000, .no_kernel = true },
		{ "cpu/r01c2,name=uops,period=5000/k", "uops", RAW, 0x1c2, 5000, .no_user = true },
		{ "cpu/config=0x1234,config1=010/", .type = RAW, .config = 0x1234, .config1 = 10 },
		{ "MEM-LOADS", "mem-loads", RAW, 0x1cd, .config1 = 3 },
		{ "cpu/ldlat=30,mem-loads/", .type = RAW, .config = 0x1cd, .config1 = 30 },
		{ "amd/event=0x1d0,umask=3/", .type = 9, .config = 0x1000003d0 },
		{ "amd/needy,umask=2/", .type = 9, .config = 0x201 },
	};
	static const struct invalid bad[] = {
		{ "cpu/event=0x100/", "event must be from 0 to 255" },
		{ "cpu/evnt=1/", "its terms are cmask,edge,event" },
		{ "cpu/mem-laods/", "the nearest event is mem-loads" },
		{ "cpu/event=1", "two slashes" },
		{ "gpu/event=1/", "it has amd, cpu" },
		{ "amd/needy/", "umask=1" },
		{ "amd/far=1/", "does not name bits" },
	};

	put_intel();
	put_pmu("amd", "type 9\nformat/event config:0-7,32-35\nformat/umask config:8-15\n"
		       "format/far config:60-70\nevents/needy event=1,umask=?\n");
	use_model(NULL);
	check_valid(cases, OP_COUNT(cases), EVENT_SAMPLING);
	check_invalid(bad, OP_COUNT(bad));
	assert_ok(parse("cs,cpu/event=1,umask=2/:999,cpu/event=2,edge/u,faults", EVENT_SAMPLING));
	assert_int_equal(list.n_events, 4);
}

static void uncore_pmus(OP_UNUSED void **state)
{
	static const char imc[] = "cpumask 0,8\nformat/event config:0-7\nevents/reads event=4\n"
				  "events/reads.scale 6.1e-5\nevents/reads.unit MiB\n";

	put_pmu("imc_0", imc);
	put_pmu("imc_0", "type 12");
	put_pmu("imc_1", imc);
	put_pmu("imc_1", "type 13");
	use_model(NULL);
	check_invalid(&(struct invalid){ "reads", "imc_0/reads/ or imc_1/reads/" }, 1);
	assert_ok(parse("imc_1/reads/", EVENT_COUNTING));
	assert_int_equal(list.events[0].kind, EVENT_DEVICE);
	assert_non_null(strstr(list.events[0].description, "6.1e-5 MiB"));
	assert_int_equal(event_variant_for(list.events, 8)->attr.type, 13);
	assert_null(event_variant_for(list.events, 1));
}

static void precise_sampling(OP_UNUSED void **state)
{
	const struct perf_event_attr *attr = &list.events[0].variants[0].attr;

	put_pmu("cpu", "type 4\ncaps/max_precise 0\n");
	use_model(NULL);
	assert_ok(parse("default", EVENT_SAMPLING));
	assert_int_equal(attr->precise_ip, 0);

	put_intel();
	use_model(NULL);
	assert_ok(parse("default", EVENT_SAMPLING));
	assert_int_equal(attr->precise_ip, 2);
	assert_ok(parse("INST_RETIRED:ppp", EVENT_SAMPLING));
	assert_int_equal(attr->precise_ip, 3);
	assert_ok(parse("cycles", EVENT_COUNTING));
	assert_int_equal(attr->precise_ip, 0);
	assert_ok(parse("TIMER", EVENT_SAMPLING));
	assert_int_equal(attr->precise_ip, 0);
}

static unsigned precision_of(const char *spec)
{
	assert_ok(parse(spec, EVENT_SAMPLING));
	return list.events[0].variants[0].attr.precise_ip;
}

static void only_events_that_allow_it_are_precise(OP_UNUSED void **state)
{
	static const struct {
		const char *spec;
		unsigned precise_ip;
	} cases[] = {
		{ "instructions", 2 },
		{ "mem-loads", 2 },
		{ "MEM_LOAD_RETIRED.L1_MISS", 2 },
		{ "FRONTEND_RETIRED:DSB_MISS", 2 },
		{ "r412e:pp", 2 },
		{ "cache-misses", 0 },
		{ "L1-dcache-load-misses", 0 },
		{ "ref-cycles", 0 },
		{ "r412e", 0 },
		{ "cpu/event=0x2e,umask=0x41/", 0 },
		{ "LLC_MISSES", 0 },
		{ "UOPS_ISSUED", 0 },
		{ "MEM_LOAD_RETIRED:L1_MISS:c=2", 0 },
	};

	put_intel();
	use_model("skl");
	for (size_t i = 0; i < OP_COUNT(cases); i++)
		if (precision_of(cases[i].spec) != cases[i].precise_ip)
			fail_msg("%s should have precise_ip %u", cases[i].spec,
				 cases[i].precise_ip);
}

static void stacks_come_before_precision(OP_UNUSED void **state)
{
	struct event_catalog_options options = { .sysfs = "sys", .for_stacks = true };

	put_intel();
	assert_ok(event_catalog_create(&options, &catalog, &err));
	assert_int_equal(precision_of("default"), 0);
	assert_int_equal(precision_of("IPC"), 0);
	assert_int_equal(precision_of("cycles:pp"), 2);
	assert_int_equal(precision_of("mem-loads"), 2);
}

static void check_on_cpu(const char *spec, unsigned cpu, uint32_t type, uint64_t config)
{
	const struct event_variant *variant;

	assert_ok(parse(spec, EVENT_SAMPLING));
	variant = event_variant_for(list.events, cpu);
	assert_non_null(variant);
	assert_int_equal(variant->attr.type, type);
	assert_int_equal(variant->attr.config, config);
}

static void hybrid_cpus(OP_UNUSED void **state)
{
	put_hybrid();
	use_model(NULL);
	check_on_cpu("default", 3, HW, 4ULL << 32);
	assert_int_equal(event_variant_for(list.events, 3)->attr.precise_ip, 2);
	assert_int_equal(event_variant_for(list.events, 4)->attr.precise_ip, 1);
	check_on_cpu("INST_RETIRED", 4, HW, 10ULL << 32 | 1);
	check_on_cpu("LLC-load-misses", 7, CACHE, 10ULL << 32 | 0x10002);
	check_on_cpu("r1c2", 7, 10, 0x1c2);
	check_on_cpu("cpu/event=0x3c/", 5, 10, 0x3c);
	check_on_cpu("mem-stores", 0, 4, 0x2cd);
	check_on_cpu("mem-stores", 6, 10, 0x6d0);
	check_on_cpu("cpu_atom/event=0x3c/", 5, 10, 0x3c);
	assert_null(event_variant_for(list.events, 0));
	check_on_cpu("TIMER", 100, SW, 0);
	assert_string_equal(last_notice, "");

	check_on_cpu("slots", 0, 4, 0x400);
	assert_null(event_variant_for(list.events, 4));
	assert_non_null(strstr(last_notice, "only 1 of this machine's 2 kinds"));
}

static void vendor_events_on_hybrid_cpus(OP_UNUSED void **state)
{
	put_hybrid();
	use_model("icl");
	check_on_cpu("MEM_LOAD_RETIRED.L1_MISS", 0, 4, 0x8d1);
	assert_null(event_variant_for(list.events, 4));
	assert_non_null(strstr(last_notice, "not counted on the rest"));
}

static void arm_pmus(OP_UNUSED void **state)
{
	static const char files[] = "format/event config:0-15\nevents/l2d_cache event=0x0016\n";

	put_pmu("arm_dsu_0", "type 7\ncpumask 0\n");
	put_pmu("arm_dsu_0", files);
	put_pmu("armv8_cortex_a53", "type 8\ncpus 0-3\n");
	put_pmu("armv8_cortex_a53", files);
	use_model(NULL);
	check_on_cpu("CPU_CYCLES", 9, HW, 0);

	put_pmu("armv8_cortex_a72", "type 9\ncpus 4-5\n");
	put_pmu("armv8_cortex_a72", files);
	use_model(NULL);
	check_on_cpu("L2D_CACHE", 0, 8, 0x16);
	check_on_cpu("L2D_CACHE", 5, 9, 0x16);
}

static void intel_tables(OP_UNUSED void **state)
{
	static const struct valid cases[] = {
		{ "mem_load_retired:1000:l1_miss", "MEM_LOAD_RETIRED", RAW, 0x08d1, 1000,
		  .unit_mask = 8 },
		{ "MEM_LOAD_RETIRED:1000:0x20:0:1", "MEM_LOAD_RETIRED", RAW, 0x20d1, 1000, 0x20,
		  .no_kernel = true },
		{ "mem_load_retired.l2_hit", "MEM_LOAD_RETIRED.L2_HIT", RAW, 0x02d1,
		  .unit_mask = 2 },
		{ "skl::UOPS_ISSUED:2000", "skl::UOPS_ISSUED", RAW, 0x010e, 2000, .unit_mask = 1 },
		{ "UOPS_ISSUED::stall_cycles", "UOPS_ISSUED", RAW, 0x0180010e,
		  .unit_mask = 0x18001 },
		{ "UOPS_ISSUED:ANY:c=2:i:u", "UOPS_ISSUED", RAW, 0x0280010e, .unit_mask = 1,
		  .no_kernel = true },
		{ "CPU_CLK_UNHALTED:100000:1", "CPU_CLK_UNHALTED", RAW, 0x013c, 100000,
		  .unit_mask = 1 },
		{ "CPU_CLK_UNHALTED:100000:0", "CPU_CLK_UNHALTED", HW, 0, .count = 100000 },
		{ "FRONTEND_RETIRED:DSB_MISS", "FRONTEND_RETIRED", RAW, 0x01c6, 0, 0x11,
		  .config1 = 0x11 },
		{ "LLC_MISSES", .type = RAW, .config = 0x412e, .unit_mask = 0x41 },
		{ "MEM_LOAD_RETIRED", .type = RAW, .config = 0x01d1, .unit_mask = 1 },
	};
	static const struct invalid bad[] = {
		{ "MEM_LOAD_RETIRED:1000:L9_MISS", "L1_MISS (0x08)" },
		{ "MEM_LOAD_RETIRED:1000:0x80", "there is no unit mask 0x80" },
		{ "MEM_LOAD_RETRED.L1_MISS", "MEM_LOAD_RETIRED" },
		{ "RETIRED_SSE_AVX_FLOPS", "no such event" },
	};

	put_intel();
	use_model("SKL");
	check_valid(cases, OP_COUNT(cases), EVENT_SAMPLING);
	assert_non_null(strstr(last_notice, "using L1_HIT"));
	assert_int_equal(list.events[0].variants[0].attr.precise_ip, 2);
	check_invalid(bad, OP_COUNT(bad));
	assert_null(getenv("LIBPFM_FORCE_PMU"));
}

static void amd_tables(OP_UNUSED void **state)
{
	static const struct valid cases[] = {
		{ "RETIRED_FUSED_INSTRUCTIONS", .type = RAW, .config = 0x1000000d0 },
		{ "RETIRED_SSE_AVX_FLOPS", .type = RAW, .config = 0x0f03, .unit_mask = 0xf },
		{ "RETIRED_SSE_AVX_FLOPS:500:3", "RETIRED_SSE_AVX_FLOPS", RAW, 0x0303, 500,
		  .unit_mask = 3 },
		{ "CPU_CLK_UNHALTED", .type = HW, .config = 0 },
		{ "LLC_MISSES", .type = CACHE, .config = 0x10002 },
	};

	put_pmu("cpu", "type 4\n");
	use_model("amd64_fam19h_zen3");
	check_valid(cases, OP_COUNT(cases), EVENT_SAMPLING);
	check_invalid(&(struct invalid){ "RETIRED_INSTRUCTIONS:9000:1", "takes no unit mask" }, 1);
	use_model("amd64");
	check_invalid(&(struct invalid){ "RETIRED_UOPS", "unknown CPU type" }, 1);
}

static void every_listed_name_resolves(OP_UNUSED void **state)
{
	static const char *const models[] = { "core", "hsw", "skx", "spr", "amd64_fam17h_zen2" };

	put_intel();
	for (size_t i = 0; i < OP_COUNT(models); i++) {
		OP_SCOPED(event_listing_release) struct event_listing listing = { 0 };

		use_model(models[i]);
		assert_ok(event_listing_add(&listing, catalog, EVENT_FROM_ALL, &err));
		assert_true(listing.count > 150);
		for (size_t j = 0; j < listing.count; j++)
			assert_ok(parse(listing.entries[j].name, EVENT_SAMPLING));
	}
}

static void tracepoints(OP_UNUSED void **state)
{
	static const struct valid cases[] = {
		{ "sched:sched_switch", .type = PERF_TYPE_TRACEPOINT, .config = 300, .count = 1 },
		{ "SCHED:Sched_Switch:10:0:1:0", "sched:sched_switch", PERF_TYPE_TRACEPOINT, 300,
		  10, .no_user = true },
		{ "timer:timer_start", .type = PERF_TYPE_TRACEPOINT, .config = 301, .count = 1 },
		{ "9p:9p_client_req:2", "9p:9p_client_req", PERF_TYPE_TRACEPOINT, 302, .count = 2 },
	};
	static const struct invalid bad[] = {
		{ "sched:sched_swich", "the nearest is sched:sched_switch" },
		{ "sched_switch", "sched:sched_switch" },
		{ "sched:enable", "no such event or tracepoint" },
		{ "cs:often", "takes no unit mask" },
	};

	use_model(NULL);
	check_invalid(&(struct invalid){ "sched:sched_switch", "mount -t tracefs" }, 1);
	put("sys/kernel/tracing/events/sched/enable", "0\n");
	put("sys/kernel/tracing/events/sched/sched_switch/id", "300\n");
	put("sys/kernel/tracing/events/timer/timer_start/id", "301\n");
	put("sys/kernel/tracing/events/9p/9p_client_req/id", "302\n");
	check_valid(cases, OP_COUNT(cases), EVENT_SAMPLING);
	check_invalid(bad, OP_COUNT(bad));
}

static void random_specifications(OP_UNUSED void **state)
{
	static const char *const pieces[] = {
		":",   ":",	"::",  ",",   "/",    "=",	     ".",   "0",
		"1",   "0x",	"u",   "?",   " ",    "\"",	     "cpu", "IPC",
		"skl", "event", "any", "r1c", "9999", "UOPS_ISSUED", "cs",
	};
	uint64_t seed = unit_seed();

	put_intel();
	use_model("skl");
	for (int round = 0; round < 300; round++) {
		OP_SCOPED(op_buffer_release) struct op_buffer spec = { 0 };

		for (uint64_t n = unit_random(&seed) % 8; n; n--)
			op_buffer_add_text(&spec, pieces[unit_random(&seed) % OP_COUNT(pieces)]);
		err.text[0] = '\0';
		if (parse(op_buffer_text(&spec), EVENT_SAMPLING))
			assert_true(list.n_events && list.events[0].n_variants);
		else
			assert_true(err.text[0]);
	}
}

#define events_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		events_test(generic_events),
		events_test(bad_specifications),
		events_test(lists),
		events_test(metrics_share_events),
		events_test(users_definitions),
		events_test(a_definition_of_a_generic_name_gets_a_warning),
		events_test(bad_definitions),
		events_test(sysfs_terms),
		events_test(uncore_pmus),
		events_test(precise_sampling),
		events_test(only_events_that_allow_it_are_precise),
		events_test(stacks_come_before_precision),
		events_test(hybrid_cpus),
		events_test(vendor_events_on_hybrid_cpus),
		events_test(arm_pmus),
		events_test(intel_tables),
		events_test(amd_tables),
		events_test(every_listed_name_resolves),
		events_test(tracepoints),
		events_test(random_specifications),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
