// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Waking up for each record of the side band would cost more than a short process's samples do. A
 * few processes are still heard of at once; through a stream of them the collector naps between
 * drains.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Set @nap_ns, and zero the rest. */
struct pace {
	uint64_t nap_ns; /* In the long run, one wake-up in this time. */
	uint64_t paid_until_ns;
	uint64_t drained_ns;
	uint64_t nap_until_ns; /* The side band is not listened to before this. */
};

/* After each drain, which found at most @used_bytes in any side-band ring of @ring_bytes. */
void pace_note_drain(struct pace *pace, uint64_t now_ns, size_t used_bytes, size_t ring_bytes);
