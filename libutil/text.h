// SPDX-License-Identifier: LGPL-2.1-or-later
/* Text that people type, and text that is shown to them. Nothing here depends on the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/buffer.h"
#include "libutil/error.h"

/* Cuts white space off the end of @text, and returns where it starts without any. */
char *op_trim(char *text);
/* op_trim(), and then removes one pair of enclosing quotes. */
char *op_unquote(char *text);
/* What follows @prefix in @text, or NULL if it does not start so. */
const char *op_after_prefix(const char *text, const char *prefix);
bool op_ends_with(const char *text, const char *suffix);
/* Whether @text is @glob itself, as a name with brackets may be, or matches it. */
bool op_matches(const char *glob, const char *text);
/* Copies as much of @text as fits, always with a NUL. False if some was cut. */
bool op_copy_text(char *to, size_t capacity, const char *text);

/* In /proc/PID/maps the kernel writes a newline as \012. Returns @path. */
char *op_unescape_mapped_path(char *path);

/* A whole number from @min to @max: decimal, 0x hex or leading-zero octal. Errors name @what. */
OP_MUST_USE bool op_parse_number(const char *what, const char *text, uint64_t min, uint64_t max,
				 uint64_t *ret, struct op_error *err);
/* A size such as 4096, 512K, 1.5G or 64 MiB. Units are powers of 1024. */
OP_MUST_USE bool op_parse_bytes(const char *what, const char *text, uint64_t *ret,
				struct op_error *err);
/* Writes a size for people, such as "3.4 MB", and returns @out. */
const char *op_format_bytes(uint64_t bytes, char out[static 16]);

/* Writes a time for people as one word, such as "12.345ms", and returns @out. */
const char *op_format_duration(uint64_t ns, char out[static 24]);

/* Edits between two words, ignoring letter case and "-" against "_"; SIZE_MAX for long ones. */
size_t op_edit_distance(const char *a, const char *b);
/* The one of @words that @typed is probably a slip for, or NULL. */
const char *op_nearest_word(const char *typed, const char *const *words, size_t count);

/* Adds @text with control characters as \n, \t or \xNN, so that it stays one harmless line. */
void op_add_printable(struct op_buffer *out, const char *text);

/*
 * The lines of a file that people edit. Set @at to its text, which is changed in place, and zero
 * the rest. A byte order mark, CR or CRLF line ends, blank lines and "#" lines make no difference.
 */
struct op_lines {
	char *at;
	unsigned number; /* Of the line last returned. */
};

/* The next line, trimmed, or NULL. */
char *op_lines_next(struct op_lines *lines);
