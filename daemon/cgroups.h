// SPDX-License-Identifier: GPL-2.0-or-later
/* The hierarchy of cgroups that perf_event follows, and their paths by the IDs in samples. */
#pragma once

#include <limits.h>

#include "libutil/error.h"
#include "libutil/map.h"

struct cgroups {
	char mount[PATH_MAX]; /* "" if the hierarchy is not mounted. */
	struct op_map paths;
	uint64_t next_walk_ns;
};

void cgroups_init(struct cgroups *cgroups);
void cgroups_release(struct cgroups *cgroups);

/* Opens a cgroup, given as a directory or as /proc/PID/cgroup shows it. Returns -1 on failure. */
int cgroups_open(const struct cgroups *cgroups, const char *path, struct op_error *err);

/* Takes note of a new one. */
void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);
/* Valid until the next call on @cgroups; NULL if unknown. */
const char *cgroups_path(struct cgroups *cgroups, uint64_t id);

/* Calls @note for each thread in the cgroup @fd and below it, or in all if that is -1. */
void cgroups_list_threads(const struct cgroups *cgroups, int fd,
			  void (*note)(void *context, uint32_t tid, uint64_t id), void *context);
