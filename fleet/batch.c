// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/batch.h"

#include <sys/random.h>

#include "fleet/identify.h"
#include "fleet/schema.h"
#include "libdb/calls.h"
#include "libdb/counters.h"
#include "libdb/multiplex.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* These bound the pusher's memory, and what it must do again after a failure. */
#define MAX_SAMPLE_BYTES (8 * OP_MIB)
#define MAX_DEFINITIONS 100000

/* One place in the arrays of a row of "samples", after what tells that row from the others. */
struct element {
	uint64_t context;
	bool is_peak;
	uint64_t fields[3];
};

enum {
	KEY,
	VALUE_1,
	VALUE_2
};

struct encoder {
	struct fleet_identifier identifier;
	struct fleet_batch *batch;
	const struct odb_segment *segment;
	struct odb_epochs epochs;
	struct odb_span span;
	uint64_t attempt;
	unsigned traits;
	struct element *elements;
	size_t n_elements, capacity;
	struct op_buffer notes, counts;
};

static void release_encoder(struct encoder *encoder)
{
	fleet_identifier_release(&encoder->identifier);
	free(encoder->elements);
	op_buffer_release(&encoder->notes);
	op_buffer_release(&encoder->counts);
}

void fleet_batch_release(struct fleet_batch *batch)
{
	fleet_dictionary_release(&batch->dictionary);
	op_buffer_release(&batch->samples);
	op_buffer_release(&batch->epochs);
	*batch = (struct fleet_batch){ 0 };
}

static uint64_t hash_text(const char *text)
{
	return fleet_hash(text, strlen(text));
}

struct odb_epochs fleet_epochs_of(const struct odb_segment *segment)
{
	const struct odb_origin *origin = &segment->origin;
	const uint64_t facts[] = { hash_text(origin->host),
				   hash_text(origin->boot_id),
				   hash_text(origin->writer),
				   hash_text(origin->command),
				   origin->start_ns,
				   origin->start_real_ns,
				   segment->end_ns };

	if (origin->epochs.series)
		return origin->epochs;
	return (struct odb_epochs){ fleet_hash(facts, sizeof(facts)), 1, 1 };
}

bool fleet_batch_is_full(const struct fleet_batch *batch, const struct odb_segment *segment)
{
	return batch->n_epochs && (batch->day != fleet_day(odb_segment_span(segment).end_ns) ||
				   batch->samples.len > MAX_SAMPLE_BYTES ||
				   batch->dictionary.by_id.count > MAX_DEFINITIONS);
}

/* Weights are scaled here, because each epoch had its counter for a share of its own. */
static uint64_t value_of(const uint64_t *values, unsigned column, double scale)
{
	if (column == FLEET_NO_COLUMN)
		return 0;
	return column ? values[column] : odb_scale_weight(values[0], scale);
}

static bool gather_columns(struct encoder *encoder, enum fleet_grain grain, struct fleet_site site)
{
	struct fleet_identifier *identifier = &encoder->identifier;
	const struct odb_table *table = site.table;
	const struct odb_metric *metric = &encoder->segment->metrics[table->metric];
	const bool is_peak = metric->columns[site.columns[0]].merge == ODB_MERGE_MAX;
	const bool exact = grain == FLEET_GRAIN_ADDRESSES;
	const double scale = odb_multiplex_factor(encoder->segment, table->metric);

	if (!op_reserve(encoder->elements, encoder->capacity, encoder->n_elements + table->n_rows))
		return false;
	for (size_t i = 0; i < table->n_rows; i++) {
		const uint64_t *values = &table->values[i * metric->n_columns];
		struct element *element = &encoder->elements[encoder->n_elements++];

		site.row = &table->rows[i];
		*element = (struct element){ fleet_identify_context(identifier, site.row->context),
					     .is_peak = is_peak };
		element->fields[KEY] = grain == FLEET_GRAIN_FUNCTIONS
					       ? fleet_identify_site(identifier, &site, false)
					       : fleet_identify_stack(identifier, &site, exact);
		element->fields[VALUE_1] = value_of(values, site.columns[0], scale);
		element->fields[VALUE_2] = value_of(values, site.columns[1], scale);
		encoder->traits |= encoder->segment->contexts[site.row->context].labels |
				   (is_peak ? FLEET_TRAIT_PEAKS : 0);
	}
	return true;
}

/* An element has two values, which is all that a sampled metric needs. More columns take more. */
static bool gather_table(struct encoder *encoder, enum fleet_grain grain,
			 const struct odb_table *table)
{
	const struct odb_metric *metric = &encoder->segment->metrics[table->metric];

	if (metric->shape == ODB_SHAPE_ARCS && grain == FLEET_GRAIN_FUNCTIONS)
		return true;
	if (odb_metric_is_traced(metric))
		encoder->traits |= FLEET_TRAIT_CALLS;
	for (unsigned c = 0; c < metric->n_columns; c++) {
		struct fleet_site site = { table, .columns = { c, FLEET_NO_COLUMN } };

		if (c + 1 < metric->n_columns &&
		    metric->columns[c + 1].merge == metric->columns[c].merge)
			site.columns[1] = ++c;
		if (!gather_columns(encoder, grain, site))
			return false;
	}
	return true;
}

static int compare_rows(const struct element *a, const struct element *b)
{
	return OP_COMPARE(a->is_peak, b->is_peak) ?: OP_COMPARE(a->context, b->context);
}

static int compare_elements(const void *left, const void *right)
{
	const struct element *a = left, *b = right;

	return compare_rows(a, b) ?: OP_COMPARE(a->fields[KEY], b->fields[KEY]);
}

/* Most values are equal, and in runs the database unpacks them faster. */
static int compare_by_values(const void *left, const void *right)
{
	const struct element *a = left, *b = right;

	return compare_rows(a, b) ?: OP_COMPARE(a->fields[VALUE_2], b->fields[VALUE_2]) ?:
		       OP_COMPARE(a->fields[VALUE_1], b->fields[VALUE_1]) ?: compare_elements(a, b);
}

static void pool_elements(struct encoder *encoder)
{
	struct element *elements = encoder->elements;
	size_t kept = 0;

	op_sort(elements, encoder->n_elements, sizeof(*elements), compare_elements);
	for (size_t i = 0; i < encoder->n_elements; i++) {
		if (!kept || compare_elements(&elements[kept - 1], &elements[i])) {
			elements[kept++] = elements[i];
			continue;
		}
		for (size_t f = VALUE_1; f <= VALUE_2; f++) {
			uint64_t *to = &elements[kept - 1].fields[f], value = elements[i].fields[f];

			*to = elements[i].is_peak ? OP_MAX(*to, value) : *to + value;
		}
	}
	encoder->n_elements = kept;
	op_sort(elements, kept, sizeof(*elements), compare_by_values);
}

static void start_row(const struct encoder *encoder, struct op_buffer *out)
{
	op_buffer_add_uint(out, encoder->batch->day, sizeof(uint16_t));
	fleet_add_u64(out, encoder->epochs.series);
	fleet_add_u64(out, encoder->attempt);
	op_buffer_add_uint(out, encoder->span.end_ns / OP_NS_PER_S, sizeof(uint32_t));
}

static bool add_grain(struct encoder *encoder, enum fleet_grain grain)
{
	struct op_buffer *out = &encoder->batch->samples;

	encoder->n_elements = 0;
	for (size_t i = 0; i < encoder->segment->n_tables; i++)
		if (!gather_table(encoder, grain, &encoder->segment->tables[i]))
			return false;
	pool_elements(encoder);
	for (size_t first = 0, end = 0; first < encoder->n_elements; first = end) {
		const struct element *elements = encoder->elements;

		while (end < encoder->n_elements && !compare_rows(&elements[first], &elements[end]))
			end++;
		start_row(encoder, out);
		op_buffer_add_uint(out, grain, 1);
		op_buffer_add_uint(out, elements[first].is_peak, 1);
		fleet_add_u64(out, elements[first].context);
		for (size_t f = 0; f < OP_COUNT(elements->fields); f++) {
			op_buffer_add_uleb(out, end - first);
			for (size_t i = first; i < end; i++)
				fleet_add_u64(out, elements[i].fields[f]);
		}
	}
	return true;
}

static void add_sender(struct op_buffer *out, const char *host, const struct op_strings *labels)
{
	OP_SCOPED(op_buffer_release) struct op_buffer columns = { 0 };

	fleet_add_text(&columns, host);
	op_buffer_add_uleb(&columns, labels->count);
	for (size_t i = 0; i < labels->count; i++)
		fleet_add_text(&columns, labels->items[i]);
	fleet_add_u64(out, fleet_hash(columns.bytes, columns.len));
	op_buffer_add(out, columns.bytes, columns.len);
	out->failed |= columns.failed;
}

static void add_note(struct encoder *encoder, uint64_t id, uint64_t count)
{
	fleet_add_u64(&encoder->notes, id);
	fleet_add_u64(&encoder->counts, count);
}

static void add_counter(struct encoder *encoder, struct odb_counter counter)
{
	add_note(encoder, fleet_identify_counter(&encoder->identifier, &counter), counter.value);
}

/* Lets a report work out the mean period of an event that may have shared its counter. */
static void add_scaling(struct encoder *encoder, uint32_t metric)
{
	const struct odb_segment *segment = encoder->segment;
	const size_t width = segment->metrics[metric].n_columns;
	uint64_t taken = 0, scaled;

	if (!odb_segment_counter(segment, metric, odb_count_info(ODB_COUNT_TIME_ENABLED)->name))
		return;
	for (const struct odb_table *table = segment->tables;
	     table < segment->tables + segment->n_tables; table++)
		for (size_t i = 0; table->metric == metric && i < table->n_rows; i++)
			taken += table->values[i * width];
	scaled = odb_scale_weight(taken, odb_multiplex_factor(segment, metric));
	add_counter(encoder, (struct odb_counter){ ODB_WEIGHT_TAKEN, metric, taken });
	add_counter(encoder, (struct odb_counter){ ODB_WEIGHT_SCALED, metric, scaled });
}

static void add_notes(struct encoder *encoder, struct op_buffer *out)
{
	const struct odb_segment *segment = encoder->segment;

	for (size_t i = 0; i < segment->n_counters; i++)
		add_counter(encoder, segment->counters[i]);
	for (uint32_t i = 1; i < segment->n_metrics; i++)
		add_scaling(encoder, i);
	for (size_t i = 0; i < segment->n_ratios; i++)
		add_note(encoder, fleet_identify_ratio(&encoder->identifier, &segment->ratios[i]),
			 0);
	fleet_add_array(out, &encoder->notes);
	fleet_add_array(out, &encoder->counts);
}

static void add_epoch(struct encoder *encoder, const struct fleet_sender *sender)
{
	const struct odb_origin *origin = &encoder->segment->origin;
	const char *const texts[] = { origin->writer, origin->command, origin->kernel,
				      origin->machine, origin->cpu_name };
	struct op_buffer *out = &encoder->batch->epochs;

	start_row(encoder, out);
	op_buffer_add_uint(out, encoder->epochs.first, sizeof(uint32_t));
	op_buffer_add_uint(out, encoder->epochs.last, sizeof(uint32_t));
	fleet_add_u64(out, encoder->span.start_ns);
	fleet_add_u64(out, encoder->span.end_ns);
	add_sender(out, sender->host ?: origin->host, &sender->labels);
	for (size_t i = 0; i < OP_COUNT(texts); i++)
		fleet_add_text(out, texts[i]);
	fleet_add_u64(out, origin->cpu_khz);
	op_buffer_add_uint(out, encoder->traits, 1);
	add_notes(encoder, out);
}

bool fleet_batch_add(struct fleet_batch *batch, const struct odb_segment *segment,
		     const struct fleet_sender *sender, struct fleet_binaries *binaries,
		     struct op_error *err)
{
	OP_SCOPED(release_encoder)
	struct encoder encoder = { .identifier = { .segment = segment,
						   .dictionary = &batch->dictionary,
						   .binaries = binaries },
				   .batch = batch,
				   .segment = segment,
				   .epochs = fleet_epochs_of(segment),
				   .span = odb_segment_span(segment) };

	if (getrandom(&encoder.attempt, sizeof(encoder.attempt), 0) < 0)
		return op_fail_os(err, "cannot get a random number");
	batch->day = fleet_day(encoder.span.end_ns);
	batch->series = encoder.epochs.series;
	batch->n_epochs++;
	if (!fleet_identifier_start(&encoder.identifier))
		return op_fail_memory(err);
	for (enum fleet_grain grain = 0; grain < FLEET_N_GRAINS; grain++)
		if (!add_grain(&encoder, grain))
			return op_fail_memory(err);
	add_epoch(&encoder, sender);
	return !encoder.identifier.failed || op_fail_memory(err);
}

bool fleet_batch_push(struct fleet_batch *batch, struct fleet_client *client, struct op_error *err)
{
	return fleet_dictionary_push(&batch->dictionary, client, batch->day, batch->series, err) &&
	       fleet_insert(client, FLEET_SAMPLES, &batch->samples, err) &&
	       fleet_insert(client, FLEET_EPOCHS, &batch->epochs, err);
}
