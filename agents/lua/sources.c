// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finds the source that a Lua function was compiled from, and its definition there. */
#include <fcntl.h>
#include <string.h>

#include "agents/lua/definitions.h"
#include "agents/lua/vm.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_SOURCE_BYTES (64 * OP_MIB)
#define MAX_COMPILED_BYTES (4 * OP_MIB)
#define MAX_ALTERNATIVES 3
#define UNKNOWN_DIR "?/"

struct source {
	const char *path; /* NULL if the chunk's name is its text. */
	dev_t device;
	ino_t inode;
	struct oplua_definitions definitions;
	bool is_compiled;
	/* The main chunk's, and then each definition's. NULL if it does not compile. */
	uint64_t *prints;
};

/* The function that is sought, which is on top of @L's stack. */
struct query {
	struct oplua_functions *functions;
	lua_State *L;
	const lua_Debug *ar;
	const char *word; /* What its caller calls it, or NULL. */
	uint64_t print;	  /* 0 until it is needed. */
};

/* NULL if it cannot be read. */
static const char *read_text(const struct query *query, const char *path, size_t max_bytes,
			     struct op_buffer *storage)
{
	struct op_error ignored;

	if (!path)
		return strlen(query->ar->source) <= max_bytes ? query->ar->source : NULL;
	return op_read_file(AT_FDCWD, path, max_bytes, storage, &ignored) ? op_buffer_text(storage)
									  : NULL;
}

/* The file at @path, or with NULL the chunk's own name. NULL if there is none. */
static struct source *open_source(const struct query *query, const char *path)
{
	struct oplua_functions *functions = query->functions;
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct stat st = { 0 };
	struct source *source;
	uint64_t key;

	if (path && (stat(path, &st) < 0 || !S_ISREG(st.st_mode)))
		return NULL;
	key = op_hash_mix(op_hash_mix(st.st_size, st.st_ino), op_timespec_ns(st.st_mtim));
	key = op_hash_text(op_hash_text(key, path), query->ar->source);
	source = op_map_get_pointer(&functions->sources, key);
	if (source)
		return source;
	source = op_arena_array(&functions->arena, 1, sizeof(*source));
	if (!source || (path && !(source->path = op_arena_text(&functions->arena, path))) ||
	    !op_map_add(&functions->sources, key, (uintptr_t)source))
		return NULL;
	source->device = st.st_dev;
	source->inode = st.st_ino;
	source->definitions = oplua_definitions_scan(
		read_text(query, path, MAX_SOURCE_BYTES, &text) ?: "", &functions->arena);
	return source;
}

/* Whether @source has its fingerprints. */
static bool compile_once(const struct query *query, struct source *source)
{
	OP_SCOPED(op_buffer_release) struct op_buffer storage = { 0 };
	const size_t count = source->definitions.count + 1;
	const char *text;
	uint64_t *prints;

	if (source->is_compiled)
		return source->prints;
	source->is_compiled = true;
	text = read_text(query, source->path, MAX_COMPILED_BYTES, &storage);
	prints = text ? op_arena_array(&query->functions->arena, count, sizeof(*prints)) : NULL;
	if (prints && oplua_fingerprint_source(text, query->ar->source, prints, count))
		source->prints = prints;
	return source->prints;
}

static uint64_t print_of(struct query *query)
{
	return query->print = query->print ?: oplua_fingerprint(query->L);
}

static bool has_function(struct query *query, const struct source *source)
{
	size_t first, end;

	if (!query->ar->linedefined)
		return source->prints[0] == print_of(query);
	oplua_definitions_at(&source->definitions, query->ar->linedefined, &first, &end);
	for (size_t i = first; i < end; i++)
		if (source->prints[i + 1] == print_of(query))
			return true;
	return false;
}

static bool are_alike(const struct source *a, const struct source *b)
{
	return a->prints ? a->prints[0] == b->prints[0]
			 : a->device == b->device && a->inode == b->inode;
}

/* The oldest gives way to it, except for the first, which is where the program started. */
void oplua_sources_note_dir(struct oplua_functions *functions)
{
	char dir[PATH_MAX], **slot = functions->dirs;

	if (!getcwd(dir, sizeof(dir)))
		return;
	for (size_t i = 0; i < OPLUA_MAX_DIRS; i++)
		if (functions->dirs[i] && !strcmp(functions->dirs[i], dir))
			return;
	if (functions->n_dirs++)
		slot += 1 + (functions->n_dirs - 2) % (OPLUA_MAX_DIRS - 1);
	free(*slot);
	*slot = strdup(dir);
}

/* The files of one kind that a function may be from. */
struct candidates {
	struct source *first;
	bool differ;
};

static void add_candidate(struct candidates *candidates, struct source *source)
{
	candidates->first = candidates->first ?: source;
	candidates->differ |= !are_alike(candidates->first, source);
}

/*
 * Lua keeps the path as it was given, and not the directory that it was in then. So a file of that
 * name counts only if it compiles to this function, or failing all those, if it cannot be compiled.
 */
static struct source *find_relative(struct query *query, const char *given, struct op_buffer *file)
{
	OP_SCOPED(op_buffer_release) struct op_buffer path = { 0 };
	struct candidates proven = { 0 }, unproven = { 0 };
	const struct candidates *best;
	bool has_namesake = false;

	while (op_after_prefix(given, "./"))
		given += 1 + strspn(given + 1, "/");
	oplua_sources_note_dir(query->functions);
	for (size_t i = 0; i < OPLUA_MAX_DIRS; i++) {
		const char *dir = query->functions->dirs[i];
		struct source *source;

		if (!dir)
			continue;
		path.len = 0;
		op_buffer_printf(&path, "%s/%s", dir[1] ? dir : "", given);
		source = open_source(query, op_buffer_text(&path));
		has_namesake |= !!source;
		if (source && !compile_once(query, source))
			add_candidate(&unproven, source);
		else if (source && has_function(query, source))
			add_candidate(&proven, source);
	}
	best = proven.first ? &proven : &unproven;
	if (best->first && !best->differ) {
		op_buffer_add_text(file, best->first->path);
		return best->first;
	}
	/* A report must not take a namesake for it either. */
	op_buffer_printf(file, "%s%s", has_namesake ? UNKNOWN_DIR : "", given);
	return NULL;
}

static struct source *find_source(struct query *query, struct op_buffer *file)
{
	const lua_Debug *ar = query->ar;

	if (*ar->source != '@') {
		op_buffer_add_text(file, ar->short_src);
		return *ar->source == '=' || !ar->linedefined ? NULL : open_source(query, NULL);
	}
	if (ar->source[1] != '/')
		return find_relative(query, ar->source + 1, file);
	op_buffer_add_text(file, ar->source + 1);
	return open_source(query, ar->source + 1);
}

/* Namesakes on one line, which begins with @first, are numbered from the second on. */
static void add_definition(struct op_buffer *name, const struct oplua_definition *first,
			   const struct oplua_definition *own)
{
	size_t number = 1;

	for (; first < own; first++)
		number += !strcmp(first->name ?: OPLUA_ANONYMOUS, own->name ?: OPLUA_ANONYMOUS);
	op_buffer_add_text(name, own->name ?: OPLUA_ANONYMOUS);
	if (number > 1)
		op_buffer_printf(name, "#%zu", number);
}

static bool ends_in_word(const char *name, const char *word)
{
	size_t before;

	if (!name || !word || !op_ends_with(name, word))
		return false;
	before = strlen(name) - strlen(word);
	return !before || strchr(".:", name[before - 1]);
}

/* Each is stricter than the one before. */
enum sieve {
	BY_LINES,
	BY_CODE,
	BY_WORD,
};

static bool passes(struct query *query, const struct source *source, size_t index, enum sieve sieve)
{
	const struct oplua_definition *item = &source->definitions.items[index];

	return item->last_line == (uint32_t)query->ar->lastlinedefined &&
	       (sieve < BY_CODE ||
		(source->prints && source->prints[index + 1] == print_of(query))) &&
	       (sieve < BY_WORD || ends_in_word(item->name, query->word));
}

static size_t count_passing(struct query *query, const struct source *source, size_t first,
			    size_t end, enum sieve sieve)
{
	size_t count = 0;

	for (size_t i = first; i < end; i++)
		count += passes(query, source, i, sieve);
	return count;
}

/* If several definitions cannot be told apart, it has all their names. */
static void add_name(struct query *query, struct source *source, struct op_buffer *name)
{
	const struct oplua_definition *items = source->definitions.items;
	enum sieve sieve = BY_LINES;
	size_t first, end, n_added = 0;

	oplua_definitions_at(&source->definitions, query->ar->linedefined, &first, &end);
	while (sieve < BY_WORD && count_passing(query, source, first, end, sieve) > 1 &&
	       compile_once(query, source) && count_passing(query, source, first, end, sieve + 1))
		sieve++;
	for (size_t i = first; i < end; i++) {
		if (!passes(query, source, i, sieve))
			continue;
		op_buffer_add_text(name, n_added ? " or " : "");
		if (n_added++ == MAX_ALTERNATIVES) {
			op_buffer_add_text(name, "others");
			return;
		}
		add_definition(name, &items[first], &items[i]);
	}
}

void oplua_sources_find(struct oplua_functions *functions, lua_State *L, const lua_Debug *ar,
			const char *word, struct op_buffer *file, struct op_buffer *name)
{
	struct query query = { .functions = functions, .L = L, .ar = ar, .word = word };
	struct source *source = find_source(&query, file);

	if (!ar->linedefined)
		op_buffer_add_text(name, "main chunk");
	else if (source)
		add_name(&query, source, name);
}
