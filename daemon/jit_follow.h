// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the new ends of one process's dumps, to learn where its code has changed, and when. */
#pragma once

#include "daemon/jit_files.h"
#include "libutil/map.h"

struct jit_change {
	uint64_t address;
	uint64_t size;
	uint64_t time_ns;
};

/* Zero it and set @since_ns. Its memory is bounded, whatever the dumps hold. */
struct jit_follower {
	uint64_t since_ns; /* Earlier changes are of no interest. */
	struct jit_change *changes;
	size_t n_changes, changes_capacity;
	bool has_more;
	bool has_times; /* Some file is a dump, or may turn out to be one. */
	bool lags;	/* Some dump ends within a record: its writer holds the rest back. */

	struct jit_dump dumps[JIT_MAX_FILES];
	bool has_failed[JIT_MAX_FILES];
	struct op_map sizes; /* By address, since an unload does not say. */
	uint64_t read_ns;
};

void jit_follower_release(struct jit_follower *follower);

/* Replaces the changes by the next ones. @now_ns is on the samples' clock. May block. */
void jit_follower_read(struct jit_follower *follower, const struct jit_files *files,
		       uint64_t now_ns);
