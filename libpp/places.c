// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/places.h"

uint64_t pp_key_of_image(const struct odb_image *image)
{
	return op_hash_bytes(op_hash_text(image->kind, image->path), image->binary.id.bytes,
			     image->binary.id.len);
}

static uint64_t key_of_place(const struct odb_image *image, uint64_t offset,
			     const struct odb_name *names, size_t n_names)
{
	if (image->kind == ODB_IMAGE_NAMED && offset < n_names)
		offset = op_hash_text(op_hash_text(names[offset].line, names[offset].name),
				      names[offset].file);
	return op_hash_mix(pp_key_of_image(image), offset);
}

bool pp_index_places(struct op_map *index, const struct pp_profile *profile)
{
	for (size_t i = 0; i < profile->n_places; i++) {
		const struct pp_place *place = &profile->places[i];
		uint64_t key = key_of_place(&profile->images[place->image]->record, place->offset,
					    profile->names, profile->n_names);

		if (!op_map_add(index, key, i + 1))
			return false;
	}
	return true;
}

uint32_t pp_find_place(const struct op_map *index, const struct odb_segment *segment,
		       const struct odb_node *node)
{
	return op_map_get(index, key_of_place(&segment->images[node->image], node->offset,
					      segment->names, segment->n_names)) -
	       1;
}
