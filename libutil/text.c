// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n\v\f"
#define MAX_WORD_BYTES 128

char *op_trim(char *text)
{
	size_t len;

	text += strspn(text, BLANKS);
	for (len = strlen(text); len && strchr(BLANKS, text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

char *op_unquote(char *text)
{
	size_t len;

	text = op_trim(text);
	len = strlen(text);
	if (len < 2 || (*text != '"' && *text != '\'') || text[len - 1] != *text)
		return text;
	text[len - 1] = '\0';
	return text + 1;
}

const char *op_after_prefix(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) ? NULL : text + len;
}

bool op_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && !strcmp(text + len - suffix_len, suffix);
}

bool op_matches(const char *glob, const char *text)
{
	return !strcmp(glob, text) || !fnmatch(glob, text, 0);
}

bool op_copy_text(char *to, size_t capacity, const char *text)
{
	size_t len = strnlen(text, capacity - 1);

	memmove(to, text, len);
	to[len] = '\0';
	return !text[len];
}

char *op_unescape_mapped_path(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
	return path;
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

bool op_parse_number(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *ret,
		     struct op_error *err)
{
	const char *digits = text + strspn(text, BLANKS);
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(digits, &end, 0);
	if (!is_digit(*digits) || end[strspn(end, BLANKS)])
		return op_fail(err, OP_ERR_INVALID, "%s must be a whole number, not \"%.200s\"",
			       what, text);
	if (errno || value < min || value > max)
		return op_fail(err, OP_ERR_INVALID,
			       "%s must be from %" PRIu64 " to %" PRIu64 ", not %.200s", what, min,
			       max, digits);
	*ret = value;
	return true;
}

/* Moves *@text past a decimal number and the blanks around it. False if it has no digits. */
static bool take_decimal(const char **text, double *ret)
{
	const char *at = *text + strspn(*text, BLANKS);
	bool has_digits = is_digit(*at);
	double place = 1;

	for (*ret = 0; is_digit(*at); at++)
		*ret = *ret * 10 + (*at - '0');
	for (at += *at == '.'; is_digit(*at); at++) {
		place /= 10;
		*ret += place * (*at - '0');
	}
	*text = at + strspn(at, BLANKS);
	return has_digits;
}

const char *op_format_duration(uint64_t ns, char out[static 24])
{
	static const char *const units[] = { "us", "ms", "s" };
	size_t unit = 0;

	if (ns < 1000) {
		snprintf(out, 24, "%" PRIu64 "ns", ns);
		return out;
	}
	for (; ns >= 1000000 && unit + 1 < OP_COUNT(units); unit++)
		ns /= 1000;
	snprintf(out, 24, "%" PRIu64 ".%03u%s", ns / 1000, (unsigned)(ns % 1000), units[unit]);
	return out;
}

bool op_parse_bytes(const char *what, const char *text, uint64_t *ret, struct op_error *err)
{
	static const char units[] = "kKmMgGtT";
	const char *at = text, *unit;
	double value;
	bool has_digits = take_decimal(&at, &value);

	unit = *at ? strchr(units, *at) : NULL;
	if (unit) {
		value *= (double)(OP_KIB << ((unit - units) / 2 * 10));
		at += 1 + (at[1] == 'i' || at[1] == 'I');
	}
	at += *at == 'b' || *at == 'B';
	if (!has_digits || at[strspn(at, BLANKS)] || value >= 0x1p63)
		return op_fail(err, OP_ERR_INVALID,
			       "%s must be a size such as 4096, 512K or 1.5G, not \"%.200s\"", what,
			       text);
	*ret = (uint64_t)value;
	return true;
}

const char *op_format_bytes(uint64_t bytes, char out[static 16])
{
	static const char units[] = "KMGTPE";
	unsigned unit = 0, tenths;

	if (bytes < OP_KIB) {
		snprintf(out, 16, "%u bytes", (unsigned)bytes);
		return out;
	}
	for (; bytes >= OP_MIB; bytes >>= 10)
		unit++;
	tenths = (unsigned)((bytes * 10 + 512) >> 10);
	snprintf(out, 16, "%u.%u %cB", tenths / 10, tenths % 10, units[unit]);
	return out;
}

static int fold(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A' + 'a';
	return c == '-' ? '_' : c;
}

size_t op_edit_distance(const char *a, const char *b)
{
	size_t a_len = strlen(a), b_len = strlen(b);
	uint8_t rows[3][MAX_WORD_BYTES + 1];

	if (a_len > MAX_WORD_BYTES || b_len > MAX_WORD_BYTES)
		return SIZE_MAX;
	for (size_t j = 0; j <= b_len; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_len; i++) {
		uint8_t *row = rows[i % 3], *above = rows[(i - 1) % 3], *older = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_len; j++) {
			int best = above[j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
			int gap = OP_MIN(above[j], row[j - 1]) + 1;

			if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
			    fold(a[i - 2]) == fold(b[j - 1]))
				best = OP_MIN(best, older[j - 2] + 1);
			row[j] = OP_MIN(best, gap);
		}
	}
	return rows[a_len % 3][b_len];
}

const char *op_nearest_word(const char *typed, const char *const *words, size_t count)
{
	size_t best = strlen(typed) / 3 + 2;
	const char *nearest = NULL;

	for (size_t i = 0; i < count; i++) {
		size_t distance = op_edit_distance(typed, words[i]);

		if (distance < best && distance < strlen(words[i])) {
			best = distance;
			nearest = words[i];
		}
	}
	return nearest;
}

void op_add_printable(struct op_buffer *out, const char *text)
{
	const uint8_t *at = (const uint8_t *)text, *plain = at;

	for (; *at; at++) {
		/* U+0080 to U+009F are controls too. */
		bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;

		if (*at >= 0x20 && *at != 0x7f && !is_c1)
			continue;
		op_buffer_add(out, plain, (size_t)(at - plain));
		if (is_c1)
			op_buffer_printf(out, "\\x%02x", *at++);
		if (*at == '\n' || *at == '\t')
			op_buffer_add_text(out, *at == '\n' ? "\\n" : "\\t");
		else
			op_buffer_printf(out, "\\x%02x", *at);
		plain = at + 1;
	}
	op_buffer_add(out, plain, (size_t)(at - plain));
}

char *op_lines_next(struct op_lines *lines)
{
	if (!lines->number && op_after_prefix(lines->at, "\xef\xbb\xbf"))
		lines->at += 3;
	while (*lines->at) {
		char *line = lines->at, *end = line + strcspn(line, "\r\n");

		lines->at = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
		lines->number++;
		*end = '\0';
		line = op_trim(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}
