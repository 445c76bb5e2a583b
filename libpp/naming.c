// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/naming.h"

#include <inttypes.h>
#include <string.h>

#include "libpp/binary.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/sort.h"

static bool wants(const struct pp_naming *job, unsigned what)
{
	return job->profile->options.wants & what;
}

static struct pp_symbol *add_symbol(struct pp_naming *job, struct pp_symbol value)
{
	struct pp_symbol *symbol = op_arena_array(&job->arena, 1, sizeof(*symbol));

	if (!symbol || !value.name ||
	    !op_reserve(job->symbols, job->symbols_capacity, job->n_symbols + 1))
		return NULL;
	*symbol = value;
	symbol->image = job->image;
	return job->symbols[job->n_symbols++] = symbol;
}

static struct pp_symbol *add_symbol_at(struct pp_naming *job, uint64_t key, struct pp_symbol value)
{
	struct pp_symbol *symbol = add_symbol(job, value);

	return symbol && op_map_add(&job->by_address, key, (uintptr_t)symbol) ? symbol : NULL;
}

static bool add_frame(struct pp_naming *job, struct pp_place *place, struct pp_frame frame)
{
	if (!frame.symbol || !op_reserve(job->frames, job->frames_capacity, job->n_frames + 1))
		return false;
	if (!place->n_frames++)
		place->first_frame = job->n_frames;
	job->frames[job->n_frames++] = frame;
	return true;
}

/* What another machine has found out about @place, or NULL if the binary is to be asked. */
static const struct pp_known_place *known_of(const struct pp_naming *job,
					     const struct pp_place *place)
{
	return job->profile->remote.segment ? &job->profile->remote.places[place->detail] : NULL;
}

/* A call may be the last instruction of its function, line or inlined range. */
static uint64_t lookup_offset(const struct pp_place *place)
{
	return place->offset - (place->is_return && place->offset);
}

static uint64_t lookup_address(const struct pp_naming *job, const struct pp_place *place)
{
	const struct pp_known_place *known = known_of(job, place);

	return known ? known->address : image_address(job->image->reader, lookup_offset(place));
}

static struct pp_symbol *function_at(struct pp_naming *job, const struct pp_place *place)
{
	const struct pp_known_place *known = known_of(job, place);
	struct image_location start = known ? known->start : (struct image_location){ 0 };
	struct image_symbol found = known ? known->symbol : (struct image_symbol){ 0 };
	struct image *reader = job->image->reader;
	struct pp_symbol *seen, new;
	uint64_t key;

	if (known ? !known->has_symbol
		  : !image_symbol_at(reader, lookup_address(job, place), &found))
		return job->image->rest;
	/*
	 * For one build, two machines may have found other names, and a kernel's other addresses.
	 */
	key = known ? op_hash_text(lookup_offset(place) - (known->address - found.address),
				   found.name)
		    : found.address;
	seen = op_map_get_pointer(&job->by_address, key);
	if (seen)
		return seen;
	new = (struct pp_symbol){ .name = found.name,
				  .address = found.address,
				  .size = found.size };
	if (!found.name) {
		new.kind = PP_SYMBOL_STRIPPED;
		new.name = op_arena_printf(&job->arena, "%s+0x%" PRIx64, job->image->short_name,
					   found.address);
	}
	/* Not the line table's answer, which is a header's where the first code is inlined. */
	if (wants(job, PP_WANT_SYMBOL_LINES) &&
	    (known || image_locations_at(reader, found.address, &start, 1))) {
		new.file = start.file;
		new.line = start.line;
	}
	return add_symbol_at(job, key, new);
}

/* Returns how many source positions the frames of @place are to have, innermost first. */
static size_t find_locations(const struct pp_naming *job, const struct pp_place *place,
			     struct image_location out[static IMAGE_MAX_LOCATIONS])
{
	const struct pp_known_place *known = known_of(job, place);
	const size_t capacity = wants(job, PP_WANT_INLINES) ? IMAGE_MAX_LOCATIONS : 1;
	const bool to_outermost = wants(job, PP_WANT_INLINES | PP_WANT_OWN_LINES);
	size_t count;

	if (!to_outermost && !wants(job, PP_WANT_FRAME_LINES))
		return 0;
	if (!known && to_outermost)
		return image_locations_at(job->image->reader, lookup_address(job, place), out,
					  capacity);
	if (!known)
		return image_line_at(job->image->reader, lookup_address(job, place), out);
	count = OP_MIN(known->n_locations, capacity);
	memcpy(out, known->locations + (to_outermost ? known->n_locations - count : 0),
	       count * sizeof(*out));
	return count;
}

/*
 * An inlined copy counts as the function of that name, if the profile has just one. Failing that,
 * the source file tells namesakes apart.
 */
static struct pp_symbol *inlined_function(struct pp_naming *job,
					  const struct image_location *location, uint64_t address)
{
	uint64_t hash = op_hash_text(0, location->function);
	struct op_map_probe probe = op_map_probe(&job->by_name, hash);
	struct pp_symbol *symbol, *whole = NULL;
	size_t n_whole = 0;

	while ((symbol = op_map_next_pointer(&probe))) {
		if (strcmp(symbol->name, location->function) != 0)
			continue;
		if (symbol->kind == PP_SYMBOL_FUNCTION) {
			whole = symbol;
			n_whole++;
		} else if (!strcmp(symbol->file ?: "", location->file ?: "")) {
			return symbol;
		}
	}
	if (n_whole == 1)
		return whole;
	symbol = add_symbol(job, (struct pp_symbol){ .kind = PP_SYMBOL_INLINED,
						     .name = location->function,
						     .address = address,
						     .file = location->file,
						     .line = location->line });
	return symbol && op_map_add(&job->by_name, hash, (uintptr_t)symbol) ? symbol : NULL;
}

static bool name_code(struct pp_naming *job, struct pp_place *place)
{
	struct image_location locations[IMAGE_MAX_LOCATIONS];
	struct pp_frame frame = { .symbol = function_at(job, place),
				  .address = lookup_address(job, place) +
					     (place->is_return && place->offset) };
	size_t count = find_locations(job, place, locations);

	if (!count || (wants(job, PP_WANT_INLINES) && locations[count - 1].function)) {
		if (!add_frame(job, place, frame))
			return false;
	}
	while (count--) {
		if (wants(job, PP_WANT_INLINES) && locations[count].function)
			frame.symbol = inlined_function(job, &locations[count], frame.address);
		frame.file = locations[count].file;
		frame.line = locations[count].line;
		if (!add_frame(job, place, frame))
			return false;
	}
	return true;
}

static bool index_functions(struct pp_naming *job)
{
	for (size_t i = 0; i < job->n_places; i++)
		if (!function_at(job, job->places[i]))
			return false;
	for (size_t i = 0; i < job->n_symbols; i++) {
		struct pp_symbol *symbol = job->symbols[i];

		if (symbol->kind == PP_SYMBOL_FUNCTION &&
		    !op_map_add(&job->by_name, op_hash_text(0, symbol->name), (uintptr_t)symbol))
			return false;
	}
	return true;
}

/* A place in an image that has no binary to ask. */
static bool name_other(struct pp_naming *job, struct pp_place *place)
{
	const struct odb_image *record = &job->image->record;
	struct pp_frame frame = { .symbol = job->image->rest, .address = place->offset };

	if (record->kind == ODB_IMAGE_NAMED)
		frame.address = 0;
	if (!wants(job, PP_WANT_SYMBOLS))
		return add_frame(job, place, frame);
	if (record->kind == ODB_IMAGE_NAMED) {
		const struct odb_name *name = &job->profile->names[place->offset];
		struct pp_symbol new = { .kind = PP_SYMBOL_NAMED,
					 .name = name->name,
					 .file = *name->file ? name->file : NULL,
					 .line = name->line };

		frame.symbol = op_map_get_pointer(&job->by_address, place->offset)
				       ?: add_symbol_at(job, place->offset, new);
		frame.file = new.file;
		frame.line = place->detail;
	} else if (record->kind == ODB_IMAGE_BPF && *job->profile->names[place->detail].name) {
		struct pp_symbol new = { .name = job->profile->names[place->detail].name };

		frame.symbol = op_map_get_pointer(&job->by_address, place->detail)
				       ?: add_symbol_at(job, place->detail, new);
	}
	return add_frame(job, place, frame);
}

bool pp_naming_reads_binary(const struct pp_naming *job)
{
	return job->n_places && wants(job, PP_WANT_SYMBOLS) && pp_has_binary(&job->image->record);
}

static bool open_binary(struct pp_naming *job)
{
	struct pp_image *image = job->image;

	return (image->reader || job->profile->remote.segment ||
		pp_open_binary(job->profile->finder, &image->record, job->notices,
			       &image->reader)) &&
	       (!wants(job, PP_WANT_INLINES) || index_functions(job));
}

/* The order of the symbols follows from this one. */
static bool sort_places(struct pp_naming *job)
{
	OP_SCOPED(op_drop_memory)
	struct op_sort_key *keys = calloc(2 * job->n_places + 1, sizeof(*keys));
	struct pp_place *const all = job->profile->places;
	const struct op_sort_key *sorted;

	if (!keys || job->profile->n_places > INT32_MAX)
		return false;
	for (size_t i = 0; i < job->n_places; i++) {
		const struct pp_place *place = job->places[i];

		keys[i] = (struct op_sort_key){ place->offset,
						(uint64_t)place->detail << 32 |
							(uint64_t)!place->is_return << 31 |
							(uint64_t)(place - all) };
	}
	sorted = op_sort_keys(keys, job->n_places);
	for (size_t i = 0; i < job->n_places; i++)
		job->places[i] = &all[sorted[i].low & INT32_MAX];
	return true;
}

static bool name_places(struct pp_naming *job)
{
	const bool reads_binary = pp_naming_reads_binary(job);
	struct pp_image *image = job->image;

	image->rest =
		add_symbol(job, (struct pp_symbol){ .kind = PP_SYMBOL_REST, .name = image->name });
	if (!image->rest || !sort_places(job) ||
	    !op_reserve(job->frames, job->frames_capacity, job->n_places) ||
	    (reads_binary && !open_binary(job)))
		return false;
	for (size_t i = 0; i < job->n_places; i++)
		if (!(reads_binary ? name_code : name_other)(job, job->places[i]))
			return false;
	return true;
}

bool pp_naming_run(struct pp_naming *job)
{
	bool ok;

	if (job->image->reader)
		image_set_notices(job->image->reader, job->notices);
	ok = name_places(job);
	if (job->image->reader)
		image_set_notices(job->image->reader, NULL);
	return ok;
}

void pp_naming_release(struct pp_naming *job)
{
	free(job->symbols);
	free(job->frames);
	op_map_release(&job->by_address);
	op_map_release(&job->by_name);
	op_arena_release(&job->arena);
}
