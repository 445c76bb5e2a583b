// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/epochs.h"

#include <sys/random.h>
#include <unistd.h>

#include "libutil/clock.h"
#include "libutil/hash.h"

/* NTP's slewing moves both clocks alike, so this is only for the delay between reading them. */
#define MAX_DRIFT_NS (500 * OP_NS_PER_MS)

static bool has_stepped(const struct epochs *epochs, uint64_t now_ns, uint64_t real_ns)
{
	return real_ns - now_ns - epochs->real_offset_ns + MAX_DRIFT_NS > 2 * MAX_DRIFT_NS;
}

static void begin_series(struct epochs *epochs, const struct odb_origin *origin)
{
	/* Early in a boot there may be no randomness yet. */
	if (getrandom(&epochs->series, sizeof(epochs->series), GRND_NONBLOCK) < 0)
		epochs->series = op_hash_mix(op_hash_text((uint64_t)getpid(), origin->boot_id),
					     origin->start_real_ns);
	epochs->series += !epochs->series;
	epochs->count = 0;
	epochs->real_offset_ns = origin->start_real_ns - origin->start_ns;
}

void epochs_begin(struct epochs *epochs, struct odb_origin *origin)
{
	epochs->due_ns = UINT64_MAX;
	if (!epochs->length_ns)
		return;
	if (!epochs->series || epochs->count == UINT32_MAX ||
	    has_stepped(epochs, origin->start_ns, origin->start_real_ns))
		begin_series(epochs, origin);
	epochs->count++;
	origin->epochs = (struct odb_epochs){ epochs->series, epochs->count, epochs->count };
	origin->start_real_ns = origin->start_ns + epochs->real_offset_ns;
	epochs->due_ns =
		origin->start_ns + epochs->length_ns - origin->start_real_ns % epochs->length_ns;
}

void epochs_cancel(struct epochs *epochs)
{
	epochs->count -= !!epochs->count;
}

bool epochs_is_over(const struct epochs *epochs, uint64_t now_ns, uint64_t real_ns)
{
	return epochs->length_ns &&
	       (now_ns >= epochs->due_ns || has_stepped(epochs, now_ns, real_ns));
}
