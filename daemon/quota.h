// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What each user's processes may cost a system-wide collector, in time and in descriptors. Root's
 * are held only to the totals. What is shared out belongs to the whole process, so there is one set
 * of quotas. It is for the thread that opens files, except where noted.
 */
#pragma once

#include <stdint.h>

#include "libutil/error.h"

struct quota;

/*
 * Until this is called, all is allowed. It also limits the size of any file that we write. Borrows
 * @notices for good.
 */
void quota_enable(const struct op_notices *notices);
/* The user's who runs @pid. Processes that have ended share one. */
struct quota *quota_of(uint32_t pid);
/* How often work was refused since the last call. */
uint64_t quota_take_refusals(void);

/* A piece of work whose duration a user may choose. */
struct quota_turn {
	struct quota *quota;
	uint32_t pid;
	uint64_t start_ns;
};

/* Ask before work that can be done without, so that it leaves time for names. */
bool quota_has_spare_time(uint32_t pid);
/* False if work on @pid is refused for now. */
OP_MUST_USE bool quota_begin(struct quota_turn *turn, uint32_t pid);
/* With @was_abandoned, the broker gave up waiting. */
void quota_end(const struct quota_turn *turn, bool was_abandoned);
/* For such a wait on another thread. */
void quota_strike(struct quota *quota);

/* Descriptors, and the memory that copies of files take. A zeroed one holds nothing. */
struct quota_claim {
	struct quota *quota;
	uint64_t descriptors, bytes;
};

/* False if @descriptors more are refused. */
OP_MUST_USE bool quota_has_room(struct quota *quota, uint64_t descriptors);
uint64_t quota_room_bytes(const struct quota *quota);
struct quota_claim quota_claim(struct quota *quota, uint64_t descriptors, uint64_t bytes);
void quota_release(struct quota_claim *claim);

/* The time that JIT conversions take. These two are for the one thread that converts. */
bool quota_may_convert(const struct quota *quota);
void quota_note_conversion(struct quota *quota, uint64_t start_ns);
