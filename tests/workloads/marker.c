// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spins in mark_00000000 under ever new stacks, so that a sample file grows quickly: marker MS.
 * A test makes distinct programs of it by changing the digits and the build ID.
 */
#include <stdlib.h>

#include "spin.h"

#define DEPTH 24

void mark_00000000(void);
void left(unsigned turns, int depth);
void right(unsigned turns, int depth);

NOINLINE void mark_00000000(void)
{
	for (volatile int i = 0; i < 50000; i++)
		;
}

static inline __attribute__((always_inline)) void descend(unsigned turns, int depth)
{
	if (!depth)
		mark_00000000();
	else
		(turns >> 31 ? left : right)(turns << 1, depth - 1);
	NO_TAIL_CALL();
}

NOINLINE void left(unsigned turns, int depth)
{
	descend(turns, depth);
}

NOINLINE void right(unsigned turns, int depth)
{
	descend(turns, depth);
}

int main(int argc, char **argv)
{
	const double end = cpu_ms() + (argc > 1 ? strtod(argv[1], NULL) : 10);

	for (unsigned turns = 1; cpu_ms() < end; turns = turns * 1664525 + 1013904223)
		descend(turns, DEPTH);
	return 0;
}
