// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/jit.h"

#include <errno.h>

#include "jit/spans.h"
#include "libimage/elf_file.h"
#include "libimage/finder.h"
#include "libimage/keep.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* A frame in a node or a row. */
struct slot {
	uint64_t *offset;
	uint32_t *detail;
	bool is_return;
};

/* The frames in one process's code. */
struct group {
	struct odb_image *image; /* Any of its ranges. */
	struct slot *slots;
	size_t count, capacity;
	bool has_object;
	bool is_unusable; /* There is one, and a warning has said why it is of no use. */
};

struct resolver {
	struct group *groups;
	uint32_t *group_of; /* By image: an index plus one, or 0. */
	size_t n_groups;
	struct op_map by_id;
	struct op_arena arena;
};

static void release_resolver(struct resolver *resolver)
{
	for (size_t i = 0; i < resolver->n_groups; i++)
		free(resolver->groups[i].slots);
	op_map_release(&resolver->by_id);
	op_arena_release(&resolver->arena);
}

static bool group_images(struct resolver *resolver, struct odb_segment *segment)
{
	for (size_t i = 1; i < segment->n_images; i++) {
		struct odb_image *image = &segment->images[i];
		uint64_t key = op_hash_bytes(0, image->binary.id.bytes, image->binary.id.len);

		if (image->kind != ODB_IMAGE_ANONYMOUS || !image->binary.id.len)
			continue;
		if (!resolver->groups) {
			resolver->groups = op_arena_array(&resolver->arena, segment->n_images,
							  sizeof(*resolver->groups));
			resolver->group_of = op_arena_array(&resolver->arena, segment->n_images,
							    sizeof(*resolver->group_of));
		}
		if (!resolver->groups || !resolver->group_of)
			return false;
		resolver->group_of[i] = op_map_get(&resolver->by_id, key);
		if (resolver->group_of[i])
			continue;
		resolver->groups[resolver->n_groups++].image = image;
		resolver->group_of[i] = resolver->n_groups;
		if (!op_map_add(&resolver->by_id, key, resolver->n_groups))
			return false;
	}
	return true;
}

static bool add_slot(struct resolver *resolver, uint32_t image, struct slot slot)
{
	struct group *group;

	if (!resolver->group_of[image])
		return true;
	group = &resolver->groups[resolver->group_of[image] - 1];
	if (!op_reserve(group->slots, group->capacity, group->count + 1))
		return false;
	group->slots[group->count++] = slot;
	return true;
}

/* The collector leaves such a row behind when it learns that its samples were in newer code. */
static void drop_emptied_rows(struct odb_table *table, const struct odb_metric *metric)
{
	size_t n_columns = metric->n_columns, kept = 0;

	if (n_columns < 2 || strcmp(metric->columns[1].name, ODB_COLUMN_SAMPLES) != 0)
		return;
	for (size_t i = 0; i < table->n_rows; i++) {
		if (!table->values[i * n_columns + 1])
			continue;
		table->rows[kept] = table->rows[i];
		memmove(&table->values[kept++ * n_columns], &table->values[i * n_columns],
			n_columns * sizeof(*table->values));
	}
	table->n_rows = kept;
}

static bool gather(struct resolver *resolver, struct odb_segment *segment)
{
	for (size_t i = ODB_FIRST_NODE; segment->nodes && i < segment->n_nodes; i++) {
		struct odb_node *node = &segment->nodes[i];
		struct slot slot = { &node->offset, &node->detail, node->flags & ODB_FRAME_RETURN };

		if (!add_slot(resolver, node->image, slot))
			return false;
	}
	for (size_t i = 0; i < segment->n_frames; i++) {
		struct odb_frame *frame = &segment->frames[i];
		struct slot slot = { &frame->offset, &frame->detail,
				     frame->flags & ODB_FRAME_RETURN };

		if (!add_slot(resolver, frame->image, slot))
			return false;
	}
	for (size_t t = 0; t < segment->n_tables; t++) {
		struct odb_table *table = &segment->tables[t];

		drop_emptied_rows(table, &segment->metrics[table->metric]);
		for (size_t i = 0; i < table->n_rows; i++) {
			struct odb_row *row = &table->rows[i];
			struct slot slot = { &row->offset, &row->detail,
					     row->flags & ODB_FRAME_RETURN };

			if (!add_slot(resolver, table->image, slot))
				return false;
		}
	}
	return true;
}

static struct elf_file *open_object(struct image_finder *finder, struct group *group)
{
	const struct odb_image *image = group->image;
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	struct elf_file *file = NULL;
	struct op_error err;

	finder_find_kept(finder, &found, &image->binary.id, IMAGE_KEPT_WHOLE);
	group->is_unusable = found.count && !elf_file_open(found.items[0], &file, &err);
	if (group->is_unusable)
		op_warn(finder_notices(finder), "cannot use %s, the JIT code of process %u: %s%s",
			found.items[0], image->tgid, err.text,
			err.os_errno == EACCES
				? "; it is as private as its dump was, so ask as root"
				: "");
	return file;
}

/* An address that no span holds goes to offset 0, where no symbol is. */
static bool place_frames(const struct group *group, struct op_cursor spans)
{
	OP_SCOPED(op_drop_memory)
	struct jit_query *queries = calloc(group->count + 1, sizeof(*queries));

	if (!queries)
		return false;
	for (size_t i = 0; i < group->count; i++) {
		const struct slot *slot = &group->slots[i];

		queries[i].address = *slot->offset - slot->is_return;
		queries[i].time_ns =
			*slot->detail ? group->image->time_base_ns + *slot->detail * ODB_DETAIL_NS
				      : JIT_NEVER;
	}
	if (!jit_spans_resolve((const struct jit_span *)spans.at,
			       op_cursor_left(&spans) / sizeof(struct jit_span), queries,
			       group->count))
		return false;
	for (size_t i = 0; i < group->count; i++)
		*group->slots[i].offset =
			queries[i].placed ? queries[i].placed + group->slots[i].is_return : 0;
	return true;
}

static bool resolve_group(struct image_finder *finder, struct group *group)
{
	OP_SCOPED(elf_file_drop) struct elf_file *file = open_object(finder, group);
	struct elf_section *section = file ? elf_file_section(file, JIT_SPANS_SECTION) : NULL;

	group->has_object = file && (!section || section->header.sh_offset % sizeof(uint64_t) == 0);
	/* In an object without spans, all code is at its run-time address. */
	if (group->has_object && section && !place_frames(group, elf_file_raw(file, section)))
		return false;
	for (size_t i = 0; i < group->count; i++)
		*group->slots[i].detail = 0;
	return true;
}

static bool rename_image(struct odb_segment *segment, struct odb_image *image,
			 const struct group *group)
{
	/* Advice on how to get a dump from that program would mislead. */
	if (group->is_unusable)
		image->program = "";
	/* Without the ID, its ranges stay apart. */
	if (!group->has_object) {
		image->binary = (struct op_binary){ 0 };
		return true;
	}
	image->kind = ODB_IMAGE_FILE;
	image->binary.n_loads = 0;
	image->path = op_arena_printf(&segment->arena, PP_JIT_NAME(image));
	return image->path;
}

bool pp_jit_resolve(struct image_finder *finder, struct odb_segment *segment, bool *changed,
		    struct op_error *err)
{
	OP_SCOPED(release_resolver) struct resolver resolver = { 0 };

	if (!group_images(&resolver, segment))
		return op_fail_memory(err);
	*changed = resolver.n_groups;
	if (!*changed)
		return true;
	if (!gather(&resolver, segment))
		return op_fail_memory(err);
	for (size_t i = 0; i < resolver.n_groups; i++)
		if (!resolve_group(finder, &resolver.groups[i]))
			return op_fail_memory(err);
	for (size_t i = 1; i < segment->n_images; i++)
		if (resolver.group_of[i] &&
		    !rename_image(segment, &segment->images[i],
				  &resolver.groups[resolver.group_of[i] - 1]))
			return op_fail_memory(err);
	return true;
}

/* The first symbol with @symbol's image name, kind and name; NULL for want of memory. */
static struct pp_symbol *first_namesake(struct op_map *seen, struct pp_symbol *symbol)
{
	uint64_t hash = op_hash_text(op_hash_text(symbol->kind, symbol->image->name), symbol->name);
	struct op_map_probe probe = op_map_probe(seen, hash);
	struct pp_symbol *other;

	while ((other = op_map_next_pointer(&probe)))
		if (other->kind == symbol->kind && !strcmp(other->name, symbol->name) &&
		    !strcmp(other->image->name, symbol->image->name))
			return other;
	return op_map_add(seen, hash, (uintptr_t)symbol) ? symbol : NULL;
}

bool pp_jit_pool(struct pp_profile *profile)
{
	OP_SCOPED(op_map_release) struct op_map seen = { 0 };

	for (size_t i = 0; i < profile->n_images; i++) {
		struct pp_image *image = profile->images[i];

		if (pp_image_is_jit(image) && !(image->rest = first_namesake(&seen, image->rest)))
			return false;
	}
	for (size_t i = 0; seen.count && i < profile->n_frames; i++) {
		struct pp_symbol **symbol = &profile->frames[i].symbol;

		if (!pp_image_is_jit((*symbol)->image))
			continue;
		*symbol = first_namesake(&seen, *symbol);
		if (!*symbol)
			return false;
		(*symbol)->image = (*symbol)->image->rest->image;
	}
	return true;
}
