// SPDX-License-Identifier: LGPL-2.1-or-later
/* Works out a binary's unwind rules, from whatever it offers. Addresses are link-time ones. */
#pragma once

#include "libimage/cfi_file.h"
#include "libimage/go_table.h"
#include "libimage/unwind_arch.h"

/* Set @file and @binary, and zero the rest. It must not move after its first use. */
struct unwind_source {
	struct paged_file file;
	struct op_binary binary;
	const struct unwind_inflater *inflater;
	bool is_open;
	const struct unwind_arch *arch; /* NULL if this machine does not run such code. */
	uint64_t entry_address;
	struct cfi_file cfi;
	struct go_table go;
};

/* Reads the headers, which otherwise happens at its first use. */
void unwind_source_open(struct unwind_source *source);
void unwind_source_release(struct unwind_source *source);

OP_MUST_USE bool unwind_source_function(struct unwind_source *source, uint64_t address,
					uint64_t *start, uint64_t *size);

uint64_t unwind_source_name_offset(struct unwind_source *source, uint64_t address);

struct unwind_answer {
	/* For UNWIND_ROW, its cfa_offset is the low half of the row's start. */
	struct unwind_rule rule;
	/* How much code around an interrupted address is known to have the same rule. */
	uint64_t bytes_before;
	uint64_t bytes_after;
};

/* False if @budget ran out. */
OP_MUST_USE bool unwind_source_rule(struct unwind_source *source, uint64_t offset, bool is_return,
				    int64_t *budget, struct unwind_answer *ret);

/* The row's expressions are valid until the next call. */
OP_MUST_USE bool unwind_source_row(struct unwind_source *source, uint64_t offset, bool is_return,
				   int64_t *budget, struct cfi_row *ret);

/* UNWIND_CALL_UNKNOWN if @budget ran out. */
enum unwind_call unwind_source_call(struct unwind_source *source, uint64_t offset, int64_t *budget);
int64_t unwind_source_call_distance(struct unwind_source *source, uint64_t offset);
