// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/place.h"

/* Of the call, if it is a return address. */
static uint64_t offset_of(struct odb_frame frame)
{
	return frame.offset - ((frame.flags & ODB_FRAME_RETURN) && frame.offset);
}

static void ask_binary(struct fleet_place *place, struct image *reader)
{
	struct pp_known_place *known = &place->known;

	known->address = image_address(reader, offset_of(place->frame));
	known->has_symbol = image_symbol_at(reader, known->address, &known->symbol);
	if (!known->has_symbol)
		known->symbol = (struct image_symbol){ 0 };
	else if (!image_locations_at(reader, known->symbol.address, &known->start, 1))
		known->start = (struct image_location){ 0 };
	known->n_locations =
		image_locations_at(reader, known->address, place->storage, IMAGE_MAX_LOCATIONS);
}

void fleet_place_describe(struct fleet_place *place, const struct odb_segment *segment,
			  struct odb_frame frame, struct image *reader)
{
	struct pp_known_place *known = &place->known;

	place->frame = frame;
	*known = (struct pp_known_place){ .locations = place->storage };
	if (reader) {
		ask_binary(place, reader);
	} else if (segment->images[frame.image].kind == ODB_IMAGE_NAMED) {
		const struct odb_name *name =
			&segment->names[frame.offset < segment->n_names ? frame.offset : 0];

		place->frame.offset = 0;
		known->has_symbol = true;
		known->symbol.name = name->name;
		known->start = (struct image_location){ .file = name->file, .line = name->line };
	}
}

void fleet_place_coarsen(struct fleet_place *place, const struct odb_image *image)
{
	struct pp_known_place *known = &place->known;
	/* Offset 0 goes on meaning that the address is not known. */
	uint64_t offset = !!place->frame.offset;

	/* Each process has a method somewhere else, and reports pool them by name. */
	if (image->tgid)
		known->symbol.address = known->symbol.size = 0;
	else if (known->has_symbol && image->kind != ODB_IMAGE_NAMED)
		offset = offset_of(place->frame) - (known->address - known->symbol.address);
	known->address = known->symbol.address;
	place->frame = (struct odb_frame){ .offset = offset };
	if (known->n_locations == 1)
		known->n_locations = 0;
	for (size_t i = 0; i < known->n_locations; i++) {
		known->locations[i].line = 0;
		if (!known->locations[i].function)
			known->locations[i].file = NULL;
	}
}

static void write_text(struct op_buffer *out, const char *text)
{
	op_buffer_add(out, text ?: "", strlen(text ?: "") + 1);
}

static void write_position(struct op_buffer *out, const struct image_location *location)
{
	write_text(out, location->file);
	op_buffer_add_uleb(out, location->line);
}

void fleet_place_write(const struct fleet_place *place, struct op_buffer *record)
{
	const struct pp_known_place *known = &place->known;

	op_buffer_add_uleb(record, place->frame.offset);
	op_buffer_add_uleb(record, place->frame.detail);
	op_buffer_add_uleb(record, place->frame.flags);
	op_buffer_add_uleb(record, known->address);
	op_buffer_add_uleb(record, known->has_symbol);
	if (known->has_symbol) {
		op_buffer_add_uleb(record, known->symbol.address);
		op_buffer_add_uleb(record, known->symbol.size);
		write_position(record, &known->start);
	}
	op_buffer_add_uleb(record, known->n_locations);
	for (size_t i = 0; i < known->n_locations; i++) {
		write_text(record, known->locations[i].function);
		write_position(record, &known->locations[i]);
	}
}

static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

static void read_position(struct op_cursor *in, struct image_location *location)
{
	location->file = unless_empty(op_cursor_string(in));
	location->line = (uint32_t)op_cursor_uleb(in);
}

bool fleet_place_read(struct fleet_place *place, const struct fleet_definition *definition)
{
	struct pp_known_place *known = &place->known;
	struct op_cursor in = definition->record;

	place->frame = (struct odb_frame){ .offset = op_cursor_uleb(&in) };
	place->frame.detail = (uint32_t)op_cursor_uleb(&in);
	place->frame.flags = op_cursor_uleb(&in) & ODB_FRAME_RETURN;
	*known = (struct pp_known_place){ op_cursor_uleb(&in), .locations = place->storage };
	known->has_symbol = op_cursor_uleb(&in);
	if (known->has_symbol) {
		known->symbol.name = unless_empty(definition->name);
		known->symbol.address = op_cursor_uleb(&in);
		known->symbol.size = op_cursor_uleb(&in);
		read_position(&in, &known->start);
	}
	known->n_locations = op_cursor_uleb(&in);
	if (known->n_locations > IMAGE_MAX_LOCATIONS)
		return false;
	for (size_t i = 0; i < known->n_locations; i++) {
		known->locations[i].function = unless_empty(op_cursor_string(&in));
		read_position(&in, &known->locations[i]);
	}
	return !in.failed;
}
