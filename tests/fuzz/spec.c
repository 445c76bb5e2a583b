// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile specification, a word a line, and the sizes, times and CPU lists of options. */
#include "libpp/spec.h"
#include "libutil/cpus.h"
#include "libutil/times.h"
#include "tests/fuzz/fuzz.h"

#define NOW_NS (1800000000 * OP_NS_PER_S)

static void read_values(const char *word)
{
	char text[OP_TIME_TEXT_BYTES];
	struct op_error err = { 0 };
	uint64_t value, again;
	struct op_moment moment;
	struct op_cpus cpus;

	if (fuzz_result(op_parse_bytes("size", word, &value, &err), &err))
		op_format_bytes(value, text);
	if (fuzz_result(op_parse_interval("time", word, &value, &err), &err))
		expect(op_parse_interval("time", op_format_interval(value, text), &again, &err));
	if (fuzz_result(op_parse_moment("time", word, NOW_NS, NOW_NS, &moment, &err), &err))
		op_format_moment(moment.ns, text);
	if (fuzz_result(op_cpus_parse(word, &cpus, &err), &err))
		expect(op_cpus_count(&cpus) <= OP_MAX_CPUS);
}

static void select_by(const struct pp_spec *spec, const struct op_strings *words)
{
	const char *last = words->items[words->count - 1];
	const unsigned match = pp_spec_compare_path(spec, last);

	pp_spec_takes_images(spec, match, pp_spec_compare_path(spec, "/usr/lib/libc.so.6"));
	pp_spec_takes_labels(spec, words);
	pp_spec_takes_origin(spec, &(struct odb_origin){ .host = last });
	pp_spec_takes_metric(spec, &(struct odb_metric){ .name = last, .count = 1 });
	pp_spec_takes_context(spec,
			      &(struct odb_context){ .comm = last, .cgroup = last, .state = last });
}

void fuzz_spec(uint8_t *data, size_t len)
{
	OP_SCOPED(pp_spec_release)
	struct pp_spec spec = { .now_ns = NOW_NS }, old = spec, again = spec;
	OP_SCOPED(op_strings_release) struct op_strings words = { 0 };
	OP_SCOPED(op_drop_memory) char *text = fuzz_text(data, len);
	struct op_error err = { 0 };
	bool is_differential;

	/* The name of another user would be looked up, perhaps over the network. */
	for (char *tilde = text; (tilde = strchr(tilde, '~')); tilde++)
		*tilde = tilde[1] == '/' ? '~' : '-';
	for (char *rest = text; rest;)
		expect(op_strings_add(&words, strsep(&rest, "\n")));
	read_values(words.items[0]);
	if (!fuzz_result(pp_spec_parse(&words, &spec, &old, &is_differential, &err), &err))
		return;
	select_by(&spec, &words);
	for (size_t i = 0; i < spec.words.count; i++)
		expect(pp_spec_add(&again, spec.words.items[i], &err));
	for (enum pp_tag tag = 0; tag < PP_N_TAGS; tag++)
		expect(again.items[tag].count == spec.items[tag].count);
}
