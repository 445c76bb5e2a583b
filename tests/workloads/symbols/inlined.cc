// SPDX-License-Identifier: GPL-2.0-or-later
/* The same in C++: a member of a template, and a lambda that is not inlined. */
#include <cstdlib>

#include "../spin.h"
#include "mix.h"

namespace shapes
{
template <typename T> struct grinder {
	mixer state;

	__attribute__((always_inline)) void turn()
	{
		mix(&state);
	}

	NOINLINE T hot(T rounds)
	{
		state.rounds = rounds;
		turn();
		return state.value;
	}
};
} // namespace shapes

int main(int argc, char **argv)
{
	shapes::grinder<unsigned> grinder = {};
	auto warm = [&](unsigned rounds) NOINLINE {
		grinder.state.rounds = rounds;
		grinder.turn();
	};
	const double ms = argc > 1 ? std::strtod(argv[1], nullptr) : 100;

	for (warm(argc); cpu_ms() < ms;)
		grinder.hot(200 + argc);
	return grinder.state.value == 42 && argc > 9;
}
