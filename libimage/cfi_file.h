// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finds the FDE for an address in an ELF file, and reads little else. */
#pragma once

#include "libimage/cfi.h"
#include "libimage/elf_headers.h"
#include "libimage/paged_file.h"
#include "libimage/unwind.h"
#include "libutil/buffer.h"

/* Where the records are: .eh_frame or .debug_frame. */
struct cfi_source {
	struct cfi_format format;
	struct paged_file *file;
	const struct op_binary *binary;
	uint64_t start;	 /* The first position. */
	uint64_t offset; /* In the file. */
	uint64_t bytes;	 /* Once inflated; 0 if there is no such section. */

	/* For a compressed section. */
	const struct unwind_inflater *inflater;
	struct unwind_stream *stream;
	struct op_buffer inflated;

	/* Without a search table: functions, in sorted runs that are added as they are needed. */
	uint64_t scanned_bytes;
	struct cfi_run *runs;
	size_t n_runs;
	size_t runs_capacity;
	size_t n_indexed;

	/* The records last read. */
	struct op_buffer cie_bytes;
	struct op_buffer fde_bytes;
	uint64_t cie_position;
	bool has_cie;
	struct cfi_cie cie;
};

/* A zeroed one finds nothing. */
struct cfi_file {
	uint64_t header_address; /* Of .eh_frame_hdr. */
	uint64_t table_offset;
	uint64_t table_count; /* 0 if there is no search table. */
	struct cfi_source eh_frame;
	struct cfi_source debug_frame;
};

/*
 * What cfi_file_open() needs. All is borrowed for as long as the file is open, except the headers.
 */
struct cfi_layout {
	struct paged_file *file;
	const struct op_binary *binary;
	const struct unwind_inflater *inflater; /* This and each header may be NULL. */
	const Elf64_Phdr *eh_frame_hdr;
	const Elf64_Shdr *eh_frame;
	const Elf64_Shdr *debug_frame;
};

/* Fills a zeroed @cfi. What is damaged counts as missing. */
void cfi_file_open(struct cfi_file *cfi, const struct cfi_layout *layout);
void cfi_file_close(struct cfi_file *cfi);

enum cfi_outcome {
	CFI_FOUND,
	CFI_ABSENT,
	CFI_PENDING, /* The budget ran out; a later call goes on from there. */
};

struct cfi_function {
	struct cfi_cie cie;
	struct cfi_fde fde;
	uint64_t gap_start; /* If it is absent: where the nearest function before it ends, or 0. */
};

/* Takes the bytes that it works through off @budget. @ret is valid until the next call. */
enum cfi_outcome cfi_file_find(struct cfi_file *cfi, uint64_t address, int64_t *budget,
			       struct cfi_function *ret);
