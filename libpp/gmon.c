// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A histogram's bin has 16 bits, but gprof adds up records that cover the same range, and takes any
 * number of ranges that do not overlap. So a bin that overflows gets records of its own.
 */
#include "libpp/gmon.h"

#include <inttypes.h>
#include <string.h>

#include "libdb/calls.h"
#include "libimage/code.h"
#include "libpp/listing.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define GMON_VERSION 1
#define GMON_SPARE_BYTES 12
#define TAG_HISTOGRAM 0
#define TAG_ARC 1
#define UNIT_NAME_BYTES 15
/* The finest that gprof can tell apart. */
#define BIN_BYTES 2
/* A wider gap between samples starts a new histogram. */
#define MAX_GAP_BYTES OP_MIB
#define MAX_NAMED_IMAGES 8

struct bin {
	uint64_t address;
	uint64_t count;
};

struct gmon {
	struct pp_profile *profile;
	const struct pp_image *image;
	struct image_target target;
	struct op_buffer *out;
	struct bin *bins;
	size_t n_bins, capacity;
	uint64_t scale; /* Samples for each one that is written. */
};

static void release_gmon(struct gmon *gmon)
{
	free(gmon->bins);
}

static void put(const struct gmon *gmon, uint64_t value, size_t len)
{
	op_buffer_add_number(gmon->out, value, len, gmon->target.big_endian);
}

enum presence {
	ABSENT,
	AS_DEPENDENT,
	AS_PROGRAM
};

static bool fail_ambiguous(const struct pp_profile *profile, const uint8_t *presence,
			   enum presence best, size_t count, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };

	for (size_t i = 0, n_named = 0; i < profile->n_images && n_named < MAX_NAMED_IMAGES; i++)
		if (presence[i] == best)
			op_buffer_printf(&names, "%s%.100s", n_named++ ? ", " : "",
					 profile->images[i]->name);
	return op_fail(err, OP_ERR_INVALID,
		       "gprof takes one binary, but %zu have samples; name one, as in "
		       "\"opgprof ./program\" or \"opgprof lib-image:./library.so\": %s%s",
		       count, op_buffer_text(&names), count > MAX_NAMED_IMAGES ? "..." : "");
}

/* The regions of one process's JIT code are images of one object. */
static bool is_chosen(const struct gmon *gmon, const struct pp_image *image)
{
	return image == gmon->image ||
	       (gmon->image && pp_image_is_jit(image) &&
		op_id_equal(&image->record.binary.id, &gmon->image->record.binary.id));
}

static bool choose_image(struct gmon *gmon, struct op_error *err)
{
	const struct pp_profile *profile = gmon->profile;
	OP_SCOPED(op_drop_memory) uint8_t *presence = calloc(profile->n_images, 1);
	enum presence best = AS_DEPENDENT;
	size_t count = 0;

	if (!presence)
		return op_fail_memory(err);
	for (size_t i = 0; i < profile->n_entries; i++) {
		uint32_t image = profile->places[profile->entries[i].place].image;
		uint32_t program = profile->contexts[profile->entries[i].context].program;

		/* In the midst of an exec, a kernel sample has no program. */
		if (program == image || (!program && !profile->images[image]->is_kernel))
			best = presence[image] = AS_PROGRAM;
		else if (presence[image] == ABSENT)
			presence[image] = AS_DEPENDENT;
	}
	for (size_t i = 0; i < profile->n_images; i++) {
		if (presence[i] == best && !is_chosen(gmon, profile->images[i])) {
			gmon->image = profile->images[i];
			count++;
		}
	}
	if (count != 1)
		return fail_ambiguous(profile, presence, best, count, err);
	if (!gmon->image->reader || !image_target(gmon->image->reader, &gmon->target))
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "gprof needs the binary %s, which is not at hand; use --image-path",
			       gmon->image->name);
	return true;
}

/* gprof has no names for these, and would credit them to the function before. */
static bool is_stub(const struct pp_symbol *symbol)
{
	return op_ends_with(symbol->name, "@plt");
}

/* gprof passes over a local name with any suffix but these, such as "f.isra.0" or "f.cold". */
static bool is_overlooked(const char *name)
{
	while ((name = strchr(name, '.'))) {
		size_t digits;

		name = op_after_prefix(name, ".clone.") ?: op_after_prefix(name, ".constprop.") ?: name + 1;
		digits = strspn(name, "0123456789");
		if (!digits || (name[digits] && name[digits] != '.'))
			return true;
	}
	return false;
}

/* Samples that gprof will not show under their own name. */
struct strays {
	uint64_t n_in_stubs, n_unnamed, n_overlooked;
	const char *overlooked;
};

static void note_stray(struct strays *strays, const struct pp_symbol *symbol, uint64_t count)
{
	if (symbol->kind != PP_SYMBOL_FUNCTION) {
		strays->n_unnamed += count;
	} else if (is_stub(symbol)) {
		strays->n_in_stubs += count;
	} else if (is_overlooked(symbol->name)) {
		strays->n_overlooked += count;
		strays->overlooked = strays->overlooked ?: symbol->name;
	}
}

static void warn_of_strays(const struct gmon *gmon, const struct strays *strays)
{
	const struct op_notices *notices = gmon->profile->options.notices;

	if (strays->n_in_stubs)
		op_inform(notices,
			  "%" PRIu64 " samples in PLT stubs are left out: gprof cannot name them",
			  strays->n_in_stubs);
	if (strays->n_unnamed)
		op_warn(notices,
			"%" PRIu64
			" samples are in code without a symbol; give gprof an unstripped "
			"%s, or it will credit them to other functions",
			strays->n_unnamed, gmon->image->short_name);
	if (strays->overlooked)
		op_warn(notices,
			"gprof may credit %" PRIu64
			" samples to the wrong function, because it passes "
			"over names such as %.200s; use \"gprof -S\" as \"man opgprof\" shows",
			strays->n_overlooked, strays->overlooked);
}

static bool add_bins(struct gmon *gmon, const struct pp_row *row)
{
	const struct pp_symbol *symbol = row->at.symbol;
	/* To gprof, a bin that two functions share is all the second's. */
	uint64_t end = (symbol->address + symbol->size) / BIN_BYTES * BIN_BYTES;

	if (!op_reserve(gmon->bins, gmon->capacity, gmon->n_bins + row->parts.count))
		return false;
	for (size_t i = 0; i < row->parts.count; i++) {
		const struct pp_row *part = row->parts.items[i];
		uint64_t address = part->at.address / BIN_BYTES * BIN_BYTES;

		if (address >= end && end > symbol->address)
			address = end - BIN_BYTES;
		gmon->bins[gmon->n_bins++] = (struct bin){ address, part->self.now->count };
	}
	return true;
}

static int compare_bins(const void *left, const void *right)
{
	return OP_COMPARE(((const struct bin *)left)->address,
			  ((const struct bin *)right)->address);
}

static void merge_bins(struct gmon *gmon)
{
	size_t n_kept = 0;

	op_sort(gmon->bins, gmon->n_bins, sizeof(*gmon->bins), compare_bins);
	for (size_t i = 0; i < gmon->n_bins; i++) {
		if (n_kept && gmon->bins[n_kept - 1].address == gmon->bins[i].address)
			gmon->bins[n_kept - 1].count += gmon->bins[i].count;
		else
			gmon->bins[n_kept++] = gmon->bins[i];
	}
	gmon->n_bins = n_kept;
}

/* gprof keeps a bin's sum in an int. Neither a bin nor an arc has more than all samples. */
static void choose_scale(struct gmon *gmon)
{
	const struct pp_class *class = gmon->profile->classes;

	/* Times are in microseconds at best, because each 65,535 units take a histogram. */
	gmon->scale = class->is_traced ? 1000 : 1;
	while (pp_class_count(class, class->totals[0]) / gmon->scale >= INT32_MAX)
		gmon->scale *= 1000;
	if (gmon->scale > 1 && !class->is_traced)
		op_warn(gmon->profile->options.notices,
			"the counts are too large for gprof, so they are in units of %" PRIu64,
			gmon->scale);
}

static bool fill_bins(struct gmon *gmon, double threshold, struct op_error *err)
{
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;
	const struct pp_view view = { .details = true };
	struct strays strays = { 0 };
	uint64_t whole = 0;

	if (!pp_listing_create(gmon->profile, NULL, &view, &listing, err))
		return false;
	for (size_t i = 0; i < listing->rows.count; i++)
		if (is_chosen(gmon, listing->rows.items[i]->at.symbol->image))
			whole += listing->rows.items[i]->self.now->value;
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *row = listing->rows.items[i];
		const struct pp_cell *cell = row->self.now;

		if (!is_chosen(gmon, row->at.symbol->image) ||
		    pp_percent(cell->value, whole) < threshold)
			continue;
		note_stray(&strays, row->at.symbol, cell->count);
		if (!is_stub(row->at.symbol) && !add_bins(gmon, row))
			return op_fail_memory(err);
	}
	warn_of_strays(gmon, &strays);
	merge_bins(gmon);
	return true;
}

static uint64_t scaled(const struct gmon *gmon, uint64_t count)
{
	return count / gmon->scale + (count % gmon->scale * 2 >= gmon->scale);
}

static void start_histogram(const struct gmon *gmon, uint64_t low, uint64_t high)
{
	const bool is_time = gmon->profile->classes->is_traced && gmon->scale <= OP_NS_PER_S;
	char unit[UNIT_NAME_BYTES] = "samples";
	int zeros = 0;

	for (uint64_t scale = gmon->scale; scale > 1; scale /= 10)
		zeros++;
	if (is_time)
		strcpy(unit, "seconds");
	else if (zeros)
		snprintf(unit, sizeof(unit), "1e%hhu samples", (unsigned char)zeros);
	put(gmon, TAG_HISTOGRAM, 1);
	put(gmon, low, gmon->target.word_bytes);
	put(gmon, high, gmon->target.word_bytes);
	put(gmon, (high - low) / BIN_BYTES, 4);
	put(gmon, is_time ? OP_NS_PER_S / gmon->scale : 1, 4);
	op_buffer_add(gmon->out, unit, sizeof(unit));
	put(gmon, is_time ? 's' : '1', 1);
}

static bool overflows(const struct gmon *gmon, const struct bin *bin)
{
	return scaled(gmon, bin->count) > UINT16_MAX;
}

/* Returns the first bin that it left. */
static const struct bin *add_histogram(const struct gmon *gmon, const struct bin *first)
{
	const struct bin *last = first;

	for (uint64_t left = scaled(gmon, first->count); overflows(gmon, first);) {
		start_histogram(gmon, first->address, first->address + BIN_BYTES);
		put(gmon, OP_MIN(left, UINT16_MAX), 2);
		if (left <= UINT16_MAX)
			return first + 1;
		left -= UINT16_MAX;
	}
	while (last + 1 < gmon->bins + gmon->n_bins && !overflows(gmon, last + 1) &&
	       last[1].address - last->address <= MAX_GAP_BYTES)
		last++;
	start_histogram(gmon, first->address, last->address + BIN_BYTES);
	for (uint64_t address = first->address; first <= last; address += BIN_BYTES)
		put(gmon, address == first->address ? scaled(gmon, first++->count) : 0, 2);
	return first;
}

static void add_arc(const struct gmon *gmon, uint64_t from, uint64_t to, uint64_t count)
{
	put(gmon, TAG_ARC, 1);
	put(gmon, from, gmon->target.word_bytes);
	put(gmon, to, gmon->target.word_bytes);
	put(gmon, OP_MIN(count, UINT32_MAX), 4);
}

/* A return address may be past its function's end. */
static uint64_t call_site(const struct pp_symbol *caller, const struct pp_arc *arc)
{
	return arc->site && arc->site->address > caller->address ? arc->site->address - 1
								 : caller->address;
}

static bool is_in_graph(const struct gmon *gmon, const struct pp_symbol *symbol)
{
	return is_chosen(gmon, symbol->image) && symbol->kind != PP_SYMBOL_REST && !is_stub(symbol);
}

/* gprof adds up the records of an arc, so each path has its own. */
static void add_traced_arcs(const struct gmon *gmon)
{
	const struct pp_profile *profile = gmon->profile;

	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		const struct pp_symbol *callee = pp_place_frame(profile, entry->place)->symbol,
				       *caller;

		if (!pp_entry_class(profile, entry)->is_traced || entry->caller < ODB_FIRST_NODE)
			continue;
		caller = pp_place_frame(profile, profile->nodes[entry->caller].place)->symbol;
		if (is_in_graph(gmon, caller) && is_in_graph(gmon, callee))
			add_arc(gmon, caller->address, callee->address,
				profile->values[entry->first_value + ODB_CALL_COUNT]);
	}
}

static bool add_sampled_arcs(const struct gmon *gmon, struct op_error *err)
{
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;
	const struct pp_view view = { .layout = PP_LAYOUT_CALLGRAPH, .details = true };

	if (!pp_listing_create(gmon->profile, NULL, &view, &listing, err))
		return false;
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *row = listing->rows.items[i];

		for (size_t a = 0; is_in_graph(gmon, row->at.symbol) && a < row->callees.count;
		     a++) {
			const struct pp_arc *arc = &row->callees.items[a];

			if (!arc->is_self && is_in_graph(gmon, arc->row->at.symbol))
				add_arc(gmon, call_site(row->at.symbol, arc), arc->row->at.address,
					OP_MAX(scaled(gmon, arc->figures.now->count), 1));
		}
	}
	return true;
}

static bool add_arcs(const struct gmon *gmon, struct op_error *err)
{
	size_t before = gmon->out->len;

	if (gmon->profile->classes->is_traced)
		add_traced_arcs(gmon);
	else if (!add_sampled_arcs(gmon, err))
		return false;
	if (gmon->out->len == before)
		op_inform(gmon->profile->options.notices,
			  "no call within %s was recorded, so use \"gprof -p\" for a flat profile",
			  gmon->image->short_name);
	return true;
}

/* Its first class has the counts of the second, too. */
static bool is_one_trace(const struct pp_profile *profile)
{
	return profile->n_classes == 2 && profile->classes[0].is_traced &&
	       !strcmp(profile->classes[1].metric.name, ODB_METRIC_CALLS);
}

bool pp_make_gmon(struct pp_profile *profile, double threshold, struct op_buffer *out,
		  struct op_error *err)
{
	OP_SCOPED(release_gmon) struct gmon gmon = { .profile = profile, .out = out };

	if (profile->n_classes > 1 && !is_one_trace(profile))
		return op_fail(
			err, OP_ERR_INVALID,
			"gprof takes one event, but there are %zu; choose one with count: or "
			"with event:%s, event:%s...",
			profile->n_classes, profile->classes[0].metric.name,
			profile->classes[1].metric.name);
	if (!choose_image(&gmon, err) || !fill_bins(&gmon, threshold, err))
		return false;
	choose_scale(&gmon);
	op_buffer_add_text(out, "gmon");
	put(&gmon, GMON_VERSION, 4);
	op_buffer_add(out, (const uint8_t[GMON_SPARE_BYTES]){ 0 }, GMON_SPARE_BYTES);
	/* gprof refuses a file without a histogram. */
	if (!gmon.n_bins) {
		start_histogram(&gmon, 0, BIN_BYTES);
		put(&gmon, 0, 2);
	}
	for (const struct bin *bin = gmon.bins; bin && bin < gmon.bins + gmon.n_bins;)
		bin = add_histogram(&gmon, bin);
	return add_arcs(&gmon, err) && (!out->failed || op_fail_memory(err));
}
