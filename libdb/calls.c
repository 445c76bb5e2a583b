// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/calls.h"

const struct odb_metric odb_calls_metric = {
	.name = ODB_METRIC_CALLS,
	.description = "Function calls, counted exactly",
	.n_columns = 1,
	.columns = { { "calls", "count", ODB_MERGE_SUM } },
};

const struct odb_metric odb_call_time_metric = {
	.name = ODB_WALL_TIME,
	.description = "Real time in traced calls",
	.n_columns = ODB_N_LIVE_CALL_COLUMNS,
	.columns = { [ODB_CALL_SELF] = { "time", "ns", ODB_MERGE_SUM },
		     [ODB_CALL_COUNT] = { "calls", "count", ODB_MERGE_SUM },
		     [ODB_CALL_DURATION] = { "duration", "ns", ODB_MERGE_SUM },
		     [ODB_CALL_LONGEST] = { "longest", "ns", ODB_MERGE_MAX },
		     [ODB_CALL_ENTERED] = { "entered", "ns", ODB_MERGE_MAX },
		     [ODB_CALL_RESUMED] = { "resumed", "ns", ODB_MERGE_MAX } },
};

static bool has_live_columns(const struct odb_metric *metric)
{
	return metric->n_columns == ODB_N_LIVE_CALL_COLUMNS && odb_metric_is_traced(metric);
}

static uint64_t last_event_ns(const struct odb_table *table)
{
	uint64_t last_ns = 0;

	for (size_t i = 0; i < table->n_rows; i++) {
		const uint64_t *row = &table->values[i * ODB_N_LIVE_CALL_COLUMNS];

		last_ns = OP_MAX(last_ns, OP_MAX(row[ODB_CALL_ENTERED], row[ODB_CALL_RESUMED]));
	}
	return last_ns;
}

static void close_table(struct odb_table *table, uint64_t end_ns)
{
	for (size_t i = 0; i < table->n_rows; i++) {
		uint64_t *row = &table->values[i * ODB_N_LIVE_CALL_COLUMNS];
		uint64_t open_ns = row[ODB_CALL_ENTERED] ? end_ns - row[ODB_CALL_ENTERED] : 0;

		row[ODB_CALL_SELF] += row[ODB_CALL_RESUMED] ? end_ns - row[ODB_CALL_RESUMED] : 0;
		row[ODB_CALL_DURATION] += open_ns;
		row[ODB_CALL_LONGEST] = OP_MAX(row[ODB_CALL_LONGEST], open_ns);
		memmove(&table->values[i * ODB_N_CALL_COLUMNS], row,
			ODB_N_CALL_COLUMNS * sizeof(*row));
	}
}

void odb_close_calls(struct odb_segment *segment)
{
	for (size_t i = 0; i < segment->n_tables; i++) {
		const struct odb_table *table = &segment->tables[i];
		uint64_t last_ns = has_live_columns(&segment->metrics[table->metric])
					   ? last_event_ns(table)
					   : 0;

		segment->end_ns = OP_MAX(segment->end_ns, last_ns);
	}
	for (size_t i = 0; i < segment->n_tables; i++)
		if (has_live_columns(&segment->metrics[segment->tables[i].metric]))
			close_table(&segment->tables[i], segment->end_ns);
	for (size_t i = 1; i < segment->n_metrics; i++)
		if (has_live_columns(&segment->metrics[i]))
			segment->metrics[i].n_columns = ODB_N_CALL_COLUMNS;
}

uint8_t *odb_put_thread(uint8_t *at, uint64_t after_ns, const struct odb_call_thread *thread)
{
	const uint64_t fields[] = { 2 * after_ns + 1, ODB_CALL_THREAD, thread->time_ns,
				    thread->tgid,     thread->tid,     thread->context,
				    thread->min_ns };

	for (size_t i = 0; i < OP_COUNT(fields); i++)
		at = odb_put_uleb(at, fields[i]);
	return at;
}

bool odb_take_call_record(struct op_cursor *in, struct odb_call_record *ret)
{
	uint64_t head;

	if (!op_cursor_left(in))
		return false;
	head = op_cursor_uleb(in);
	ret->after_ns = head / 2;
	ret->kind = ODB_RECORD_EXIT;
	if (head % 2) {
		ret->node = op_cursor_uleb(in);
		ret->kind = ret->node == ODB_CALL_THREAD ? ODB_RECORD_THREAD : ODB_RECORD_ENTRY;
		ret->is_continued = ret->node == ODB_CALL_CONTINUED;
		if (ret->is_continued)
			ret->node = op_cursor_uleb(in);
	}
	if (ret->kind == ODB_RECORD_THREAD) {
		ret->thread.time_ns = op_cursor_uleb(in);
		ret->thread.tgid = op_cursor_uleb(in);
		ret->thread.tid = op_cursor_uleb(in);
		ret->thread.context = op_cursor_uleb(in);
		ret->thread.min_ns = op_cursor_uleb(in);
	}
	return !in->failed;
}
