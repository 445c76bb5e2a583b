// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/annotation.h"

#include <string.h>

#include "libimage/image.h"
#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

static uint64_t return_key(const struct pp_frame *frame)
{
	return op_hash_mix(0, frame->symbol->index) + frame->address;
}

/* A profile of allocations or of waiting has its values at calls. */
static bool index_returns(struct pp_annotation *annotation)
{
	const struct pp_profile *profile = annotation->profile;

	for (size_t i = 0; i < profile->n_entries; i++) {
		uint32_t place = profile->entries[i].place;
		uint64_t key = return_key(pp_place_frame(profile, place));

		if (profile->places[place].is_return && !op_map_get(&annotation->returns, key) &&
		    !op_map_add(&annotation->returns, key, true))
			return false;
	}
	return true;
}

uint64_t pp_annotation_address(const struct pp_annotation *annotation, const struct pp_row *part)
{
	return part->at.address - (part->at.address > part->at.symbol->address &&
				   op_map_get(&annotation->returns, return_key(&part->at)));
}

bool pp_annotation_add(const struct pp_annotation *annotation, struct op_arena *arena,
		       struct pp_cell **cells, const struct pp_row *row)
{
	const struct pp_profile *profile = annotation->profile;

	*cells = *cells ?: op_arena_array(arena, profile->n_classes, sizeof(**cells));
	for (size_t c = 0; *cells && c < profile->n_classes; c++) {
		struct pp_cell *sum = &(*cells)[c];
		const struct pp_cell *cell = &row->self.now[c];

		sum->value = pp_class_combine(&profile->classes[c], sum->value, cell->value);
		sum->count = pp_class_combine(&profile->classes[c], sum->count, cell->count);
		sum->whole = cell->whole;
	}
	return *cells;
}

const char *pp_annotation_demangle(struct pp_annotation *annotation, const char *name)
{
	const struct pp_demangler *demangler = annotation->profile->options.demangler;
	const char *shown = op_map_get_pointer(&annotation->names, (uintptr_t)name);
	OP_SCOPED(op_drop_memory) char *plain = NULL;

	if (shown || !demangler)
		return shown ?: name;
	plain = pp_demangle(demangler, name);
	shown = plain ? op_arena_text(&annotation->arena, plain) : name;
	return shown && op_map_add(&annotation->names, (uintptr_t)name, (uintptr_t)shown) ? shown
											  : name;
}

static bool matches(const struct op_strings *globs, const char *name)
{
	char part[NAME_MAX + 1];

	for (size_t i = 0; i < globs->count; i++) {
		if (strchr(globs->items[i], '/') && op_matches(globs->items[i], name))
			return true;
		for (const char *at = name; *at; at += *at == '/') {
			size_t len = strcspn(at, "/");

			snprintf(part, sizeof(part), "%.*s", (int)len, at);
			if (len && op_matches(globs->items[i], part))
				return true;
			at += len;
		}
	}
	return false;
}

static bool takes_file(const struct pp_annotation_options *options, const char *name)
{
	return !matches(&options->exclude_files, name) &&
	       (!options->include_files.count || matches(&options->include_files, name));
}

static bool add_line(struct pp_lines *lines, struct pp_line *line)
{
	if (!op_reserve(lines->items, lines->capacity, lines->count + 1))
		return false;
	lines->items[lines->count++] = line;
	return true;
}

/* The one among @home that is like @wanted, or a new one. NULL for want of memory. */
static struct pp_line *find_line(struct pp_annotation *annotation, struct pp_lines *home,
				 struct pp_line wanted)
{
	uint64_t key = op_hash_mix(op_hash_mix(0, (uintptr_t)home), wanted.number);
	struct op_map_probe probe = op_map_probe(&annotation->by_line, key);
	struct pp_line *line;

	while ((line = op_map_next_pointer(&probe)))
		if (line->home == home && line->number == wanted.number &&
		    line->file == wanted.file && !strcmp(line->mangled ?: "", wanted.mangled ?: ""))
			return line;
	line = op_arena_array(&annotation->arena, 1, sizeof(*line));
	if (!line || !add_line(&annotation->all_lines, line) || !add_line(home, line) ||
	    !op_map_add(&annotation->by_line, key, (uintptr_t)line))
		return NULL;
	*line = wanted;
	line->home = home;
	line->function = line->mangled ? pp_annotation_demangle(annotation, line->mangled) : NULL;
	return line;
}

static struct pp_annotated_file *find_file(struct pp_annotation *annotation,
					   const struct pp_image *image, const char *name)
{
	struct pp_source_file *source = pp_source_files_get(&annotation->sources, image, name);
	struct pp_annotated_file *file =
		source ? op_map_get_pointer(&annotation->by_source, source->index) : NULL;

	if (file || !source)
		return file;
	file = op_arena_array(&annotation->arena, 1, sizeof(*file));
	if (!file ||
	    !op_reserve(annotation->files, annotation->files_capacity, annotation->n_files + 1) ||
	    !op_map_add(&annotation->by_source, source->index, (uintptr_t)file))
		return NULL;
	file->source = source;
	return annotation->files[annotation->n_files++] = file;
}

static struct pp_line *find_line_of(struct pp_annotation *annotation,
				    struct pp_annotated_file *file, uint32_t number)
{
	return file ? find_line(annotation, &file->lines,
				(struct pp_line){ .file = file->source, .number = number })
		    : NULL;
}

/* Innermost first, as image_locations_at() has them. The last has a file if its function has. */
static size_t locate(const struct pp_annotation *annotation, const struct pp_row *part,
		     struct image_location chain[static IMAGE_MAX_LOCATIONS])
{
	const struct pp_symbol *symbol = part->at.symbol;
	size_t count = 0;

	if (annotation->options->call_sites && symbol->image->reader)
		count = image_locations_at(symbol->image->reader,
					   pp_annotation_address(annotation, part), chain,
					   IMAGE_MAX_LOCATIONS);
	if (!count)
		chain[count++] =
			(struct image_location){ .file = part->at.file, .line = part->at.line };
	if (!chain[count - 1].file)
		chain[count - 1] = (struct image_location){ .file = symbol->file };
	return count;
}

static bool add_part(struct pp_annotation *annotation, const struct pp_row *part)
{
	const struct pp_image *image = part->at.symbol->image;
	struct image_location chain[IMAGE_MAX_LOCATIONS];
	const struct image_location *at = &chain[locate(annotation, part, chain) - 1];
	struct pp_annotated_file *file;
	struct pp_line *line;

	if (!at->file)
		return true;
	file = find_file(annotation, image, at->file);
	line = find_line_of(annotation, file, at->line);
	if (!line || !pp_annotation_add(annotation, &annotation->arena, &file->cells, part))
		return false;
	while (line && pp_annotation_add(annotation, &annotation->arena, &line->cells, part)) {
		struct pp_line inner = { 0 };

		if (at == chain)
			return true;
		at--;
		inner.file = at->file ? pp_source_files_get(&annotation->sources, image, at->file)
				      : NULL;
		inner.number = at->line;
		inner.mangled = at->function;
		line = at->file && !inner.file ? NULL
					       : find_line(annotation, &line->inlined, inner);
	}
	return false;
}

static bool add_function(struct pp_annotation *annotation, struct pp_row *row)
{
	const struct pp_symbol *symbol = row->at.symbol;
	struct image_location chain[IMAGE_MAX_LOCATIONS];
	struct pp_line *line;
	size_t count;

	for (size_t i = 0; i < row->parts.count; i++)
		if (!add_part(annotation, row->parts.items[i]))
			return false;
	if (!symbol->file)
		return true;
	count = locate(annotation, row, chain);
	line = find_line_of(annotation, find_file(annotation, symbol->image, chain[count - 1].file),
			    chain[count - 1].line);
	return line && pp_rows_add(&line->functions, row);
}

static bool add_to_image(struct pp_annotation *annotation, struct op_map *index, struct pp_row *row)
{
	const struct pp_image *image = row->at.symbol->image;
	size_t number = op_map_get(index, image->index);

	if (!number) {
		number = annotation->n_images + 1;
		if (!op_reserve(annotation->images, annotation->images_capacity, number) ||
		    !op_map_add(index, image->index, number))
			return false;
		annotation->images[annotation->n_images++] =
			(struct pp_annotated_image){ .image = image };
	}
	return pp_rows_add(&annotation->images[number - 1].functions, row);
}

static int compare_lines(const void *left, const void *right)
{
	const struct pp_line *a = *(struct pp_line *const *)left;
	const struct pp_line *b = *(struct pp_line *const *)right;

	return strcmp(a->mangled ?: "", b->mangled ?: "") ?:
		       strcmp(a->file ? a->file->name : "", b->file ? b->file->name : "") ?:
		       OP_COMPARE(a->number, b->number);
}

static int compare_files(const void *left, const void *right, void *context)
{
	const struct pp_annotated_file *a = *(struct pp_annotated_file *const *)left;
	const struct pp_annotated_file *b = *(struct pp_annotated_file *const *)right;
	const struct pp_profile *profile = context;
	int order = 0;

	for (size_t c = 0; !order && c < profile->n_classes; c++)
		order = OP_COMPARE(b->cells[c].value, a->cells[c].value);
	return order ?: strcmp(a->source->name, b->source->name) ?:
		       OP_COMPARE(a->source->index, b->source->index);
}

static void arrange_files(struct pp_annotation *annotation)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < annotation->n_files; i++) {
		struct pp_annotated_file *file = annotation->files[i];

		if (!file->cells || !takes_file(annotation->options, file->source->name) ||
		    !pp_reaches_threshold(annotation->listing,
					  &(struct pp_figures){ .now = file->cells }))
			continue;
		op_sort(file->lines.items, file->lines.count, sizeof(*file->lines.items),
			compare_lines);
		annotation->files[n_kept++] = file;
	}
	annotation->n_files = n_kept;
	if (n_kept)
		qsort_r(annotation->files, n_kept, sizeof(*annotation->files), compare_files,
			annotation->profile);
	for (size_t i = 0; i < annotation->all_lines.count; i++) {
		struct pp_lines *inlined = &annotation->all_lines.items[i]->inlined;

		op_sort(inlined->items, inlined->count, sizeof(*inlined->items), compare_lines);
	}
}

static bool fill(struct pp_annotation *annotation)
{
	OP_SCOPED(op_map_release) struct op_map images = { 0 };
	const struct pp_listing *listing = annotation->listing;
	bool has_lines = annotation->profile->options.wants & PP_WANT_FRAME_LINES;

	if (!index_returns(annotation))
		return false;
	/* Only now, because a file's total includes the functions that are below it. */
	annotation->view.threshold = annotation->options->threshold;
	for (size_t i = 0; i < listing->rows.count; i++) {
		struct pp_row *row = listing->rows.items[i];

		if (has_lines && !add_function(annotation, row))
			return false;
		if (pp_reaches_threshold(listing, &row->self) &&
		    takes_file(annotation->options, row->at.file ?: "") &&
		    !add_to_image(annotation, &images, row))
			return false;
	}
	arrange_files(annotation);
	return true;
}

bool pp_annotation_create(struct pp_profile *profile, const struct pp_annotation_options *options,
			  struct pp_annotation **ret, struct op_error *err)
{
	OP_SCOPED(pp_drop_annotation)
	struct pp_annotation *annotation = calloc(1, sizeof(*annotation));
	struct pp_listing *listing;

	if (!annotation)
		return op_fail_memory(err);
	*annotation = (struct pp_annotation){
		.profile = profile,
		.options = options,
		.sources = { .profile = profile, .dirs = &options->dirs },
		.view = { .details = true, .global_percent = true, .filter = options->filter },
	};
	if (!pp_listing_create(profile, NULL, &annotation->view, &listing, err))
		return false;
	annotation->listing = listing;
	if (!fill(annotation))
		return op_fail_memory(err);
	*ret = op_take(annotation);
	return true;
}

void pp_annotation_destroy(struct pp_annotation *annotation)
{
	if (!annotation)
		return;
	for (size_t i = 0; i < annotation->all_lines.count; i++) {
		free(annotation->all_lines.items[i]->functions.items);
		free(annotation->all_lines.items[i]->inlined.items);
	}
	op_map_for_each(slot, &annotation->by_source)
		free(((struct pp_annotated_file *)slot->value)->lines.items);
	for (size_t i = 0; i < annotation->n_images; i++)
		free(annotation->images[i].functions.items);
	free(annotation->all_lines.items);
	free(annotation->files);
	free(annotation->images);
	op_map_release(&annotation->returns);
	op_map_release(&annotation->by_source);
	op_map_release(&annotation->by_line);
	op_map_release(&annotation->names);
	pp_source_files_release(&annotation->sources);
	pp_listing_destroy(annotation->listing);
	op_arena_release(&annotation->arena);
	free(annotation);
}
