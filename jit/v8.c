// SPDX-License-Identifier: GPL-2.0-or-later
#include "jit/v8.h"

#include <string.h>

#include "libutil/text.h"

/* What glibc's free() writes over: a pointer, whose top bytes are zero, and a key. */
#define POINTER_BYTES 8
#define DAMAGED_BYTES 16
#define URL_PREFIX "file://"

void v8_scripts_release(struct v8_scripts *scripts)
{
	op_map_release(&scripts->by_remains);
	op_arena_release(&scripts->arena);
}

static uint64_t hash_remains(const char *name, size_t len)
{
	size_t skipped = OP_MIN(len, DAMAGED_BYTES);

	return op_hash_bytes(len, name + skipped, len - skipped);
}

bool v8_scripts_note(struct v8_scripts *scripts, const char *function)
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

const char *v8_scripts_mend(const struct v8_scripts *scripts, const char *name, size_t len)
{
	const char *own = scripts->latest;

	if (len < POINTER_BYTES ? own && strlen(own) == len : strlen(name) < len) {
		uint64_t hash = hash_remains(name, len);
		struct op_map_probe probe = op_map_probe(&scripts->by_remains, hash);

		/* Otherwise it is of a function from another script that was inlined here. */
		if (own && hash_remains(own, strlen(own)) == hash)
			name = own;
		else if (!(name = op_map_next_pointer(&probe)) || op_map_next(&probe))
			return "";
	}
	return op_after_prefix(name, URL_PREFIX) ?: name;
}
