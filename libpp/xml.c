// SPDX-License-Identifier: GPL-2.0-or-later
/* Listings as OProfile's XML, down to its spacing. opreport/opreport.xsd is the schema. */
#include <string.h>

#include "libpp/format.h"
#include "libpp/views.h"
#include "libpp/xml_parts.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* The rows of one image in one binary or thread. */
struct group {
	const struct pp_image *application;
	const struct pp_image *image;
	uint64_t *counts; /* For each XML class. */
	uint64_t heat;
	const struct group *own; /* The application's own code, which has the heat of all. */
	struct pp_rows rows;
};

struct writer {
	const struct pp_report *report;
	const struct pp_profile *profile;
	FILE *out;
	struct op_buffer text;
	struct pp_xml_classes classes;
	/* The profile's classes that are being written: those of a thread, or of none. */
	const struct pp_class **scope;
	size_t n_scope;
	struct pp_rows rows; /* Those that the filter keeps, listed or not. */
	struct pp_xml_symbol **symbols;
	size_t n_symbols, symbols_capacity;
	struct pp_xml_symbol **by_index;
	struct group **groups;
	size_t n_groups, groups_capacity;
	struct op_map group_index;
	struct op_arena arena;
};

static void drop_groups(struct writer *writer)
{
	while (writer->n_groups)
		free(writer->groups[--writer->n_groups]->rows.items);
	op_map_release(&writer->group_index);
}

static void release_writer(struct writer *writer)
{
	drop_groups(writer);
	for (size_t i = 0; i < writer->n_symbols; i++)
		op_buffer_release(&writer->symbols[i]->details);
	free(writer->symbols);
	free(writer->groups);
	free(writer->rows.items);
	op_buffer_release(&writer->text);
	op_arena_release(&writer->arena);
}

static void add(struct writer *writer, const char *text)
{
	op_buffer_add_text(&writer->text, text);
	pp_flush(&writer->text, writer->out, false);
}

static size_t scope_index(const struct writer *writer, size_t i)
{
	return (size_t)(writer->scope[i] - writer->profile->classes);
}

static bool is_in_scope(const struct writer *writer, const struct pp_figures *figures)
{
	for (size_t i = 0; i < writer->n_scope; i++)
		if (figures->now[scope_index(writer, i)].value)
			return true;
	return false;
}

static bool has_arcs_in_scope(const struct writer *writer, const struct pp_arcs *arcs)
{
	for (size_t i = 0; i < arcs->count; i++)
		if (is_in_scope(writer, &arcs->items[i].figures))
			return true;
	return false;
}

static void add_count(const struct writer *writer, struct op_buffer *out, size_t class,
		      uint64_t count, bool is_detail)
{
	char number[PP_NUMBER_BYTES];

	if (writer->classes.are_named)
		op_buffer_printf(out, "<count  class=\"c%zu\">\n", class);
	else
		op_buffer_add_text(out, is_detail ? "<count  class=\"\">\n" : "<count>\n");
	op_buffer_add_text(out, pp_format_count(count, number));
	op_buffer_add_text(out, "</count>\n");
}

static void add_figures(const struct writer *writer, struct op_buffer *out,
			const struct pp_figures *figures, bool is_detail)
{
	for (size_t i = 0; i < writer->n_scope; i++) {
		size_t c = scope_index(writer, i);

		if (figures->now[c].value)
			add_count(writer, out, writer->classes.of[c], figures->now[c].count,
				  is_detail);
	}
}

/* Eclipse needs a count in every binary and module, even if all its time is elsewhere. */
static void add_sums(struct writer *writer, const uint64_t *counts)
{
	bool is_empty = true;

	for (size_t i = 0; i < writer->classes.count; i++) {
		if (counts[i])
			add_count(writer, &writer->text, i, counts[i], false);
		is_empty &= !counts[i];
	}
	if (is_empty)
		add_count(writer, &writer->text, writer->classes.of[scope_index(writer, 0)], 0,
			  false);
}

static void add_up(const struct writer *writer, uint64_t *counts, const struct pp_row *row)
{
	for (size_t i = 0; i < writer->n_scope; i++) {
		size_t c = scope_index(writer, i);
		uint64_t *sum = &counts[writer->classes.of[c]];

		*sum = pp_class_combine(writer->scope[i], *sum, row->self.now[c].count);
	}
}

/* Leaves the tag open. NULL for want of memory. */
static struct pp_xml_symbol *start_symbol(struct writer *writer, const struct pp_row *row)
{
	struct pp_xml_symbol **slot = &writer->by_index[row->at.symbol->index];

	if (!*slot) {
		if (!op_reserve(writer->symbols, writer->symbols_capacity, writer->n_symbols + 1) ||
		    !(*slot = op_arena_array(&writer->arena, 1, sizeof(**slot))))
			return NULL;
		**slot = (struct pp_xml_symbol){ row, .id = writer->n_symbols };
		writer->symbols[writer->n_symbols++] = *slot;
	}
	add(writer, "<symbol ");
	pp_xml_number(&writer->text, "idref", (*slot)->id);
	return *slot;
}

static void start_named(struct writer *writer, const char *tag, const struct pp_image *image)
{
	add(writer, tag);
	pp_xml_text(&writer->text, "name", image->name);
	add(writer, ">\n");
}

static void add_details(struct writer *writer, struct pp_xml_symbol *symbol,
			const struct pp_row *row)
{
	struct op_buffer *out = &symbol->details;
	size_t first = symbol->n_details;

	for (size_t i = 0; i < row->parts.count; i++) {
		const struct pp_row *part = row->parts.items[i];

		if (!is_in_scope(writer, &part->self))
			continue;
		op_buffer_printf(out, "<detaildata  id=\"%zu\" ", symbol->n_details++);
		pp_xml_address(writer->report, out, "vmaoffset", part->at.address);
		pp_xml_position(writer->report, out, &part->at, row->at.file);
		op_buffer_add_text(out, ">\n");
		add_figures(writer, out, &part->self, true);
		op_buffer_add_text(out, "</detaildata>\n");
	}
	writer->text.failed |= out->failed;
	if (symbol->n_details > first)
		op_buffer_printf(&writer->text, " detaillo=\"%zu\" detailhi=\"%zu\"", first,
				 symbol->n_details - 1);
}

static bool add_arcs(struct writer *writer, const char *tag, const struct pp_arcs *arcs,
		     bool in_module)
{
	op_buffer_printf(&writer->text, "<%s>\n", tag);
	for (const struct pp_arc *arc = arcs->items; arc && arc < arcs->items + arcs->count;
	     arc++) {
		if (!arc->is_self && !is_in_scope(writer, &arc->figures))
			continue;
		if (in_module)
			start_named(writer, "<module ", arc->row->at.symbol->image);
		if (!start_symbol(writer, arc->row))
			return false;
		if (arc->is_self)
			pp_xml_text(&writer->text, "self", "true");
		if (arc->site) {
			pp_xml_address(writer->report, &writer->text, "callsite",
				       arc->site->address);
			pp_xml_position(writer->report, &writer->text, arc->site, NULL);
		}
		add(writer, ">\n");
		add_figures(writer, &writer->text, &arc->figures, false);
		add(writer, in_module ? "</symbol>\n</module>\n" : "</symbol>\n");
	}
	op_buffer_printf(&writer->text, "</%s>\n", tag);
	return true;
}

static bool add_symbol(struct writer *writer, const struct pp_row *row, bool in_module)
{
	struct pp_xml_symbol *symbol = start_symbol(writer, row);

	if (!symbol)
		return false;
	add_details(writer, symbol, row);
	add(writer, ">\n");
	if (writer->report->view->layout == PP_LAYOUT_CALLGRAPH &&
	    (!add_arcs(writer, "callers", &row->callers, in_module) ||
	     !add_arcs(writer, "callees", &row->callees, in_module)))
		return false;
	add_figures(writer, &writer->text, &row->self, false);
	add(writer, "</symbol>\n");
	return true;
}

/* A thread has no @application. NULL for want of memory. */
static struct group *find_group(struct writer *writer, const struct pp_image *application,
				const struct pp_image *image)
{
	uint64_t key = (uint64_t)(application ? application->index : 0) << 32 | image->index;
	struct group *group = op_map_get_pointer(&writer->group_index, key);

	if (group)
		return group;
	group = op_arena_array(&writer->arena, 1, sizeof(*group));
	if (!group || !op_reserve(writer->groups, writer->groups_capacity, writer->n_groups + 1) ||
	    !op_map_add(&writer->group_index, key, (uintptr_t)group))
		return NULL;
	*group = (struct group){ application, image, .own = group };
	group->counts = op_arena_array(&writer->arena, writer->classes.count, sizeof(uint64_t));
	writer->groups[writer->n_groups++] = group;
	return group->counts ? group : NULL;
}

static int compare_heat(const struct group *a, const struct group *b)
{
	return OP_COMPARE(b->heat, a->heat) ?: strcmp(a->image->name, b->image->name) ?:
		       OP_COMPARE(a->image->index, b->image->index);
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return compare_heat(a->own, b->own) ?: (b == b->own) - (a == a->own) ?: compare_heat(a, b);
}

static bool make_groups(struct writer *writer, bool in_thread)
{
	drop_groups(writer);
	for (size_t i = 0; i < writer->rows.count; i++) {
		struct pp_row *row = writer->rows.items[i];
		const struct pp_image *application = in_thread ? NULL : row->application;
		uint64_t heat = row->self.now[scope_index(writer, 0)].count;
		struct group *group, *own;

		if (!is_in_scope(writer, &row->self) &&
		    !(row->number && (has_arcs_in_scope(writer, &row->callers) ||
				      has_arcs_in_scope(writer, &row->callees))))
			continue;
		group = find_group(writer, application, row->at.symbol->image);
		own = in_thread ? group : find_group(writer, application, application);
		if (!group || !own || (row->number && !pp_rows_add(&group->rows, row)))
			return false;
		add_up(writer, group->counts, row);
		group->own = own;
		group->heat += heat;
		own->heat += own == group ? 0 : heat;
	}
	op_sort(writer->groups, writer->n_groups, sizeof(*writer->groups), compare_groups);
	return true;
}

/* Writes the binaries of the scope, or a thread's modules. One without a listed row is left out. */
static bool add_groups(struct writer *writer, bool in_thread)
{
	if (!make_groups(writer, in_thread))
		return false;
	for (size_t first = 0, end; first < writer->n_groups; first = end) {
		struct group **groups = writer->groups;
		size_t n_rows = 0;

		for (end = first; end < writer->n_groups && groups[end]->own == groups[first];
		     end++)
			n_rows += groups[end]->rows.count;
		for (size_t g = first; n_rows && g < end; g++) {
			bool is_module = in_thread || g > first;

			start_named(writer, is_module ? "<module " : "<binary ", groups[g]->image);
			add_sums(writer, groups[g]->counts);
			for (size_t i = 0; i < groups[g]->rows.count; i++)
				if (!add_symbol(writer, groups[g]->rows.items[i], is_module))
					return false;
			add(writer, is_module ? "</module>\n" : "");
		}
		add(writer, n_rows && !in_thread ? "</binary>\n" : "");
	}
	return true;
}

static int compare_processes(const struct pp_class *a, const struct pp_class *b)
{
	return OP_COMPARE(a->labels.known & PP_AXIS_TGID, b->labels.known & PP_AXIS_TGID) ?:
		       OP_COMPARE(a->labels.tgid, b->labels.tgid) ?:
		       OP_COMPARE(a->labels.process_start_ns, b->labels.process_start_ns);
}

static int compare_threads(const struct pp_class *a, const struct pp_class *b)
{
	return compare_processes(a, b) ?:
		       OP_COMPARE(a->labels.known & PP_AXIS_TID, b->labels.known & PP_AXIS_TID) ?:
		       OP_COMPARE(a->labels.tid, b->labels.tid);
}

static int compare_classes(const void *left, const void *right)
{
	const struct pp_class *a = *(struct pp_class *const *)left;
	const struct pp_class *b = *(struct pp_class *const *)right;

	return compare_threads(a, b) ?: OP_COMPARE(a, b);
}

/* Makes the scope the classes from @first on that are alike, and returns their end. */
static const struct pp_class **
enter(struct writer *writer, const struct pp_class **first, const struct pp_class **end,
      int (*compare)(const struct pp_class *, const struct pp_class *))
{
	writer->scope = first;
	for (writer->n_scope = 1; first + writer->n_scope < end; writer->n_scope++)
		if (compare(*first, first[writer->n_scope]))
			break;
	return first + writer->n_scope;
}

static bool add_scope_total(struct writer *writer)
{
	OP_SCOPED(op_drop_memory) uint64_t *counts = calloc(writer->classes.count, sizeof(*counts));

	if (!counts)
		return false;
	for (size_t i = 0; i < writer->rows.count; i++)
		add_up(writer, counts, writer->rows.items[i]);
	add(writer, ">\n");
	add_sums(writer, counts);
	return true;
}

/* What ran in a class. A process that called exec goes by the program that took most. */
struct program {
	const char *name;
	uint64_t value;
};

static struct program *find_programs(struct writer *writer)
{
	const struct pp_profile *profile = writer->profile;
	struct program *programs =
		op_arena_array(&writer->arena, profile->n_classes, sizeof(*programs));
	uint64_t *values = op_arena_array(&writer->arena, profile->n_contexts, sizeof(*values));

	if (!programs || !values)
		return NULL;
	for (size_t i = 0; i < profile->n_entries; i++)
		values[profile->entries[i].context] +=
			profile->values[profile->entries[i].first_value];
	for (size_t i = 0; i < profile->n_contexts; i++) {
		const struct pp_context *context = &profile->contexts[i];

		if (values[i] > programs[context->class_index].value)
			programs[context->class_index] = (struct program){
				context->program ? profile->images[context->program]->name
						 : context->labels.comm,
				values[i],
			};
	}
	return programs;
}

static bool add_process(struct writer *writer, const struct program *programs)
{
	const struct pp_class **at = writer->scope, **end = at + writer->n_scope;
	struct program program = { .name = "" };

	for (size_t i = 0; i < writer->n_scope; i++)
		if (programs[scope_index(writer, i)].value > program.value)
			program = programs[scope_index(writer, i)];
	add(writer, "<process ");
	pp_xml_number(&writer->text, "pid", (*at)->labels.tgid);
	pp_xml_text(&writer->text, "name", program.name);
	if (!add_scope_total(writer))
		return false;
	while (at < end) {
		add(writer, "<thread ");
		if ((*at)->labels.known & PP_AXIS_TID)
			pp_xml_number(&writer->text, "tid", (*at)->labels.tid);
		else
			pp_xml_text(&writer->text, "tid", "all");
		at = enter(writer, at, end, compare_threads);
		if (!add_scope_total(writer) || !add_groups(writer, true))
			return false;
		add(writer, "</thread>\n");
	}
	add(writer, "</process>\n");
	return true;
}

static bool add_samples(struct writer *writer)
{
	const struct pp_profile *profile = writer->profile;
	const struct pp_class **at =
		op_arena_array(&writer->arena, profile->n_classes, sizeof(*at));
	const struct program *programs = find_programs(writer);

	if (!at || !programs)
		return false;
	for (size_t c = 0; c < profile->n_classes; c++)
		at[c] = &profile->classes[c];
	op_sort(at, profile->n_classes, sizeof(*at), compare_classes);
	for (const struct pp_class **end = at + profile->n_classes; at < end;) {
		bool is_process = (*at)->labels.known & PP_AXIS_TGID;

		at = enter(writer, at, end, compare_processes);
		if (is_process ? !add_process(writer, programs) : !add_groups(writer, false))
			return false;
	}
	return true;
}

/* Those below the threshold come last, and count only in the totals. */
static bool collect_rows(struct writer *writer)
{
	const struct pp_report *report = writer->report;
	const struct pp_listing *listing = report->listing;

	for (size_t i = 0; i < listing->rows.count; i++)
		if (!pp_rows_add(&writer->rows, listing->rows.items[i]))
			return false;
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];

		if (!row->number &&
		    pp_filter_keeps(&report->view->filter, report->profile, row->at.symbol) &&
		    !pp_rows_add(&writer->rows, row))
			return false;
	}
	return true;
}

bool pp_write_xml(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_writer) struct writer writer = { report, report->profile, .out = out };

	writer.by_index =
		op_arena_array(&writer.arena, report->profile->n_symbols, sizeof(*writer.by_index));
	if (!writer.by_index || !collect_rows(&writer) ||
	    !pp_xml_add_head(&writer.text, report, &writer.arena, &writer.classes) ||
	    !add_samples(&writer))
		return op_fail_memory(err);
	pp_xml_add_tables(report, &writer.text, out, writer.symbols, writer.n_symbols);
	add(&writer, "</profile>\n");
	pp_flush(&writer.text, out, true);
	return !writer.text.failed || op_fail_memory(err);
}
