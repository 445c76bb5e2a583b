// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/spec.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "libutil/text.h"

#define MAX_PRECISE 3

bool spec_split_list(const char *list, struct op_strings *items, struct op_error *err)
{
	while (*list) {
		char item[SPEC_MAX_BYTES + 1], *text;
		bool in_terms = false;
		size_t len = 0;

		for (; list[len] && (in_terms || list[len] != ','); len++)
			in_terms ^= list[len] == '/';
		if (len > SPEC_MAX_BYTES)
			return op_fail(err, OP_ERR_INVALID,
				       "the event \"%.40s...\" is longer than %d bytes", list,
				       SPEC_MAX_BYTES);
		op_copy_text(item, len + 1, list);
		text = op_unquote(item);
		if (*text == '{')
			return op_fail(
				err, OP_ERR_INVALID,
				"perf's groups of events are not supported; leave out the braces");
		if (*text && !op_strings_add(items, text))
			return op_fail_memory(err);
		list += len + (list[len] == ',');
	}
	return true;
}

bool spec_split_fields(const char *text, struct spec_fields *ret, struct op_error *err)
{
	const char *slash = strrchr(text, '/');
	int head = slash && slash != strchr(text, '/') ? (int)(slash + 1 - text) : 0;
	/* perf puts modifiers straight after the closing slash. */
	const char *colon = head && text[head] && text[head] != ':' ? ":" : "";

	if (snprintf(ret->storage, sizeof(ret->storage), "%.*s%s%s", head, text, colon,
		     text + head) >= (int)sizeof(ret->storage))
		return op_fail(err, OP_ERR_INVALID, "it is longer than %d bytes", SPEC_MAX_BYTES);
	ret->count = 0;
	for (char *rest = ret->storage; rest;) {
		if (ret->count == SPEC_MAX_FIELDS)
			return op_fail(err, OP_ERR_INVALID, "it has too many fields");
		ret->items[ret->count++] = op_trim(strsep(&rest, ":"));
	}
	return true;
}

static bool is_modifiers(const char *field)
{
	return *field && !field[strspn(field, "ukpP")];
}

static bool is_number(const char *field)
{
	if (field[0] == '0' && (field[1] == 'x' || field[1] == 'X'))
		return !field[2 + strspn(field + 2, "0123456789abcdefABCDEF")];
	return !field[strspn(field, "0123456789+-.")];
}

bool spec_is_word(const char *field)
{
	return !is_number(field) && !is_modifiers(field);
}

static void apply_modifiers(struct spec *spec, const char *field)
{
	bool kernel = strchr(field, 'k'), user = strchr(field, 'u');

	if (kernel || user) {
		spec->has_modes = true;
		spec->exclude_kernel = !kernel;
		spec->exclude_user = !user;
	}
	for (; *field; field++)
		spec->precise += *field == 'P' ? MAX_PRECISE : *field == 'p';
	spec->precise = OP_MIN(spec->precise, MAX_PRECISE);
}

static bool join(char out[static EVENT_NAME_BYTES], const char *const *fields, size_t count,
		 struct op_error *err)
{
	struct op_buffer text = op_buffer_over(out, EVENT_NAME_BYTES);

	for (size_t i = 0; i < count; i++) {
		op_buffer_add_text(&text, i ? ":" : "");
		op_buffer_add_text(&text, fields[i]);
	}
	op_buffer_add(&text, "", 1);
	if (text.failed)
		return op_fail(err, OP_ERR_INVALID, "a name may have at most %d bytes",
			       EVENT_NAME_BYTES - 1);
	return true;
}

static bool parse_mode(const char *what, const char *field, struct spec *spec, bool *excluded,
		       struct op_error *err)
{
	if (!*field)
		return true;
	if (strcmp(field, "0") != 0 && strcmp(field, "1") != 0)
		return op_fail(err, OP_ERR_INVALID, "the %s field must be 0 or 1, not \"%s\"", what,
			       field);
	spec->has_modes = true;
	*excluded = *field == '0';
	return true;
}

static bool parse_mask(const char *const **at, const char *const *end, struct spec *spec,
		       struct op_error *err)
{
	const char *const *first = *at;
	uint64_t number;

	if (first == end)
		return true;
	if (spec_is_word(*first)) {
		while (*at < end && spec_is_word(**at))
			++*at;
		return join(spec->mask, first, (size_t)(*at - first), err);
	}
	++*at;
	if (!**first)
		return true;
	if (!op_parse_number("the unit mask", *first, 0, UINT64_MAX, &number, err))
		return false;
	return !number || join(spec->mask, first, 1, err);
}

bool spec_parse(const struct spec_fields *fields, size_t n_name_fields, enum event_syntax syntax,
		struct spec *ret, struct op_error *err)
{
	const char *const *at = fields->items + n_name_fields;
	const char *const *end = fields->items + fields->count;

	*ret = (struct spec){ .syntax = syntax };
	if (!join(ret->name, fields->items, n_name_fields, err))
		return false;
	if (!*ret->name)
		return op_fail(err, OP_ERR_INVALID, "it has no name");
	for (size_t i = n_name_fields, len = 0; i < fields->count && len < sizeof(ret->fields); i++)
		len += (size_t)snprintf(ret->fields + len, sizeof(ret->fields) - len, ":%s",
					fields->items[i]);
	if (at < end && is_modifiers(end[-1]))
		apply_modifiers(ret, *--end);
	/* libpfm4's users write NAME:MASK, without a count. */
	if (syntax == EVENT_SAMPLING && at < end && !isalpha((unsigned char)**at)) {
		if (**at && !op_parse_number("the count", *at, 0, INT64_MAX, &ret->count, err))
			return false;
		at++;
	}
	if (!parse_mask(&at, end, ret, err) ||
	    (at < end && !parse_mode("kernel", *at++, ret, &ret->exclude_kernel, err)) ||
	    (at < end && !parse_mode("user", *at++, ret, &ret->exclude_user, err)))
		return false;
	if (at < end)
		return op_fail(err, OP_ERR_INVALID,
			       "it has too many fields; the form is name%s:unitmask:kernel:user",
			       syntax == EVENT_SAMPLING ? ":count" : "");
	if (ret->exclude_kernel && ret->exclude_user)
		return op_fail(err, OP_ERR_INVALID,
			       "it counts neither in the kernel nor in user mode; set one to 1");
	return true;
}
