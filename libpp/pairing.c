// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/pairing.h"

#include <ctype.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MIN_ADDRESS_DIGITS 8

/* Ways to know a function again, from the strictest. Each sees only the rows that are left. */
enum likeness {
	SAME_CODE,
	SAME_PATHS,
	SAME_BASE_NAMES,
	SAME_LIBRARY,	    /* Under any application. */
	SAME_KIND_OF_IMAGE, /* Any two programs, or two versions or copies of a library. */
	N_LIKENESSES,
};

/* What may tell functions of one name apart, from the surest. */
enum trait {
	SAME_SOURCE,
	SAME_SOURCE_NAME,
	SAME_SIZE,
};

uint64_t pp_hash_build(uint64_t hash, const struct pp_image *image)
{
	return op_hash_bytes(hash, image->record.binary.id.bytes, image->record.binary.id.len);
}

/* The length of @name without a ":12" at its end. */
static size_t without_number(const char *name, size_t len)
{
	size_t start = len;

	while (start && isdigit((unsigned char)name[start - 1]))
		start--;
	return start && start < len && name[start - 1] == ':' ? start - 1 : len;
}

/* Leaves out the address in "A$$Lambda$1.0x00007f0a08.f()" and the position in "f a.js:2:13". */
static uint64_t hash_jit_name(const char *name)
{
	const char *address = strstr(name, ".0x");
	const size_t n_digits = address ? strspn(address + 3, "0123456789abcdef") : 0;

	if (n_digits >= MIN_ADDRESS_DIGITS)
		return op_hash_text(op_hash_bytes(0, name, address - name), address + 3 + n_digits);
	return op_hash_bytes(0, name, without_number(name, without_number(name, strlen(name))));
}

/* Rebuilding changes the hash in a Rust name and the ".isra.0" of a copy: go by the shown name. */
static uint64_t hash_loose_name(struct pp_profile *profile, struct pp_symbol *symbol)
{
	const char *name = pp_symbol_name(profile, symbol), *clone = strstr(name, " [clone ");

	if (pp_image_is_jit(symbol->image))
		return hash_jit_name(name);
	if (name == symbol->name && symbol->kind != PP_SYMBOL_NAMED && *name)
		clone = strchr(name + 1, '.');
	return op_hash_bytes(0, name, clone ? (size_t)(clone - name) : strlen(name));
}

static uint64_t hash_name(struct pp_profile *profile, struct pp_symbol *symbol, bool is_loose)
{
	switch (symbol->kind) {
	case PP_SYMBOL_REST:
		return 0;
	case PP_SYMBOL_STRIPPED:
		/* In another build that address is another function's. */
		return pp_hash_build(symbol->address, symbol->image);
	case PP_SYMBOL_NAMED:
		return op_hash_text(op_hash_text(0, symbol->name),
				    op_base_name(symbol->file ?: ""));
	default:
		return is_loose ? hash_loose_name(profile, symbol) : op_hash_text(0, symbol->name);
	}
}

static uint64_t hash_row(struct pp_profile *profile, const struct pp_row *row,
			 enum likeness likeness, bool is_loose)
{
	const struct pp_image *image = row->at.symbol->image;
	const char *path = image->record.path, *application = row->application->record.path;
	const char *base = op_base_name(path), *suffix = strstr(base, ".so");
	uint64_t hash = hash_name(profile, row->at.symbol, is_loose);

	switch (likeness) {
	case SAME_CODE:
		hash = op_hash_mix(pp_hash_build(hash, image), row->at.address);
		if (row->at.symbol->kind == PP_SYMBOL_NAMED)
			hash = op_hash_text(op_hash_mix(hash, row->at.symbol->line),
					    row->at.symbol->file);
		return op_hash_text(op_hash_text(hash, path), application);
	case SAME_PATHS:
		return op_hash_text(op_hash_text(hash, path), application);
	case SAME_BASE_NAMES:
		return op_hash_text(op_hash_text(hash, base), op_base_name(application));
	case SAME_LIBRARY:
		return op_hash_text(hash, base);
	default:
		if (!suffix)
			return image->record.kind == ODB_IMAGE_FILE ? hash
								    : op_hash_text(hash, base);
		/* A function's name is proof enough. The rest of an image has none. */
		return op_hash_bytes(hash + 1, base,
				     row->at.symbol->kind == PP_SYMBOL_REST ? suffix - base : 0);
	}
}

struct candidate {
	uint64_t hash;
	struct pp_row *row;
	bool is_new;
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return OP_COMPARE(a->hash, b->hash) ?: a->is_new - b->is_new ?:
		       OP_COMPARE(a->row->at.address, b->row->at.address) ?:
		       pp_compare_identities(a->row, b->row);
}

static size_t add_candidates(struct candidate *out, const struct pp_listing *side, bool is_new,
			     enum likeness likeness, bool is_loose)
{
	size_t count = 0;

	for (size_t i = 0; i < side->all.count; i++) {
		struct pp_row *row = side->all.items[i];

		if (!row->twin)
			out[count++] = (struct candidate){
				hash_row(side->profile, row, likeness, is_loose), row, is_new
			};
	}
	return count;
}

/* The end of the candidates that have the hash of the one at @first. The old ones come first. */
static size_t find_group(const struct candidate *list, size_t count, size_t first, size_t *n_old)
{
	size_t end = first;

	for (*n_old = 0; end < count && list[end].hash == list[first].hash; end++)
		*n_old += !list[end].is_new;
	return end;
}

static void pair_in_order(const struct candidate *group, size_t n_pairs)
{
	for (size_t i = 0; i < n_pairs; i++) {
		group[i].row->twin = group[i + n_pairs].row;
		group[i + n_pairs].row->twin = group[i].row;
	}
}

/* 0 if it is not known. */
static uint64_t hash_trait(const struct pp_symbol *symbol, enum trait trait)
{
	struct image_location start = { .file = symbol->file };

	if (trait == SAME_SIZE)
		return symbol->size;
	if (!start.file && symbol->kind == PP_SYMBOL_FUNCTION && symbol->image->reader)
		image_locations_at(symbol->image->reader, symbol->address, &start, 1);
	if (!start.file)
		return 0;
	return op_hash_text(0, trait == SAME_SOURCE ? start.file : op_base_name(start.file));
}

/* Pairs those that alone have some value of @trait. Returns how many are left in @group. */
static size_t pair_by_trait(struct candidate *group, size_t count, enum trait trait)
{
	size_t n_left = 0, n_old;

	for (size_t i = 0; i < count; i++)
		group[i].hash = hash_trait(group[i].row->at.symbol, trait);
	op_sort(group, count, sizeof(*group), compare_candidates);
	for (size_t first = 0, end; first < count; first = end) {
		end = find_group(group, count, first, &n_old);
		if (group[first].hash && end - first == 2 && n_old == 1)
			pair_in_order(group + first, 1);
	}
	for (size_t i = 0; i < count; i++)
		if (!group[i].row->twin)
			group[n_left++] = (struct candidate){ 0, group[i].row, group[i].is_new };
	return n_left;
}

/* Where nothing tells them apart they pair by address, but only if both sides have as many. */
static void pair_namesakes(struct candidate *group, size_t count, enum likeness likeness)
{
	/* Across programs that is chance, and a JIT compiler's addresses and sizes always are. */
	const bool has_layout =
		likeness <= SAME_BASE_NAMES && !pp_image_is_jit(group->row->at.symbol->image);
	size_t n_old;

	count = pair_by_trait(group, count, SAME_SOURCE);
	count = pair_by_trait(group, count, SAME_SOURCE_NAME);
	if (!has_layout)
		return;
	count = pair_by_trait(group, count, SAME_SIZE);
	op_sort(group, count, sizeof(*group), compare_candidates);
	if (find_group(group, count, 0, &n_old) == 2 * n_old)
		pair_in_order(group, n_old);
}

static void pair_rows(struct pp_listing *listing, struct candidate *list, enum likeness likeness,
		      bool is_loose)
{
	size_t count = add_candidates(list, listing->old, false, likeness, is_loose), n_old;

	count += add_candidates(list + count, listing, true, likeness, is_loose);
	op_sort(list, count, sizeof(*list), compare_candidates);
	for (size_t first = 0, end; first < count; first = end) {
		end = find_group(list, count, first, &n_old);
		if (end - first == 2 * n_old && (n_old == 1 || likeness == SAME_CODE))
			pair_in_order(list + first, n_old);
		else if (n_old && n_old < end - first)
			pair_namesakes(list + first, end - first, likeness);
	}
}

bool pp_pair_rows(struct pp_listing *listing)
{
	OP_SCOPED(op_drop_memory)
	struct candidate *list =
		calloc(listing->all.count + listing->old->all.count + 1, sizeof(*list));

	for (enum likeness likeness = 0; list && likeness < N_LIKENESSES; likeness++) {
		pair_rows(listing, list, likeness, false);
		if (likeness != SAME_CODE)
			pair_rows(listing, list, likeness, true);
	}
	return list;
}
