// SPDX-License-Identifier: GPL-2.0-or-later
/* Names each distinct place once. Images do not depend on each other, so threads share them out. */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "libpp/binary.h"
#include "libpp/loader.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_THREADS 16
#define MAX_INLINE_DEPTH 128
#define SLOW_IMAGE_BYTES (128 * OP_MIB)
#define PROGRESS_AFTER_NS (200 * OP_NS_PER_MS)

/* The work on one image. Its symbols and frames move to the profile afterwards. */
struct job {
	struct pp_profile *profile;
	struct pp_image *image;
	struct pp_place **places; /* Ascending. */
	size_t n_places;
	struct pp_symbol **symbols;
	size_t n_symbols, symbols_capacity;
	struct pp_frame *frames;
	size_t n_frames, frames_capacity;
	struct op_map by_address;
	struct op_map by_name;
	struct op_arena arena;
	bool done;
};

struct crew {
	struct job **jobs; /* Those with a binary to read, the longest first. */
	size_t n_jobs;
	atomic_size_t next;
	uint64_t start_ns;
};

static bool wants(const struct job *job, unsigned what)
{
	return job->profile->options.wants & what;
}

static struct pp_symbol *add_symbol(struct job *job, struct pp_symbol value)
{
	struct pp_symbol *symbol = op_arena_array(&job->arena, 1, sizeof(*symbol));

	if (!symbol || !value.name ||
	    !op_reserve(job->symbols, job->symbols_capacity, job->n_symbols + 1))
		return NULL;
	*symbol = value;
	symbol->image = job->image;
	return job->symbols[job->n_symbols++] = symbol;
}

static struct pp_symbol *add_symbol_at(struct job *job, uint64_t key, struct pp_symbol value)
{
	struct pp_symbol *symbol = add_symbol(job, value);

	return symbol && op_map_add(&job->by_address, key, (uintptr_t)symbol) ? symbol : NULL;
}

static bool add_frame(struct job *job, struct pp_place *place, struct pp_frame frame)
{
	if (!frame.symbol || !op_reserve(job->frames, job->frames_capacity, job->n_frames + 1))
		return false;
	if (!place->n_frames++)
		place->first_frame = job->n_frames;
	job->frames[job->n_frames++] = frame;
	return true;
}

/* What another machine has found out about @place, or NULL if the binary is to be asked. */
static const struct pp_known_place *known_of(const struct job *job, const struct pp_place *place)
{
	return job->profile->remote.segment ? &job->profile->remote.places[place->detail] : NULL;
}

/* A call may be the last instruction of its function, line or inlined range. */
static uint64_t lookup_offset(const struct pp_place *place)
{
	return place->offset - (place->is_return && place->offset);
}

static uint64_t lookup_address(const struct job *job, const struct pp_place *place)
{
	const struct pp_known_place *known = known_of(job, place);

	return known ? known->address : image_address(job->image->reader, lookup_offset(place));
}

static struct pp_symbol *function_at(struct job *job, const struct pp_place *place)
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
	/* For one build, two machines may have found other names, and a kernel's other addresses.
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
static size_t find_locations(const struct job *job, const struct pp_place *place,
			     struct image_location out[static MAX_INLINE_DEPTH])
{
	const struct pp_known_place *known = known_of(job, place);
	const size_t capacity = wants(job, PP_WANT_INLINES) ? MAX_INLINE_DEPTH : 1;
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
static struct pp_symbol *inlined_function(struct job *job, const struct image_location *location,
					  uint64_t address)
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

static bool name_code(struct job *job, struct pp_place *place)
{
	struct image_location locations[MAX_INLINE_DEPTH];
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

static bool index_functions(struct job *job)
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
static bool name_other(struct job *job, struct pp_place *place)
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

static bool reads_binary(const struct job *job)
{
	return job->n_places && wants(job, PP_WANT_SYMBOLS) && pp_has_binary(&job->image->record);
}

static bool open_binary(struct job *job)
{
	struct pp_image *image = job->image;

	return (image->reader || job->profile->remote.segment ||
		pp_open_binary(job->profile->finder, &image->record, &image->reader)) &&
	       (!wants(job, PP_WANT_INLINES) || index_functions(job));
}

static int compare_places(const void *left, const void *right)
{
	const struct pp_place *a = *(struct pp_place *const *)left;
	const struct pp_place *b = *(struct pp_place *const *)right;

	return OP_COMPARE(a->offset, b->offset) ?: OP_COMPARE(a->detail, b->detail) ?:
		       OP_COMPARE(b->is_return, a->is_return);
}

static bool run_job(struct job *job)
{
	struct pp_image *image = job->image;

	op_sort(job->places, job->n_places, sizeof(*job->places), compare_places);
	image->rest =
		add_symbol(job, (struct pp_symbol){ .kind = PP_SYMBOL_REST, .name = image->name });
	if (!image->rest || (reads_binary(job) && !open_binary(job)))
		return false;
	for (size_t i = 0; i < job->n_places; i++)
		if (!(reads_binary(job) ? name_code : name_other)(job, job->places[i]))
			return false;
	return true;
}

static void *work(void *context)
{
	struct crew *crew = context;

	for (size_t i; (i = atomic_fetch_add(&crew->next, 1)) < crew->n_jobs;) {
		struct job *job = crew->jobs[i];

		if (op_now_ns() - crew->start_ns > PROGRESS_AFTER_NS ||
		    (wants(job, PP_WANT_SYMBOL_LINES | PP_WANT_INLINES) &&
		     job->image->record.binary.file_bytes > SLOW_IMAGE_BYTES))
			op_notify(job->profile->options.notices, OP_NOTICE_PROGRESS,
				  "reading symbols, %zu of %zu: %.40s", i + 1, crew->n_jobs,
				  job->image->short_name);
		job->done = run_job(job);
	}
	return NULL;
}

static int compare_jobs(const void *left, const void *right)
{
	const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;

	return OP_COMPARE(b->n_places, a->n_places) ?: OP_COMPARE(a->image->index, b->image->index);
}

static bool run_jobs(struct job *jobs, size_t count)
{
	OP_SCOPED(op_drop_memory) struct job **long_jobs = calloc(count, sizeof(*long_jobs));
	struct crew crew = { .jobs = long_jobs, .start_ns = op_now_ns() };
	pthread_t threads[MAX_THREADS];
	size_t n_threads = 0, n_cpus = 1;
	cpu_set_t cpus;

	if (!long_jobs)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (reads_binary(&jobs[i]))
			crew.jobs[crew.n_jobs++] = &jobs[i];
		else
			jobs[i].done = run_job(&jobs[i]);
	}
	op_sort(crew.jobs, crew.n_jobs, sizeof(*crew.jobs), compare_jobs);
	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		n_cpus = OP_MIN(CPU_COUNT(&cpus), MAX_THREADS);
	while (n_threads + 1 < OP_MIN(n_cpus, crew.n_jobs) &&
	       !pthread_create(&threads[n_threads], NULL, work, &crew))
		n_threads++;
	work(&crew);
	while (n_threads)
		pthread_join(threads[--n_threads], NULL);
	return true;
}

static const char *keep_symbol_name(struct pp_profile *profile, const struct pp_symbol *symbol)
{
	return symbol->kind == PP_SYMBOL_STRIPPED ? op_arena_text(&profile->arena, symbol->name)
						  : symbol->name;
}

/* In the order of the images, so that no index depends on which thread was quicker. */
static bool collect(struct job *job, size_t *symbols_capacity, size_t *frames_capacity)
{
	struct pp_profile *profile = job->profile;
	struct pp_symbol *copies = op_arena_array(&profile->arena, job->n_symbols, sizeof(*copies));

	if (!job->done || !copies ||
	    !op_reserve(profile->symbols, *symbols_capacity, profile->n_symbols + job->n_symbols) ||
	    !op_reserve(profile->frames, *frames_capacity, profile->n_frames + job->n_frames))
		return false;
	for (size_t i = 0; i < job->n_symbols; i++) {
		job->symbols[i]->index = profile->n_symbols;
		copies[i] = *job->symbols[i];
		copies[i].name = keep_symbol_name(profile, &copies[i]);
		if (!copies[i].name)
			return false;
		profile->symbols[profile->n_symbols++] = &copies[i];
	}
	job->image->rest = copies;
	for (size_t i = 0; i < job->n_places; i++)
		job->places[i]->first_frame += profile->n_frames;
	for (size_t i = 0; i < job->n_frames; i++) {
		job->frames[i].symbol = profile->symbols[job->frames[i].symbol->index];
		profile->frames[profile->n_frames++] = job->frames[i];
	}
	if (job->n_places && pp_is_hidden_kernel(&job->image->record))
		op_warn(profile->options.notices,
			"the kernel's samples have no names because its addresses were hidden; "
			"record as root, or after \"sysctl kernel.kptr_restrict=0 "
			"kernel.perf_event_paranoid=1\"");
	return true;
}

static bool name_image(struct pp_profile *profile, struct pp_image *image, bool has_twin)
{
	const struct odb_image *record = &image->record;
	char id[OP_ID_TEXT_BYTES];

	image->name = *record->path ? record->path : "[unknown]";
	if (record->kind == ODB_IMAGE_ANONYMOUS)
		image->name = op_arena_printf(
			&profile->arena, "%s (tgid:%" PRIu32 " range:0x%" PRIx64 "-0x%" PRIx64 ")",
			image->name, record->tgid, record->start, record->end);
	else if (has_twin && !pp_image_is_jit(image))
		image->name = op_arena_printf(&profile->arena, PP_BUILD_NAME_FORMAT, image->name,
					      op_id_format(&record->binary.id, id));
	if (!image->name)
		return false;
	image->short_name = *op_base_name(image->name) ? op_base_name(image->name) : image->name;
	return true;
}

static bool name_images(struct pp_profile *profile)
{
	OP_SCOPED(op_map_release) struct op_map by_path = { 0 };

	for (size_t i = 0; i < profile->n_images; i++) {
		const struct odb_image *record = &profile->images[i]->record;

		if (record->binary.id.kind != OP_ID_NONE &&
		    !op_map_add(&by_path, op_hash_text(0, record->path), i + 1))
			return false;
	}
	for (size_t i = 0; i < profile->n_images; i++) {
		struct pp_image *image = profile->images[i];
		struct op_map_probe probe =
			op_map_probe(&by_path, op_hash_text(0, image->record.path));
		uintptr_t first = op_map_next(&probe), second = first ? op_map_next(&probe) : 0;

		if (!name_image(profile, image,
				second && image->record.binary.id.kind != OP_ID_NONE))
			return false;
	}
	return true;
}

static void share_out(struct pp_profile *profile, struct job *jobs, struct pp_place **places)
{
	for (size_t i = 0; i < profile->n_places; i++)
		jobs[profile->places[i].image].n_places++;
	for (size_t i = 0; i < profile->n_images; i++) {
		size_t count = jobs[i].n_places;

		jobs[i] = (struct job){ profile, profile->images[i], .places = places };
		places += count;
	}
	for (size_t i = 0; i < profile->n_places; i++) {
		struct job *job = &jobs[profile->places[i].image];

		job->places[job->n_places++] = &profile->places[i];
	}
}

static bool add_label(struct pp_profile *profile, struct pp_symbol *symbol)
{
	if (!symbol->label)
		symbol->label =
			op_arena_printf(&profile->arena, "%s (%s:%" PRIu32 ")", symbol->name,
					op_base_name(symbol->file), symbol->line);
	return symbol->label;
}

/* A script has many functions called "anonymous" or "new", all in one image. */
static bool label_namesakes(struct pp_profile *profile)
{
	OP_SCOPED(op_map_release) struct op_map firsts = { 0 };

	for (size_t i = 0; i < profile->n_symbols; i++) {
		struct pp_symbol *symbol = profile->symbols[i], *first;
		uint64_t key;

		if (symbol->kind != PP_SYMBOL_NAMED || !symbol->file)
			continue;
		key = op_hash_text(0, symbol->name);
		first = op_map_get_pointer(&firsts, key);
		if (first ? !add_label(profile, first) || !add_label(profile, symbol)
			  : !op_map_add(&firsts, key, (uintptr_t)symbol))
			return false;
	}
	return true;
}

bool pp_symbolize(struct pp_profile *profile, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct job *jobs = calloc(profile->n_images, sizeof(*jobs));
	OP_SCOPED(op_drop_memory)
	struct pp_place **places = calloc(profile->n_places, sizeof(*places));
	size_t symbols_capacity = 0, frames_capacity = 0;
	bool ok;

	if (!jobs || !places || !name_images(profile))
		return op_fail_memory(err);
	share_out(profile, jobs, places);
	ok = run_jobs(jobs, profile->n_images);
	for (struct job *job = jobs; job < jobs + profile->n_images; job++) {
		ok = ok && collect(job, &symbols_capacity, &frames_capacity);
		free(job->symbols);
		free(job->frames);
		op_map_release(&job->by_address);
		op_map_release(&job->by_name);
		op_arena_release(&job->arena);
	}
	profile->truncated = profile->images[0]->rest;
	return (ok && label_namesakes(profile)) || op_fail_memory(err);
}
