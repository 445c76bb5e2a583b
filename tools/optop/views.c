// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/views.h"

#include <inttypes.h>
#include <string.h>

#include "libpp/listing.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

#define MAX_EXTRA_COLUMNS 3

static const struct pp_class *class_of(const struct view_context *context)
{
	return &context->profile->classes[context->class_index];
}

/* The JIT code of all processes of one program is one image. */
static uint64_t image_key(const struct pp_image *image)
{
	const struct op_id *id = &image->record.binary.id;

	if (id->kind == OP_ID_NONE || pp_image_is_jit(image))
		return op_hash_text(1, image->name) | 1;
	return op_hash_bytes(op_hash_text(1, image->record.path), id->bytes, id->len) | 1;
}

uint64_t view_symbol_key(const struct pp_symbol *symbol)
{
	uint64_t key = image_key(symbol->image);

	if (symbol->kind == PP_SYMBOL_NAMED)
		key = op_hash_mix(op_hash_text(key, symbol->file), symbol->line);
	else if (!pp_image_is_jit(symbol->image))
		key = op_hash_mix(key, symbol->address);
	if (symbol->kind != PP_SYMBOL_REST && symbol->kind != PP_SYMBOL_STRIPPED)
		key = op_hash_text(key, symbol->name);
	return key | 1;
}

/* Where process IDs were not recorded, processes go by program, name and cgroup. */
static uint64_t process_key(const struct pp_profile *profile, const struct pp_context *context)
{
	const struct pp_labels *labels = &context->labels;
	uint64_t key = image_key(profile->images[context->program]);

	if (labels->known & PP_AXIS_TGID)
		return op_hash_mix(op_hash_mix(key, labels->tgid), labels->process_start_ns) | 1;
	return op_hash_text(op_hash_text(key, labels->comm), labels->cgroup) | 1;
}

static const char *unit_of(const struct pp_class *class)
{
	return class->is_sampled ? "count" : class->metric.columns[0].unit;
}

const char *view_figure(struct page *page, const struct pp_class *class, uint64_t value)
{
	return page_figure(page, pp_class_count(class, value), unit_of(class));
}

void view_add_share_columns(struct page *page, const struct pp_class *class, const char *title)
{
	page_add_column(page, title, COLUMN_FIGURE);
	page_add_column(page, "", COLUMN_BAR);
	page_add_column(page,
			class->is_sampled ? "samples"
					  : page_text(page, "%s", class->metric.columns[0].name),
			COLUMN_EXTRA);
}

/* Fills the cells of those columns, and returns the next. */
static const char **set_share(struct page *page, struct row *row, const struct pp_class *class,
			      const struct pp_cell *cell)
{
	row->percent = pp_percent(cell->value, class->totals[0]);
	row->cells[0] = page_percent(page, row->percent);
	row->cells[2] = cell->value ? page_figure(page, cell->count, unit_of(class)) : "";
	return &row->cells[3];
}

struct process {
	uint64_t key, value;
	const struct pp_context *context; /* That of its main thread, if it has one. */
};

static bool is_main_thread(const struct pp_context *context)
{
	return context->labels.tid == context->labels.tgid;
}

static void add_process(struct page *page, const struct view_context *context,
			const struct process *process, bool has_pids)
{
	const struct pp_labels *labels = &process->context->labels;
	uint32_t index = process->context->program;
	const struct pp_image *program = index ? context->profile->images[index] : NULL;
	const char *name = *labels->comm && (is_main_thread(process->context) || !program)
				   ? labels->comm
			   : program ? program->short_name
				     : "[unknown]";
	const struct pp_class *class = class_of(context);
	struct pp_cell cell = { process->value, .count = pp_class_count(class, process->value) };
	struct row row = { ROW_PROCESS, process->key, .name = page_text(page, "%s", name) };
	const char **cells = set_share(page, &row, class, &cell);

	row.is_kernel = program && program->is_kernel;
	if (has_pids)
		*cells++ = labels->known & PP_AXIS_TGID ? page_text(page, "%" PRIu32, labels->tgid)
							: "";
	*cells++ = row.name;
	*cells = page_text(page, "%s%s%s", program ? program->name : "",
			   strlen(labels->cgroup) > 1 ? "  in " : "",
			   strlen(labels->cgroup) > 1 ? labels->cgroup : "");
	page_add_row(page, &row);
}

static bool fill_processes(const struct view_context *context, struct page *page)
{
	const struct pp_profile *profile = context->profile;
	OP_SCOPED(op_drop_memory) struct process *all = calloc(profile->n_contexts, sizeof(*all));
	OP_SCOPED(op_map_release) struct op_map by_key = { 0 };
	bool has_pids = false;

	if (!all)
		return false;
	for (const struct pp_entry *entry = profile->entries;
	     entry < profile->entries + profile->n_entries; entry++)
		all[entry->context].value =
			pp_class_combine(class_of(context), all[entry->context].value,
					 profile->values[entry->first_value]);
	for (size_t i = 0; i < profile->n_contexts; i++) {
		struct process *own = &all[i], *first;

		own->context = &profile->contexts[i];
		own->key = process_key(profile, own->context);
		has_pids |= own->context->labels.known & PP_AXIS_TGID;
		first = op_map_get_pointer(&by_key, own->key);
		if (!first && !op_map_add(&by_key, own->key, (uintptr_t)own))
			return false;
		if (!first)
			continue;
		first->value = pp_class_combine(class_of(context), first->value, own->value);
		first->context = is_main_thread(own->context) ? own->context : first->context;
		own->value = 0;
	}
	view_add_share_columns(page, class_of(context), "share");
	if (has_pids)
		page_add_column(page, "pid", COLUMN_FIGURE);
	page_add_column(page, "process", COLUMN_LABEL);
	page_add_column(page, "program", COLUMN_TEXT);
	for (size_t i = 0; i < profile->n_contexts; i++)
		if (all[i].value)
			add_process(page, context, &all[i], has_pids);
	page_sort(page, 0);
	return true;
}

static void fill_images(const struct pp_listing *listing, const struct view_context *context,
			struct page *page)
{
	view_add_share_columns(page, class_of(context), "share");
	page_add_column(page, "image", COLUMN_LABEL);
	page_add_column(page, "path", COLUMN_TEXT);
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *listed = listing->rows.items[i];
		const struct pp_image *image = listed->at.symbol->image;
		struct row row = { ROW_IMAGE, image_key(image), .is_kernel = image->is_kernel };
		const char **cells = set_share(page, &row, class_of(context),
					       &listed->self.now[context->class_index]);

		cells[0] = row.name = page_text(page, "%s", image->short_name);
		cells[1] =
			image->name == image->short_name ? "" : page_text(page, "%s", image->name);
		if (row.percent > 0)
			page_add_row(page, &row);
	}
	page_sort(page, 0);
}

static void name_symbol(struct page *page, struct row *row, const char **cells,
			struct pp_profile *profile, struct pp_symbol *symbol)
{
	row->kind = ROW_SYMBOL;
	row->key = view_symbol_key(symbol);
	row->is_kernel = symbol->image->is_kernel;
	row->name = page_text(page, "%s", pp_symbol_name(profile, symbol));
	cells[0] = page_text(page, "%s", symbol->image->short_name);
	cells[1] = symbol->kind == PP_SYMBOL_NAMED && symbol->file
			   ? page_text(page, "%s (%s:%" PRIu32 ")", row->name, symbol->file,
				       symbol->line)
			   : row->name;
}

static void fill_symbols(const struct pp_listing *listing, const struct view *view,
			 const struct view_context *context, struct page *page)
{
	const struct pp_class *class = class_of(context);
	const struct odb_column *columns = class->metric.columns;
	size_t n_extra =
		class->is_sampled ? 0 : OP_MIN(class->metric.n_columns - 1, MAX_EXTRA_COLUMNS);
	bool inclusive = listing->view->inclusive;

	view_add_share_columns(page, class, inclusive ? "total" : "self");
	if (inclusive)
		page_add_column(page, "self", COLUMN_FIGURE);
	for (size_t c = 1; c <= n_extra; c++)
		page_add_column(page, page_text(page, "%s", columns[c].name), COLUMN_EXTRA);
	page_add_column(page, "image", COLUMN_LABEL);
	page_add_column(page, "symbol", COLUMN_NAME);
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *listed = listing->rows.items[i];
		uint64_t self = listed->self.now[context->class_index].value;
		struct row row = { 0 };
		const char **cells = set_share(page, &row, class,
					       &pp_row_figures(listed)->now[context->class_index]);

		if (row.percent <= 0 ||
		    (view->image && image_key(listed->at.symbol->image) != view->image))
			continue;
		if (inclusive)
			*cells++ = page_percent(page, pp_percent(self, class->totals[0]));
		for (size_t c = 1; c <= n_extra; c++)
			*cells++ = page_figure(page, listed->values[class->first_value + c],
					       columns[c].unit);
		name_symbol(page, &row, cells, context->profile, listed->at.symbol);
		page_add_row(page, &row);
	}
	page_sort(page, 0);
}

static void add_arcs(struct page *page, const struct view_context *context, const char *heading,
		     const struct pp_arcs *arcs)
{
	size_t first;

	page_add_row(page, &(struct row){ ROW_HEADING, .name = heading });
	first = page->n_rows;
	for (size_t i = 0; i < arcs->count; i++) {
		const struct pp_arc *arc = &arcs->items[i];
		struct row row = { 0 };
		const char **cells = set_share(page, &row, class_of(context),
					       &arc->figures.now[context->class_index]);

		name_symbol(page, &row, cells, context->profile, arc->row->at.symbol);
		row.section = op_hash_text(arc->is_self, heading);
		if (arc->is_self)
			cells[1] = "[self]";
		if (row.percent > 0)
			page_add_row(page, &row);
	}
	page_sort(page, first);
	if (page->n_rows == first && first)
		page->rows[first - 1].name = page_text(page, "%s: none", heading);
}

static void fill_calls(const struct pp_listing *listing, const struct view *view,
		       const struct view_context *context, struct page *page)
{
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *listed = listing->rows.items[i];

		if (view_symbol_key(listed->at.symbol) != view->symbol)
			continue;
		view_add_share_columns(page, class_of(context), "total");
		page_add_column(page, "image", COLUMN_LABEL);
		page_add_column(page, "symbol", COLUMN_NAME);
		add_arcs(page, context, "Callers", &listed->callers);
		add_arcs(page, context, "Callees", &listed->callees);
		return;
	}
}

static void fill_from_listing(const struct view *view, const struct view_context *context,
			      struct page *page)
{
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;
	enum odb_shape shape = pp_profile_shape(context->profile);
	const struct pp_view wanted = {
		.layout = view->kind == VIEW_IMAGES  ? PP_LAYOUT_IMAGES
			  : view->kind == VIEW_CALLS ? PP_LAYOUT_CALLGRAPH
						     : PP_LAYOUT_SYMBOLS,
		.inclusive = view->kind == VIEW_SYMBOLS && context->inclusive &&
			     shape == ODB_SHAPE_STACKS,
	};
	struct op_error err;

	if (view->kind == VIEW_CALLS && shape == ODB_SHAPE_FLAT)
		page->remark = "This session has no callers; record again without --no-callgraph.";
	else if (!pp_listing_create(context->profile, NULL, &wanted, &listing, &err))
		page->remark = page_text(page, "%s", err.text);
	else if (view->kind == VIEW_IMAGES)
		fill_images(listing, context, page);
	else if (view->kind == VIEW_CALLS)
		fill_calls(listing, view, context, page);
	else
		fill_symbols(listing, view, context, page);
}

unsigned view_wants(const struct view *view, bool inclusive)
{
	if (view->kind == VIEW_CALLS || view->kind == VIEW_SOURCE ||
	    (view->kind == VIEW_SYMBOLS && inclusive))
		return PP_WANT_SYMBOLS | PP_WANT_CALLERS;
	return view->kind == VIEW_SYMBOLS ? PP_WANT_SYMBOLS : 0;
}

/* Leaves *@items on the heap, with those that have a chosen context; NULL for want of memory. */
static void choose_entries(struct pp_entry **items, size_t *count, const bool *is_chosen)
{
	struct pp_entry *chosen = calloc(*count + 1, sizeof(*chosen));
	size_t n_chosen = 0;

	for (size_t i = 0; chosen && i < *count; i++)
		if (is_chosen[(*items)[i].context])
			chosen[n_chosen++] = (*items)[i];
	*items = chosen;
	*count = n_chosen;
}

void view_fill(const struct view *view, const struct view_context *context, struct page *page)
{
	struct pp_profile *profile = context->profile;
	OP_SCOPED(op_drop_memory) bool *is_chosen = calloc(profile->n_contexts, sizeof(bool));
	struct pp_entry *entries = profile->entries, *arcs = profile->arcs;
	size_t n_entries = profile->n_entries, n_arcs = profile->n_arcs;

	if (!is_chosen) {
		page->failed = true;
		return;
	}
	for (size_t i = 0; i < profile->n_contexts; i++)
		is_chosen[i] = profile->contexts[i].class_index == context->class_index &&
			       (!view->process ||
				process_key(profile, &profile->contexts[i]) == view->process);
	choose_entries(&profile->entries, &profile->n_entries, is_chosen);
	choose_entries(&profile->arcs, &profile->n_arcs, is_chosen);
	if (!profile->entries || !profile->arcs)
		page->failed = true;
	else if (view->kind == VIEW_PROCESSES)
		page->failed |= !fill_processes(context, page);
	else if (view->kind == VIEW_SOURCE)
		view_fill_source(view, context, page);
	else
		fill_from_listing(view, context, page);
	free(profile->entries);
	free(profile->arcs);
	profile->entries = entries;
	profile->n_entries = n_entries;
	profile->arcs = arcs;
	profile->n_arcs = n_arcs;
}
