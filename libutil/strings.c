// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/strings.h"

#include <ctype.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

void op_strings_release(struct op_strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct op_strings){ 0 };
}

bool op_strings_add(struct op_strings *list, const char *text)
{
	char *copy = op_reserve(list->items, list->capacity, list->count + 1) ? strdup(text) : NULL;

	if (!copy)
		return false;
	list->items[list->count++] = copy;
	return true;
}

/* Whether the bracket at @at is part of the name of an operator, such as "operator<<" or "->". */
static bool is_operator(const char *text, const char *at)
{
	const size_t len = strlen("operator");

	if (*at == '>' && at > text && at[-1] == '-')
		return true;
	for (size_t n = 0; n < 2 && at > text && strchr("<=>", at[-1]); n++)
		at--;
	if (at - text < (ptrdiff_t)len || strncmp(at - len, "operator", len) != 0)
		return false;
	at -= len;
	return at == text || (!isalnum((unsigned char)at[-1]) && at[-1] != '_');
}

/* The first comma that is outside brackets, or else the end. NULL if a bracket is never closed. */
static const char *find_free_comma(const char *text)
{
	const char *at = text;
	size_t depth = 0;

	for (; *at && (depth || *at != ',' || (at > text && at[-1] == '\\')); at++) {
		if (strchr("<>", *at) && is_operator(text, at))
			continue;
		depth += !!strchr("<([", *at);
		depth -= depth && strchr(">)]", *at);
	}
	return depth ? NULL : at;
}

static bool split(struct op_strings *list, const char *text, bool minds_brackets)
{
	OP_SCOPED(op_drop_memory) char *item = malloc(strlen(text) + 1);

	if (!item)
		return false;
	while (*text) {
		const char *trimmed, *end = minds_brackets ? find_free_comma(text) : NULL;
		size_t len = 0;

		minds_brackets = end;
		for (; end ? text < end : *text && *text != ','; text++) {
			text += text[0] == '\\' && text[1] == ',';
			item[len++] = *text;
		}
		text += *text == ',';
		item[len] = '\0';
		trimmed = op_trim(item);
		if (*trimmed && !op_strings_add(list, trimmed))
			return false;
	}
	return true;
}

bool op_strings_split(struct op_strings *list, const char *text)
{
	return split(list, text, false);
}

bool op_strings_split_names(struct op_strings *list, const char *text)
{
	return split(list, text, true);
}

bool op_strings_split_paths(struct op_strings *list, const char *text)
{
	return access(text, F_OK) ? op_strings_split(list, text) : op_strings_add(list, text);
}

void op_strings_join(const struct op_strings *list, struct op_buffer *out)
{
	for (size_t i = 0; i < list->count; i++) {
		if (i)
			op_buffer_add_text(out, ",");
		for (const char *at = list->items[i]; *at; at++) {
			if (*at == ',')
				op_buffer_add_text(out, "\\");
			op_buffer_add(out, at, 1);
		}
	}
}

bool op_strings_contain(const struct op_strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (!strcmp(list->items[i], text))
			return true;
	return false;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void op_strings_sort(struct op_strings *list)
{
	op_sort(list->items, list->count, sizeof(*list->items), compare_strings);
}
