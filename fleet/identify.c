// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/identify.h"

#include "fleet/place.h"
#include "libdb/definition.h"
#include "libpp/binary.h"

/* Each pair of IDs is indexed by whether it is the exact one. */

struct fleet_image_ids {
	uint64_t ids[2];
	struct image *reader;
};

struct fleet_node_ids {
	uint64_t places[2];
	uint64_t chains[2];
	uint32_t depth;
	bool is_truncated;
};

struct place_ids {
	struct odb_frame frame;
	uint64_t ids[2];
};

/* Takes the record from @identifier. */
static uint64_t define(struct fleet_identifier *identifier, struct fleet_definition definition,
		       const uint64_t *refs, size_t n_refs)
{
	struct op_buffer *record = &identifier->record;
	uint64_t id;

	definition.refs = op_cursor_over(refs, n_refs * sizeof(*refs));
	definition.record = op_cursor_over(record->bytes, record->len);
	definition.name = definition.name ?: "";
	id = fleet_define(identifier->dictionary, &definition);
	identifier->failed |= !id || record->failed;
	record->len = 0;
	return id;
}

static uint64_t define_item(struct fleet_identifier *identifier, enum fleet_kind kind,
			    const char *name, enum odb_definition_type type, const void *item)
{
	odb_definition_write(&identifier->record, type, 0, item);
	return define(identifier, (struct fleet_definition){ .kind = kind, .name = name }, NULL, 0);
}

static uint64_t identify_metric(struct fleet_identifier *identifier, uint32_t number)
{
	uint64_t *id = &identifier->metrics[number];
	const struct odb_metric *metric = &identifier->segment->metrics[number];

	if (number && !*id)
		*id = define_item(identifier, FLEET_METRIC, metric->name, ODB_DEFINE_METRIC,
				  metric);
	return *id;
}

/* Leaves out what differs between hosts that run the same build. */
static uint64_t define_image(struct fleet_identifier *identifier, struct odb_image image,
			     bool exact)
{
	if (image.binary.id.kind != OP_ID_NONE) {
		image.binary.mtime_ns = image.binary.file_bytes = 0;
		image.debug_path = "";
	}
	/* JIT code is one image for each program, but must still belong to some process. */
	if (!exact && image.kind == ODB_IMAGE_FILE && image.tgid)
		image = (struct odb_image){ image.kind, image.path, .tgid = 1,
					    .program = image.program };
	return define_item(identifier, FLEET_IMAGE, image.path, ODB_DEFINE_IMAGE, &image);
}

static uint64_t identify_image(struct fleet_identifier *identifier, uint32_t number, bool exact)
{
	uint64_t *id = &identifier->images[number].ids[exact];

	if (!*id)
		*id = define_image(identifier, identifier->segment->images[number], exact);
	return *id;
}

static struct image *reader_of(struct fleet_identifier *identifier, uint32_t number)
{
	const struct odb_image *image = &identifier->segment->images[number];
	struct image **reader = &identifier->images[number].reader;

	if (!*reader && pp_has_binary(image)) {
		*reader = fleet_binaries_get(identifier->binaries, image);
		identifier->failed |= !*reader;
	}
	return *reader;
}

static uint64_t define_place(struct fleet_identifier *identifier, const struct fleet_place *place,
			     uint32_t image, bool exact)
{
	const uint64_t image_id = identify_image(identifier, image, exact);
	const struct fleet_definition definition = { .kind = FLEET_PLACE + exact * FLEET_EXACT,
						     .name = place->known.symbol.name };

	fleet_place_write(place, &identifier->record);
	return define(identifier, definition, &image_id, 1);
}

static uint64_t identify_place(struct fleet_identifier *identifier, struct odb_frame frame,
			       bool exact)
{
	const uint64_t hash = op_hash_mix(op_hash_mix(frame.image, frame.offset), frame.detail);
	struct op_map_probe probe = op_map_probe(&identifier->places, hash);
	struct fleet_place place;
	struct place_ids *known;

	while ((known = op_map_next_pointer(&probe)))
		if (known->frame.offset == frame.offset && known->frame.image == frame.image &&
		    known->frame.detail == frame.detail && known->frame.flags == frame.flags)
			return known->ids[exact];
	known = op_arena_array(&identifier->arena, 1, sizeof(*known));
	if (!known || !op_map_add(&identifier->places, hash, (uintptr_t)known)) {
		identifier->failed = true;
		return 0;
	}
	known->frame = frame;
	fleet_place_describe(&place, identifier->segment, frame,
			     reader_of(identifier, frame.image));
	known->ids[true] = define_place(identifier, &place, frame.image, true);
	fleet_place_coarsen(&place, &identifier->segment->images[frame.image]);
	known->ids[false] = define_place(identifier, &place, frame.image, false);
	return known->ids[exact];
}

/* A chain's ID is a hash of its parent's and its last place's, whichever way it is cut up. */
static void identify_node(struct fleet_identifier *identifier, uint32_t number)
{
	const struct odb_node *node = &identifier->segment->nodes[number];
	const struct odb_frame frame = { node->offset, node->image, node->detail, node->flags };
	const struct fleet_node_ids *parent = &identifier->nodes[node->parent];
	struct fleet_node_ids *ids = &identifier->nodes[number];

	ids->depth = parent->depth + 1;
	ids->is_truncated = parent->is_truncated;
	for (int exact = false; exact <= true; exact++) {
		const uint64_t pair[] = { parent->chains[exact],
					  identify_place(identifier, frame, exact) };

		ids->places[exact] = pair[1];
		ids->chains[exact] = fleet_hash(pair, sizeof(pair));
	}
}

bool fleet_identifier_start(struct fleet_identifier *identifier)
{
	const struct odb_segment *segment = identifier->segment;
	struct op_arena *arena = &identifier->arena;

	identifier->metrics = op_arena_array(arena, segment->n_metrics, sizeof(uint64_t));
	identifier->contexts = op_arena_array(arena, segment->n_contexts, sizeof(uint64_t));
	identifier->images = op_arena_array(arena, segment->n_images, sizeof(*identifier->images));
	identifier->nodes = op_arena_array(arena, segment->n_nodes + ODB_FIRST_NODE,
					   sizeof(*identifier->nodes));
	if (!identifier->metrics || !identifier->contexts || !identifier->images ||
	    !identifier->nodes)
		return false;
	identifier->nodes[ODB_NODE_TRUNCATED] =
		(struct fleet_node_ids){ .chains = { ODB_NODE_TRUNCATED, ODB_NODE_TRUNCATED },
					 .is_truncated = true };
	for (uint32_t i = ODB_FIRST_NODE; i < segment->n_nodes; i++)
		identify_node(identifier, i);
	return !identifier->failed;
}

void fleet_identifier_release(struct fleet_identifier *identifier)
{
	op_map_release(&identifier->places);
	op_buffer_release(&identifier->record);
	op_arena_release(&identifier->arena);
}

static uint64_t identify_callers(struct fleet_identifier *identifier, uint32_t node, bool exact)
{
	const struct fleet_node_ids *nodes = identifier->nodes;
	const uint64_t id = nodes[node].chains[exact];

	while (node >= ODB_FIRST_NODE &&
	       !fleet_dictionary_get(identifier->dictionary, nodes[node].chains[exact])) {
		const struct fleet_definition chain = { nodes[node].chains[exact],
							.kind = FLEET_CHAIN + exact * FLEET_EXACT };
		const size_t n_places = (nodes[node].depth - 1) % FLEET_CHAIN_PLACES + 1;
		uint64_t refs[1 + FLEET_CHAIN_PLACES];

		for (size_t i = n_places; i; i--, node = identifier->segment->nodes[node].parent)
			refs[i] = nodes[node].places[exact];
		refs[0] = nodes[node].chains[exact];
		define(identifier, chain, refs, 1 + n_places);
	}
	return id;
}

uint64_t fleet_identify_site(struct fleet_identifier *identifier, const struct fleet_site *site,
			     bool exact)
{
	const struct odb_row *row = site->row;
	const struct odb_context *context = &identifier->segment->contexts[row->context];
	const struct odb_frame frame = { row->offset, site->table->image, row->detail, row->flags };
	const struct fleet_definition definition = { .kind = FLEET_SITE + exact * FLEET_EXACT,
						     .name = context->state };
	uint64_t refs[4] = { identify_place(identifier, frame, exact) };

	refs[1] = identify_metric(identifier, site->table->metric);
	if (context->application)
		refs[2] = identify_image(identifier, context->application, exact);
	if (context->program)
		refs[3] = identify_image(identifier, context->program, exact);
	op_buffer_add_uint(&identifier->record, identifier->nodes[row->caller].is_truncated, 1);
	op_buffer_add(&identifier->record, site->columns, sizeof(site->columns));
	return define(identifier, definition, refs, OP_COUNT(refs));
}

uint64_t fleet_identify_stack(struct fleet_identifier *identifier, const struct fleet_site *site,
			      bool exact)
{
	const struct fleet_definition definition = { .kind = FLEET_STACK + exact * FLEET_EXACT };
	const uint64_t refs[] = { fleet_identify_site(identifier, site, exact),
				  identify_callers(identifier, site->row->caller, exact) };

	return define(identifier, definition, refs, OP_COUNT(refs));
}

uint64_t fleet_identify_context(struct fleet_identifier *identifier, uint32_t context)
{
	struct odb_context labels = identifier->segment->contexts[context];
	uint64_t *id = &identifier->contexts[context];

	labels.application = labels.program = 0;
	labels.state = NULL;
	if (!*id)
		*id = define_item(identifier, FLEET_CONTEXT, labels.comm, ODB_DEFINE_CONTEXT,
				  &labels);
	return *id;
}

uint64_t fleet_identify_counter(struct fleet_identifier *identifier,
				const struct odb_counter *counter)
{
	const uint64_t metric = identify_metric(identifier, counter->metric);

	return define(identifier,
		      (struct fleet_definition){ .kind = FLEET_COUNTER, .name = counter->name },
		      &metric, 1);
}

uint64_t fleet_identify_ratio(struct fleet_identifier *identifier, const struct odb_ratio *ratio)
{
	const uint64_t metrics[] = { identify_metric(identifier, ratio->numerator),
				     identify_metric(identifier, ratio->denominator) };
	struct odb_ratio rest = *ratio;

	rest.numerator = rest.denominator = 0;
	odb_definition_write(&identifier->record, ODB_DEFINE_RATIO, 0, &rest);
	return define(identifier,
		      (struct fleet_definition){ .kind = FLEET_RATIO, .name = ratio->name },
		      metrics, OP_COUNT(metrics));
}
