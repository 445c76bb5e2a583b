// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/binaries.h"

#include <stdlib.h>
#include <string.h>

#include "libpp/binary.h"
#include "libutil/arena.h"
#include "libutil/scoped.h"

#define MAX_IDLE_SWEEPS 10

struct binary {
	struct image *reader;
	struct odb_image record; /* The reader borrows from it. */
	unsigned idle_sweeps;
	struct op_arena arena;
};

static void destroy(struct binary *binary)
{
	image_close(binary->reader);
	op_arena_release(&binary->arena);
	free(binary);
}

void fleet_binaries_release(struct fleet_binaries *binaries)
{
	op_map_for_each(slot, &binaries->open)
		destroy((struct binary *)slot->value);
	op_map_release(&binaries->open);
	image_finder_destroy(op_take(binaries->finder));
}

struct image *fleet_binaries_get(struct fleet_binaries *binaries, const struct odb_image *image)
{
	const struct op_id *id = &image->binary.id;
	const uint64_t hash = op_hash_bytes(op_hash_text(0, image->path), id->bytes, id->len);
	struct op_map_probe probe = op_map_probe(&binaries->open, hash);
	struct odb_image *record;
	struct binary *binary;

	while ((binary = op_map_next_pointer(&probe))) {
		if (pp_is_same_image(&binary->record, image)) {
			binary->idle_sweeps = 0;
			return binary->reader;
		}
	}
	binary = calloc(1, sizeof(*binary));
	if (!binary)
		return NULL;
	record = &binary->record;
	*record = *image;
	record->path = op_arena_text(&binary->arena, image->path);
	record->debug_path = op_arena_text(&binary->arena, image->debug_path);
	if (record->path && record->debug_path &&
	    pp_open_binary(binaries->finder, record, NULL, &binary->reader) &&
	    op_map_add(&binaries->open, hash, (uintptr_t)binary))
		return binary->reader;
	destroy(binary);
	return NULL;
}

static bool is_stale(uintptr_t value, OP_UNUSED void *context)
{
	struct binary *binary = (struct binary *)value;

	if (binary->record.kind == ODB_IMAGE_FILE && !binary->record.tgid &&
	    binary->idle_sweeps++ < MAX_IDLE_SWEEPS)
		return false;
	destroy(binary);
	return true;
}

void fleet_binaries_sweep(struct fleet_binaries *binaries)
{
	op_map_sweep(&binaries->open, is_stale, NULL);
}
