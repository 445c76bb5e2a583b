// SPDX-License-Identifier: GPL-2.0-or-later
/* Two levels of inlining, in a header that several units share. */
#pragma once

struct mixer {
	unsigned value;
	unsigned rounds;
};

static inline __attribute__((always_inline)) unsigned scramble(unsigned value)
{
	for (int i = 0; i < 1000; i++) {
		value = value * 1664525 + 1013904223;
		__asm__ volatile("" : "+r"(value));
	}
	return value;
}

static inline __attribute__((always_inline)) void mix(struct mixer *mixer)
{
	for (unsigned i = 0; i < mixer->rounds; i++)
		mixer->value += scramble(mixer->value ^ i);
}

unsigned elsewhere(unsigned rounds);
