// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Names each distinct place once. Images do not depend on each other, so threads share them out. No
 * index, and no order of warnings, depends on which thread was quicker.
 */
#include <inttypes.h>
#include <string.h>

#include "libpp/binary.h"
#include "libpp/loader.h"
#include "libpp/naming.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/parallel.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define SLOW_IMAGE_BYTES (128 * OP_MIB)
#define PROGRESS_AFTER_NS (200 * OP_NS_PER_MS)

struct job {
	struct pp_naming naming;
	struct op_notices notices;
	struct op_strings warnings; /* Held back until all jobs are through. */
	bool done;
};

struct crew {
	struct job **jobs; /* Those with a binary to read, the longest first. */
	size_t n_jobs;
	uint64_t start_ns;
};

static void hold_warning(void *context, enum op_notice_level level, const char *text)
{
	struct job *job = context;

	if (level != OP_NOTICE_WARNING || !op_strings_add(&job->warnings, text))
		op_notify(job->naming.profile->options.notices, level, "%s", text);
}

static void run_job(void *context, size_t index)
{
	const struct crew *crew = context;
	struct job *job = crew->jobs[index];
	const struct pp_load_options *options = &job->naming.profile->options;
	const struct pp_image *image = job->naming.image;

	if (op_now_ns() - crew->start_ns > PROGRESS_AFTER_NS ||
	    ((options->wants & (PP_WANT_SYMBOL_LINES | PP_WANT_INLINES)) &&
	     image->record.binary.file_bytes > SLOW_IMAGE_BYTES))
		op_notify(options->notices, OP_NOTICE_PROGRESS,
			  "reading symbols, %zu of %zu: %.40s", index + 1, crew->n_jobs,
			  image->short_name);
	job->notices = (struct op_notices){ hold_warning, job };
	job->naming.notices = &job->notices;
	job->done = pp_naming_run(&job->naming);
}

static int compare_jobs(const void *left, const void *right)
{
	const struct pp_naming *a = &(*(struct job *const *)left)->naming;
	const struct pp_naming *b = &(*(struct job *const *)right)->naming;

	return OP_COMPARE(b->n_places, a->n_places) ?: OP_COMPARE(a->image->index, b->image->index);
}

static bool run_jobs(const struct pp_profile *profile, struct job *jobs)
{
	OP_SCOPED(op_drop_memory)
	struct job **long_jobs = calloc(profile->n_images, sizeof(*long_jobs));
	struct crew crew = { .jobs = long_jobs, .start_ns = op_now_ns() };

	if (!long_jobs)
		return false;
	for (size_t i = 0; i < profile->n_images; i++) {
		if (pp_naming_reads_binary(&jobs[i].naming))
			crew.jobs[crew.n_jobs++] = &jobs[i];
		else
			jobs[i].done = pp_naming_run(&jobs[i].naming);
	}
	op_sort(crew.jobs, crew.n_jobs, sizeof(*crew.jobs), compare_jobs);
	op_parallel_for(op_parallel_width(), crew.n_jobs, run_job, &crew);
	for (size_t i = 0; i < crew.n_jobs; i++)
		for (size_t w = 0; w < crew.jobs[i]->warnings.count; w++)
			op_warn(profile->options.notices, "%s", crew.jobs[i]->warnings.items[w]);
	return true;
}

static const char *keep_symbol_name(struct pp_profile *profile, const struct pp_symbol *symbol)
{
	return symbol->kind == PP_SYMBOL_STRIPPED ? op_arena_text(&profile->arena, symbol->name)
						  : symbol->name;
}

/* Moves a job's symbols and frames to the profile, which has room for them. */
static bool collect(struct pp_profile *profile, struct pp_naming *job)
{
	struct pp_symbol *copies = op_arena_array(&profile->arena, job->n_symbols, sizeof(*copies));

	if (!copies)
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

static bool make_room(struct pp_profile *profile, const struct job *jobs)
{
	size_t n_symbols = 0, n_frames = 0;

	for (size_t i = 0; i < profile->n_images; i++) {
		if (!jobs[i].done)
			return false;
		n_symbols += jobs[i].naming.n_symbols;
		n_frames += jobs[i].naming.n_frames;
	}
	profile->symbols = calloc(n_symbols + 1, sizeof(*profile->symbols));
	profile->frames = calloc(n_frames + 1, sizeof(*profile->frames));
	return profile->symbols && profile->frames;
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
		jobs[profile->places[i].image].naming.n_places++;
	for (size_t i = 0; i < profile->n_images; i++) {
		size_t count = jobs[i].naming.n_places;

		jobs[i].naming =
			(struct pp_naming){ profile, profile->images[i], .places = places };
		places += count;
	}
	for (size_t i = 0; i < profile->n_places; i++) {
		struct pp_naming *job = &jobs[profile->places[i].image].naming;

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
	bool ok;

	if (!jobs || !places || !name_images(profile))
		return op_fail_memory(err);
	share_out(profile, jobs, places);
	ok = run_jobs(profile, jobs) && make_room(profile, jobs);
	for (struct job *job = jobs; job < jobs + profile->n_images; job++) {
		ok = ok && collect(profile, &job->naming);
		pp_naming_release(&job->naming);
		op_strings_release(&job->warnings);
	}
	profile->truncated = profile->images[0]->rest;
	return (ok && label_namesakes(profile)) || op_fail_memory(err);
}
