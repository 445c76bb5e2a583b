// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins in the function HOT, and then runs another program in its place: relay MS [COMMAND...]. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#ifndef HOT
#define HOT hot
#endif

void HOT(double ms);

NOINLINE void HOT(double ms)
{
	spin_ms(ms);
}

int main(int argc, char **argv)
{
	HOT(argc > 1 ? strtod(argv[1], NULL) : 200);
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
