// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds one process's JIT dumps and maps, as it sees the file system, and holds them open. Anyone
 * may have put them there, so a search may block, and takes only what is the process's own.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/code.h"
#include "jit/dump.h"

#define JIT_MAX_FILES 8
#define JIT_MAX_DESCRIPTORS (JIT_MAX_FILES + 3)

struct jit_file {
	int fd;
	dev_t device;
	ino_t inode;
	bool is_public;
	char *path;
};

/* For one thread at a time, except that any thread may read the first @count items and @clock. */
struct jit_files {
	struct jit_file items[JIT_MAX_FILES];
	atomic_size_t count;
	struct jit_clock clock;

	uint32_t pid;
	uint32_t inner_pid; /* In its own namespace; 0 before the first search. */
	uint64_t start_ns, start_real_ns;
	uid_t first_owner, owner;
	int root, tmp, cwd;
	uint64_t roots_mount; /* Of @root, as the broker judged it while the process lived. */
	unsigned refused;     /* The places that a warning has been given for. */
	bool is_abandoned;    /* The broker gave up waiting, so there are no more searches. */
	const struct op_notices *notices;
};

/* @start_ns is as in struct procfs_status. Borrows @notices. */
void jit_files_init(struct jit_files *files, uint32_t pid, uint64_t start_ns,
		    const struct op_notices *notices);
void jit_files_release(struct jit_files *files); /* Suits OP_SCOPED. */

/* Whether the process still has its pid. Any thread may ask. */
bool jit_files_have_process(const struct jit_files *files);

/* Whether a mapping of @path is how a process announces a jitdump. */
bool jit_is_marker(const char *path);

/*
 * Adds what is new. @marker is such a mapping, or NULL. The first search should come while the
 * process lives: it takes hold of the directories, which then outlast a container. True if the
 * process still lives.
 */
bool jit_files_search(struct jit_files *files, const struct code *marker);
