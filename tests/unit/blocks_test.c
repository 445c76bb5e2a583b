// SPDX-License-Identifier: GPL-2.0-or-later
/* The arithmetic of opmem: the peak, the sampler's weights, and the bins of sizes. */
#include <math.h>

#include "agents/mem/gauge.h"
#include "agents/mem/sampler.h"
#include "libdb/blocks.h"
#include "tests/unit/unit.h"

#define N_SHARES 5
#define N_DRAWS 200000

/* Threads are played in turn, through phases of growth, of decline and of neither. */
static void gauge_tells_each_change_of_the_latest_peak(void **state OP_UNUSED)
{
	static const unsigned percent_adds[] = { 100, 50, 70, 30, 50 };
	uint64_t published[2] = { 0 }, random = unit_seed(), total = 0, peak = 0, last_number = 0;
	struct gauge gauge = { .published = published };
	struct gauge_share shares[N_SHARES] = { 0 };
	bool has_risen = false;

	for (unsigned i = 0; i < N_DRAWS; i++) {
		struct gauge_share *share = &shares[unit_random(&random) % N_SHARES];
		uint64_t bytes = 1 + unit_random(&random) % 1000, number;
		bool adds = bytes > total || unit_random(&random) % 100 <
						     percent_adds[i / 300 % OP_COUNT(percent_adds)];

		number = (adds ? gauge_add : gauge_subtract)(&gauge, share, bytes, i + 1);
		total += adds ? bytes : -bytes;
		assert_int_equal(!number, total > peak);
		if (!number) {
			peak = total;
			has_risen = true;
			continue;
		}
		assert_int_equal(number, published[ODB_PEAK_NUMBER]);
		assert_int_equal(number > last_number, has_risen);
		assert_int_equal(gauge.peak, peak);
		last_number = number;
		has_risen = false;
	}
}

static void weights_are_right_on_average(void **state OP_UNUSED)
{
	static const uint64_t cases[][2] = {
		{ 524288, 1 },	{ 524288, 100 }, { 524288, 524288 },
		{ 4096, 4097 }, { 4096, 20000 }, { 1, 1 },
		{ 1, 1000 },	{ OP_GIB, 1 },	 { OP_GIB, 3 * OP_GIB }
	};
	uint64_t random = unit_seed();

	for (size_t c = 0; c < OP_COUNT(cases); c++) {
		double sum = 0, wanted = -1 / expm1(-(double)cases[c][1] / (double)cases[c][0]);

		for (unsigned i = 0; i < N_DRAWS; i++)
			sum += (double)sampler_weight(cases[c][0], cases[c][1],
						      unit_random(&random));
		/* Rounding has a standard deviation of at most a half. */
		assert_true(fabs(sum / N_DRAWS - wanted) < 3 / sqrt(N_DRAWS) + wanted * 1e-6);
	}
}

static void distances_choose_a_block_with_the_chance_that_weights_assume(void **state OP_UNUSED)
{
	static const uint64_t cases[][2] = {
		{ 524288, 20000 }, { 524288, 1000000 }, { 4, 1 }, { OP_GIB, OP_GIB }
	};
	uint64_t random = unit_seed();

	for (size_t c = 0; c < OP_COUNT(cases); c++) {
		double chosen = 0, chance = -expm1(-(double)cases[c][1] / (double)cases[c][0]);

		for (unsigned i = 0; i < N_DRAWS; i++)
			chosen += sampler_distance(cases[c][0], &random) <= cases[c][1];
		assert_true(fabs(chosen / N_DRAWS - chance) <
			    6 * sqrt(chance * (1 - chance) / N_DRAWS));
	}
}

static void bins_cover_all_sizes_in_order(void **state OP_UNUSED)
{
	for (unsigned bin = 1; bin < ODB_N_SIZE_BINS; bin++) {
		assert_int_equal(odb_size_bin(odb_size_bin_start(bin)), bin);
		assert_int_equal(odb_size_bin(odb_size_bin_start(bin) - 1), bin - 1);
	}
	assert_int_equal(odb_size_bin(UINT64_MAX), ODB_N_SIZE_BINS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gauge_tells_each_change_of_the_latest_peak),
		cmocka_unit_test(weights_are_right_on_average),
		cmocka_unit_test(distances_choose_a_block_with_the_chance_that_weights_assume),
		cmocka_unit_test(bins_cover_all_sizes_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
