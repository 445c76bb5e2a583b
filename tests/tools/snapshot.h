// SPDX-License-Identifier: GPL-2.0-or-later
/* A sample of the calling thread, as the kernel would take it, made in a signal handler. */
#pragma once

#include <ucontext.h>

#include "libimage/unwind.h"

struct snapshot {
	struct unwind_input input; /* Its chain is empty until chain_len is copied in. */
	uint64_t registers[33];
	uint8_t stack[32 << 10];
	uint64_t chain[127];
	size_t chain_len;
};

/* These are false on an architecture that has no unwinder. */
bool snapshot_fill(struct snapshot *snapshot, const ucontext_t *context);
bool snapshot_take(struct snapshot *snapshot);
