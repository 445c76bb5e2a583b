// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Enters blocks in the tables, the rows, the peak and the timeline. The thread must be busy, so
 * that none of its signal handlers does the same meanwhile.
 */
#pragma once

#include "agents/mem/lane.h"

/* When and where blocks are released. */
struct release {
	struct lane *lane;
	enum odb_resource resource;
	uint64_t time_ns;
	/* For the timeline, one of these two; or neither, if the release was not seen. */
	const struct caller *caller;
	uint64_t *row;
};

void ledger_begin(struct lane *lane, enum odb_resource resource, const struct block *block);
/* For a block that has been taken from its table. */
void ledger_end(struct release *release, const struct block *block);
/* As record_release(), but it spares what began after @latest_ns. */
bool ledger_release(struct release *release, uint64_t address, uint64_t bytes, uint64_t latest_ns);
/* After a signal handler has taken the thread out of one of those for good. */
void ledger_recover(struct lane *lane);
