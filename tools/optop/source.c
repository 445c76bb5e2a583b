// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One function's source, with what each line takes by itself and with its calls. Only that
 * function's places are looked up: lines for a whole system's profile would take seconds.
 */
#include <inttypes.h>
#include <string.h>

#include "libimage/image.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "tools/optop/views.h"

#define CONTEXT_LINES 6
/* A longer run of lines without samples is left out. */
#define MAX_QUIET_LINES 40
#define TAB_WIDTH 8
#define MAX_LINE_BYTES 1024

/* A source line or, where there is none, an address. */
struct spot {
	struct pp_source_file *file;
	uint64_t position;
	uint64_t self, total;
	size_t last_entry; /* Plus one. Recursion must not count a sample twice. */
};

struct listing {
	const struct view_context *context;
	const struct pp_class *class;
	struct page *page;
	struct pp_source_files files;
	struct spot **spots;
	size_t n_spots, capacity;
	struct op_map index;
	struct spot **by_place; /* NULL for a place in another function. */
	uint32_t *nearest; /* By node: the first in the function, from there to the root; or 0. */
	uint64_t hottest;
	struct op_arena arena;
};

static void release_listing(struct listing *listing)
{
	pp_source_files_release(&listing->files);
	free(listing->spots);
	op_map_release(&listing->index);
	op_arena_release(&listing->arena);
}

static struct spot *find_spot(struct listing *listing, const struct pp_image *image,
			      struct image_location location, uint64_t address)
{
	struct spot new = { .position = address }, *spot;
	struct op_map_probe probe;

	if (location.file) {
		new.file = pp_source_files_get(&listing->files, image, location.file);
		new.position = location.line;
		if (!new.file)
			return NULL;
	}
	probe = op_map_probe(&listing->index, new.position);
	while ((spot = op_map_next_pointer(&probe)))
		if (spot->file == new.file)
			return spot;
	spot = op_arena_array(&listing->arena, 1, sizeof(*spot));
	if (!spot || !op_reserve(listing->spots, listing->capacity, listing->n_spots + 1) ||
	    !op_map_add(&listing->index, new.position, (uintptr_t)spot))
		return NULL;
	*spot = new;
	return listing->spots[listing->n_spots++] = spot;
}

/* Inlined code counts for the line that calls it. */
static struct spot *spot_of(struct listing *listing, const struct pp_place *place)
{
	const struct pp_profile *profile = listing->context->profile;
	const struct pp_frame *frame = &profile->frames[place->first_frame];
	struct image_location location = { .file = frame->file,
					   .line = frame->line ?: frame->symbol->line };
	/* The symbol's image may be another process's, where JIT code was pooled. */
	const struct pp_image *image = profile->images[place->image];

	if (image->reader &&
	    !image_locations_at(image->reader, frame->address - place->is_return, &location, 1))
		location.file = NULL;
	return find_spot(listing, image, location, frame->address);
}

static bool find_spots(struct listing *listing, uint64_t key)
{
	const struct pp_profile *profile = listing->context->profile;
	bool *is_subject = op_arena_array(&listing->arena, profile->n_symbols, sizeof(bool));

	listing->by_place = op_arena_array(&listing->arena, profile->n_places, sizeof(void *));
	listing->nearest = op_arena_array(&listing->arena, profile->n_nodes, sizeof(uint32_t));
	if (!is_subject || !listing->by_place || !listing->nearest)
		return false;
	for (size_t i = 0; i < profile->n_symbols; i++)
		is_subject[i] = view_symbol_key(profile->symbols[i]) == key;
	for (size_t i = 0; i < profile->n_places; i++)
		if (is_subject[pp_place_frame(profile, i)->symbol->index] &&
		    !(listing->by_place[i] = spot_of(listing, &profile->places[i])))
			return false;
	for (size_t i = ODB_FIRST_NODE; i < profile->n_nodes; i++)
		listing->nearest[i] = listing->by_place[profile->nodes[i].place]
					      ? i
					      : listing->nearest[profile->nodes[i].parent];
	return true;
}

static void add_total(struct listing *listing, struct spot *spot, size_t entry, uint64_t value)
{
	if (spot->last_entry == entry + 1)
		return;
	spot->last_entry = entry + 1;
	spot->total = pp_class_combine(listing->class, spot->total, value);
	listing->hottest = OP_MAX(listing->hottest, spot->total);
}

static void add_up(struct listing *listing)
{
	const struct pp_profile *profile = listing->context->profile;

	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		uint64_t value = profile->values[entry->first_value];
		struct spot *spot = listing->by_place[entry->place];

		if (spot) {
			spot->self = pp_class_combine(listing->class, spot->self, value);
			add_total(listing, spot, i, value);
		}
		for (uint32_t node = listing->nearest[entry->caller]; node;
		     node = listing->nearest[profile->nodes[node].parent])
			add_total(listing, listing->by_place[profile->nodes[node].place], i, value);
	}
}

static const char *line_text(struct page *page, const struct pp_source_file *file, size_t number)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct pp_source_text line;

	if (!pp_source_file_line(file, number, &line))
		return "";
	for (size_t i = 0; i < OP_MIN(line.len, MAX_LINE_BYTES); i++) {
		if (line.bytes[i] == '\t')
			op_buffer_printf(&text, "%*s", (int)(TAB_WIDTH - text.len % TAB_WIDTH), "");
		else
			op_buffer_add(&text, line.bytes[i] ? &line.bytes[i] : " ", 1);
	}
	return page_text(page, "%s", op_buffer_text(&text));
}

static void add_line(struct listing *listing, const struct spot *spot)
{
	struct page *page = listing->page;
	uint64_t whole = listing->class->totals[0];
	struct row row = { .key = op_hash_text(spot->position, spot->file ? spot->file->name : ""),
			   .percent = pp_percent(spot->total, whole),
			   .is_subject = spot->total == listing->hottest };

	row.cells[0] = page_percent(page, row.percent);
	row.cells[2] = spot->total ? view_figure(page, listing->class, spot->total) : "";
	row.cells[3] = page_percent(page, pp_percent(spot->self, whole));
	row.cells[4] = spot->file ? page_text(page, "%" PRIu64, spot->position)
				  : page_text(page, "0x%" PRIx64, spot->position);
	row.cells[5] = spot->file ? line_text(page, spot->file, spot->position) : "";
	page_add_row(page, &row);
}

static void add_quiet_lines(struct listing *listing, struct pp_source_file *file, uint64_t first,
			    uint64_t end)
{
	struct pp_source_text unused;

	for (; first < end && pp_source_file_line(file, first, &unused); first++)
		add_line(listing, &(struct spot){ file, .position = first });
}

static const char *open_file(struct listing *listing, struct pp_source_file *file)
{
	struct page *page = listing->page;

	if (!file)
		return "No source lines; build with -g, or see opannotate --assembly";
	page->failed |= !pp_source_file_read(&listing->files, file);
	if (!file->path)
		return page_text(page, "Missing; try --search-dirs: %s", file->name);
	return page_text(page, "%s%s", file->is_newer ? "Newer than the binary: " : "", file->path);
}

/* @spots are those of one file, ascending. */
static void add_file(struct listing *listing, struct spot **spots, size_t count)
{
	struct pp_source_file *file = spots[0]->file;
	const char *title = open_file(listing, file);
	struct page *page = listing->page;
	uint64_t next = 0;

	/* The name of a lone file stays in sight. */
	if (count == listing->n_spots)
		page->columns[page->n_columns - 1].title = title;
	else
		page_add_row(page, &(struct row){ ROW_HEADING, .name = title });
	for (size_t i = 0; i < count; i++) {
		uint64_t line = spots[i]->position;
		uint64_t lead_in = OP_MAX(line, CONTEXT_LINES + 1) - CONTEXT_LINES;

		if (file && file->path && next && line - next > MAX_QUIET_LINES) {
			add_quiet_lines(listing, file, next, next + CONTEXT_LINES);
			page_add_row(page, &(struct row){ ROW_HEADING, .name = "..." });
			next = 0;
		}
		if (file)
			add_quiet_lines(listing, file, next ?: lead_in, line);
		add_line(listing, spots[i]);
		next = line ? line + 1 : 0;
	}
	if (file && next)
		add_quiet_lines(listing, file, next, next + CONTEXT_LINES);
}

static int compare_spots(const void *left, const void *right)
{
	const struct spot *a = *(struct spot *const *)left, *b = *(struct spot *const *)right;

	return OP_COMPARE(!a->file, !b->file) ?:
		       (a->file ? strcmp(a->file->name, b->file->name) : 0) ?:
		       OP_COMPARE(a->position, b->position);
}

void view_fill_source(const struct view *view, const struct view_context *context,
		      struct page *page)
{
	OP_SCOPED(release_listing)
	struct listing listing = { context, &context->profile->classes[context->class_index], page,
				   .files = { context->profile, .dirs = context->dirs } };
	size_t count = 0;

	if (!find_spots(&listing, view->symbol)) {
		page->failed = true;
		return;
	}
	add_up(&listing);
	for (size_t i = 0; i < listing.n_spots; i++)
		if (listing.spots[i]->total)
			listing.spots[count++] = listing.spots[i];
	listing.n_spots = count;
	op_sort(listing.spots, count, sizeof(*listing.spots), compare_spots);
	view_add_share_columns(page, listing.class, "total");
	page_add_column(page, "self", COLUMN_FIGURE);
	page_add_column(page, count && !listing.spots[0]->file ? "address" : "line", COLUMN_FIGURE);
	page_add_column(page, "", COLUMN_TEXT);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && listing.spots[end]->file == listing.spots[first]->file)
			end++;
		add_file(&listing, &listing.spots[first], end - first);
	}
}
