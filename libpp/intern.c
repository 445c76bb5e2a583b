// SPDX-License-Identifier: GPL-2.0-or-later
/* Pools the images, places, callers and contexts of many segments, so that each is held once. */
#include <string.h>

#include "libpp/binary.h"
#include "libpp/loader.h"
#include "libutil/array.h"

bool pp_keep_text(struct pp_profile *profile, const char **text)
{
	*text = *text && **text ? op_arena_text(&profile->arena, *text) : "";
	return *text;
}

bool pp_keep_metric(struct pp_profile *profile, struct odb_metric *metric)
{
	for (size_t i = 0; i < metric->n_columns; i++)
		if (!pp_keep_text(profile, &metric->columns[i].name) ||
		    !pp_keep_text(profile, &metric->columns[i].unit))
			return false;
	return pp_keep_text(profile, &metric->name) &&
	       pp_keep_text(profile, &metric->description) &&
	       pp_keep_text(profile, &metric->unit_mask_description);
}

/* Counts the item that was just put at the end of its array, and returns its index. */
static uint32_t append(struct pp_index *index, uint64_t hash, size_t *count)
{
	if (*count >= PP_NO_INDEX || !op_map_add(&index->map, hash, *count + 1))
		return PP_NO_INDEX;
	index->n_mapped = *count + 1;
	return (uint32_t)(*count)++;
}

uint32_t pp_intern_image(struct pp_loader *loader, const struct odb_image *record)
{
	struct pp_profile *profile = loader->profile;
	uint64_t hash = op_hash_mix(op_hash_text(record->tgid, record->path), record->start);
	struct op_map_probe probe;
	struct pp_image *image;

	hash = op_hash_bytes(hash, record->binary.id.bytes, record->binary.id.len);
	probe = op_map_probe(&loader->images.map, hash);
	for (uintptr_t found; (found = op_map_next(&probe));)
		if (pp_is_same_image(&profile->images[found - 1]->record, record))
			return found - 1;
	image = op_arena_array(&profile->arena, 1, sizeof(*image));
	if (!image || !op_reserve(profile->images, loader->images.capacity, profile->n_images + 1))
		return PP_NO_INDEX;
	image->index = profile->n_images;
	image->record = *record;
	image->is_kernel = record->kind == ODB_IMAGE_KERNEL || record->kind == ODB_IMAGE_MODULE ||
			   record->kind == ODB_IMAGE_BPF;
	if (!pp_keep_text(profile, &image->record.path) ||
	    !pp_keep_text(profile, &image->record.symbol) ||
	    !pp_keep_text(profile, &image->record.program) ||
	    !pp_keep_text(profile, &image->record.debug_path))
		return PP_NO_INDEX;
	profile->images[profile->n_images] = image;
	return append(&loader->images, hash, &profile->n_images);
}

uint32_t pp_intern_name(struct pp_loader *loader, const struct odb_name *name)
{
	struct pp_profile *profile = loader->profile;
	uint64_t hash = op_hash_text(op_hash_text(name->line, name->name), name->file);
	struct op_map_probe probe = op_map_probe(&loader->names.map, hash);
	struct odb_name copy = *name;

	for (uintptr_t found; (found = op_map_next(&probe));) {
		const struct odb_name *other = &profile->names[found - 1];

		if (other->line == name->line && !strcmp(other->name, name->name) &&
		    !strcmp(other->file, name->file))
			return found - 1;
	}
	if (!pp_keep_text(profile, &copy.name) || !pp_keep_text(profile, &copy.file) ||
	    !op_reserve(profile->names, loader->names.capacity, profile->n_names + 1))
		return PP_NO_INDEX;
	profile->names[profile->n_names] = copy;
	return append(&loader->names, hash, &profile->n_names);
}

static uint64_t place_key(const struct pp_place *place)
{
	return odb_frame_key((struct odb_frame){ place->offset, place->image, place->detail,
						 place->is_return ? ODB_FRAME_RETURN : 0 });
}

uint32_t pp_intern_place(struct pp_loader *loader, const struct pp_place *place)
{
	struct pp_profile *profile = loader->profile;
	uint64_t hash = place_key(place);
	struct op_map_probe probe = op_map_probe(&loader->places.map, hash);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		const struct pp_place *other = &profile->places[found - 1];

		if (!(hash & 1) ||
		    (other->offset == place->offset && other->image == place->image &&
		     other->detail == place->detail && other->is_return == place->is_return))
			return found - 1;
	}
	if (!op_reserve(profile->places, loader->places.capacity, profile->n_places + 1))
		return PP_NO_INDEX;
	profile->places[profile->n_places] = *place;
	return append(&loader->places, hash, &profile->n_places);
}

uint32_t pp_intern_context(struct pp_loader *loader, const struct pp_context *context)
{
	struct pp_profile *profile = loader->profile;
	uint64_t hash = op_hash_mix(pp_labels_hash(&context->labels), context->class_index);
	struct pp_context copy = *context;
	struct op_map_probe probe;

	hash = op_hash_text(op_hash_mix(hash, (uint64_t)context->slice << 32 | context->program),
			    context->host);
	probe = op_map_probe(&loader->contexts.map, hash);
	for (uintptr_t found; (found = op_map_next(&probe));) {
		const struct pp_context *other = &profile->contexts[found - 1];

		if (other->class_index == copy.class_index && other->program == copy.program &&
		    other->application == copy.application && !strcmp(other->state, copy.state) &&
		    other->slice == copy.slice && !strcmp(other->host, copy.host) &&
		    !pp_labels_compare(&other->labels, &copy.labels))
			return found - 1;
	}
	if (!pp_keep_text(profile, &copy.labels.comm) || !pp_keep_text(profile, &copy.state) ||
	    !pp_keep_text(profile, &copy.labels.cgroup) || !pp_keep_text(profile, &copy.host) ||
	    !op_reserve(profile->contexts, loader->contexts.capacity, profile->n_contexts + 1))
		return PP_NO_INDEX;
	profile->contexts[profile->n_contexts] = copy;
	return append(&loader->contexts, hash, &profile->n_contexts);
}

static uint64_t node_key(struct pp_node node)
{
	return (uint64_t)node.parent << 32 | node.place;
}

/* Most nodes directly follow their parents, and are found there without a map. */
static bool find_node(struct pp_loader *loader, struct pp_node node, uint32_t *ret)
{
	const struct pp_profile *profile = loader->profile;
	struct pp_index *index = &loader->nodes;

	*ret = node.parent + 1;
	if (*ret == profile->n_nodes) {
		*ret = PP_NO_INDEX;
		return true;
	}
	if (node_key(profile->nodes[*ret]) == node_key(node))
		return true;
	for (size_t *i = &index->n_mapped; *i < profile->n_nodes; ++*i)
		if (profile->nodes[*i].parent + 1 != *i &&
		    !op_map_add(&index->map, node_key(profile->nodes[*i]), *i + 1))
			return false;
	*ret = (uint32_t)op_map_get(&index->map, node_key(node)) - 1;
	return true;
}

uint32_t pp_intern_node(struct pp_loader *loader, struct pp_node node, bool is_new)
{
	struct pp_profile *profile = loader->profile;
	uint32_t found = PP_NO_INDEX;

	if (!is_new && !find_node(loader, node, &found))
		return PP_NO_INDEX;
	if (found != PP_NO_INDEX)
		return found;
	if (profile->n_nodes >= PP_NO_INDEX ||
	    !op_reserve(profile->nodes, loader->nodes.capacity, profile->n_nodes + 1))
		return PP_NO_INDEX;
	profile->nodes[profile->n_nodes] = node;
	return profile->n_nodes++;
}

static uint64_t entry_hash(const struct pp_entry *entry)
{
	return op_hash_mix(0, entry->context) + ((uint64_t)entry->caller << 32 | entry->place);
}

void pp_expect_entry(const struct pp_loader *loader, const struct pp_entry *entry)
{
	op_map_prefetch(&loader->entries.map, entry_hash(entry));
}

static bool add_values(struct pp_loader *loader, struct pp_entry *entry, size_t count)
{
	struct pp_profile *profile = loader->profile;

	if (profile->n_values + count >= PP_NO_INDEX ||
	    !op_reserve(profile->values, loader->values_capacity, profile->n_values + count))
		return false;
	entry->first_value = profile->n_values;
	memset(profile->values + profile->n_values, 0, count * sizeof(*profile->values));
	profile->n_values += count;
	return true;
}

static uint32_t find_entry(struct pp_loader *loader, struct pp_entry entry, size_t n_columns,
			   bool is_new)
{
	struct pp_profile *profile = loader->profile;
	struct pp_index *index = &loader->entries;

	if (!is_new) {
		struct op_map_probe probe;

		for (size_t *i = &index->n_mapped; *i < profile->n_entries; ++*i)
			if (!op_map_add(&index->map, entry_hash(&profile->entries[*i]), *i + 1))
				return PP_NO_INDEX;
		probe = op_map_probe(&index->map, entry_hash(&entry));
		for (uintptr_t found; (found = op_map_next(&probe));) {
			const struct pp_entry *other = &profile->entries[found - 1];

			if (other->place == entry.place && other->caller == entry.caller &&
			    other->context == entry.context)
				return other->first_value;
		}
	}
	if (!add_values(loader, &entry, n_columns) ||
	    !op_reserve(profile->entries, index->capacity, profile->n_entries + 1))
		return PP_NO_INDEX;
	profile->entries[profile->n_entries++] = entry;
	return entry.first_value;
}

uint32_t pp_intern_entry(struct pp_loader *loader, struct pp_entry entry, size_t n_columns,
			 bool is_new)
{
	struct pp_recent_entry *recent;

	if (entry.caller >= ODB_FIRST_NODE || is_new)
		return find_entry(loader, entry, n_columns, is_new);
	if (!op_reserve(loader->recent, loader->recent_capacity, (size_t)entry.place + 1))
		return PP_NO_INDEX;
	while (loader->n_recent <= entry.place)
		loader->recent[loader->n_recent++].context = 0;
	recent = &loader->recent[entry.place];
	if (recent->context != entry.context + 1 || recent->caller != entry.caller)
		*recent = (struct pp_recent_entry){ entry.caller, entry.context + 1,
						    find_entry(loader, entry, n_columns, false) };
	return recent->first_value;
}

bool pp_add_arc(struct pp_loader *loader, struct pp_entry arc, uint64_t value)
{
	struct pp_profile *profile = loader->profile;

	if (!add_values(loader, &arc, ODB_MAX_COLUMNS) ||
	    !op_reserve(profile->arcs, loader->arcs_capacity, profile->n_arcs + 1))
		return false;
	profile->values[arc.first_value] = value;
	profile->arcs[profile->n_arcs++] = arc;
	return true;
}
