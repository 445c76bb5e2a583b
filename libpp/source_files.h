// SPDX-License-Identifier: GPL-2.0-or-later
/* The source files that a profile's code names: finds them and reads their lines. One thread. */
#pragma once

#include <sys/stat.h>

#include "libpp/profile.h"
#include "libutil/map.h"

/* Where sources are if not where they were compiled. A zeroed one adds no place. */
struct pp_source_dirs {
	struct op_strings search; /* Each is tried in front of a name. */
	struct op_strings base;	  /* One of these is taken off the name first. */
};

struct pp_source_file {
	uint32_t index;
	const char *name;  /* Without "." and, but at the start of a relative one, "..". */
	const char *place; /* The name as an absolute path that stays inside any directory. */
	/* These are set by pp_source_file_find(). */
	const char *path; /* NULL if it is nowhere. */
	int os_errno;	  /* Why not. */
	struct stat st;
	bool is_newer; /* Than a binary that was built from it, or than the recording. */
	/* Private. */
	const char *given;
	const struct pp_image *image;
	uint64_t built_ns;
	bool was_sought, was_read;
	struct op_buffer text;
	uint32_t *starts;
	size_t n_lines;
};

/* Set the first two members, which are borrowed, and zero the rest. @dirs may be NULL. */
struct pp_source_files {
	struct pp_profile *profile;
	const struct pp_source_dirs *dirs;
	struct pp_source_file **items;
	size_t count, capacity;
	struct op_map by_pointer, by_name;
	struct op_arena arena;
};

void pp_source_files_release(struct pp_source_files *files); /* Suits OP_SCOPED. */

/* The file that @image's code calls @given, which must last. NULL for want of memory. */
struct pp_source_file *pp_source_files_get(struct pp_source_files *files,
					   const struct pp_image *image, const char *given);

/*
 * Looks, once, in the search directories, in the archive or else under the root and on this host,
 * and last on a debuginfod server. Fails only for want of memory.
 */
OP_MUST_USE bool pp_source_file_find(struct pp_source_files *files, struct pp_source_file *file);
/* Finds and reads it. One that is missing or cannot be read has no lines. Fails as above. */
OP_MUST_USE bool pp_source_file_read(struct pp_source_files *files, struct pp_source_file *file);
/* Frees its lines until it is read again. */
void pp_source_file_forget(struct pp_source_file *file);

/* Any bytes, without a NUL after them. */
struct pp_source_text {
	const char *bytes;
	size_t len;
	bool has_cr; /* It ended in CRLF. */
};

/* Line @number, from 1, as compilers count. False if there is none. */
bool pp_source_file_line(const struct pp_source_file *file, size_t number,
			 struct pp_source_text *ret);

/* Warns of those that were sought and are missing or too new. */
void pp_source_files_warn(const struct pp_source_files *files);

/* @name as an absolute path without "..", in @arena. NULL for want of memory. */
const char *pp_place_inside(struct op_arena *arena, const char *name);

/*
 * Calls @each once for every file that an annotation of @profile can show and that is found, and
 * warns of the others. An archive must have the file that is at @path in @place, with its mtime.
 */
OP_MUST_USE bool pp_list_source_files(struct pp_profile *profile,
				      bool (*each)(void *context, const char *place,
						   const char *path, struct op_error *err),
				      void *context, struct op_error *err);
