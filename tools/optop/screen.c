// SPDX-License-Identifier: GPL-2.0-or-later
/* Draws the state: a banner, the way down, the page, and a line for keys, messages or a prompt. */
#include <curses.h>
#include <string.h>

#include "libutil/scoped.h"
#include "tools/optop/pen.h"
#include "tools/optop/top.h"

#define FIRST_ROW_LINE 3
#define GAP 2
#define BAR_WIDTH 10
#define PERCENT_WIDTH 6
#define MAX_LABEL_WIDTH 24
#define MIN_LABEL_WIDTH 10
#define WANTED_NAME_WIDTH 28
#define CRUMB_WIDTH 40
#define MAX_MESSAGE_LINES 4
#define HOT_PERCENT 10
#define WARM_PERCENT 2
#define ALL SIZE_MAX

void screen_prepare(void)
{
	pen_prepare();
}

size_t screen_rows(void)
{
	return (size_t)OP_MAX(LINES - FIRST_ROW_LINE - 1, 1);
}

size_t screen_width(void)
{
	return (size_t)COLS;
}

static const char *state_of(const struct top *top)
{
	if (top->is_frozen)
		return "frozen";
	if (top->watch.window.has_writer)
		return "live";
	return (top->recorder.pid || top->has_daemon) && !top->has_target_ended ? "stopped"
										: "finished";
}

static const char *subject_of(const struct top *top)
{
	const struct pp_profile *profile = top->watch.profile;
	const struct pp_spec *spec = &top->options.spec;

	if (top->options.records)
		return top->options.description;
	if (top->has_daemon)
		return "the daemon";
	if (profile && *profile->origin.command)
		return profile->origin.command;
	return pp_spec_value(spec, PP_TAG_ARCHIVE) ?: pp_spec_value(spec, PP_TAG_SESSION_DIR);
}

static void draw_banner(const struct top *top)
{
	size_t width = screen_width(), summary = pen_width(top->summary ?: "") + 1;

	pen_start(0);
	pen_write(INK_BANNER, " optop  [", ALL);
	pen_write(INK_BANNER, state_of(top), ALL);
	pen_write(INK_BANNER, "]  ", ALL);
	if (width > pen_column() + summary + GAP) {
		pen_write(INK_BANNER, subject_of(top), width - pen_column() - summary - GAP);
		pen_pad(INK_BANNER, width - summary);
	}
	pen_write(INK_BANNER, top->summary ?: "", ALL);
	pen_pad(INK_BANNER, ALL);
}

static void write_name(enum ink ink, const char *name, size_t room)
{
	OP_SCOPED(op_buffer_release) struct op_buffer brief = { 0 };

	if (pen_width(name) > room && strstr(name, "::"))
		pp_add_abbreviated(&brief, name, room, pen_choose("…", "..."));
	pen_write(ink, brief.len ? op_buffer_text(&brief) : name, room);
}

static const char *crumb_prefix(const struct level *level)
{
	return level->view.kind == VIEW_CALLS	 ? "calls of "
	       : level->view.kind == VIEW_SOURCE ? "source of "
						 : "";
}

static size_t crumb_width(const struct level *level)
{
	return strlen(" > ") + strlen(crumb_prefix(level)) +
	       OP_MIN(pen_width(level->title), CRUMB_WIDTH);
}

static void draw_crumbs(const struct top *top, size_t end)
{
	const struct level *first = top->level;
	size_t needed = pen_column() + strlen(" > ...") + crumb_width(first);

	while (first - 1 > top->levels && needed + crumb_width(first - 1) <= end)
		needed += crumb_width(--first);
	if (first - 1 > top->levels)
		pen_write(INK_FAINT, pen_choose(" › …", " > ..."), ALL);
	for (const struct level *level = first; level <= top->level; level++) {
		enum ink ink = level == top->level ? INK_STRONG : INK_PLAIN;

		pen_write(INK_FAINT, pen_choose(" › ", " > "), ALL);
		pen_write(ink, crumb_prefix(level), ALL);
		write_name(ink, level->title,
			   level == top->level ? end - OP_MIN(end, pen_column()) : CRUMB_WIDTH);
	}
}

static void draw_path(const struct top *top)
{
	static const char *const tabs[] = { " 1 Symbols ", " 2 Processes ", " 3 Images " };
	size_t n_warnings = top->watch.warnings.count, end = screen_width();
	char warnings[48] = "";

	if (n_warnings)
		snprintf(warnings, sizeof(warnings), " %zu warning%s (m) ", n_warnings,
			 n_warnings == 1 ? "" : "s");
	end -= OP_MIN(end, strlen(warnings));
	pen_start(1);
	for (size_t i = 0; i < OP_COUNT(tabs); i++) {
		if (i == top->levels->view.kind)
			pen_write(INK_KEY, tabs[i], strlen(tabs[i]));
		else if (top->level == top->levels)
			pen_write(INK_FAINT, tabs[i], ALL);
	}
	if (top->level > top->levels)
		draw_crumbs(top, end);
	if (*top->level->filter && !top->prompt) {
		pen_write(INK_WARM, "  /", ALL);
		pen_write(INK_WARM, top->level->filter, ALL);
	}
	pen_pad(INK_PLAIN, end);
	pen_write(INK_HOT, warnings, ALL);
}

/* By the rows on the screen, which is cheap however long the page is. 0 hides a column. */
static void measure(const struct page *page, size_t first, size_t end, size_t *widths)
{
	size_t used = 1, last = page->n_columns - 1, room = screen_width();

	for (size_t c = 0; c < last; c++) {
		enum column_kind kind = page->columns[c].kind;

		widths[c] = kind == COLUMN_BAR ? BAR_WIDTH : pen_width(page->columns[c].title);
		if (page->columns[c + 1].kind == COLUMN_BAR)
			widths[c] = OP_MAX(widths[c], PERCENT_WIDTH);
		for (size_t i = first; i < end; i++)
			if (page->rows[i].kind != ROW_HEADING)
				widths[c] =
					OP_MAX(widths[c], pen_width(page->rows[i].cells[c] ?: ""));
		if (kind == COLUMN_LABEL)
			widths[c] = OP_MIN(OP_MAX(widths[c], MIN_LABEL_WIDTH + GAP),
					   OP_MAX(room / 5, MAX_LABEL_WIDTH));
		used += widths[c] + GAP;
	}
	/* A narrow screen loses the bar, then the extra figures, and then some of the labels. */
	for (int turn = 0; turn < 3; turn++) {
		static const enum column_kind kinds[] = { COLUMN_BAR, COLUMN_EXTRA, COLUMN_LABEL };

		for (size_t c = last; c-- && used + WANTED_NAME_WIDTH > room;) {
			size_t kept = kinds[turn] == COLUMN_LABEL ? MIN_LABEL_WIDTH : 0;

			if (page->columns[c].kind != kinds[turn])
				continue;
			used -= widths[c] - kept + (kept ? 0 : GAP);
			widths[c] = kept;
		}
	}
	widths[last] = OP_MAX(room, used + 1) - used;
}

static enum ink heat_of(double percent)
{
	return percent >= HOT_PERCENT ? INK_HOT : percent >= WARM_PERCENT ? INK_WARM : INK_COOL;
}

/* Never in reverse video, where it would look like the gap beside it. */
static void draw_bar(double percent, double greatest)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t length = percent > 0 ? (size_t)(percent / greatest * BAR_WIDTH * 8 + 0.5) : 0;
	size_t end = pen_column() + BAR_WIDTH;
	enum ink ink = heat_of(percent);

	for (; length >= 8; length -= 8)
		pen_write(ink, pen_choose("█", "#"), 1);
	pen_write(ink, pen_choose(eighths[length], length >= 4 ? "#" : ""), 1);
	pen_pad(INK_PLAIN, end);
}

static void draw_cells(const struct page *page, const struct row *row, const size_t *widths,
		       enum ink line_ink, double greatest)
{
	pen_pad(line_ink, 1);
	for (size_t c = 0; c < page->n_columns; c++) {
		enum column_kind kind = page->columns[c].kind;
		const char *text = row->cells[c] ?: "";
		size_t end = pen_column() + widths[c];
		enum ink ink = line_ink;

		if (!widths[c])
			continue;
		if (ink == INK_PLAIN && !c && row->percent >= WARM_PERCENT)
			ink = heat_of(row->percent);
		else if (ink == INK_PLAIN && kind >= COLUMN_LABEL && row->is_kernel)
			ink = INK_KERNEL;
		if (kind <= COLUMN_EXTRA)
			pen_pad(ink, end - OP_MIN(widths[c], pen_width(text)));
		if (kind == COLUMN_BAR)
			draw_bar(row->percent, greatest);
		else if (kind == COLUMN_NAME)
			write_name(ink, text, widths[c]);
		else
			pen_write(ink, text, widths[c]);
		pen_pad(line_ink, end + GAP);
	}
}

static void draw_wrapped(int line, int n_lines, enum ink ink, const char *text)
{
	size_t room = OP_MAX(screen_width(), 3) - 2;

	for (; n_lines-- && *text; text += strspn(text, " ")) {
		size_t len = n_lines ? page_wrap(text, room) : strlen(text);
		OP_SCOPED(op_drop_memory) char *part = strndup(text, len);

		pen_start(line++);
		pen_pad(INK_PLAIN, 1);
		pen_write(ink, part ?: "", ALL);
		pen_pad(INK_PLAIN, ALL);
		text += len;
	}
}

static void scroll_to_cursor(struct level *level, const struct page *page)
{
	size_t height = screen_rows(), top = level->cursor;

	if (top && top < page->n_rows && page->rows[top - 1].kind == ROW_HEADING)
		top--;
	level->scroll = OP_MIN(level->scroll, OP_MIN(top, OP_MAX(page->n_rows, height) - height));
	level->scroll = OP_MAX(level->scroll + height, level->cursor + 1) - height;
}

static void draw_page(const struct page *page, struct level *level)
{
	size_t widths[PAGE_MAX_COLUMNS], end;
	struct row titles = { 0 };
	double greatest = 0;

	if (!page->n_rows) {
		draw_wrapped(FIRST_ROW_LINE, MAX_MESSAGE_LINES, INK_PLAIN, page->remark ?: "");
		return;
	}
	scroll_to_cursor(level, page);
	end = OP_MIN(page->n_rows, level->scroll + screen_rows());
	measure(page, level->scroll, end, widths);
	for (size_t i = 0; i < page->n_rows; i++)
		greatest = OP_MAX(greatest, page->rows[i].percent);
	for (size_t c = 0; c < page->n_columns; c++)
		titles.cells[c] = page->columns[c].title;
	pen_start(FIRST_ROW_LINE - 1);
	draw_cells(page, &titles, widths, INK_FAINT, greatest);
	for (size_t i = level->scroll; i < end; i++) {
		const struct row *row = &page->rows[i];

		pen_start((int)(FIRST_ROW_LINE + i - level->scroll));
		if (row->kind == ROW_HEADING) {
			pen_pad(INK_PLAIN, 1);
			pen_write(INK_STRONG, row->name, ALL);
		} else {
			draw_cells(page, row, widths, i == level->cursor ? INK_SELECTED : INK_PLAIN,
				   greatest);
		}
	}
}

/* Those that do not fit are left out, but never the last two. */
static void draw_keys(struct top *top)
{
	enum view_kind kind = top->level->view.kind;
	bool is_live = top->watch.window.has_writer, controls = control_is_possible(top, false);
	const char *const keys[][2] = {
		{ "Esc", top->level > top->levels || *top->level->filter ? "back" : NULL },
		{ "Enter", kind == VIEW_SYMBOLS || kind == VIEW_CALLS	   ? "callers"
			   : kind == VIEW_PROCESSES || kind == VIEW_IMAGES ? "symbols"
									   : NULL },
		{ "a", kind == VIEW_SYMBOLS || kind == VIEW_CALLS ? "source" : NULL },
		{ "c", kind == VIEW_SOURCE ? "callers" : NULL },
		{ "e", "event" },
		{ "s", !controls || top->has_target_ended ? NULL
		       : is_live			  ? "stop"
							  : "start" },
		{ "r", controls ? "reset" : NULL },
		{ "S", controls ? "save" : NULL },
		{ "/", "filter" },
		{ "t", kind != VIEW_SYMBOLS ? NULL
		       : top->inclusive	    ? "self"
					    : "total" },
		{ "w", !is_live			? NULL
		       : top->watch.wants_whole ? "recent"
						: "whole" },
		{ "Space", top->is_frozen ? "go on"
			   : is_live	  ? "freeze"
					  : NULL },
		{ "o", top->command.exists ? "output" : NULL },
		{ "?", "help" },
		{ "q", "quit" },
	};

	for (size_t i = 0; i < OP_COUNT(keys); i++) {
		size_t rest = i + 2 < OP_COUNT(keys) ? strlen(" ? help  q quit ") : 0;

		if (!keys[i][1] ||
		    (rest && pen_column() + strlen(keys[i][0]) + strlen(keys[i][1]) + 3 + rest >
				     screen_width()))
			continue;
		pen_pad(INK_PLAIN, pen_column() + 1);
		pen_write(INK_KEY, keys[i][0], ALL);
		pen_pad(INK_PLAIN, pen_column() + 1);
		pen_write(INK_PLAIN, keys[i][1], ALL);
		pen_pad(INK_PLAIN, pen_column() + 1);
	}
}

static void draw_message(const struct top *top)
{
	size_t room = OP_MAX(screen_width(), 3) - 2;
	int n_lines = 0;

	for (const char *at = top->message; *at && n_lines < MAX_MESSAGE_LINES; n_lines++) {
		at += page_wrap(at, room);
		at += strspn(at, " ");
	}
	draw_wrapped(LINES - 1 - n_lines, n_lines, top->is_complaint ? INK_HOT : INK_COOL,
		     top->message);
}

void screen_draw(struct top *top)
{
	static const char *const prompts[] = {
		[PROMPT_FILTER] = " Filter: ",
		[PROMPT_EVENT] = " Event: ",
		[PROMPT_SAVE] = " Save the session as: ",
		[PROMPT_RESET] = " Delete the session's samples? (y/n) ",
	};

	erase();
	draw_banner(top);
	draw_path(top);
	draw_page(&top->page, top->level);
	draw_message(top);
	if (LINES > FIRST_ROW_LINE + 1 || top->prompt) {
		pen_start(LINES - 1);
		clrtoeol();
		if (top->prompt) {
			pen_write(INK_KEY, prompts[top->prompt], ALL);
			pen_write(INK_PLAIN, top->typed, ALL);
		} else {
			draw_keys(top);
		}
	}
	curs_set(top->prompt != PROMPT_NONE);
	refresh();
}
