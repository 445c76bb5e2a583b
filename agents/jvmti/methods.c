// SPDX-License-Identifier: GPL-2.0-or-later
#include "agents/jvmti/methods.h"

#include <jvmticmlr.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

/* A method that has code in the compilation. */
struct source {
	jmethodID method;
	char *file; /* NULL if its class does not say. */
	jvmtiLineNumberEntry *table;
	jint table_length;
};

struct lines {
	jvmtiEnv *jvmti;
	struct source *sources;
	struct debug_line_info *entries;
	size_t n_sources, n_entries, sources_capacity, entries_capacity;
	bool lacks_memory;
};

static void give_back(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

/* The UTF-16 surrogate that these bytes encode, or 0. */
static unsigned surrogate_at(const unsigned char *at)
{
	return at[0] == 0xed && at[1] >= 0xa0 && at[2]
		       ? 0xd000 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f)
		       : 0;
}

/*
 * The JVM's "modified UTF-8" has a character outside the BMP as two surrogates of three bytes, and
 * NUL as two bytes. Makes it standard, in place, with "?" for NUL and for half a pair.
 */
static void make_utf8(char *text)
{
	unsigned char *to = (unsigned char *)text;

	for (const unsigned char *from = to; *from;) {
		unsigned high = surrogate_at(from), low = high ? surrogate_at(from + 3) : 0;

		if (high && high < 0xdc00 && low >= 0xdc00) {
			unsigned point = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));

			*to++ = 0xf0 | point >> 18;
			for (int shift = 12; shift >= 0; shift -= 6)
				*to++ = 0x80 | (point >> shift & 0x3f);
			from += 6;
		} else if (high || (from[0] == 0xc0 && from[1] == 0x80)) {
			*to++ = '?';
			from += high ? 3 : 2;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
}

/* Adds the type that a descriptor starts with as Java spells it, and returns what follows. */
static const char *add_type(struct op_buffer *out, const char *at)
{
	static const char codes[] = "ZBCSIJFD";
	static const char *const words[] = { "boolean", "byte", "char",	 "short",
					     "int",	"long", "float", "double" };
	size_t dimensions = strspn(at, "[");
	const char *code;

	at += dimensions;
	code = *at ? strchr(codes, *at) : NULL;
	if (code)
		op_buffer_add_text(out, words[code - codes]);
	else if (*at == 'L')
		while (*++at && *at != ';')
			op_buffer_add(out, *at == '/' ? "." : at, 1);
	while (dimensions--)
		op_buffer_add_text(out, "[]");
	return at + !!*at;
}

bool method_describe(jvmtiEnv *jvmti, jmethodID method, struct op_buffer *out)
{
	char *type = NULL, *name = NULL, *descriptor = NULL;
	jclass class;
	bool is_known = !(*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) &&
			!(*jvmti)->GetClassSignature(jvmti, class, &type, NULL) &&
			!(*jvmti)->GetMethodName(jvmti, method, &name, &descriptor, NULL);

	if (is_known) {
		make_utf8(type);
		make_utf8(name);
		make_utf8(descriptor);
		add_type(out, type);
		op_buffer_printf(out, ".%s(", name);
		for (const char *at = descriptor + 1; *at && *at != ')';) {
			op_buffer_add_text(out, at > descriptor + 1 ? ", " : "");
			at = add_type(out, at);
		}
		op_buffer_add_text(out, ")");
	}
	give_back(jvmti, type);
	give_back(jvmti, name);
	give_back(jvmti, descriptor);
	return is_known;
}

/* A class knows only the base name of its source; by convention, its package is the directory. */
static char *source_path(jvmtiEnv *jvmti, jmethodID method)
{
	char *type = NULL, *base = NULL, *path = NULL;
	jclass class;

	if (!(*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) &&
	    !(*jvmti)->GetClassSignature(jvmti, class, &type, NULL) &&
	    !(*jvmti)->GetSourceFileName(jvmti, class, &base)) {
		const char *slash = strrchr(type, '/');

		if (asprintf(&path, "%.*s%s", slash ? (int)(slash - type) : 0, type + 1, base) < 0)
			path = NULL;
		else
			make_utf8(path);
	}
	give_back(jvmti, type);
	give_back(jvmti, base);
	return path;
}

static const struct source *find_source(struct lines *lines, jmethodID method)
{
	jvmtiEnv *jvmti = lines->jvmti;
	struct source source = { .method = method };

	for (size_t i = lines->n_sources; i--;)
		if (lines->sources[i].method == method)
			return &lines->sources[i];
	if (!op_reserve(lines->sources, lines->sources_capacity, lines->n_sources + 1))
		return NULL;
	if (!(*jvmti)->GetLineNumberTable(jvmti, method, &source.table_length, &source.table))
		source.file = source_path(jvmti, method);
	lines->sources[lines->n_sources] = source;
	return &lines->sources[lines->n_sources++];
}

/* The table is in no order. The method's entry has the location -1. */
static unsigned line_of(const struct source *source, jlocation location)
{
	const jvmtiLineNumberEntry *best = NULL;

	for (jint i = 0; source->file && i < source->table_length; i++)
		if (source->table[i].start_location <= OP_MAX(location, 0) &&
		    (!best || source->table[i].start_location > best->start_location))
			best = &source->table[i];
	return best ? best->line_number : 0;
}

static void add_line(struct lines *lines, const void *start, jmethodID method, jlocation location)
{
	const struct source *source = find_source(lines, method);
	struct debug_line_info entry = { .vma = (uintptr_t)start }, *last;

	if (!source || !op_reserve(lines->entries, lines->entries_capacity, lines->n_entries + 1) ||
	    !lines->entries) {
		lines->lacks_memory = true;
		return;
	}
	last = lines->n_entries ? &lines->entries[lines->n_entries - 1] : NULL;
	entry.lineno = line_of(source, location);
	entry.filename = source->file ?: last ? last->filename : NULL;
	if (last ? last->lineno != entry.lineno || last->filename != entry.filename : entry.lineno)
		lines->entries[lines->n_entries++] = entry;
}

/* A lambda's class is generated, and has no lines. Its code counts where it is called. */
static void add_innermost_line(struct lines *lines, const void *start, const PCStackInfo *position)
{
	jint frame = 0;

	for (; frame + 1 < position->numstackframes; frame++) {
		const struct source *source = find_source(lines, position->methods[frame]);

		if (!source || source->file)
			break;
	}
	add_line(lines, start, position->methods[frame], position->bcis[frame]);
}

static const jvmtiCompiledMethodLoadInlineRecord *find_inlining(const void *compile_info)
{
	const jvmtiCompiledMethodLoadRecordHeader *header = compile_info;

	while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
		header = header->next;
	return (const jvmtiCompiledMethodLoadInlineRecord *)header;
}

int method_write_lines(jvmtiEnv *jvmti, op_agent_t agent, const struct compilation *compilation)
{
	const jvmtiCompiledMethodLoadInlineRecord *inlining =
		find_inlining(compilation->compile_info);
	struct lines lines = { .jvmti = jvmti };
	const void *start = compilation->code;
	int result;

	/* HotSpot notes a position at the end of the instructions that it is for. */
	for (jint i = 0; inlining && i < inlining->numpcs; i++) {
		const PCStackInfo *position = &inlining->pcinfo[i];

		if (position->numstackframes > 0)
			add_innermost_line(&lines, start, position);
		start = position->pc;
	}
	for (jint i = 0; !inlining && i < compilation->map_length; i++)
		add_line(&lines, compilation->map[i].start_address, compilation->method,
			 compilation->map[i].location);
	result = lines.lacks_memory ? -1
				    : op_write_debug_line_info(agent, compilation->code,
							       lines.n_entries, lines.entries);
	for (size_t i = 0; i < lines.n_sources; i++) {
		free(lines.sources[i].file);
		give_back(jvmti, lines.sources[i].table);
	}
	free(lines.sources);
	free(lines.entries);
	return result;
}
