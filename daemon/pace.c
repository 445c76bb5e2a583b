// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/pace.h"

#include "libutil/compiler.h"

/* A process takes about six. */
#define BURST_WAKEUPS 64
/* A nap should fill only this part of a ring, since the stream may swell. */
#define RING_PARTS 4

void pace_note_drain(struct pace *pace, uint64_t now_ns, size_t used_bytes, size_t ring_bytes)
{
	const uint64_t filled_ns = OP_MIN(now_ns - pace->drained_ns, pace->nap_ns);
	const uint64_t earliest_ns = now_ns - OP_MIN(now_ns, BURST_WAKEUPS * pace->nap_ns);

	pace->drained_ns = now_ns;
	if (!used_bytes)
		return;
	pace->paid_until_ns = OP_MAX(pace->paid_until_ns, earliest_ns) + pace->nap_ns;
	if (pace->paid_until_ns <= now_ns)
		return;
	pace->nap_until_ns =
		now_ns + OP_MIN(pace->nap_ns, filled_ns * (ring_bytes / RING_PARTS) / used_bytes);
	pace->paid_until_ns = pace->nap_until_ns;
}
