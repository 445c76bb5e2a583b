// SPDX-License-Identifier: GPL-2.0-or-later
/* A library whose hot function is static and follows an exported one. Build it in order. */
#include "../spin.h"

void exported(double ms);
static void hidden(double ms);

void exported(double ms)
{
	hidden(ms);
	NO_TAIL_CALL();
}

static NOINLINE void hidden(double ms)
{
	spin_ms(ms);
}
