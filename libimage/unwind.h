// SPDX-License-Identifier: LGPL-2.1-or-later
/* Walks a sampled user stack. It needs only libc. A table is for one thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libutil/binary.h"
#include "libutil/error.h"

/* One binary's unwind rules, with a cache from offset to rule. */
struct unwind_table;

/*
 * Borrows @fd until the table is destroyed, and copies @binary. The file is read, never mapped, so
 * it may shrink or change without harm. A binary without rules gets a table too. Fails only for
 * want of memory.
 */
OP_MUST_USE bool unwind_table_create(int fd, const struct op_binary *binary,
				     struct unwind_table **ret, struct op_error *err);
void unwind_table_destroy(struct unwind_table *table); /* Accepts NULL. */

/*
 * Reads the headers of a new table, which then lets go of its descriptor and gets all else from
 * @read. That returns how many bytes it has read, which are fewer only at the end of the file.
 */
void unwind_table_use_reader(struct unwind_table *table,
			     size_t (*read)(void *context, uint64_t offset, void *out, size_t len),
			     void *context);

/* Reads a compressed section in order. @type is the ELFCOMPRESS value; @open may return NULL. */
struct unwind_inflater {
	struct unwind_stream *(*open)(uint32_t type, int fd, uint64_t offset, uint64_t len);
	size_t (*read)(struct unwind_stream *stream, void *out, size_t len); /* Short at the end. */
	void (*close)(struct unwind_stream *stream);
};

/* For zlib and zstd. It is the one thing here that needs those, and all of libimage. */
extern const struct unwind_inflater unwind_standard_inflater;

/* Lets a new table use a compressed .debug_frame. */
void unwind_table_use_inflater(struct unwind_table *table, const struct unwind_inflater *inflater);

/*
 * The range of the unwind entry that holds the link-time @address, in a binary for any machine. In
 * a file without a search table, this may read every entry.
 */
OP_MUST_USE bool unwind_table_function(struct unwind_table *table, uint64_t address,
				       uint64_t *start, uint64_t *size);

/* The file offset of the name, ending in a NUL, of the Go function that holds @address; or 0. */
uint64_t unwind_table_name_offset(struct unwind_table *table, uint64_t address);

/* The registers to sample: perf_event_attr.sample_regs_user. If 0, a stack copy is of no use. */
uint64_t unwind_register_mask(void);

/* A thread's state, as a perf_event sample has it. */
struct unwind_input {
	bool is_32_bit;
	const uint64_t *registers; /* One for each bit of unwind_register_mask(), in order. */
	uint64_t pc, sp; /* Without @registers: all that is known of a sleeping thread, or 0. */
	const uint8_t *stack; /* From the stack pointer up. */
	size_t stack_bytes;
	/* The kernel's own walk by frame pointers, which reaches past the copy; [0] is the pc. */
	const uint64_t *chain;
	size_t chain_len;
	bool in_kernel;	 /* The thread was in a system call, a fault or an interrupt. */
	bool after_call; /* The pc is a return address. */
};

/* An executable mapping. The owner of the address space may embed this in a larger struct. */
struct unwind_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;	    /* In the file. */
	struct unwind_table *table; /* NULL for code that is not in an ELF file. */
};

#define UNWIND_TRAIL_FRAMES 128

/*
 * Where the last walk found its frames. The next stack probably ends in the same ones, and fetching
 * just those is far cheaper than fetching all of it. It affects only speed. A zeroed one is empty.
 */
struct unwind_trail {
	size_t count;
	uint64_t stack_pointers[UNWIND_TRAIL_FRAMES];
};

struct unwind_space {
	/* The mapping that holds @address, or NULL. It stays valid until the walk ends. */
	const struct unwind_mapping *(*find)(void *context, uint64_t address);
	void *context;
	struct unwind_trail *trail; /* May be NULL. */
};

struct unwind_frame {
	uint64_t address;
	const struct unwind_mapping *mapping; /* Never NULL. */
	bool is_return; /* Otherwise it was interrupted, by the sample or a signal. */
};

/*
 * Fills @frames from the inside out, starting with the pc, and returns their number; 0 if the pc is
 * in no mapping. @complete tells whether the last is the thread's root. It stops rather than guess.
 * In the steady state it allocates nothing and makes no system call. Its work is bounded: the first
 * few walks through a large binary that has no search table end early.
 */
size_t unwind_stack(const struct unwind_input *input, const struct unwind_space *space,
		    struct unwind_frame *frames, size_t capacity, bool *complete);

/*
 * The same, but it gives 0 if it meets code that no earlier walk has met. It changes no table, so
 * any number of threads may call it at once.
 */
size_t unwind_known_stack(const struct unwind_input *input, const struct unwind_space *space,
			  struct unwind_frame *frames, size_t capacity, bool *complete);

/* Whether a walk goes on to @address in @mapping when code without rules has it in its record. */
bool unwind_trusts_record(const struct unwind_mapping *mapping, uint64_t address);
