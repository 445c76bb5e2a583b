// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/multiplex.h"

#include "libdb/counters.h"

/* Counters are a little apart from each other even when the event is never multiplexed. */
#define MULTIPLEXED_BELOW 0.99

double odb_multiplex_factor(const struct odb_segment *segment, uint32_t metric)
{
	double enabled = (double)odb_segment_counter(segment, metric,
						     odb_count_info(ODB_COUNT_TIME_ENABLED)->name);
	double running = (double)odb_segment_counter(segment, metric,
						     odb_count_info(ODB_COUNT_TIME_RUNNING)->name);
	double taken = (double)odb_segment_counter(segment, metric, ODB_WEIGHT_TAKEN);
	double scaled = (double)odb_segment_counter(segment, metric, ODB_WEIGHT_SCALED);

	if (taken > 0 && scaled >= taken)
		return scaled / taken;
	return running > 0 && running < enabled * MULTIPLEXED_BELOW ? enabled / running : 1;
}
