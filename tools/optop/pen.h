// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes users' text on the screen, where it stays text: no byte of it acts on the terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum ink {
	INK_PLAIN,
	INK_STRONG,
	INK_FAINT,
	INK_BANNER,
	INK_SELECTED,
	INK_KEY,
	INK_HOT,
	INK_WARM,
	INK_COOL,
	INK_KERNEL,
};

/* Call it once ncurses has started. */
void pen_prepare(void);
/* The first if the terminal shows UTF-8. */
const char *pen_choose(const char *unicode, const char *ascii);

/* The columns that @text takes. */
size_t pen_width(const char *text);
/* Writes at the cursor within @room columns and the line, and marks a cut. */
void pen_write(enum ink ink, const char *text, size_t room);
/* Adds blanks up to column @end, or to the end of the line. */
void pen_pad(enum ink ink, size_t end);
/* Moves to the start of a line. */
void pen_start(int line);
size_t pen_column(void);
