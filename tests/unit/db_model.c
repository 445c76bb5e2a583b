// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/db_model.h"

#include "libutil/array.h"
#include "tests/unit/unit.h"

const struct odb_origin model_origin = { .writer = "test", .host = "h\xff\n", .start_ns = 5 };

static const struct odb_metric metrics[] = {
	{ .name = "ONE", .n_columns = 1, .columns = { { "samples", "count", ODB_MERGE_SUM } } },
	{ .name = "THREE",
	  .n_columns = 3,
	  .columns = { { "calls", "count", ODB_MERGE_SUM },
		       { "longest", "ns", ODB_MERGE_MAX },
		       { "latest", "bytes", ODB_MERGE_LAST } } },
};

static bool define(struct script *script, struct odb_writer *writer)
{
	char name[32];

	snprintf(name, sizeof(name), "/lib/%u", script->n_images + 1);
	if (writer &&
	    (odb_writer_metric(writer, &metrics[0]) != 1 ||
	     odb_writer_metric(writer, &metrics[1]) != 2 ||
	     odb_writer_image(writer, &(struct odb_image){ .kind = ODB_IMAGE_FILE,
							   .path = name }) != script->n_images + 1))
		return false;
	script->n_images++;
	if (writer &&
	    odb_writer_context(writer, &(struct odb_context){ .application = 1,
							      .labels = ODB_LABEL_TID,
							      .tid = script->n_contexts + 1 }) !=
		    script->n_contexts + 1)
		return false;
	script->n_contexts++;
	return true;
}

static void add_frame(struct model_key *key, uint32_t image, uint64_t offset, uint32_t detail,
		      uint32_t flags)
{
	assert_true(key->n_frames < MODEL_MAX_FRAMES);
	key->frames[key->n_frames][0] = offset;
	key->frames[key->n_frames++][1] = (uint64_t)image << 40 | (uint64_t)flags << 32 | detail;
}

static struct model_entry *add_entry(struct model *model, uint32_t metric, uint32_t context)
{
	struct model_entry *entry;

	if (!op_reserve(model->entries, model->capacity, model->count + 1))
		abort();
	entry = memset(&model->entries[model->count], 0, sizeof(*entry));
	entry->order = model->count++;
	entry->key.metric = metric;
	entry->key.context = context;
	return entry;
}

/* Mostly one of a few, so that stacks repeat and share their callers. */
static uint32_t pick(struct script *script, uint32_t few, uint32_t many)
{
	uint64_t random = unit_random(&script->random);

	return (random >> 8) % (random % 16 ? OP_MIN(few, many) : many);
}

bool script_step(struct script *script, struct odb_writer *writer, struct model *model)
{
	uint64_t values[MODEL_COLUMNS] = { 1, unit_random(&script->random), script->step };
	struct odb_frame frames[MODEL_MAX_FRAMES];
	struct odb_sample sample = { .frames = frames, .values = values };
	struct model_entry *entry;

	if (script->step++ % 500 == 0 && !define(script, writer))
		return false;
	sample.metric = 1 + pick(script, 2, 2);
	sample.context = pick(script, 2, script->n_contexts + 1);
	sample.n_frames = 1 + pick(script, 4, MODEL_MAX_FRAMES);
	sample.truncated = pick(script, 1, 2);
	for (size_t i = 0; i < sample.n_frames; i++) {
		frames[i].image = 1 + pick(script, 2, script->n_images);
		frames[i].offset = pick(script, 2, 1000) * 0x0123456789abcdefULL;
		frames[i].detail = pick(script, 1, 3) * 0x7fffffffU;
		frames[i].flags = pick(script, 1, 2);
	}
	if (writer && !odb_writer_add(writer, &sample))
		return false;
	if (!model)
		return true;
	entry = add_entry(model, sample.metric, sample.context);
	entry->key.truncated = sample.truncated;
	for (size_t i = 0; i < sample.n_frames; i++)
		add_frame(&entry->key, frames[i].image, frames[i].offset, frames[i].detail,
			  frames[i].flags);
	memcpy(entry->values, values, metrics[sample.metric - 1].n_columns * sizeof(*values));
	return true;
}

uint64_t segment_total(const struct odb_segment *segment)
{
	uint64_t total = 0;

	for (size_t i = 0; i < segment->n_tables; i++) {
		const struct odb_table *table = &segment->tables[i];

		for (size_t row = 0; row < table->n_rows; row++)
			total += table->values[row * segment->metrics[table->metric].n_columns];
	}
	return total;
}

static int compare_entries(const void *a_entry, const void *b_entry)
{
	const struct model_entry *a = a_entry, *b = b_entry;
	int order = memcmp(&a->key, &b->key, sizeof(a->key));

	return order ? order : OP_COMPARE(a->order, b->order);
}

static void fold(struct model *model)
{
	size_t kept = 0;

	op_sort(model->entries, model->count, sizeof(*model->entries), compare_entries);
	for (size_t i = 0; i < model->count; i++) {
		struct model_entry *next = &model->entries[i],
				   *last = &model->entries[kept - !!kept];

		if (!kept || memcmp(&last->key, &next->key, sizeof(last->key)) != 0) {
			model->entries[kept++] = *next;
			continue;
		}
		last->values[0] += next->values[0];
		last->values[1] = OP_MAX(last->values[1], next->values[1]);
		last->values[2] = next->values[2];
	}
	model->count = kept;
}

static void add_rows(struct model *model, const struct odb_segment *segment,
		     const struct odb_table *table)
{
	size_t n_columns = segment->metrics[table->metric].n_columns;

	for (size_t i = 0; i < table->n_rows; i++) {
		const struct odb_row *row = &table->rows[i];
		struct model_entry *entry = add_entry(model, table->metric, row->context);
		uint32_t at = row->caller;

		add_frame(&entry->key, table->image, row->offset, row->detail, row->flags);
		for (; at >= ODB_FIRST_NODE; at = segment->nodes[at].parent)
			add_frame(&entry->key, segment->nodes[at].image, segment->nodes[at].offset,
				  segment->nodes[at].detail, segment->nodes[at].flags);
		entry->key.truncated = at == ODB_NODE_TRUNCATED;
		memcpy(entry->values, &table->values[i * n_columns], n_columns * sizeof(uint64_t));
	}
}

void assert_segment_equals(const struct odb_segment *segment, struct model *model)
{
	struct model stored = { 0 };

	assert_int_equal(segment->n_damaged, 0);
	assert_string_equal(segment->origin.host, model_origin.host);
	for (size_t i = 0; i < segment->n_tables; i++)
		add_rows(&stored, segment, &segment->tables[i]);
	op_sort(stored.entries, stored.count, sizeof(*stored.entries), compare_entries);
	fold(model);
	assert_int_equal(stored.count, model->count);
	for (size_t i = 0; i < OP_MIN(stored.count, model->count); i++) {
		assert_memory_equal(&stored.entries[i].key, &model->entries[i].key,
				    sizeof(struct model_key));
		assert_memory_equal(stored.entries[i].values, model->entries[i].values,
				    sizeof(stored.entries[i].values));
	}
	free(stored.entries);
	free(model->entries);
	*model = (struct model){ 0 };
}
