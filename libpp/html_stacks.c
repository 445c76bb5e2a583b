// SPDX-License-Identifier: GPL-2.0-or-later
/* For the page: functions, metrics and contexts as JSON, and the tree and its values as numbers. */
#include <inttypes.h>
#include <string.h>

#include "libdb/calls.h"
#include "libpp/format.h"
#include "libpp/html_parts.h"
#include "libpp/json_parts.h"
#include "libutil/scoped.h"

static void add_function(struct op_buffer *out, const struct pp_function *function)
{
	const struct pp_symbol *symbol = function->symbol;

	pp_json_open(out, NULL, "{");
	pp_json_text(out, "name", function->name);
	pp_json_text(out, "kind", pp_code_kind_name(function->kind));
	pp_json_text(out, "image", function->image ? function->image->name : "");
	if (symbol && symbol->file) {
		pp_json_text(out, "file", symbol->file);
		pp_json_count(out, "line", symbol->line);
	}
	if (symbol && symbol->kind == PP_SYMBOL_INLINED)
		pp_json_open(out, "inlined", "true");
	op_buffer_add_text(out, "}");
}

static void add_metric_side(struct op_buffer *out, const struct pp_class *class)
{
	pp_json_open(out, NULL, "{");
	pp_json_key(out, "period");
	op_buffer_printf(out, "%.17g", class->period);
	pp_json_real(out, "countedShare", class->counted_share);
	pp_json_open(out, "wholes", "[");
	for (size_t c = 0; c < class->metric.n_columns; c++)
		pp_json_count(out, NULL, class->totals[c]);
	op_buffer_add_text(out, "]}");
}

bool pp_page_offers(const struct pp_class *class, size_t column)
{
	/* The number of samples says what their weight says, but less well. */
	if (class->is_sampled)
		return column != 1;
	/* A duration has its callees' in it already, and CALLS has the counts. */
	return !odb_metric_is_traced(&class->metric) ||
	       (column != ODB_CALL_DURATION && column != ODB_CALL_COUNT);
}

static void add_metric(struct op_buffer *out, const struct pp_flame_metric *pooled, size_t n_sides)
{
	const struct pp_class *class = &pooled->sides[PP_SIDE_NEW];
	const struct odb_metric *metric = &class->metric;

	pp_json_open(out, NULL, "{");
	pp_json_text(out, "name", metric->name);
	pp_json_text(out, "description", metric->description);
	pp_json_key(out, "variant");
	op_buffer_printf(out, "\":%" PRIu64 ":%#" PRIx64 ":%d:%d\"", metric->count,
			 metric->unit_mask, !metric->excludes_kernel, !metric->excludes_user);
	pp_json_open(out, "isSampled", class->is_sampled ? "true" : "false");
	pp_json_open(out, "hasStacks", metric->shape == ODB_SHAPE_STACKS ? "true" : "false");
	pp_json_open(out, "columns", "[");
	for (size_t c = 0; c < metric->n_columns; c++) {
		pp_json_open(out, NULL, "{");
		pp_json_text(out, "name", metric->columns[c].name);
		pp_json_text(out, "unit", metric->columns[c].unit);
		pp_json_open(out, "isOffered", pp_page_offers(class, c) ? "true" : "false");
		pp_json_open(out, "isMax",
			     metric->columns[c].merge == ODB_MERGE_MAX ? "true" : "false");
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]");
	pp_json_open(out, "sides", "[");
	for (size_t side = 0; side < n_sides; side++)
		add_metric_side(out, &pooled->sides[side]);
	op_buffer_add_text(out, "]}");
}

static size_t metric_of(const struct pp_flame *flame, size_t class)
{
	const struct odb_metric *wanted = &flame->report->profile->classes[class].metric;
	size_t index = 0;

	while (!pp_is_same_metric(&flame->metrics[index].sides[PP_SIDE_NEW].metric, wanted))
		index++;
	return index;
}

/* A profile has a ratio once for each set of labels, and the page needs only one. */
static void add_ratios(struct op_buffer *out, const struct pp_flame *flame)
{
	const struct pp_profile *profile = flame->report->profile;

	pp_json_open(out, "ratios", "[");
	for (size_t i = 0; i < profile->n_ratios; i++) {
		const struct pp_ratio *ratio = &profile->ratios[i];

		if (i && !strcmp(ratio->name, ratio[-1].name))
			continue;
		pp_json_open(out, NULL, "{");
		pp_json_text(out, "name", ratio->name);
		pp_json_text(out, "unit", ratio->unit);
		pp_json_count(out, "numerator", metric_of(flame, ratio->numerator));
		pp_json_count(out, "denominator", metric_of(flame, ratio->denominator));
		pp_json_real(out, "scale", ratio->scale);
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]");
}

static void add_label(struct op_buffer *out, const char *key, const char *text)
{
	OP_SCOPED(op_buffer_release) struct op_buffer shown = { 0 };

	pp_add_escaped(&shown, text ?: "", 0);
	if (shown.len)
		pp_json_text(out, key, op_buffer_text(&shown));
	out->failed |= shown.failed;
}

static void add_context(struct op_buffer *out, const struct pp_flame_context *context)
{
	const struct pp_labels *labels = &context->recorded->labels;

	pp_json_open(out, NULL, "{");
	pp_json_count(out, "side", context->side);
	pp_json_count(out, "metric", context->metric);
	pp_json_count(out, "program", context->program);
	pp_json_count(out, "slice", context->recorded->slice);
	if (labels->known & PP_AXIS_TGID) {
		pp_json_count(out, "tgid", labels->tgid);
		pp_json_count(out, "started", labels->process_start_ns);
	}
	if (labels->known & PP_AXIS_TID)
		pp_json_count(out, "tid", labels->tid);
	if (labels->known & PP_AXIS_CPU)
		pp_json_count(out, "cpu", labels->cpu);
	add_label(out, "comm", labels->comm);
	add_label(out, "cgroup", labels->cgroup);
	add_label(out, "state", context->recorded->state);
	add_label(out, "host", context->recorded->host);
	op_buffer_add_text(out, "}");
}

static void add_tables(struct op_buffer *out, const struct pp_flame *flame)
{
	pp_json_open(out, "functions", "[");
	for (size_t i = 0; i < flame->functions.count; i++)
		add_function(out, &flame->functions.items[i]);
	op_buffer_add_text(out, "]");
	pp_json_open(out, "metrics", "[");
	for (size_t i = 0; i < flame->n_metrics; i++)
		add_metric(out, &flame->metrics[i], flame->report->old ? PP_N_SIDES : 1);
	op_buffer_add_text(out, "]");
	pp_json_open(out, "contexts", "[");
	for (size_t i = 0; i < flame->n_contexts; i++)
		add_context(out, &flame->contexts[i]);
	op_buffer_add_text(out, "]");
}

static void add_tree(struct op_buffer *out, const struct pp_flame *flame)
{
	op_buffer_add_uleb(out, flame->n_spots);
	for (const struct pp_spot *spot = flame->spots; spot < flame->spots + flame->n_spots;
	     spot++) {
		op_buffer_add_uleb(out, spot->function);
		op_buffer_add_uleb(out, spot->file ? spot->file->index + 1 : 0);
		op_buffer_add_uleb(out, spot->line);
	}
	op_buffer_add_uleb(out, flame->n_nodes);
	for (size_t i = 0; i < flame->n_nodes; i++)
		op_buffer_add_uleb(out, i - flame->nodes[i].parent);
	for (size_t i = 0; i < flame->n_nodes; i++)
		op_buffer_add_uleb(out, flame->nodes[i].spot);
}

/* Rows that differ only by addresses become one. */
static void add_rows(struct op_buffer *out, const struct pp_flame *flame)
{
	const struct pp_flame_row *row = flame->rows, *end = row + flame->n_rows;
	uint32_t last_node = 0;
	size_t count = 0;

	for (size_t i = 0; i < flame->n_rows; i++)
		count += !i || row[i].node != row[i - 1].node ||
			 row[i].context != row[i - 1].context;
	op_buffer_add_uleb(out, count);
	while (row < end) {
		const struct pp_flame_row *first = row;
		const struct odb_metric *metric =
			&flame->metrics[flame->contexts[row->context].metric]
				 .sides[PP_SIDE_NEW]
				 .metric;
		uint64_t values[ODB_MAX_COLUMNS] = { 0 };

		for (; row < end && row->node == first->node && row->context == first->context;
		     row++)
			for (size_t c = 0; c < metric->n_columns; c++)
				values[c] = pp_combine(metric->columns[c].merge, values[c],
						       row->values[c]);
		op_buffer_add_uleb(out, first->node - last_node);
		op_buffer_add_uleb(out, first->context);
		for (size_t c = 0; c < metric->n_columns; c++)
			op_buffer_add_uleb(out, values[c]);
		last_node = first->node;
	}
}

static void add_arcs(struct op_buffer *out, const struct pp_flame *flame)
{
	op_buffer_add_uleb(out, flame->n_arcs);
	for (const struct pp_flame_arc *arc = flame->arcs; arc < flame->arcs + flame->n_arcs;
	     arc++) {
		op_buffer_add_uleb(out, arc->caller);
		op_buffer_add_uleb(out, arc->callee);
		op_buffer_add_uleb(out, arc->context);
		op_buffer_add_uleb(out, arc->value);
	}
}

bool pp_page_add_stacks(struct pp_page *page)
{
	add_tables(&page->json, &page->flame);
	add_ratios(&page->json, &page->flame);
	add_tree(&page->numbers, &page->flame);
	add_rows(&page->numbers, &page->flame);
	add_arcs(&page->numbers, &page->flame);
	return true;
}
