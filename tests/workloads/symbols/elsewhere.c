// SPDX-License-Identifier: GPL-2.0-or-later
/* A second unit, with a large function that nothing calls, for the linker to discard. */
#include "mix.h"

#define TIMES_8(code) code code code code code code code code

unsigned discarded(struct mixer *mixer);

unsigned discarded(struct mixer *mixer)
{
	mix(mixer);
	TIMES_8(TIMES_8(__asm__ volatile(".fill 32, 4, 0");))
	return mixer->value;
}

unsigned elsewhere(unsigned rounds)
{
	struct mixer mixer = { 2, rounds };

	mix(&mixer);
	return mixer.value;
}
