// SPDX-License-Identifier: GPL-2.0-or-later
/* What each key does. */
#include <curses.h>
#include <string.h>

#include "libutil/text.h"
#include "tools/optop/top.h"

#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE 0x1b
#define DELETE 0x7f
#define N_TABS (VIEW_IMAGES + 1)

static const struct row *selected(const struct top *top)
{
	const struct page *page = &top->page;

	if (top->level->cursor >= page->n_rows ||
	    page->rows[top->level->cursor].kind == ROW_HEADING)
		return NULL;
	return &page->rows[top->level->cursor];
}

/* Goes to the row nearest to @wanted that is no heading, looking in @direction first. */
static void settle_cursor(struct top *top, ssize_t wanted, int direction)
{
	const struct page *page = &top->page;
	ssize_t count = (ssize_t)page->n_rows;

	wanted = OP_MAX(OP_MIN(wanted, count - 1), 0);
	top->level->cursor = (size_t)wanted;
	for (int turn = 0; turn < 2; turn++, direction = -direction) {
		for (ssize_t at = wanted; at >= 0 && at < count; at += direction) {
			if (page->rows[at].kind != ROW_HEADING) {
				top->level->cursor = (size_t)at;
				return;
			}
		}
	}
}

static void follow_row(struct top *top)
{
	const struct row *row = selected(top);

	top->level->is_placed = true;
	top->level->key = row ? row->key : 0;
	top->level->section = row ? row->section : 0;
}

static void move_cursor(struct top *top, ssize_t distance)
{
	settle_cursor(top, (ssize_t)top->level->cursor + distance, distance < 0 ? -1 : 1);
	follow_row(top);
}

void keys_place_cursor(struct top *top)
{
	struct level *level = top->level;
	size_t at = level->is_placed ? level->cursor : 0;

	for (size_t i = 0; i < top->page.n_rows; i++) {
		const struct row *row = &top->page.rows[i];

		if (level->is_placed
			    ? level->key && row->key == level->key && row->section == level->section
			    : row->is_subject) {
			at = i;
			break;
		}
	}
	settle_cursor(top, (ssize_t)at, 1);
	if (level->view.kind == VIEW_SOURCE && !level->is_placed && selected(top)) {
		level->scroll = at - OP_MIN(at, screen_rows() / 2);
		follow_row(top);
	}
}

static void descend(struct top *top, struct view view, const char *title)
{
	struct level level = { .view = view };

	op_copy_text(level.title, sizeof(level.title), title);
	if (top->level + 1 == top->levels + MAX_LEVELS)
		memmove(top->levels + 1, top->levels + 2, (MAX_LEVELS - 2) * sizeof(level));
	else
		top->level++;
	*top->level = level;
	top->is_page_stale = true;
}

static void go_back(struct top *top)
{
	if (*top->level->filter && top->level->view.kind != VIEW_EVENTS)
		top->level->filter[0] = '\0';
	else if (top->level > top->levels)
		top->level--;
	top->is_page_stale = true;
}

static void show_tab(struct top *top, int kind)
{
	top->level = top->levels;
	*top->level = (struct level){ .view.kind = kind % N_TABS };
	top->is_page_stale = true;
}

static void toggle_aside(struct top *top, enum view_kind kind, const char *title)
{
	enum view_kind shown = top->level->view.kind;

	if (shown > VIEW_SOURCE)
		top->level--;
	if (shown != kind)
		descend(top, (struct view){ .kind = kind }, title);
	top->is_page_stale = true;
}

/* In a function's own views, "a" and "c" are about that function unless another was picked. */
static void show_symbol(struct top *top, enum view_kind kind, bool of_row)
{
	struct level *level = top->level;
	const struct row *row = selected(top);
	struct view view = { kind, level->view.process, .symbol = level->view.symbol };

	if (row && row->kind == ROW_SYMBOL && (of_row || !view.symbol || level->is_placed)) {
		if (row->key == view.symbol && kind == level->view.kind)
			return;
		view.symbol = row->key;
		follow_row(top);
		descend(top, view, row->name);
	} else if (!view.symbol) {
		top_say(top, true, "Choose a symbol first.");
	} else if (kind != level->view.kind) {
		descend(top, view, level->title);
	}
}

static void enter(struct top *top)
{
	const struct row *row = selected(top);

	if (!row || row->kind == ROW_TEXT)
		return;
	if (row->kind == ROW_SYMBOL) {
		show_symbol(top, row->key == top->level->view.symbol ? VIEW_SOURCE : VIEW_CALLS,
			    true);
		return;
	}
	follow_row(top);
	descend(top,
		(struct view){ VIEW_SYMBOLS, row->kind == ROW_PROCESS ? row->key : 0,
			       .image = row->kind == ROW_IMAGE ? row->key : 0 },
		row->name);
}

static bool is_written(const struct top *top, const char *event)
{
	return op_strings_contain(&top->watch.window.metrics, event);
}

/* What was typed counts if it is a whole name or matches no row, and the cursor was not moved. */
static void choose_event(struct top *top)
{
	const struct row *row = selected(top);
	const char *name = op_unquote(top->typed), *recorded;
	bool is_whole = false;

	for (size_t i = 0; i < top->page.n_rows; i++)
		is_whole |= !op_edit_distance(top->page.rows[i].name, name);
	if (row &&
	    (top->level->is_placed || (!is_whole && (!*name || strcasestr(row->name, name)))))
		name = row->name;
	recorded = content_find_event(top, name);
	if (recorded && (is_written(top, recorded) || !top->watch.window.has_writer ||
			 !control_is_possible(top, false)))
		op_copy_text(top->event, sizeof(top->event), recorded);
	else if (*name && control_is_possible(top, false))
		control_order(top, ORDER_EVENTS, name);
	else if (*name)
		top_say(top, true, "This session has no event \"%s\".", name);
	go_back(top);
}

static void ask(struct top *top, enum prompt prompt)
{
	top->prompt = prompt;
	op_copy_text(top->typed, sizeof(top->typed),
		     prompt == PROMPT_FILTER ? top->level->filter : "");
}

static void end_prompt(struct top *top, bool is_accepted)
{
	enum prompt prompt = top->prompt;

	top->prompt = PROMPT_NONE;
	if (prompt == PROMPT_EVENT && is_accepted)
		choose_event(top);
	else if (prompt == PROMPT_EVENT || (prompt == PROMPT_FILTER && !is_accepted && *top->typed))
		go_back(top);
	else if (prompt == PROMPT_SAVE && is_accepted && *op_trim(top->typed))
		control_order(top, ORDER_SAVE, op_unquote(top->typed));
	else if (prompt == PROMPT_RESET && is_accepted)
		control_order(top, ORDER_RESET, NULL);
}

static void edit(struct top *top, int key)
{
	size_t len = strlen(top->typed);

	if (key == KEY_BACKSPACE || key == DELETE || key == CONTROL('H')) {
		while (len && (top->typed[--len] & 0xc0) == 0x80)
			;
	} else if (key == CONTROL('U')) {
		len = 0;
	} else if (key >= ' ' && key <= UINT8_MAX && len + 1 < sizeof(top->typed)) {
		top->typed[len++] = (char)key;
	} else {
		return;
	}
	top->typed[len] = '\0';
	if (top->prompt == PROMPT_SAVE)
		return;
	memcpy(top->level->filter, top->typed, sizeof(top->typed));
	top->level->is_placed = false;
	top->is_page_stale = true;
}

static bool take_movement(struct top *top, int key)
{
	ssize_t page = (ssize_t)screen_rows(), all = (ssize_t)top->page.n_rows;

	if (key == KEY_UP || key == KEY_DOWN)
		move_cursor(top, key == KEY_UP ? -1 : 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		move_cursor(top, key == KEY_PPAGE ? -page : page);
	else if (key == KEY_HOME || key == KEY_END)
		move_cursor(top, key == KEY_HOME ? -all : all);
	else
		return false;
	return true;
}

static bool take_collector_key(struct top *top, int key)
{
	if (key == 'e') {
		toggle_aside(top, VIEW_EVENTS, "Events");
		ask(top, PROMPT_EVENT);
	} else if (key == 's') {
		control_order(top, top->watch.window.has_writer ? ORDER_STOP : ORDER_START, NULL);
	} else if (key == 'r' || key == 'S') {
		if (control_is_possible(top, true))
			ask(top, key == 'r' ? PROMPT_RESET : PROMPT_SAVE);
	} else {
		return false;
	}
	return true;
}

static bool take_switch(struct top *top, int key)
{
	const struct pp_profile *profile = top->watch.profile;

	if (key == 't' && profile && pp_profile_shape(profile) != ODB_SHAPE_STACKS)
		top_say(top, true, "Totals need whole stacks, and this session has none.");
	else if (key == 't')
		top->inclusive = !top->inclusive;
	else if ((key == 'w' || key == ' ') && !top->watch.window.has_writer)
		top_say(top, true, "Nothing is being sampled, so this is the whole session.");
	else if (key == 'w')
		top->watch.wants_whole = !top->watch.wants_whole;
	else if (key == ' ')
		top->is_frozen = !top->is_frozen;
	else
		return false;
	top->is_page_stale = true;
	return true;
}

static void take_view_key(struct top *top, int key)
{
	int tab = top->levels->view.kind;

	if (key >= '1' && key < '1' + N_TABS)
		show_tab(top, key - '1');
	else if (key == '\t' || key == KEY_BTAB)
		show_tab(top, tab + (key == '\t' ? 1 : N_TABS - 1));
	else if (key == '\r' || key == KEY_RIGHT)
		enter(top);
	else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE || key == DELETE)
		go_back(top);
	else if (key == 'c' || key == 'a')
		show_symbol(top, key == 'c' ? VIEW_CALLS : VIEW_SOURCE, false);
	else if (key == '/')
		ask(top, PROMPT_FILTER);
	else if (key == '?' || key == 'h' || key == KEY_F(1))
		toggle_aside(top, VIEW_HELP, "Keys");
	else if (key == 'm')
		toggle_aside(top, VIEW_WARNINGS, "Warnings");
	else if (key == 'o' && top->command.exists)
		toggle_aside(top, VIEW_OUTPUT, "Output");
	else if (key == 'q' || key == 'Q')
		top->is_done = true;
}

void keys_take(struct top *top, int key)
{
	if (key == KEY_RESIZE || key == CONTROL('L')) {
		clearok(curscr, true);
		top->is_page_stale |= top->level->view.kind == VIEW_WARNINGS;
		return;
	}
	if (key == '\n' || key == KEY_ENTER)
		key = '\r';
	if (!top->prompt && (key == 'j' || key == 'k'))
		key = key == 'j' ? KEY_DOWN : KEY_UP;
	top->message[0] = '\0';
	if (top->prompt == PROMPT_RESET)
		end_prompt(top, key == 'y' || key == 'Y');
	else if (take_movement(top, key))
		return;
	else if (top->prompt && (key == '\r' || key == ESCAPE))
		end_prompt(top, key == '\r');
	else if (top->prompt)
		edit(top, key);
	else if (!take_collector_key(top, key) && !take_switch(top, key))
		take_view_key(top, key);
}
