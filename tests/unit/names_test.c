// SPDX-License-Identifier: GPL-2.0-or-later
/* How reports write numbers and names. */
#include "tests/unit/unit.h"

#include "libpp/format.h"
#include "libutil/scoped.h"

static void test_percentages(OP_UNUSED void **state)
{
	static const struct {
		double percent;
		const char *plain, *change;
	} cases[] = {
		{ 0, "      0", "      0" },	      { 100, "100.000", "+100.0000" },
		{ 99.99996, "100.000", "+100.0000" }, { 9.72549, " 9.7255", "+9.7255" },
		{ 0.00067, "6.7e-04", "+6.7e-04" },   { 0.0011, " 0.0011", "+0.0011" },
		{ 3.03125, " 3.0312", "+3.0312" },
	};
	char text[PP_NUMBER_BYTES], expected[PP_NUMBER_BYTES];
	uint64_t seed = unit_seed();

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_string_equal(pp_format_percent(cases[i].percent, text), cases[i].plain);
		assert_string_equal(pp_format_change(cases[i].percent, text), cases[i].change);
	}
	for (int i = 0; i < 100000; i++) {
		uint64_t whole = unit_random(&seed) % 50000 + 2;
		double percent = pp_percent(unit_random(&seed) % (whole - 1) + 1, whole);

		snprintf(expected, sizeof(expected), "%7.4f", percent);
		assert_string_equal(pp_format_percent(percent, text), expected);
	}
	assert_string_equal(pp_format_count(UINT64_MAX, text), "18446744073709551615");
}

static void test_smart_names(OP_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIS_IiSaIiEESaIS1_EE5clearEv",
		  "std::vector<std::vector<int>>::clear()" },
		{ "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc",
		  "std::string::append(char const*)" },
		{ "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE5clearEv",
		  "std::string::clear()" },
		{ "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
		  "std::ostream& std::operator<< <std::char_traits<char>>"
		  "(std::ostream&, char const*)" },
		{ "_Z1fSt10unique_ptrIiSt14default_deleteIiEE", "f(std::unique_ptr<int>)" },
		{ "_Z1fSt3setIiSt7greaterIiESaIiEE", "f(std::set<int, std::greater<int>>)" },
		/* A default stays before an argument that is not one, and outside the library. */
		{ "_Z1fSt3setIiSt4lessIiE4PoolE", "f(std::set<int, std::less<int>, Pool>)" },
		{ "_Z1f3BagIiSaIiEE", "f(Bag<int, std::allocator<int>>)" },
		{ "_Z1fSt4pairIiSaIiEE", "f(std::pair<int, std::allocator<int>>)" },
		{ "_ZNK3BagIiEptEv", "Bag<int>::operator->() const" },
		{ "_ZgtRK3BagIiES2_", "operator>(Bag<int> const&, Bag<int> const&)" },
	};
	struct pp_demangler *demangler;
	struct op_error err;

	assert_ok(pp_demangler_create(true, &demangler, &err));
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		OP_SCOPED(op_drop_memory) char *shown = pp_demangle(demangler, cases[i][0]);

		assert_non_null(shown);
		assert_string_equal(shown, cases[i][1]);
	}
	assert_null(pp_demangle(demangler, "main"));
	pp_demangler_destroy(demangler);
}

static void test_abbreviations(OP_UNUSED void **state)
{
	static const struct {
		const char *name;
		size_t room;
		const char *brief;
	} cases[] = {
		{ "a::B<int> const& a::C<x<y> >::get<z>(int, long) const", 40,
		  "a::C<~>::get<~>(int, long) const" },
		{ "a::B<int> const& a::C<x<y> >::get<z>(int, long) const", 20,
		  "a::C<~>::get<~>(~)" },
		{ "outer::(anonymous namespace)::run(int)", 10, "~run(~)" },
		{ "bool a::operator< <int>(int, int)", 40, "a::operator< <int>(int, int)" },
		{ "a::operator new(unsigned long)", 20, "a::operator new(~)" },
		{ "a::F::operator()(int, int) const", 20, "a::F::operator()(~)" },
		{ "<alloc::vec::Vec<T> as core::ops::Drop>::drop", 60,
		  "<alloc::vec::Vec<~> as core::ops::Drop>::drop" },
		{ "a::b<<<(", 1, "~b<~>" },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };

		pp_add_abbreviated(&out, cases[i].name, cases[i].room, "~");
		assert_string_equal(op_buffer_text(&out), cases[i].brief);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_percentages),
		cmocka_unit_test(test_smart_names),
		cmocka_unit_test(test_abbreviations),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
