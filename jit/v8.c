// SPDX-License-Identifier: GPL-2.0-or-later
#include "jit/v8.h"

#include <stdlib.h>
#include <string.h>

#include "libutil/text.h"

/* What glibc's free() writes over: a pointer, whose top bytes are zero, and a key. */
#define POINTER_BYTES 8
#define DAMAGED_BYTES 16
#define URL_PREFIX "file://"
/* Past this many, no further function is learnt. */
#define MAX_POSITIONS 1000000

void v8_scripts_release(struct v8_scripts *scripts)
{
	op_map_release(&scripts->by_remains);
	op_map_release(&scripts->own_positions);
	op_map_release(&scripts->by_position);
	op_arena_release(&scripts->arena);
}

static uint64_t hash_remains(const char *name, size_t len)
{
	size_t skipped = OP_MIN(len, DAMAGED_BYTES);

	return op_hash_bytes(len, name + skipped, len - skipped);
}

static bool note_script(struct v8_scripts *scripts, const char *function)
{
	const char *path = strstr(function, " " URL_PREFIX) ?: strstr(function, " /");
	const char *column = path ? strrchr(path, ':') : NULL;
	const char *line = column ? memrchr(path, ':', column - path) : NULL;
	struct op_map_probe probe;
	size_t len, n_alike = 0;
	uint64_t hash;

	scripts->latest = NULL;
	if (!line)
		return true;
	len = line - ++path;
	hash = hash_remains(path, len);
	probe = op_map_probe(&scripts->by_remains, hash);
	for (; (scripts->latest = op_map_next_pointer(&probe)); n_alike++)
		if (!strncmp(scripts->latest, path, len) && !scripts->latest[len])
			return true;
	scripts->latest = op_arena_copy(&scripts->arena, path, len);
	/* Two are enough to show that the remains do not tell them apart. */
	return scripts->latest &&
	       (n_alike > 1 || op_map_add(&scripts->by_remains, hash, (uintptr_t)scripts->latest));
}

static const char *as_path(const char *name)
{
	return op_after_prefix(name, URL_PREFIX) ?: name;
}

static uint64_t own_key(const struct v8_scripts *scripts, uint64_t position)
{
	return op_hash_mix(scripts->function, position);
}

static bool learn(struct v8_scripts *scripts, uint64_t position)
{
	const char *known = op_map_get_pointer(&scripts->by_position, position);
	const char *path = as_path(scripts->latest ?: "");
	const uint64_t key = own_key(scripts, position);

	if (!op_map_get(&scripts->own_positions, key) &&
	    !op_map_add(&scripts->own_positions, key, true))
		return false;
	if (known && (!*known || !strcmp(known, path)))
		return true;
	if (known)
		op_map_remove(&scripts->by_position, position, (uintptr_t)known);
	return op_map_add(&scripts->by_position, position, (uintptr_t)(known ? "" : path));
}

static uint64_t position_of(uint32_t line, uint32_t column)
{
	return (uint64_t)line << 32 | column;
}

/* Optimized code has the position where its function starts, which ends the name. */
static bool learn_start(struct v8_scripts *scripts, const char *function)
{
	const char *column = strrchr(function, ':');
	const char *line = memrchr(function, ':', column - function);

	return !line || learn(scripts, position_of(strtoul(line + 1, NULL, 10),
						   strtoul(column + 1, NULL, 10)));
}

/* "JS:*f". Later versions write "JS:o*f" for code that is entered in a loop, and "JS:*'f". */
bool v8_scripts_note(struct v8_scripts *scripts, const char *function)
{
	const char *at = strchr(function, ':');
	char tier;

	at = at ? at + 1 : "";
	at += at[0] == 'o' && (at[1] == '*' || at[1] == '+');
	tier = *at;
	scripts->is_baseline = tier == '^' && scripts->own_positions.count < MAX_POSITIONS;
	scripts->is_optimized = tier == '*' || tier == '+';
	scripts->function = tier ? op_hash_text(0, at + 1 + (at[1] == '\'')) : 0;
	return note_script(scripts, function) &&
	       (!scripts->is_baseline || learn_start(scripts, function));
}

/* Node 20 gives every position the function's file, and node 26 that of the position before it. */
bool v8_scripts_place(struct v8_scripts *scripts, uint32_t line, uint32_t column, const char **path)
{
	const uint64_t position = position_of(line, column);
	const char *known, *own;

	if (scripts->is_baseline)
		return learn(scripts, 0) && learn(scripts, position);
	if (!scripts->is_optimized || !scripts->latest)
		return true;
	own = as_path(scripts->latest);
	known = op_map_get_pointer(&scripts->by_position, position);
	if (strcmp(*path, own) != 0)
		*path = known && !strcmp(known, own) ? own : *path;
	else if (op_map_get(&scripts->own_positions, own_key(scripts, 0)) &&
		 !op_map_get(&scripts->own_positions, own_key(scripts, position)))
		*path = known ?: "";
	return true;
}

const char *v8_scripts_mend(const struct v8_scripts *scripts, const char *name, size_t len)
{
	const char *own = scripts->latest;

	if (len < POINTER_BYTES ? own && strlen(own) == len : strlen(name) < len) {
		uint64_t hash = hash_remains(name, len);
		struct op_map_probe probe = op_map_probe(&scripts->by_remains, hash);

		/* A V8 that does name the script of inlined code may have written another. */
		if (own && hash_remains(own, strlen(own)) == hash)
			name = own;
		else if (!(name = op_map_next_pointer(&probe)) || op_map_next(&probe))
			return "";
	}
	return as_path(name);
}
