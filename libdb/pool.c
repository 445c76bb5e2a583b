// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/pool.h"

#include <string.h>

#include "libutil/scoped.h"

/* The writer's number for each of the segment's. */
struct pooler {
	struct odb_writer *writer;
	const struct odb_segment *segment;
	uint32_t *metrics, *images, *contexts, *names, *nodes;
};

static bool add_definitions(const struct pooler *to)
{
	const struct odb_segment *segment = to->segment;
	bool ok = true;

	for (size_t i = 1; ok && i < segment->n_metrics; i++)
		ok = (to->metrics[i] = odb_writer_metric(to->writer, &segment->metrics[i]));
	for (size_t i = 1; ok && i < segment->n_images; i++)
		ok = (to->images[i] = odb_writer_image(to->writer, &segment->images[i]));
	for (size_t i = 1; ok && i < segment->n_names; i++)
		ok = (to->names[i] = odb_writer_name(to->writer, &segment->names[i]));
	for (size_t i = 1; ok && i < segment->n_contexts; i++) {
		struct odb_context context = segment->contexts[i];

		context.application = to->images[context.application];
		context.program = to->images[context.program];
		ok = (to->contexts[i] = odb_writer_context(to->writer, &context));
	}
	for (size_t i = 0; ok && i < segment->n_ratios; i++) {
		struct odb_ratio ratio = segment->ratios[i];

		ratio.numerator = to->metrics[ratio.numerator];
		ratio.denominator = to->metrics[ratio.denominator];
		ok = odb_writer_ratio(to->writer, &ratio);
	}
	return ok;
}

static struct odb_frame renumber(const struct pooler *to, struct odb_frame frame)
{
	if (to->segment->images[frame.image].kind == ODB_IMAGE_NAMED)
		frame.offset = to->names[frame.offset];
	frame.image = to->images[frame.image];
	return frame;
}

static bool add_nodes(const struct pooler *to)
{
	to->nodes[ODB_NODE_TRUNCATED] = ODB_NODE_TRUNCATED;
	for (size_t i = ODB_FIRST_NODE; i < to->segment->n_nodes; i++) {
		const struct odb_node *node = &to->segment->nodes[i];
		const struct odb_frame frame = renumber(to, odb_node_frame(node));

		to->nodes[i] = odb_writer_node(to->writer, to->nodes[node->parent], &frame);
		if (!to->nodes[i])
			return false;
	}
	return true;
}

static bool add_table(const struct pooler *to, const struct odb_table *table)
{
	const size_t n_columns = to->segment->metrics[table->metric].n_columns;

	for (size_t i = 0; i < table->n_rows; i++) {
		const struct odb_row *row = &table->rows[i];
		const struct odb_frame leaf = renumber(to, odb_row_frame(row, table->image));
		const struct odb_sample sample = { .metric = to->metrics[table->metric],
						   .context = to->contexts[row->context],
						   .frames = &leaf,
						   .n_frames = 1,
						   .values = &table->values[i * n_columns] };

		if (!odb_writer_add_below(to->writer, &sample, to->nodes[row->caller]))
			return false;
	}
	return true;
}

static bool add_counters(const struct pooler *to)
{
	for (size_t i = 0; i < to->segment->n_counters; i++) {
		const struct odb_counter *counter = &to->segment->counters[i];
		const uint32_t metric = to->metrics[counter->metric];

		if (!odb_writer_count(to->writer, metric, counter->name,
				      odb_writer_counter(to->writer, metric, counter->name) +
					      counter->value))
			return false;
	}
	return true;
}

bool odb_pool_segment(struct odb_writer *writer, const struct odb_segment *segment,
		      struct op_error *err)
{
	OP_SCOPED(op_arena_release) struct op_arena arena = { 0 };
	const struct pooler to = {
		writer,
		segment,
		.metrics = op_arena_array(&arena, segment->n_metrics, sizeof(uint32_t)),
		.images = op_arena_array(&arena, segment->n_images, sizeof(uint32_t)),
		.contexts = op_arena_array(&arena, segment->n_contexts, sizeof(uint32_t)),
		.names = op_arena_array(&arena, segment->n_names, sizeof(uint32_t)),
		.nodes = op_arena_array(&arena, segment->n_nodes, sizeof(uint32_t)),
	};
	bool ok;

	if (!to.metrics || !to.images || !to.contexts || !to.names || !to.nodes)
		return op_fail_memory(err);
	for (size_t i = 0; i < segment->n_counters; i++)
		if (strlen(segment->counters[i].name) > ODB_MAX_COUNTER_NAME_BYTES)
			return op_fail(err, OP_ERR_CORRUPT, "a counter's name is too long");
	ok = add_definitions(&to) && add_nodes(&to) && add_counters(&to);
	for (size_t i = 0; ok && i < segment->n_tables; i++)
		ok = add_table(&to, &segment->tables[i]);
	errno = odb_writer_error(writer);
	return ok || op_fail_os(err, "cannot add up the samples");
}
