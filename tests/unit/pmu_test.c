// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From specifications to perf_event_attr, for PMUs that the test machine need not have. The
 * expected words follow perf_event_open(2) and the vendors' event selector layouts.
 */
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tests/unit/event_fixture.h"

static void put_hybrid(void)
{
	put_pmu("cpu_core",
		"type 4\ncpus 0-3\ncaps/max_precise 3\n" INTEL_FORMAT
		"events/mem-stores event=0xcd,umask=0x2\nevents/slots event=0,umask=4\n");
	put_pmu("cpu_atom", "type 10\ncpus 4-7\ncaps/max_precise 1\n" INTEL_FORMAT
			    "events/mem-stores event=0xd0,umask=0x6\n");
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

int main(void)
{
	const struct CMUnitTest tests[] = {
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
