// SPDX-License-Identifier: GPL-2.0-or-later
/* Has opjitconv, in a process without root's rights, turn a process's dumps into a kept object. */
#pragma once

#include "daemon/jit_files.h"

/*
 * opjitconv's option for this. Its arguments are the ID in hex, the most bytes to write, the three
 * members of a jit_clock, and the name of each dump. The dumps are open from descriptor
 * JIT_FIRST_INPUT on, and the object is standard output.
 */
#define JIT_CONVERT_OPTION "--convert-descriptors"
#define JIT_FIRST_INPUT 3

/* All that is pointed to is borrowed. */
struct jit_conversion {
	const struct jit_files *files;
	struct op_id id;
	int images; /* The directory of kept files. */
	uint64_t limit_bytes;
	/* A file that was written after this is another process's by now. 0 while it lives. */
	uint64_t end_real_ns;
	/* Another will follow, so keep nothing if the process turns out to have ended. */
	bool is_interim;
	const struct op_notices *notices;
};

/* What a process's conversions remember, so that nothing is tried or told twice. Zero it. */
struct jit_history {
	uint64_t failed_stamp;
	uint64_t told_hash;
	struct op_error shortage; /* Why the last one failed, if that may pass; otherwise code 0. */
};

/* Waits for it. Does nothing if the object is up to date. On failure, an older object stays. */
bool jit_convert(const struct jit_conversion *conversion, struct jit_history *history);

/* Opens opjitconv for all later conversions, by a process that will not be able to reach it. */
void jit_convert_hold_program(void);
