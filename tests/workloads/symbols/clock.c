// SPDX-License-Identifier: GPL-2.0-or-later
/* Spends its time in the vDSO. */
#include "../spin.h"

int main(void)
{
	struct timespec now;

	while (cpu_ms() < 200)
		for (int i = 0; i < 20000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	return 0;
}
