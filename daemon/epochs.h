// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Numbers a collector's segments as epochs, and says when each is over. Epochs end at multiples of
 * their length in real time. A series lasts while real time keeps pace with CLOCK_MONOTONIC, that
 * is, until the clock is stepped or the machine sleeps.
 */
#pragma once

#include "libdb/model.h"

struct epochs {
	uint64_t length_ns; /* Set this, and zero the rest. With 0, segments are no epochs. */
	uint64_t series;
	uint32_t count;
	uint64_t real_offset_ns; /* From CLOCK_MONOTONIC, modulo 2^64. */
	uint64_t due_ns;	 /* CLOCK_MONOTONIC; UINT64_MAX without epochs. */
};

/* Makes @origin, which has both of its start times, that of the next epoch. */
void epochs_begin(struct epochs *epochs, struct odb_origin *origin);
/* The last one could not be created, so that its number is free again. */
void epochs_cancel(struct epochs *epochs);

bool epochs_is_over(const struct epochs *epochs, uint64_t now_ns, uint64_t real_ns);
