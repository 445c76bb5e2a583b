// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs two instructions for each of COUNT turns, on ARM64 and x86-64: fixed_loop COUNT. */
#include <stdlib.h>

#include "spin.h"

static NOINLINE void loop(unsigned long turns)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
}

int main(int argc, char **argv)
{
	loop(argc > 1 ? strtoul(argv[1], NULL, 10) : 1);
	return 0;
}
