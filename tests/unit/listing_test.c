// SPDX-License-Identifier: GPL-2.0-or-later
/* Random stacks, spread over several segments, against a model that counts them one by one. */
#include "tests/unit/unit.h"

#include "libdb/session.h"
#include "libdb/writer.h"
#include "libpp/listing.h"
#include "libutil/scoped.h"

#define N_FUNCTIONS 14
#define TRUNCATED N_FUNCTIONS
#define N_APPLICATIONS 2
#define N_CPUS 2
#define N_SEGMENTS 3
#define N_SAMPLES 3000
#define MAX_DEPTH 9

struct sample {
	unsigned functions[MAX_DEPTH + 1]; /* From the root. */
	size_t depth;
	unsigned application, cpu;
	uint64_t weight;
};

static struct sample samples[N_SAMPLES];

static void invent(struct sample *sample, uint64_t *seed)
{
	*sample = (struct sample){ .application = unit_random(seed) % N_APPLICATIONS };
	sample->cpu = unit_random(seed) % N_CPUS;
	sample->weight = unit_random(seed) % 1000 + 1;
	if (unit_random(seed) % 10 == 0)
		sample->functions[sample->depth++] = TRUNCATED;
	for (size_t n = unit_random(seed) % MAX_DEPTH + 1; n; n--)
		sample->functions[sample->depth++] = unit_random(seed) % N_FUNCTIONS;
}

static void store(struct odb_writer *writer, const struct sample *sample, uint64_t *seed)
{
	const struct odb_metric metric = { "TIMER", .n_columns = 2,
					   .columns = { { ODB_COLUMN_WEIGHT, "ns", ODB_MERGE_SUM },
							{ ODB_COLUMN_SAMPLES, "count",
							  ODB_MERGE_SUM } } };
	const struct odb_image code = { ODB_IMAGE_NAMED, .path = "code" };
	const struct odb_image application = { .path = sample->application ? "1" : "0" };
	const struct odb_context context = { odb_writer_image(writer, &application),
					     .labels = ODB_LABEL_CPU, .cpu = sample->cpu };
	struct odb_frame frames[MAX_DEPTH];
	struct odb_sample stored = { odb_writer_metric(writer, &metric),
				     odb_writer_context(writer, &context), frames,
				     .truncated = sample->functions[0] == TRUNCATED,
				     .values = (uint64_t[]){ sample->weight, 1 } };

	for (size_t i = sample->depth; i-- > stored.truncated;) {
		const char name[] = { (char)('a' + sample->functions[i]), 0 };

		frames[stored.n_frames++] = (struct odb_frame){
			odb_writer_name(writer, &(struct odb_name){ .name = name }),
			odb_writer_image(writer, &code), .detail = unit_random(seed) % 2
		};
	}
	assert_true(odb_writer_add(writer, &stored));
}

static void record(void)
{
	uint64_t seed = unit_seed();
	struct op_error err;

	assert_ok(op_make_dirs("oprofile_data/samples/current", 0777, &err));
	for (size_t s = 0; s < N_SEGMENTS; s++) {
		OP_SCOPED(op_drop_fd) int dir = open("oprofile_data/samples/current", O_RDONLY);
		struct odb_live live = { 0 };

		assert_ok(odb_live_create(&live, dir, 0666,
					  &(struct odb_origin){ .start_real_ns = s }, &err));
		for (size_t i = s; i < N_SAMPLES; i += N_SEGMENTS) {
			invent(&samples[i], &seed);
			store(live.writer, &samples[i], &seed);
		}
		if (s)
			assert_ok(odb_live_seal(&live, &err));
		odb_live_close(&live);
	}
}

static unsigned function_of(const struct pp_row *row)
{
	return row->at.symbol->name[0] == '[' ? TRUNCATED
					      : (unsigned)(row->at.symbol->name[0] - 'a');
}

enum where {
	ANYWHERE,
	AT_ROOT,
	AT_LEAF
};

/* The weight of the samples whose stacks have the functions in @path next to each other. */
static uint64_t weigh(const struct pp_row *row, unsigned cpu, const unsigned *path, size_t len,
		      enum where where)
{
	uint64_t sum = 0;

	for (const struct sample *sample = samples; sample < samples + N_SAMPLES; sample++) {
		bool found = false;

		for (size_t at = 0; at + len <= sample->depth; at++)
			found |= !memcmp(&sample->functions[at], path, len * sizeof(*path)) &&
				 (where != AT_ROOT || !at) &&
				 (where != AT_LEAF || at + len == sample->depth);
		if (found && sample->cpu == cpu &&
		    row->application->name[0] == (char)('0' + sample->application))
			sum += sample->weight;
	}
	return sum;
}

static void check_arcs(const struct pp_row *row, unsigned cpu)
{
	for (size_t i = 0; i < row->callers.count; i++) {
		const struct pp_arc *arc = &row->callers.items[i];
		const unsigned pair[] = { function_of(arc->row), function_of(row) };

		assert_int_equal(arc->figures.now[cpu].value, weigh(row, cpu, pair, 2, ANYWHERE));
	}
	for (unsigned callee = 0; callee < N_FUNCTIONS; callee++) {
		const unsigned pair[] = { function_of(row), callee };
		uint64_t found = 0;

		for (size_t i = 0; i < row->callees.count; i++) {
			const struct pp_arc *arc = &row->callees.items[i];

			if (!arc->is_self && function_of(arc->row) == callee)
				found += arc->figures.now[cpu].value;
		}
		assert_int_equal(found, weigh(row, cpu, pair, 2, ANYWHERE));
	}
}

static void check_symbols(const struct pp_listing *listing)
{
	uint64_t n_counted = 0;

	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *row = listing->rows.items[i];
		unsigned function = function_of(row);

		for (unsigned cpu = 0; cpu < N_CPUS; cpu++) {
			n_counted += row->self.now[cpu].count;
			assert_int_equal(row->self.now[cpu].value,
					 weigh(row, cpu, &function, 1, AT_LEAF));
			if (listing->view->layout != PP_LAYOUT_CALLGRAPH)
				continue;
			assert_int_equal(row->total.now[cpu].value,
					 weigh(row, cpu, &function, 1, ANYWHERE));
			check_arcs(row, cpu);
		}
	}
	assert_int_equal(n_counted, N_SAMPLES);
}

static void check_tree(const struct pp_listing *listing)
{
	bool goes_up = listing->view->layout == PP_LAYOUT_CALLERS_TREE;
	unsigned path[MAX_DEPTH + 2], *end = path + OP_COUNT(path);

	assert_true(listing->rows.count > (size_t)N_FUNCTIONS * N_APPLICATIONS);
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *row = listing->rows.items[i];
		size_t depth = row->depth;

		*(goes_up ? end - 1 - depth : path + depth) = function_of(row);
		for (unsigned cpu = 0; cpu < N_CPUS; cpu++)
			assert_int_equal(
				row->total.now[cpu].value,
				goes_up ? weigh(row, cpu, end - 1 - depth, depth + 1, AT_LEAF)
					: weigh(row, cpu, path + 1, depth, AT_ROOT));
	}
}

static void check_view(struct pp_view view, unsigned wants,
		       void (*check)(const struct pp_listing *))
{
	const struct pp_load_options options = { .wants = PP_WANT_SYMBOLS | wants };
	const struct pp_spec everything = { 0 };
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = NULL;
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;
	struct op_error err;

	assert_ok(pp_profile_load(&everything, &options, &profile, &err));
	assert_int_equal(profile->n_classes, N_CPUS);
	assert_ok(pp_listing_create(profile, NULL, &view, &listing, &err));
	check(listing);
}

static void test_symbols_and_arcs(OP_UNUSED void **state)
{
	record();
	check_view((struct pp_view){ .layout = PP_LAYOUT_SYMBOLS }, 0, check_symbols);
	check_view((struct pp_view){ PP_LAYOUT_CALLGRAPH, .inclusive = true }, PP_WANT_CALLERS,
		   check_symbols);
	check_view((struct pp_view){ PP_LAYOUT_SYMBOLS, .details = true }, PP_WANT_CALLERS,
		   check_symbols);
}

static void test_trees(OP_UNUSED void **state)
{
	record();
	check_view((struct pp_view){ PP_LAYOUT_TREE, .threshold = 0.15 }, PP_WANT_CALLERS,
		   check_tree);
	check_view((struct pp_view){ PP_LAYOUT_CALLERS_TREE, .threshold = 0.15 }, PP_WANT_CALLERS,
		   check_tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		unit_scratch_test(test_symbols_and_arcs),
		unit_scratch_test(test_trees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
