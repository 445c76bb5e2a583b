// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The symbols and source lines of one binary, for reports. An image is for one thread at a time;
 * different images may be opened and used in parallel from one finder. What it returns lives as
 * long as it does. Work is done on first need: names never cost reading DWARF.
 */
#pragma once

#include "libutil/binary.h"
#include "libutil/error.h"
#include "libutil/strings.h"

/* Where to look for binaries and their debug files. Any member may be NULL. All are borrowed. */
struct image_search {
	const struct op_strings *kept_dirs; /* Sessions' images directories. */
	/* If set, nothing outside this tree is read because of a name or link inside it. */
	const char *archive;
	const char *root;		/* A prefix for every path. */
	const struct op_strings *trees; /* Searched recursively, by base name. */
	const struct op_notices *notices;
};

struct image_finder;

OP_MUST_USE bool image_finder_create(const struct image_search *search, struct image_finder **ret,
				     struct op_error *err);
void image_finder_destroy(struct image_finder *finder); /* After its images. Accepts NULL. */

enum image_kind {
	IMAGE_FILE,   /* Offsets are file offsets. */
	IMAGE_VDSO,   /* The same. */
	IMAGE_KERNEL, /* From _stext. */
	IMAGE_MODULE, /* From the start of the module's text. */
};

/* A file whose ID differs from @binary's is never used. Without an ID, the path is trusted. */
struct image_request {
	enum image_kind kind;
	const char *path; /* The path it ran under, or a module's name. */
	const struct op_binary *binary;
	const char *debug_path; /* A file that the user named for it; may be NULL or empty. */
	const struct op_notices
		*notices; /* For warnings about this image; NULL for the finder's. */
};

struct image;

/* Fails only for want of memory. A missing or corrupt file gives a warning and no symbols. */
OP_MUST_USE bool image_open(struct image_finder *finder, const struct image_request *request,
			    struct image **ret, struct op_error *err);
void image_close(struct image *image); /* Accepts NULL. */
/* Replaces those of the request. */
void image_set_notices(struct image *image, const struct op_notices *notices);

/* The address by which the other functions know an offset: link-time, where that is known. */
uint64_t image_address(struct image *image, uint64_t offset);

struct image_symbol {
	/* As in the file, or "name@plt". NULL for a function known only from its unwind entry. */
	const char *name;
	uint64_t address;
	uint64_t size;
};

/* The function that holds @address. False if there is none. */
bool image_symbol_at(struct image *image, uint64_t address, struct image_symbol *ret);

struct image_location {
	/* The inlined function, mangled where the file has that; NULL in the last location. */
	const char *function;
	const char *file; /* Absolute where the file says enough; NULL if unknown. */
	uint32_t line;	  /* 0 if unknown. */
};

/* The line table's answer for @address, without the cost of finding inlined functions. */
bool image_line_at(struct image *image, uint64_t address, struct image_location *ret);

/* The @capacity that reports give. */
#define IMAGE_MAX_LOCATIONS 128

/*
 * The source position of @address in each function that is inlined there, innermost first, and last
 * in the symbol itself. Returns how many there are, at most @capacity; 0 without debug information.
 * The last is always the symbol's, so a @capacity of 1 gives the line in the function's own source.
 */
size_t image_locations_at(struct image *image, uint64_t address, struct image_location *out,
			  size_t capacity);

/* A file that holds the image's code, and the one that holds its DWARF; each may be NULL. */
const char *image_code_path(struct image *image);
const char *image_debug_path(struct image *image);

/* Copies code. False if it is not at hand. */
bool image_read_code(struct image *image, uint64_t address, void *out, size_t len);

/* A file that names or annotates the image, and where an archive must have it to be found again. */
struct image_file {
	const char *path;
	/* From the archive's root. NULL if it has no such place. */
	const char *mirror_path;
	/*
	 * A name in a kept directory, which serves as well. Use it if @mirror_path is NULL, or
	 * taken by another build. NULL for a file that must be mirrored: one of an image without an
	 * ID.
	 */
	const char *kept_name;
};

/* Every file that the functions above would read. Fails only for want of memory. */
OP_MUST_USE bool image_files(struct image *image, const struct image_file **ret, size_t *count,
			     struct op_error *err);

/* The path of a debuginfod server's copy of a location's @file, or NULL. */
const char *image_fetch_source(struct image *image, const char *file);

/* A C++ or Rust name for people, on the heap. NULL if @name is not mangled. Thread-safe. */
char *image_demangle(const char *name);
