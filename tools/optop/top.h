// SPDX-License-Identifier: GPL-2.0-or-later
/* The state of optop, and the functions by which its parts act on that. All run on one thread. */
#pragma once

#include "events/listing.h"
#include "libutil/scratch.h"
#include "tools/optop/command.h"
#include "tools/optop/daemon.h"
#include "tools/optop/recorder.h"
#include "tools/optop/views.h"
#include "tools/optop/watch.h"

#define MAX_LEVELS 64

/* A view on the way down, and where the user is in it. */
struct level {
	struct view view;
	char title[256]; /* Of its subject. */
	char filter[ORDER_TEXT_BYTES];
	size_t cursor, scroll;
	/* The row that the cursor follows as the order changes; 0 until it has been moved. */
	uint64_t key;
	uint64_t section;
	bool is_placed;
};

enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_EVENT,
	PROMPT_SAVE,
	PROMPT_RESET,
};

struct top {
	struct options options;
	struct op_scratch scratch;
	struct command command;
	struct recorder recorder;
	struct daemon_call call;
	bool has_daemon, has_target_ended;
	enum order pending;
	char argument[ORDER_TEXT_BYTES]; /* Of the pending order. */

	struct watch watch;
	uint64_t next_step_ns;
	char event[ORDER_TEXT_BYTES]; /* That on show; "" leaves the choice to the data. */
	struct event_listing events; /* Those that can be sampled here, once they were asked for. */
	bool inclusive, is_frozen;

	struct level levels[MAX_LEVELS], *level;
	struct page page;
	const char *summary; /* Of the profile; it lives in @page. */
	bool is_page_stale;

	enum prompt prompt;
	char typed[ORDER_TEXT_BYTES];
	char message[1200]; /* Stays until the next key. */
	bool is_complaint;
	bool is_done;
};

/* control.c: the collector, whoever's it is. */
/* Starts our own, if one is wanted, and the command. On failure, sets the command's status. */
OP_MUST_USE bool control_begin(struct top *top, struct op_error *err);
void control_end(struct top *top);
/* Whether there is a collector that takes our orders. If not and @explain, says why. */
bool control_is_possible(struct top *top, bool explain);
/* The outcome comes later, as a message. @argument may be NULL. */
void control_order(struct top *top, enum order order, const char *argument);
/* Call control_listen() when this, which may be -1, is readable. */
int control_fd(const struct top *top);
void control_listen(struct top *top);

/* content.c */
/* Loads what the current view needs, and makes its page anew. */
void content_refresh(struct top *top);
bool content_needs_loading(const struct top *top);
/* Whether the profile on show has samples of this event, and in which spelling. */
const char *content_find_event(const struct top *top, const char *name);
void top_say(struct top *top, bool is_complaint, const char *format, ...) OP_PRINTF(3, 4);

/* keys.c */
void keys_take(struct top *top, int key);
/* Puts the cursor back on its row in a new page. */
void keys_place_cursor(struct top *top);

/* screen.c */
void screen_prepare(void);
void screen_draw(struct top *top);
/* How many of the page's rows fit, and how wide a line is. */
size_t screen_rows(void);
size_t screen_width(void);
