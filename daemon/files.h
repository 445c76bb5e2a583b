// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the mappings that the kernel reports into code, opening and identifying each file once. */
#pragma once

#include "daemon/code.h"
#include "daemon/record.h"
#include "libutil/map.h"

/* A zeroed one is empty. */
struct files {
	struct op_map by_inode;
	const struct op_notices *notices;
	bool has_run_out_of_descriptors;
	uint64_t n_missed; /* Files that could not be opened for that reason. The caller resets it.
			    */
	uint32_t round;
	bool are_seldom_sampled;
	uint64_t doubt_ns; /* See reach_mapped_file(). */
};

void files_release(struct files *files);

/*
 * Call it before each batch of records. A file is examined once for all of them. With @is_late
 * they were left to wait, in a stream of processes: a file may well have been replaced since, and
 * if they are seldom sampled, new ones wait for files_open() too.
 */
void files_begin_round(struct files *files, bool is_late);

/*
 * These return a reference, or NULL for want of memory. A mapping made at @real_ns has its file
 * opened at once, before it can vanish. One that is merely found in a running process, which holds
 * the file in place, waits for files_open(): most such are never sampled.
 */
struct code *files_add_new(struct files *files, const struct mapping_report *mapping,
			   uint64_t real_ns);
struct code *files_add_found(struct files *files, const struct mapping_report *mapping);

/*
 * Opens unopened @code through a process that maps it. Its kind may change. It stays unopened while
 * that process is refused; see quota.h.
 */
void files_open(struct files *files, struct code *code, uint32_t pid, uint64_t start, uint64_t end);

/* Closes files that nothing has mapped for a moment, so that we hold no file system busy. */
void files_sweep(struct files *files);
