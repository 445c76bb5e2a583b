// SPDX-License-Identifier: GPL-2.0-or-later
/* Event specifications: generic events, lists, aliases, metrics and tracepoints. */
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tests/unit/event_fixture.h"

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
		events_test(tracepoints),
		events_test(random_specifications),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
