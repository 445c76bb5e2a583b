// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/tables.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "events/event.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_FILE_BYTES (4 * OP_MIB)
#define MAX_UNIT_BYTES sizeof(((struct event_ratio *)NULL)->unit)
#define BLANKS " \t"

static uint64_t hash_name(const char *name)
{
	uint64_t hash = 0;

	for (; *name; name++)
		hash = op_hash_mix(hash, (uint64_t)tolower((unsigned char)*name));
	return hash;
}

const struct definition *tables_find(const struct tables *tables, const char *name)
{
	struct op_map_probe probe = op_map_probe(&tables->by_name, hash_name(name));
	const struct definition *definition;

	while ((definition = op_map_next_pointer(&probe)))
		if (!strcasecmp(definition->name, name))
			return definition;
	return NULL;
}

/*
 * Cuts @text at the first @mark with a blank beside it, and returns the rest, or NULL. Without
 * blanks, colons and slashes are part of an event.
 */
static char *cut_at_spaced(char *text, char mark)
{
	for (char *at = strchr(text, mark); at; at = strchr(at + 1, mark)) {
		bool before = at > text && isblank((unsigned char)at[-1]);
		bool after = isblank((unsigned char)at[1]);

		if (before || (mark == ':' && (after || !at[1]))) {
			*at = '\0';
			return at + 1;
		}
	}
	return NULL;
}

static char *cut_at_division(char *text)
{
	char *rest = cut_at_spaced(text, '/'), *slash = strchr(text, '/');

	if (rest || !slash || strchr(slash + 1, '/'))
		return rest;
	*slash = '\0';
	return slash + 1;
}

static bool parse_scale(char *text, struct definition *definition, struct op_error *err)
{
	char *end;
	double scale = strtod(text, &end);

	if (*end == ',' || *end == '.' || !(scale >= 0.001 && scale <= 1e12))
		return op_fail(err, OP_ERR_INVALID,
			       "the scale must be a plain number from 0.001 to 1e12, not \"%.40s\"",
			       op_trim(text));
	definition->scale_milli = (uint64_t)(scale * 1000 + 0.5);
	definition->unit = op_trim(end);
	if (strlen(definition->unit) >= MAX_UNIT_BYTES ||
	    isdigit((unsigned char)*definition->unit) || strpbrk(definition->unit, BLANKS "*"))
		return op_fail(err, OP_ERR_INVALID,
			       "\"%.40s\" is not a unit: one word of at most %zu bytes",
			       definition->unit, MAX_UNIT_BYTES - 1);
	return true;
}

static bool add_event(struct definition *definition, char *text, struct op_error *err)
{
	text = op_unquote(text);
	if (!*text || strpbrk(text, BLANKS "|+()"))
		return op_fail(err, OP_ERR_INVALID,
			       "\"%.80s\" is not one event; write NAME = EVENT [| EVENT...], or "
			       "NAME = EVENT / EVENT [* SCALE [UNIT]]",
			       text);
	if (definition->n_events == TABLES_MAX_EVENTS)
		return op_fail(err, OP_ERR_LIMIT, "an alias may have at most %d choices",
			       TABLES_MAX_EVENTS);
	definition->events[definition->n_events++] = text;
	return true;
}

static bool parse_value(char *value, struct definition *definition, struct op_error *err)
{
	char *scale = value, *denominator;

	strsep(&scale, "*");
	if (scale && !strchr(value, '/')) {
		char *first = value;

		value = scale;
		scale = first;
	}
	denominator = cut_at_division(value);
	if (scale && !denominator)
		return op_fail(err, OP_ERR_INVALID, "only a ratio, EVENT / EVENT, can be scaled");
	if (denominator) {
		definition->is_metric = true;
		return add_event(definition, value, err) &&
		       add_event(definition, denominator, err) &&
		       (!scale || parse_scale(scale, definition, err));
	}
	while (value)
		if (!add_event(definition, strsep(&value, "|"), err))
			return false;
	return true;
}

static bool is_name(const char *text)
{
	size_t len = 0;

	while (isalnum((unsigned char)text[len]) || (text[len] && strchr("_-.", text[len])))
		len++;
	return len && !text[len] && len < EVENT_NAME_BYTES;
}

/* Points @definition into @line. */
static bool parse_line(char *line, struct definition *definition, struct op_error *err)
{
	char *value = line, *description;

	cut_at_spaced(line, '#');
	strsep(&value, "=");
	if (!value)
		return op_fail(err, OP_ERR_INVALID, "expected NAME = EVENT, not \"%.80s\"", line);
	definition->name = op_unquote(line);
	if (!is_name(definition->name))
		return op_fail(err, OP_ERR_INVALID,
			       "\"%.80s\" is not a name: up to %d letters, digits and \"_-.\"",
			       definition->name, EVENT_NAME_BYTES - 1);
	description = cut_at_spaced(value, ':');
	definition->description = description ? op_unquote(description) : "";
	return parse_value(op_unquote(value), definition, err);
}

static bool add_line(struct tables *tables, const char *place, const char *text,
		     struct op_error *err)
{
	struct definition *definition = op_arena_array(&tables->arena, 1, sizeof(*definition));
	char *line = op_arena_text(&tables->arena, text);
	const char *formula = strchr(text, '=');
	const struct definition *older;

	if (!definition || !line)
		return op_fail_memory(err);
	*definition = (struct definition){ .place = place, .scale_milli = 1000, .unit = "" };
	if (!parse_line(line, definition, err))
		return false;
	if (!*definition->description && formula)
		definition->description =
			op_arena_text(&tables->arena, formula + 1 + strspn(formula + 1, BLANKS));
	older = tables_find(tables, definition->name);
	if (older)
		op_map_remove(&tables->by_name, hash_name(older->name), (uintptr_t)older);
	if (!definition->description ||
	    !op_reserve(tables->items, tables->capacity, tables->count + 1) ||
	    !op_map_add(&tables->by_name, hash_name(definition->name), (uintptr_t)definition))
		return op_fail_memory(err);
	tables->items[tables->count++] = definition;
	return true;
}

bool tables_parse(struct tables *tables, const char *path, char *text, struct op_error *err)
{
	struct op_lines lines = { .at = text };

	/* Text copied from a web page has no-break spaces. */
	for (char *at = text; (at = strstr(at, "\xc2\xa0"));)
		memset(at, ' ', 2);
	for (const char *line; (line = op_lines_next(&lines));) {
		const char *place = op_arena_printf(&tables->arena, "%s:%u", path, lines.number);

		if (!place)
			return op_fail_memory(err);
		if (!add_line(tables, place, line, err))
			return op_fail_within(err, "%s", place);
	}
	return true;
}

static bool load_dir(struct tables *tables, const char *dir, bool must_exist, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	/* After su or sudo, the home directory may be another user's. */
	if (!op_list_dir(AT_FDCWD, dir, &names, err))
		return !must_exist && err->code != OP_ERR_MEMORY;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, names.items[i]);
		const char *extension = strrchr(names.items[i], '.');

		if (names.items[i][0] == '.' || !extension || strcasecmp(extension, ".events") != 0)
			continue;
		if (!path)
			return op_fail_memory(err);
		if (!op_read_typed_file(path, MAX_FILE_BYTES, &text, err) ||
		    !tables_parse(tables, path, (char *)text.bytes, err))
			return false;
	}
	return true;
}

bool tables_list_dirs(struct op_strings *dirs)
{
	OP_SCOPED(op_drop_memory)
	char *installed = op_installed_path("../share/" PACKAGE "/events", OP_DATADIR "/events");
	OP_SCOPED(op_drop_memory) char *personal = op_expand_home("~/.oprofile/events");
	OP_SCOPED(op_drop_memory) char *chosen = NULL;
	const char *variable = secure_getenv("OPROFILE_EVENTS_DIR");

	if (!installed || !personal || !op_strings_add(dirs, installed) ||
	    !op_strings_add(dirs, personal))
		return false;
	if (!variable || !*variable)
		return true;
	chosen = op_expand_home(variable);
	return chosen && op_strings_add(dirs, chosen);
}

bool tables_load(struct tables *tables, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings dirs = { 0 };

	if (!tables_list_dirs(&dirs))
		return op_fail_memory(err);
	if (!load_dir(tables, dirs.items[0], false, err) ||
	    !load_dir(tables, dirs.items[1], false, err))
		return false;
	return dirs.count == 2 || load_dir(tables, dirs.items[2], true, err) ||
	       op_fail_within(err, "OPROFILE_EVENTS_DIR");
}

void tables_release(struct tables *tables)
{
	op_arena_release(&tables->arena);
	op_map_release(&tables->by_name);
	free(tables->items);
	*tables = (struct tables){ 0 };
}
