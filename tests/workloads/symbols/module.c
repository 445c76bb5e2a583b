// SPDX-License-Identifier: GPL-2.0-or-later
/* Stands in for a kernel module: code in several sections, one of which is freed after loading. */
#include "mix.h"

unsigned in_text(unsigned value);
unsigned in_init(unsigned value);
unsigned in_unlikely(unsigned value);

unsigned in_text(unsigned value)
{
	return scramble(value);
}

__attribute__((section(".init.text"))) unsigned in_init(unsigned value)
{
	return scramble(value + 1);
}

__attribute__((section(".text.unlikely"), aligned(64))) unsigned in_unlikely(unsigned value)
{
	return scramble(value + 2);
}
