// SPDX-License-Identifier: GPL-2.0-or-later
/* The page's pictures of memory. viewer/memory.js gives their types. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "libpp/html_parts.h"
#include "libpp/memory_pictures.h"
#include "libpp/places.h"
#include "libutil/escape.h"
#include "libutil/parallel.h"
#include "libutil/scoped.h"

#define CURVE_POINTS 16384
/* For each of the two kinds of bands. It makes a page of some megabytes. */
#define MAX_BARS 300000
#define MAX_SNAPSHOTS 8

/* What the timeline is replayed for. */
enum study {
	AT_THE_PEAK,
	BY_SIZE,
	BY_STACK,
	N_STUDIES,
};

struct builder {
	struct pp_page *page;
	struct op_buffer *json;
	const struct pp_memory_view *view;
	struct pp_spec spec; /* Borrows the report's lists. */
	struct op_notices shortages;
	struct pp_profile *profile;
	unsigned resources;
	struct pp_block_log log;
	bool *is_wrapper;
	bool *is_used; /* By node. */
	struct pp_heap_map peak_maps[ODB_N_RESOURCES];
	struct pp_lifetimes by_size[ODB_N_RESOURCES], by_stack[ODB_N_RESOURCES];
	bool studied[N_STUDIES];
	struct op_error errors[N_STUDIES];
	struct op_buffer text;
};

static void release_builder(struct builder *builder)
{
	pp_heap_maps_release(&builder->peak_maps);
	pp_lifetimes_release(&builder->by_size);
	pp_lifetimes_release(&builder->by_stack);
	pp_block_log_close(&builder->log);
	pp_profile_destroy(builder->profile);
	free(builder->is_wrapper);
	free(builder->is_used);
	op_buffer_release(&builder->text);
}

static void separate(struct op_buffer *json)
{
	if (json->len && !strchr("[{:", json->bytes[json->len - 1]))
		op_buffer_add_text(json, ",");
}

static void put_number(struct builder *builder, uint64_t number)
{
	op_buffer_add_uleb(&builder->page->numbers, number);
}

/* Takes @builder->text. */
static void put_text(struct builder *builder, const char *member)
{
	separate(builder->json);
	op_buffer_printf(builder->json, "\"%s\":", member);
	op_add_json(builder->json, op_buffer_text(&builder->text));
	builder->json->failed |= builder->text.failed;
	builder->text.len = 0;
}

/* Takes @builder->text as its title. */
static void put_picture(struct builder *builder, enum odb_resource resource,
			struct pp_drawing *drawing)
{
	separate(builder->json);
	op_buffer_printf(builder->json, "{\"resource\":\"%s\"", pp_resource_words(resource)->title);
	put_text(builder, "title");
	pp_drawing_finish(drawing, false, &builder->text);
	put_text(builder, "svg");
	op_buffer_add_text(builder->json, "}");
}

static bool add_sizes(struct builder *builder)
{
	op_buffer_add_text(builder->json, "\"sizes\":[");
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		OP_SCOPED(pp_allocations_release) struct pp_allocations all = { 0 };
		OP_SCOPED(pp_drawing_release) struct pp_drawing drawing = { 0 };

		if (!(builder->resources >> resource & 1) || resource == ODB_RESOURCE_DESCRIPTOR)
			continue;
		if (!pp_allocations_gather(&all, builder->profile, resource))
			return false;
		pp_draw_sizes(&drawing, &all);
		put_picture(builder, resource, &drawing);
	}
	op_buffer_add_text(builder->json, "]");
	return true;
}

static void run_study(void *context, size_t study)
{
	struct builder *builder = context;
	struct pp_block_log log = builder->log;
	struct op_error *err = &builder->errors[study];
	const struct pp_lifetime_options options = { study == BY_STACK,	    builder->view->start_ns,
						     builder->view->end_ns, builder->is_wrapper,
						     CURVE_POINTS,	    MAX_BARS };

	if (study == AT_THE_PEAK)
		builder->studied[study] = pp_heap_maps_build(builder->peak_maps, &log, 0, err);
	else
		builder->studied[study] =
			pp_lifetimes_build(study == BY_STACK ? builder->by_stack : builder->by_size,
					   &log, &options, err);
}

static bool study_timeline(struct builder *builder, struct op_error *err)
{
	builder->is_wrapper = pp_find_wrappers(builder->profile, &builder->view->wrappers);
	builder->is_used = calloc(builder->log.segment->n_nodes, sizeof(*builder->is_used));
	if (!builder->is_wrapper || !builder->is_used)
		return op_fail_memory(err);
	/* They are about equally long, so that even on two CPUs none should wait for its turn. */
	op_parallel_for(op_parallel_width() > 1 ? N_STUDIES : 1, N_STUDIES, run_study, builder);
	for (size_t study = 0; study < N_STUDIES; study++) {
		if (!builder->studied[study]) {
			*err = builder->errors[study];
			return false;
		}
	}
	return true;
}

static void put_maps(struct builder *builder, const struct pp_heap_map maps[static ODB_N_RESOURCES])
{
	for (enum odb_resource resource = 0; resource < ODB_RESOURCE_DESCRIPTOR; resource++) {
		OP_SCOPED(pp_drawing_release) struct pp_drawing drawing = { 0 };

		if (!(builder->resources >> resource & 1) || !maps[resource].n_blocks)
			continue;
		pp_draw_heap_map(&drawing, &maps[resource]);
		drawing.height += 10;
		pp_add_process(&drawing.text, &builder->log);
		pp_draw_line_of_text(&drawing, PP_PEN_FAINT);
		pp_add_moment(&builder->text, &maps[resource]);
		put_picture(builder, resource, &drawing);
	}
}

static bool add_maps(struct builder *builder, struct op_error *err)
{
	size_t count = builder->log.n_snapshots;

	op_buffer_add_text(builder->json, ",\"maps\":[");
	put_maps(builder, builder->peak_maps);
	for (size_t i = count - OP_MIN(count, MAX_SNAPSHOTS); i < count; i++) {
		OP_SCOPED(pp_heap_maps_release) struct pp_heap_map maps[ODB_N_RESOURCES] = { 0 };

		if (!pp_heap_maps_build(maps, &builder->log, i + 1, err))
			return false;
		put_maps(builder, maps);
	}
	op_buffer_add_text(builder->json, "]");
	return true;
}

static void put_band(struct builder *builder, const struct pp_lifetimes *lifetimes,
		     const struct pp_band *band)
{
	struct pp_bar last = { 0 };

	separate(builder->json);
	op_buffer_printf(builder->json,
			 "{\"blocks\":%" PRIu64 ",\"rows\":%" PRIu32 ",\"rowStep\":%" PRIu32
			 ",\"height\":%.0f,\"bars\":%zu",
			 band->n_blocks, band->n_rows, band->row_step, band->height, band->n_bars);
	pp_add_band_label(&builder->text, lifetimes, band, &builder->log, builder->is_wrapper);
	put_text(builder, "label");
	op_buffer_add_text(builder->json, "}");
	for (const struct pp_bar *bar = band->bars; bar < band->bars + band->n_bars;
	     last = *bar++) {
		uint64_t step = bar->address - last.address;

		put_number(builder, bar->row - last.row);
		put_number(builder, bar->start_ns - (bar->row == last.row ? last.start_ns : 0));
		put_number(builder, bar->end_ns - bar->start_ns);
		put_number(builder, (bar->count * 2 + bar->is_freed) * PP_N_COLOURS +
					    lifetimes->colours[bar->from]);
		put_number(builder, bar->bytes);
		put_number(builder, step << 1 ^ -(step >> 63));
		put_number(builder, bar->from);
		put_number(builder, bar->to);
		builder->is_used[bar->from] = builder->is_used[bar->to] = true;
	}
}

static void put_lifetimes(struct builder *builder, const struct pp_lifetimes *lifetimes,
			  bool by_stack)
{
	const struct pp_resource_words *words = pp_resource_words(lifetimes->resource);
	struct op_buffer *json = builder->json;

	separate(json);
	op_buffer_printf(
		json,
		"{\"resource\":\"%s\",\"noun\":\"%s\",\"freed\":\"%s\",\"hasBytes\":%s,\"byStack\":%s,"
		"\"isAbridged\":%s,\"start\":%" PRIu64 ",\"end\":%" PRIu64
		",\"points\":%zu,\"allocators\":[",
		words->title, words->block, words->freed,
		lifetimes->resource == ODB_RESOURCE_DESCRIPTOR ? "false" : "true",
		by_stack ? "true" : "false", lifetimes->is_abridged ? "true" : "false",
		lifetimes->start_ns, lifetimes->end_ns, lifetimes->n_points);
	for (size_t i = 0; i < OP_COUNT(lifetimes->coloured) && lifetimes->coloured[i]; i++) {
		separate(json);
		op_add_json(json, pp_symbol_name(builder->profile, lifetimes->coloured[i]));
	}
	for (size_t i = 0; i < lifetimes->n_points; i++)
		put_number(builder, lifetimes->curve[i]);
	op_buffer_add_text(json, "],\"bands\":[");
	for (size_t b = 0; b < lifetimes->n_bands; b++)
		put_band(builder, lifetimes, &lifetimes->bands[b]);
	op_buffer_add_text(json, "]}");
}

static void add_lifetimes(struct builder *builder, bool by_stack)
{
	const struct pp_lifetimes *all = by_stack ? builder->by_stack : builder->by_size;

	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
		if (builder->resources >> resource & 1 && all[resource].n_blocks)
			put_lifetimes(builder, &all[resource], by_stack);
}

/* Returns its number, from 1; 0 for want of memory. */
static uintptr_t put_place(struct builder *builder, struct op_map *numbers, uint32_t place)
{
	struct pp_profile *profile = builder->profile;
	uintptr_t number = op_map_get(numbers, place);

	if (number || !op_map_add(numbers, place, numbers->count + 1))
		return number;
	separate(builder->json);
	op_buffer_add_text(builder->json, "[");
	for (size_t i = 0; i < profile->places[place].n_frames; i++) {
		const struct pp_frame *frame = pp_place_frame(profile, place) - i;

		separate(builder->json);
		op_buffer_printf(builder->json, "{\"isWrapper\":%s",
				 builder->is_wrapper[frame->symbol->index] ? "true" : "false");
		op_buffer_add_text(&builder->text, pp_symbol_name(profile, frame->symbol));
		put_text(builder, "name");
		pp_add_frame_line(&builder->text, frame, false);
		if (!builder->text.len && frame->symbol->kind != PP_SYMBOL_NAMED)
			op_buffer_add_text(&builder->text, frame->symbol->image->short_name);
		put_text(builder, "where");
		op_buffer_add_text(builder->json, "}");
	}
	op_buffer_add_text(builder->json, "]");
	return numbers->count;
}

/* A node that no bar leads to has a parent and a place of 0. */
static bool add_stacks(struct builder *builder)
{
	const struct odb_segment *segment = builder->log.segment;
	OP_SCOPED(op_map_release) struct op_map numbers = { 0 };

	for (size_t i = segment->n_nodes; i-- > ODB_FIRST_NODE;)
		builder->is_used[segment->nodes[i].parent] |= builder->is_used[i];
	op_buffer_printf(builder->json, ",\"nodes\":%zu,\"places\":[", segment->n_nodes);
	for (size_t i = ODB_FIRST_NODE; i < segment->n_nodes; i++) {
		uint32_t place = builder->is_used[i] ? pp_find_place(&builder->log.places, segment,
								     &segment->nodes[i])
						     : PP_NO_PLACE;
		uintptr_t number = place == PP_NO_PLACE ? 0 : put_place(builder, &numbers, place);

		if (place != PP_NO_PLACE && !number)
			return false;
		put_number(builder, builder->is_used[i] ? i - segment->nodes[i].parent : 0);
		put_number(builder, number);
	}
	op_buffer_add_text(builder->json, "]");
	return true;
}

static bool add_timeline(struct builder *builder, struct op_error *err)
{
	op_buffer_printf(builder->json, ",\"timeline\":{\"offset\":%zu,\"colours\":[",
			 builder->page->numbers.len);
	for (size_t i = 0; i < PP_N_COLOURS; i++)
		op_buffer_printf(builder->json, "%s\"%s\"", i ? "," : "", pp_colours[i]);
	op_buffer_add_text(builder->json, "],\"pictures\":[");
	add_lifetimes(builder, false);
	add_lifetimes(builder, true);
	op_buffer_add_text(builder->json, "]");
	pp_add_process(&builder->text, &builder->log);
	put_text(builder, "process");
	if (!add_stacks(builder))
		return op_fail_memory(err);
	op_buffer_add_text(builder->json, "}");
	return true;
}

/* A second loading has nothing new to say, unless it runs short. */
static void pass_on_shortage(void *notices, enum op_notice_level level, const char *text)
{
	if (level == OP_NOTICE_WARNING &&
	    (strstr(text, "out of memory") || strstr(text, strerror(ENOMEM))))
		op_warn(notices, "%s", text);
}

/* The page's own profile lacks the minor metrics, and may have been narrowed to one event. */
static bool load(struct builder *builder, const struct pp_report *report, struct op_error *err)
{
	struct pp_load_options options = report->profile->options;

	builder->spec = *report->spec;
	builder->spec.items[PP_TAG_EVENT] = (struct op_strings){ 0 };
	options.wants |= PP_WANT_ALLOCATIONS;
	options.hiding = (struct pp_hiding){ 0 };
	options.slicing = (struct pp_slicing){ 0 };
	builder->shortages = (struct op_notices){ pass_on_shortage, (void *)options.notices };
	options.notices = &builder->shortages;
	if (!pp_profile_load(&builder->spec, &options, &builder->profile, err))
		return false;
	builder->profile->options.notices = report->profile->options.notices;
	builder->resources = pp_profile_resources(builder->profile) &
			     (builder->view->resources ?: ODB_ALL_RESOURCES);
	return pp_block_log_open(&builder->log, builder->profile, &builder->spec,
				 builder->view->pid, err);
}

bool pp_page_add_memory(struct pp_page *page, const struct pp_report *report, struct op_error *err)
{
	static const struct pp_memory_view defaults;
	OP_SCOPED(release_builder)
	struct builder builder = { page, &page->json, .view = report->memory ?: &defaults };

	if (!pp_profile_resources(report->profile))
		return true;
	if (!load(&builder, report, err) ||
	    (builder.log.timeline.n_chunks && !study_timeline(&builder, err)))
		return false;
	op_buffer_add_text(&page->json, ",\"memory\":{");
	if (!add_sizes(&builder))
		return op_fail_memory(err);
	if (!add_maps(&builder, err) ||
	    (builder.log.timeline.n_chunks && !add_timeline(&builder, err)))
		return false;
	op_buffer_add_text(&page->json, "}");
	return true;
}
