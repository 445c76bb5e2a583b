// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends the given CPU milliseconds in HOT, inside inlined functions. Link with elsewhere.c. */
#include <stdio.h>
#include <stdlib.h>

#include "../spin.h"
#include "mix.h"

#ifndef HOT
#define HOT hot
#endif

static NOINLINE unsigned HOT(unsigned rounds)
{
	struct mixer mixer = { 1, rounds };

	mix(&mixer);
	return mixer.value;
}

int main(int argc, char **argv)
{
	const double ms = argc > 1 ? strtod(argv[1], NULL) : 100;
	unsigned sum = elsewhere((unsigned)argc);

	/* With a second argument, it says that it is running and waits for its input to end. */
	if (argc > 2) {
		while (cpu_ms() < ms)
			sum += HOT(200 + (unsigned)argc);
		fclose(fopen(argv[2], "w"));
		getchar();
	}
	for (const double end = cpu_ms() + ms; cpu_ms() < end;)
		sum += HOT(200 + (unsigned)argc);
	return sum == 42 && argc > 9;
}
