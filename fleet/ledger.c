// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/ledger.h"

#include <stdlib.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

void fleet_ledger_release(struct fleet_ledger *ledger)
{
	free(ledger->runs);
}

static bool append(struct fleet_ledger *ledger, struct odb_epochs next)
{
	if (ledger->count) {
		struct odb_epochs *last = &ledger->runs[ledger->count - 1];

		if (last->series == next.series && next.first <= (uint64_t)last->last + 1) {
			last->last = OP_MAX(last->last, next.last);
			return true;
		}
	}
	if (!op_reserve(ledger->runs, ledger->capacity, ledger->count + 1))
		return false;
	ledger->runs[ledger->count++] = next;
	return true;
}

bool fleet_ledger_fetch(struct fleet_ledger *ledger, struct fleet_client *client,
			const struct op_buffer *series, uint16_t day, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { .sets = { { "ids", series } } };

	op_buffer_printf(&query.sql,
			 "SELECT series, first_epoch, last_epoch FROM $.epochs WHERE "
			 "day >= toDate(%u) AND series IN ids ORDER BY series, first_epoch",
			 day);
	if (!fleet_select(client, &query, err))
		return false;
	while (fleet_has_rows(&query.rows)) {
		struct odb_epochs epochs = { .series = op_cursor_u64(&query.rows) };

		epochs.first = op_cursor_u32(&query.rows);
		epochs.last = op_cursor_u32(&query.rows);
		if (!append(ledger, epochs))
			return op_fail_memory(err);
	}
	return fleet_check_rows(client, &query, err);
}

const struct odb_epochs *fleet_ledger_find(const struct fleet_ledger *ledger,
					   const struct odb_epochs *epochs)
{
	const struct odb_epochs narrowest = { epochs->series, epochs->first, .last = 0 };
	size_t low = 0, high = ledger->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (odb_epochs_compare(&ledger->runs[middle], &narrowest) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && ledger->runs[low - 1].series == epochs->series ? &ledger->runs[low - 1]
								     : NULL;
}
