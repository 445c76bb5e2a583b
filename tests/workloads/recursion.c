// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends 10% of a second in a function that is five deep in itself. */
#include "spin.h"

NOINLINE void fivefold(int depth)
{
	if (depth > 1)
		fivefold(depth - 1);
	else
		spin_ms(100);
	NO_TAIL_CALL();
}

NOINLINE void the_rest(void)
{
	spin_ms(900);
}

int main(void)
{
	fivefold(5);
	the_rest();
	return 0;
}
