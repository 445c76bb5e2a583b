// SPDX-License-Identifier: GPL-2.0-or-later
/* The collector's view of an image: something that frames point into. Counted by reference. */
#pragma once

#include <sys/stat.h>

#include "daemon/quota.h"
#include "libdb/model.h"
#include "libimage/unwind.h"
#include "libutil/strings.h"

/* A file without a build ID is read whole, and a sparse one can have any size. */
#define CODE_MAX_HASHED_BYTES (512 * OP_MIB)

/* A number in a segment, which is valid while the store's generation stays the same. */
struct stored_number {
	uint32_t value;
	uint32_t generation;
};

struct code {
	unsigned refs;
	struct odb_image image; /* Its path and symbol are the code's own. */
	struct stored_number number;
	uint32_t kept_generation;
	signed char selected; /* By the image filter: 1, -1, or 0 while not yet known. */

	int fd;			    /* A file or the vDSO; otherwise -1. */
	struct unwind_table *table; /* Made on first need. */
	bool is_table_used;	    /* Since tasks_evict_rules(). */
	int n_code_loads; /* Of its binary's segments, the executable ones; -1 until needed. */
	int debug_fd;	  /* What its debug link leads to, not yet checked; otherwise -1. */
	uint32_t debug_crc;
	bool is_public, is_debug_public; /* Anyone may read the original. */
	struct quota_claim claim;
	uint64_t kernel_start, kernel_end;

	/* How files.c knows a file. */
	bool is_unopened;
	bool is_copy;
	dev_t device;
	uint64_t inode, inode_generation;
	uint64_t seen_real_ns;
	uint64_t checked_real_ns; /* When it was last found unchanged, and in which round. */
	uint32_t checked_round;
	uint64_t used_ns;
	struct timespec changed;

	char texts[];
};

/* Copies @path and @symbol, which may be NULL. Returns one reference, or NULL. */
struct code *code_create(enum odb_image_kind kind, const char *path, const char *symbol);
void code_drop(struct code *code); /* Accepts NULL. */

static inline struct code *code_hold(struct code *code)
{
	if (code)
		code->refs++;
	return code;
}

/* Whether @images lists it, by path or by base name. */
bool code_is_listed(struct code *code, const struct op_strings *images);
/* Whether a file has no executable segment in these bytes. False if that is not known. */
bool code_is_data(struct code *code, uint64_t offset, uint64_t bytes);
