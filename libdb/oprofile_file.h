// SPDX-License-Identifier: LGPL-2.1-or-later
/* One of OProfile's sample files, as any release on any machine wrote it. */
#pragma once

#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

#define OPROFILE_MAX_FILE_BYTES OP_GIB

/* Each is named after the last release that wrote it. */
enum oprofile_version {
	OPROFILE_VERSION_0_9_7 = 0x11,
	OPROFILE_VERSION_0_9_9 = 0x12,
	OPROFILE_VERSION_1 = 0x13,
};

enum oprofile_field {
	OPROFILE_VERSION,
	OPROFILE_CPU_TYPE,
	OPROFILE_EVENT,
	OPROFILE_UNIT_MASK,
	OPROFILE_COUNT,
	OPROFILE_IS_KERNEL,
	OPROFILE_CPU_MHZ, /* The bits of a double. */
	OPROFILE_MTIME,
	OPROFILE_CALLEE_IS_KERNEL,
	OPROFILE_ANON_START,
	OPROFILE_CALLEE_ANON_START,
	OPROFILE_N_HEADER_FIELDS,
	/* In the descriptor. */
	OPROFILE_CAPACITY = OPROFILE_N_HEADER_FIELDS,
	OPROFILE_N_USED,
	/* In a node. */
	OPROFILE_KEY,
	OPROFILE_VALUE,
	OPROFILE_NEXT,
	OPROFILE_N_FIELDS,
};

/* Where a machine's compiler put things. */
struct oprofile_abi {
	uint32_t offsets[OPROFILE_N_FIELDS];
	uint32_t widths[OPROFILE_N_FIELDS];
	uint32_t header_bytes;
	uint32_t descriptor_bytes;
	uint32_t node_bytes;
	uint32_t little_endian;
};

/* Reads the text of an abi file, and changes it. Fails with OP_ERR_CORRUPT. */
OP_MUST_USE bool oprofile_abi_parse(char *text, struct oprofile_abi *ret, struct op_error *err);
/* The same from a file. Errors name @path. */
OP_MUST_USE bool oprofile_abi_read(const char *path, struct oprofile_abi *ret,
				   struct op_error *err);
/* Whether it is the layout that oprofile_file_rewrite() writes. */
bool oprofile_abi_is_native(const struct oprofile_abi *abi);

/* A validated view of a file's bytes, which it borrows. */
struct oprofile_file {
	struct oprofile_abi abi;
	uint64_t header[OPROFILE_N_HEADER_FIELDS];
	struct op_cursor nodes; /* Those that are still to be read. */
};

/*
 * Where @abi is NULL or does not fit the file, the layout is inferred. Fails with OP_ERR_CORRUPT or
 * OP_ERR_VERSION.
 */
OP_MUST_USE bool oprofile_file_parse(const void *bytes, size_t len, const struct oprofile_abi *abi,
				     struct oprofile_file *ret, struct op_error *err);
/* Reads @path, which must be a regular file, into @storage and parses that. @flags: O_NOFOLLOW. */
OP_MUST_USE bool oprofile_file_read(const char *path, int flags, const struct oprofile_abi *abi,
				    struct op_buffer *storage, struct oprofile_file *ret,
				    struct op_error *err);

struct oprofile_node {
	uint64_t key;
	uint64_t count;
};

/* Keys come in no order and may repeat. False after the last. */
bool oprofile_file_next(struct oprofile_file *file, struct oprofile_node *ret);

/* Fills an empty @out with the file as its release lays it out on 64-bit little-endian machines. */
void oprofile_file_rewrite(struct oprofile_file file, struct op_buffer *out);

/* NULL for a number that is not known. */
const char *oprofile_cpu_name(const struct oprofile_file *file);
/* 0 if unknown. */
uint64_t oprofile_cpu_khz(const struct oprofile_file *file);
