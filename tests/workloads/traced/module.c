// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds of this differ in one name, and so are loaded at the same address. */
#ifndef WORK
#define WORK work
#endif

void module_main(void);

static __attribute__((noinline)) void WORK(void)
{
	__asm__ volatile("");
}

void module_main(void)
{
	WORK();
}
