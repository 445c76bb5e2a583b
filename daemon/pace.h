// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * At a low rate, waking up for the side band would cost far more than the samples do. A few
 * processes are still heard of at once; through a stream of them the collector naps between drains.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed one is awake. */
struct pace {
	uint64_t paid_until_ns;
	uint64_t drained_ns;
	uint64_t nap_until_ns; /* The rings are not listened to before this. */
};

/* After each drain, which found at most @used_bytes in any side-band ring of @ring_bytes. */
void pace_note_drain(struct pace *pace, uint64_t now_ns, size_t used_bytes, size_t ring_bytes);
