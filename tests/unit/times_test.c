// SPDX-License-Identifier: GPL-2.0-or-later
/* Durations and moments as people type them. */
#include "libutil/times.h"
#include "tests/unit/unit.h"

#define S OP_NS_PER_S
/* 2026-03-29 12:00:00 in Berlin, where the clocks went forward that night. */
#define NOW_S 1774778400ULL
#define MIDNIGHT_S (NOW_S - 11 * 3600ULL)

static void durations(OP_UNUSED void **state)
{
	static const struct {
		const char *typed, *shown;
	} cases[] = {
		{ "60", "1m" },		 { "90s", "1m30s" },	  { " 1.5H\r", "1h30m" },
		{ "1h 30min", "1h30m" }, { "2 weeks", "14d" },	  { "'7d'", "7d" },
		{ "0", "0s" },		 { "1500ms", "1s500ms" }, { "1,5 sec", "1s500ms" },
	};
	static const char *const wrong[] = { "",	"h",   "-1s",	    "1h30", "1y",
					     "1 month", "1e3", "99999999d", "1s x" };
	char text[OP_TIME_TEXT_BYTES];
	struct op_error err;
	uint64_t ns;

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_ok(op_parse_interval("it", cases[i].typed, &ns, &err));
		assert_string_equal(op_format_interval(ns, text), cases[i].shown);
	}
	for (size_t i = 0; i < OP_COUNT(wrong); i++)
		if (op_parse_interval("it", wrong[i], &ns, &err))
			fail_msg("took \"%s\"", wrong[i]);
}

static void moments(OP_UNUSED void **state)
{
	static const struct {
		const char *typed;
		uint64_t ns;
	} cases[] = {
		{ "now", NOW_S * S },
		{ "10m", (NOW_S - 600) * S },
		{ "-2 Hours ago", (NOW_S - 7200) * S },
		{ "9000w", 0 },
		{ "@12.25", 12 * S + S / 4 },
		{ "11:59:30", (NOW_S - 30) * S },
		{ "1:00", (MIDNIGHT_S + 3600) * S },
		{ "23:00", (MIDNIGHT_S - 3600) * S },
		{ "09:00Z", (NOW_S - 3600) * S },
		{ "today", MIDNIGHT_S * S },
		{ "Yesterday 23:00", (MIDNIGHT_S - 3600) * S },
		{ "2026-03-29", MIDNIGHT_S * S },
		{ "2026-03-28T24:00", MIDNIGHT_S * S },
		{ "\"2026-03-29 12:00:00\"", NOW_S * S },
		{ "2026-03-29t10:00:00,5z", NOW_S * S + S / 2 },
		{ "20260329T043000-0530", NOW_S * S },
		{ "2026-03-29 11:00:00 +01", NOW_S * S },
	};
	static const char *const wrong[] = { "",
					     "15",
					     "2026",
					     "25:00",
					     "3:7",
					     "@",
					     "2026-02-29",
					     "2026-00-10",
					     "03:15x",
					     "tomorrow",
					     "2026-03-29T1:00+",
					     "24:01" };
	char text[OP_TIME_TEXT_BYTES];
	struct op_moment moment;
	struct op_error err;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_ok(
			op_parse_moment("it", cases[i].typed, NOW_S * S, NOW_S * S, &moment, &err));
		if (moment.ns != cases[i].ns)
			fail_msg("%s gave %s", cases[i].typed, op_format_moment(moment.ns, text));
	}
	for (size_t i = 0; i < OP_COUNT(wrong); i++)
		if (op_parse_moment("it", wrong[i], NOW_S * S, NOW_S * S, &moment, &err))
			fail_msg("took \"%s\"", wrong[i]);
	assert_string_equal(op_format_moment(NOW_S * S - 1, text), "2026-03-29 12:00:00");
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(durations),
					    cmocka_unit_test(moments) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
