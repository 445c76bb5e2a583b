// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/pen.h"

#include <curses.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "libutil/compiler.h"
#include "libutil/escape.h"

/* The screen is global in ncurses too. Its own cursor wraps at the end of a line. */
static struct {
	attr_t inks[INK_KERNEL + 1];
	bool unicode;
	size_t column;
} pen;

void pen_prepare(void)
{
	static const struct {
		attr_t plain, with_colour;
		short colour;
	} inks[] = {
		[INK_STRONG] = { A_BOLD, A_BOLD, -1 },
		[INK_FAINT] = { A_DIM, A_DIM, -1 },
		[INK_BANNER] = { A_REVERSE, A_REVERSE, -1 },
		[INK_SELECTED] = { A_REVERSE, A_REVERSE, COLOR_CYAN },
		[INK_KEY] = { A_BOLD, A_BOLD, COLOR_CYAN },
		[INK_HOT] = { A_BOLD, A_BOLD, COLOR_RED },
		[INK_WARM] = { A_NORMAL, A_NORMAL, COLOR_YELLOW },
		[INK_COOL] = { A_NORMAL, A_NORMAL, COLOR_GREEN },
		[INK_KERNEL] = { A_NORMAL, A_NORMAL, COLOR_MAGENTA },
	};
	bool has_colour = !*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK &&
			  use_default_colors() == OK;

	pen.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	for (short ink = INK_STRONG; ink < (short)OP_COUNT(inks); ink++)
		pen.inks[ink] = has_colour && init_pair(ink, inks[ink].colour, -1) == OK
					? inks[ink].with_colour | COLOR_PAIR(ink)
					: inks[ink].plain;
}

const char *pen_choose(const char *unicode, const char *ascii)
{
	return pen.unicode ? unicode : ascii;
}

struct glyph {
	char bytes[8];
	size_t width;
};

/* Characters without a width are escaped too: some of them reorder the line. */
static struct glyph next_glyph(const char **text)
{
	size_t len = pen.unicode ? op_utf8_length(*text) : (uint8_t) * *text < 0x80;
	struct glyph glyph = { 0 };
	mbstate_t state = { 0 };
	wchar_t character;

	if (len && mbrtowc(&character, *text, len, &state) == len && wcwidth(character) > 0) {
		memcpy(glyph.bytes, *text, len);
		glyph.width = (size_t)wcwidth(character);
		*text += len;
	} else if (**text == '\n' || **text == '\t') {
		glyph = (struct glyph){ { '\\', *(*text)++ == '\n' ? 'n' : 't' }, 2 };
	} else {
		glyph.width = (size_t)snprintf(glyph.bytes, sizeof(glyph.bytes), "\\x%02x",
					       (uint8_t) * (*text)++);
	}
	return glyph;
}

size_t pen_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += next_glyph(&text).width;
	return width;
}

void pen_write(enum ink ink, const char *text, size_t room)
{
	size_t end = pen.column + OP_MIN(room, (size_t)COLS - pen.column);
	bool is_cut = pen.column + pen_width(text) > end;

	if (end == pen.column)
		return;
	attrset(pen.inks[ink]);
	while (*text) {
		struct glyph glyph = next_glyph(&text);

		if (pen.column + glyph.width > end - is_cut)
			break;
		addstr(glyph.bytes);
		pen.column += glyph.width;
	}
	if (is_cut) {
		addstr(pen_choose("…", "~"));
		pen.column++;
	}
}

void pen_pad(enum ink ink, size_t end)
{
	attrset(pen.inks[ink]);
	for (; pen.column < OP_MIN(end, (size_t)COLS); pen.column++)
		addch(' ');
}

void pen_start(int line)
{
	/* Nothing is written on a line that the screen lacks. */
	pen.column = move(line, 0) == OK ? 0 : (size_t)COLS;
}

size_t pen_column(void)
{
	return pen.column;
}
