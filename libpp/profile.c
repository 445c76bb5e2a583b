// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/profile.h"

#include <inttypes.h>
#include <string.h>

#include "libdb/calls.h"
#include "libdb/multiplex.h"
#include "libpp/jit.h"
#include "libpp/loader.h"
#include "libpp/shelf.h"
#include "libpp/slices.h"
#include "libpp/source.h"
#include "libutil/parallel.h"
#include "libutil/scoped.h"

#define PROGRESS_EVERY_SEGMENTS 64
#define BATCH_SEGMENTS 16
#define READING_THREADS 4

/* Those that only adding samples needs. */
static void release_indexes(struct pp_loader *loader)
{
	op_map_release(&loader->images.map);
	op_map_release(&loader->names.map);
	op_map_release(&loader->places.map);
	op_map_release(&loader->nodes.map);
	op_map_release(&loader->contexts.map);
	op_map_release(&loader->entries.map);
	op_map_release(&loader->slices.map);
	free(op_take(loader->recent));
}

static void release_loader(struct pp_loader *loader)
{
	release_indexes(loader);
	op_map_release(&loader->classes.map);
	free(loader->ratios);
}

static bool add_roots(struct pp_loader *loader)
{
	const struct odb_image truncated = { .path = "[truncated]" };
	const struct pp_node root = { .parent = ODB_NODE_ROOT, .place = PP_NO_INDEX };

	return pp_intern_image(loader, &truncated) == 0 &&
	       pp_intern_node(loader, root, true) == ODB_NODE_ROOT &&
	       pp_intern_node(loader, root, true) == ODB_NODE_TRUNCATED;
}

/* Which of two values is the last can only be told by their whole stacks. */
static bool needs_callers(const struct odb_segment *segment)
{
	for (size_t i = 1; i < segment->n_metrics; i++)
		for (size_t c = 0; c < segment->metrics[i].n_columns; c++)
			if (segment->metrics[i].columns[c].merge == ODB_MERGE_LAST)
				return true;
	return false;
}

static bool is_traced(const struct odb_segment *segment)
{
	for (size_t i = 1; i < segment->n_metrics; i++)
		if (odb_metric_is_traced(&segment->metrics[i]))
			return true;
	return false;
}

/* Each stack's weight is scaled, and rounded, on its own. */
static bool needs_all_rows(const struct odb_segment *segment)
{
	for (size_t i = 1; segment->has_sums && i < segment->n_metrics; i++)
		if (odb_multiplex_factor(segment, i) != 1)
			return true;
	return false;
}

static unsigned usual_flags(const struct pp_profile *profile)
{
	return profile->options.wants & PP_WANT_CALLERS ? ODB_READ_LINKS
							: ODB_READ_NO_CALLERS | ODB_READ_SUMS;
}

/* Those with which @segment should have been read. */
static unsigned fitting_flags(const struct odb_segment *segment, unsigned flags)
{
	if (needs_callers(segment) || is_traced(segment))
		return ODB_READ_LINKS;
	return needs_all_rows(segment) ? ODB_READ_NO_CALLERS : flags;
}

static bool load_segment(struct pp_loader *loader, size_t index, struct op_error *err)
{
	struct pp_profile *profile = loader->profile;
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	unsigned flags = usual_flags(profile);

	if (!pp_source_read(profile->source, index, flags, &segment, err))
		return false;
	/* What a traced function costs with its callees is the first thing to know of it. */
	if (segment && is_traced(segment))
		profile->options.wants |= PP_WANT_CALLERS;
	if (segment && fitting_flags(segment, flags) != flags) {
		flags = fitting_flags(segment, flags);
		odb_segment_destroy(op_take(segment));
		if (!pp_source_read(profile->source, index, flags, &segment, err))
			return false;
	}
	if (!segment)
		return true;
	op_debug(profile->options.notices, "read %s",
		 pp_source_segment_name(profile->source, index));
	if (segment->n_damaged)
		op_warn(profile->options.notices,
			"%s: %" PRIu64 " damaged parts were skipped, so some samples are missing",
			pp_source_segment_name(profile->source, index), segment->n_damaged);
	if (!pp_jit_resolve(profile->finder, segment, &loader->segment_repeats, err))
		return false;
	return pp_load_segment(loader, segment, !(flags & ODB_READ_NO_CALLERS)) ||
	       op_fail_memory(err);
}

/* One thread adds a batch of segments to the profile, while any others read the next. */
struct batch {
	struct pp_loader *loader;
	size_t first, end;
	unsigned flags;
	size_t n_skipped;
	bool failed;
	struct op_error *err;
};

static void load_batch(struct batch *batch)
{
	const struct pp_profile *profile = batch->loader->profile;
	struct op_error *err = batch->err;

	for (size_t i = batch->first; i < batch->end; i++) {
		if (i % PROGRESS_EVERY_SEGMENTS == PROGRESS_EVERY_SEGMENTS - 1)
			op_notify(profile->options.notices, OP_NOTICE_PROGRESS,
				  "reading sample file %zu of %zu", i + 1,
				  pp_source_count(profile->source));
		if (load_segment(batch->loader, i, err))
			continue;
		batch->failed = err->code == OP_ERR_MEMORY || err->os_errno == ENOMEM ||
				err->code == OP_ERR_PERMISSION;
		if (batch->failed)
			return;
		op_warn(profile->options.notices, "%s; its samples are left out", err->text);
		batch->n_skipped++;
	}
}

static void work_on_batch(void *context, size_t job)
{
	struct batch *batch = context;

	if (job)
		pp_source_read_ahead(batch->loader->profile->source, batch->end + job - 1,
				     batch->flags);
	else
		load_batch(batch);
}

static bool load_batches(struct batch *batch)
{
	const struct pp_profile *profile = batch->loader->profile;
	const size_t count = pp_source_count(profile->source);
	const size_t n_threads = pp_source_reads_ahead(profile->source) ? op_parallel_width() : 1;

	for (; batch->first < count && !batch->failed; batch->first = batch->end) {
		batch->end = OP_MIN(batch->first + BATCH_SEGMENTS, count);
		batch->flags = usual_flags(profile);
		op_parallel_for(
			OP_MIN(n_threads, READING_THREADS),
			1 + (n_threads > 1 ? OP_MIN(count - batch->end, BATCH_SEGMENTS) : 0),
			work_on_batch, batch);
	}
	return !batch->failed;
}

static bool load_segments(struct pp_loader *loader, struct op_error *err)
{
	struct pp_profile *profile = loader->profile;
	const struct pp_spec *spec = loader->spec;
	const struct op_notices *notices = profile->options.notices;
	const struct pp_coverage *coverage = pp_source_coverage(profile->source);
	struct batch batch = { loader, .err = err };

	if (!pp_slices_plan(loader))
		return op_fail_memory(err);
	if (!load_batches(&batch))
		return false;
	pp_report_losses(profile);
	if (batch.n_skipped && batch.n_skipped == pp_source_count(profile->source))
		return op_fail(err, OP_ERR_CORRUPT, "no sample file in %s can be read",
			       pp_source_name(profile->source));
	if (pp_range_is_set(&spec->range) && !coverage->n_taken)
		return pp_coverage_fail(coverage, &spec->range, err);
	if (pp_range_is_set(&spec->range))
		pp_coverage_report(coverage, &spec->range, notices);
	return true;
}

static bool load_samples(struct pp_profile *profile, const struct pp_spec *spec,
			 struct op_error *err)
{
	OP_SCOPED(release_loader) struct pp_loader loader = { .profile = profile, .spec = spec };

	if (!profile->finder &&
	    !image_finder_create(pp_source_search(profile->source), &profile->finder, err))
		return false;
	if (!add_roots(&loader))
		return op_fail_memory(err);
	if (!(pp_spec_value(spec, PP_TAG_FLEET) ? pp_load_remote : load_segments)(&loader, err))
		return false;
	if (!profile->n_entries)
		return pp_fail_empty(profile, spec, err);
	release_indexes(&loader);
	if (loader.has_flat_rows)
		pp_root_flat_entries(profile);
	if (!pp_slices_finish(profile) || !pp_order_stacks(profile) || !pp_finish_classes(&loader))
		return op_fail_memory(err);
	pp_report_scaling(profile);
	pp_report_states(profile);
	return true;
}

bool pp_profile_load(const struct pp_spec *spec, const struct pp_load_options *options,
		     struct pp_profile **ret, struct op_error *err)
{
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return op_fail_memory(err);
	profile->options = *options;
	profile->options.wants |= pp_hiding_wants(&options->hiding);
	if (!pp_source_open(spec, options->source, options->notices, &profile->source, err) ||
	    (options->shelf && !pp_shelf_attach(options->shelf, profile, spec, err)) ||
	    !load_samples(profile, spec, err)) {
		pp_advise_on_place(spec, err);
		return false;
	}
	if (options->shelf && (options->wants & PP_WANT_SYMBOLS))
		pp_shelf_lend(options->shelf, profile);
	if (!pp_symbolize(profile, err))
		return false;
	pp_jit_advise(profile);
	if (pp_hiding_wants(&options->hiding) && !pp_hide_frames(profile, err))
		return false;
	if (options->pool_jit && !pp_jit_pool(profile))
		return op_fail_memory(err);
	op_notify(options->notices, OP_NOTICE_PROGRESS, "%s", "");
	*ret = op_take(profile);
	return true;
}

void pp_profile_destroy(struct pp_profile *profile)
{
	if (!profile)
		return;
	if (profile->options.shelf)
		pp_shelf_collect(profile->options.shelf, profile);
	for (size_t i = 0; i < profile->n_images; i++)
		image_close(profile->images[i]->reader);
	image_finder_destroy(profile->finder);
	pp_source_close(profile->source);
	odb_segment_destroy(profile->remote.segment);
	op_arena_release(&profile->remote.arena);
	free(profile->classes);
	free(profile->images);
	free(profile->symbols);
	free(profile->frames);
	free(profile->places);
	free(profile->names);
	free(profile->nodes);
	free(profile->contexts);
	free(profile->entries);
	free(profile->arcs);
	free(profile->values);
	free(profile->ratios);
	free(profile->tallies);
	free(profile->slices);
	op_arena_release(&profile->arena);
	free(profile);
}

uint64_t pp_profile_tally(const struct pp_profile *profile, const char *name)
{
	for (size_t i = 0; i < profile->n_tallies; i++)
		if (!strcmp(profile->tallies[i].name, name))
			return profile->tallies[i].value;
	return 0;
}

const char *pp_symbol_name(struct pp_profile *profile, struct pp_symbol *symbol)
{
	bool is_code = symbol->kind == PP_SYMBOL_FUNCTION || symbol->kind == PP_SYMBOL_INLINED;

	if (!symbol->shown && is_code && profile->options.demangler) {
		OP_SCOPED(op_drop_memory)
		char *shown = pp_demangle(profile->options.demangler, symbol->name);

		symbol->shown = shown ? op_arena_text(&profile->arena, shown) : NULL;
	}
	if (!symbol->shown)
		symbol->shown = symbol->name;
	return symbol->shown;
}

/* "ns::f" also stands for "ns::f(int) const", which nobody likes to type. */
bool pp_symbol_is_among(struct pp_profile *profile, struct pp_symbol *symbol,
			const struct op_strings *names)
{
	for (size_t i = 0; i < names->count; i++) {
		const char *name = names->items[i], *shown = pp_symbol_name(profile, symbol);
		size_t len = strlen(name);

		if (!strcmp(name, symbol->name) ||
		    (!strncmp(name, shown, len) && (!shown[len] || shown[len] == '(')))
			return true;
	}
	return false;
}
