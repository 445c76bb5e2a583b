// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends 60, 30 and 10% of its CPU time in three functions: split [MILLISECONDS]. */
#include <stdlib.h>

#include "spin.h"

static NOINLINE void sixty(double ms)
{
	spin_ms(ms * 0.6);
}

static NOINLINE void thirty(double ms)
{
	spin_ms(ms * 0.3);
}

static NOINLINE void ten(double ms)
{
	spin_ms(ms * 0.1);
}

int main(int argc, char **argv)
{
	double ms = argc > 1 ? strtod(argv[1], NULL) : 1000;

	for (int round = 0; round < 2; round++) {
		sixty(ms / 2);
		thirty(ms / 2);
		ten(ms / 2);
	}
	return 0;
}
