// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One thread's waits that have no stack of their own. Their time is known exactly. It goes to the
 * latest sampled wait that was blocked about as long, so that many short waits cannot take the time
 * of a few long ones. How long a thread then waits for a CPU says nothing of where it is.
 */
#pragma once

#include "daemon/attribute_time.h"

struct wait_time {
	uint64_t blocked_ns, runnable_ns;
};

struct thinned;

void thinned_destroy(struct thinned *thinned); /* Accepts NULL. */

/*
 * Creates *@thinned if it is NULL. False if the wait is too long to be guessed at, or memory is
 * out.
 */
bool thinned_add(struct thinned **thinned, struct wait_time time);

/* Takes the stack of a wait that was blocked for @length_ns, and leaves another in @trace. */
void thinned_learn(struct thinned *thinned, uint64_t length_ns, struct trace *trace,
		   struct attributor *attributor, const struct spender *spender);

/* Stores the time that has a stack by now or, with @all, the rest too. False if there was none. */
bool thinned_store(struct thinned *thinned, bool all, struct attributor *attributor,
		   const struct spender *spender);
