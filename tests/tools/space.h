// SPDX-License-Identifier: GPL-2.0-or-later
/* A live process's executable mappings, for testing the unwinder without a collector. */
#pragma once

#include <sys/types.h>

#include "libimage/unwind.h"

struct space_mapping {
	struct unwind_mapping mapping;
	int fd;
	char path[256];
};

/* Set @pid and zero the rest. Mappings are read when they are first asked for, and never change. */
struct space {
	pid_t pid;
	size_t count;
	struct space_mapping mappings[64];
};

/* Suits struct unwind_space. */
const struct unwind_mapping *space_find(void *space, uint64_t address);
void space_release(struct space *space);
