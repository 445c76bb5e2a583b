// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides what the page holds, and makes those that are not views of the profile. */
#include <stdarg.h>
#include <string.h>

#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/optop/top.h"

#define NO_CLASS SIZE_MAX

void top_say(struct top *top, bool is_complaint, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(top->message, sizeof(top->message), format, arguments);
	va_end(arguments);
	top->is_complaint = is_complaint;
}

/* Of one event's classes, which differ in count or modes, that with the most samples. */
static size_t find_class(const struct pp_profile *profile, const char *name)
{
	size_t found = NO_CLASS;

	for (size_t c = 0; profile && c < profile->n_classes; c++)
		if (!op_edit_distance(profile->classes[c].metric.name, name) &&
		    (found == NO_CLASS ||
		     profile->classes[c].totals[0] > profile->classes[found].totals[0]))
			found = c;
	return found;
}

const char *content_find_event(const struct top *top, const char *name)
{
	const struct op_strings *written = &top->watch.window.metrics;
	size_t class = find_class(top->watch.profile, name);

	for (size_t i = 0; i < written->count; i++)
		if (!op_edit_distance(written->items[i], name))
			return written->items[i];
	return class == NO_CLASS ? NULL : top->watch.profile->classes[class].metric.name;
}

/* Without a choice: the first that is being written, or else the first that there is. */
static const char *shown_event(struct top *top)
{
	const struct op_strings *written = &top->watch.window.metrics;
	const struct pp_profile *profile = top->watch.profile;

	if (*top->event)
		return top->event;
	for (size_t i = 0; i < written->count; i++)
		if (find_class(profile, written->items[i]) != NO_CLASS)
			return written->items[i];
	if (written->count && !top->options.spec.items[PP_TAG_EVENT].count)
		return written->items[0];
	return profile ? profile->classes[0].metric.name : "";
}

static const char *summarize(struct top *top, const char *event, size_t index)
{
	const struct watch *watch = &top->watch;
	const struct pp_class *class = index == NO_CLASS ? NULL : &watch->profile->classes[index];
	struct page *page = &top->page;
	double seconds = (double)watch->window.span_ns / OP_NS_PER_S;
	bool is_recent = watch_is_recent(watch), is_level;
	const char *span = "whole session", *total = "no samples";

	is_level = class && pp_window_is_level(&class->metric);
	if (is_recent)
		span = is_level ? "now" : page_text(page, "last %.*f s", seconds < 2, seconds);
	if (class)
		total = page_text(page, "%s%s", view_figure(page, class, class->totals[0]),
				  class->is_sampled ? " samples" : "");
	/* Writers lag by a fraction of a second, which is too much of a short span. */
	if (class && is_recent && seconds >= 1.5 && class->is_sampled &&
	    !strcmp(class->metric.columns[0].unit, "ns"))
		total = page_text(page, "%s (%.2f CPUs)", total,
				  (double)class->totals[0] / (double)watch->window.span_ns);
	return page_text(page, "%s%s%s  %s", event, *event ? "  " : "", span, total);
}

/* Trying each takes a moment, and is done once. */
static void list_events(struct top *top)
{
	OP_SCOPED(op_drop_memory) struct event_list *list = malloc(sizeof(*list));
	struct event_listing *listing = &top->events;
	struct event_catalog *catalog;
	struct op_error err;
	size_t n_kept = 0;

	if (!list || !event_catalog_create(&(struct event_catalog_options){ 0 }, &catalog, &err))
		return;
	if (!event_listing_add(listing, catalog, EVENT_FROM_KERNEL | EVENT_FROM_METRICS, &err))
		listing->count = 0;
	for (size_t i = 0; i < listing->count; i++) {
		list->n_events = list->n_ratios = 0;
		if (!event_list_add(list, catalog, listing->entries[i].name, EVENT_SAMPLING, &err))
			continue;
		event_list_confine(list);
		if (event_probe(list->events, &err))
			listing->entries[n_kept++] = listing->entries[i];
	}
	listing->count = n_kept;
	event_catalog_destroy(catalog);
}

static void add_event(struct page *page, const char *name, const char *figure,
		      const char *description)
{
	struct row row = { ROW_EVENT, op_hash_text(1, name), .name = page_text(page, "%s", name) };

	for (size_t i = 0; i < page->n_rows; i++)
		if (page->rows[i].key == row.key)
			return;
	row.cells[0] = figure;
	row.cells[1] = row.name;
	row.cells[2] = page_text(page, "%s", description);
	page_add_row(page, &row);
}

static void fill_events(struct top *top)
{
	const struct pp_profile *profile = top->watch.profile;
	const struct op_strings *written = &top->watch.window.metrics;
	struct page *page = &top->page;

	page_add_column(page, "recorded", COLUMN_FIGURE);
	page_add_column(page, "event", COLUMN_LABEL);
	page_add_column(page, "", COLUMN_TEXT);
	for (size_t c = 0; profile && c < profile->n_classes; c++) {
		const struct pp_class *class = &profile->classes[c];

		add_event(page, class->metric.name, view_figure(page, class, class->totals[0]),
			  class->metric.description);
	}
	for (size_t i = 0; i < written->count; i++)
		add_event(page, written->items[i], "0", "");
	if (!control_is_possible(top, false))
		return;
	if (!top->events.capacity)
		list_events(top);
	page_add_row(page, &(struct row){ ROW_HEADING,
					  .name = "To sample instead (or type any name that ophelp "
						  "lists, or several with commas)" });
	for (size_t i = 0; i < top->events.count; i++)
		add_event(page, top->events.entries[i].name, "",
			  top->events.entries[i].description);
}

static void add_text(struct page *page, const char *text, size_t len)
{
	page_add_row(page, &(struct row){ .cells = { page_text(page, "%.*s", (int)len, text) } });
}

static void add_wrapped(struct page *page, const char *text, size_t width)
{
	while (*text) {
		size_t len = page_wrap(text, width);

		add_text(page, text, len);
		text += len + strspn(text + len, " ");
	}
}

static void fill_warnings(struct top *top)
{
	page_add_column(&top->page, "", COLUMN_TEXT);
	top->page.remark = "There are no warnings.";
	for (size_t i = top->watch.warnings.count; i--;) {
		add_wrapped(&top->page, top->watch.warnings.items[i],
			    OP_MAX(screen_width(), 12) - 2);
		add_text(&top->page, "", 0);
	}
}

static void fill_output(struct top *top)
{
	OP_SCOPED(op_buffer_release) struct op_buffer output = { 0 };
	struct page *page = &top->page;

	page_add_column(page, "", COLUMN_TEXT);
	page->remark = "The command has written nothing.";
	command_output(&top->command, &output);
	for (const char *at = op_buffer_text(&output), *end = at + output.len; at < end;) {
		const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;

		add_text(page, at, (size_t)(stop - at));
		at = stop + 1;
	}
	if (page->n_rows)
		page->rows[page->n_rows - 1].is_subject = true;
}

static void fill_help(struct page *page)
{
	static const char *const lines[][2] = {
		{ "Views" },
		{ "1 2 3, Tab", "symbols, processes, images" },
		{ "Enter, Right", "a process's or image's symbols; a symbol's callers" },
		{ "c", "callers and callees of the symbol" },
		{ "a", "its annotated source" },
		{ "Esc, Left", "back" },
		{ "Up Down, k j", "move; also PgUp, PgDn, Home and End" },
		{ "/", "only the rows with some text" },
		{ "t", "rank symbols by total, with all that they call, or by self" },
		{ "w", "the whole session, or the last few seconds" },
		{ "Space", "freeze the view; sampling goes on" },
		{ "m, o", "warnings; the command's output" },
		{ "Collector" },
		{ "e", "choose the event to show or to sample, by name" },
		{ "s", "start or stop sampling" },
		{ "r", "reset: delete the session's samples" },
		{ "S", "save the session under a name, and begin a new one" },
		{ "q", "quit" },
	};

	page_add_column(page, "", COLUMN_LABEL);
	page_add_column(page, "", COLUMN_TEXT);
	for (size_t i = 0; i < OP_COUNT(lines); i++)
		page_add_row(page, &(struct row){ lines[i][1] ? ROW_TEXT : ROW_HEADING,
						  .name = lines[i][0],
						  .cells = { lines[i][0], lines[i][1] } });
}

static void fill_view(struct top *top, size_t class_index)
{
	const struct watch *watch = &top->watch;
	struct page *page = &top->page;

	if (class_index != NO_CLASS)
		view_fill(&top->level->view,
			  &(struct view_context){ watch->profile, class_index, top->inclusive,
						  .dirs = &top->options.dirs },
			  page);
	if (page->remark)
		return;
	if (watch->error.code && watch->error.code != OP_ERR_NOT_FOUND)
		page->remark = page_text(page, "%s", watch->error.text);
	else if (watch_is_recent(watch))
		page->remark =
			"No samples here in the last few seconds; w shows the whole session.";
	else if (!watch->window.has_writer && control_is_possible(top, false) &&
		 !top->has_target_ended)
		page->remark = "No samples here; s starts sampling.";
	else
		page->remark = "No samples here.";
}

bool content_needs_loading(const struct top *top)
{
	return watch_lacks(&top->watch, view_wants(&top->level->view, top->inclusive));
}

void content_refresh(struct top *top)
{
	const struct view *view = &top->level->view;
	const char *event;
	size_t class_index;

	page_release(&top->page);
	watch_load(&top->watch, view_wants(view, top->inclusive));
	event = shown_event(top);
	class_index = find_class(top->watch.profile, event);
	top->summary = summarize(top, event, class_index);
	if (view->kind == VIEW_EVENTS)
		fill_events(top);
	else if (view->kind == VIEW_WARNINGS)
		fill_warnings(top);
	else if (view->kind == VIEW_OUTPUT)
		fill_output(top);
	else if (view->kind == VIEW_HELP)
		fill_help(&top->page);
	else
		fill_view(top, class_index);
	if (*top->level->filter)
		page_filter(&top->page, top->level->filter);
	if (top->page.failed)
		top_say(top, true, "Out of memory: rows are missing.");
	top->is_page_stale = false;
	keys_place_cursor(top);
}
