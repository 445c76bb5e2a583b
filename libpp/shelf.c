// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/shelf.h"

#include "libpp/source.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

#define UNUSED_NS (60 * OP_NS_PER_S)
/* A collector keeps a binary's symbols a moment after its first sample. */
#define RETRY_NS (2 * OP_NS_PER_S)

struct item {
	struct op_id id;
	struct image *reader; /* NULL while it is lent. */
	uint64_t expiry_ns;
};

/* JIT code grows under its ID. */
static bool can_keep(const struct pp_image *image)
{
	return image->record.binary.id.kind != OP_ID_NONE && !pp_image_is_jit(image);
}

static uint64_t key_of(const struct pp_image *image)
{
	return op_hash_text(image->record.kind, image->record.path);
}

static struct item *find_item(const struct pp_shelf *shelf, const struct pp_image *image)
{
	struct op_map_probe probe = op_map_probe(&shelf->items, key_of(image));
	struct item *item;

	while ((item = op_map_next_pointer(&probe)))
		if (op_id_equal(&item->id, &image->record.binary.id))
			break;
	return item;
}

static bool drop_if_expired(uintptr_t value, void *now_ns)
{
	struct item *item = (struct item *)value;

	if (item->expiry_ns > *(const uint64_t *)now_ns)
		return false;
	image_close(item->reader);
	free(item);
	return true;
}

void pp_shelf_release(struct pp_shelf *shelf)
{
	op_map_sweep(&shelf->items, drop_if_expired, &(uint64_t){ UINT64_MAX });
	op_map_release(&shelf->items);
	image_finder_destroy(op_take(shelf->finder));
	pp_source_close(op_take(shelf->source));
}

bool pp_shelf_attach(struct pp_shelf *shelf, struct pp_profile *profile, const struct pp_spec *spec,
		     struct op_error *err)
{
	if (!shelf->source &&
	    !pp_source_open(spec, NULL, profile->options.notices, &shelf->source, err))
		return false;
	if (!shelf->finder &&
	    !image_finder_create(pp_source_search(shelf->source), &shelf->finder, err))
		return false;
	profile->finder = shelf->finder;
	return true;
}

void pp_shelf_lend(struct pp_shelf *shelf, struct pp_profile *profile)
{
	for (size_t i = 0; i < profile->n_images; i++) {
		struct pp_image *image = profile->images[i];
		struct item *item = can_keep(image) ? find_item(shelf, image) : NULL;

		if (item)
			image->reader = op_take(item->reader);
	}
}

static void keep(struct pp_shelf *shelf, struct pp_image *image, bool has_names, uint64_t now_ns)
{
	struct item *item = find_item(shelf, image);

	if (!item) {
		item = malloc(sizeof(*item));
		if (!item || !op_map_add(&shelf->items, key_of(image), (uintptr_t)item)) {
			free(item);
			return;
		}
		*item = (struct item){ image->record.binary.id, .expiry_ns = now_ns + RETRY_NS };
	}
	if (has_names)
		item->expiry_ns = now_ns + UNUSED_NS;
	if (!item->reader)
		item->reader = op_take(image->reader);
}

void pp_shelf_collect(struct pp_shelf *shelf, struct pp_profile *profile)
{
	uint64_t now_ns = op_now_ns();

	for (size_t i = 0; i < profile->n_images; i++) {
		struct pp_image *image = profile->images[i];
		/* An image's other symbols follow its @rest. */
		size_t next = image->rest ? image->rest->index + 1 : profile->n_symbols;

		if (image->reader && can_keep(image))
			keep(shelf, image,
			     next < profile->n_symbols && profile->symbols[next]->image == image,
			     now_ns);
	}
	op_map_sweep(&shelf->items, drop_if_expired, &now_ns);
	profile->finder = NULL;
}
