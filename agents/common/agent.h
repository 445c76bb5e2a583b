// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What every recording agent stands on: a live segment for its process, and a line to the launcher.
 * Each library has its own copy. It installs no signal handler, starts no thread, and survives any
 * kind of fork and the closing of its one descriptor. What is stored outlives _exit(), exec and
 * kill -9 without any flushing.
 *
 * AGENT_LINK_OPTIONS send the library's own calls of malloc(), calloc(), realloc(), reallocarray(),
 * strdup() and free() to a private heap, so libutil and the unwinder may be used. That heap is
 * thread-safe, and async-signal-safe if it is only used under agent_lock(). Avoid what allocates
 * inside libc: stdio streams, opendir(), realpath(), qsort(), and thread-local variables that are
 * not AGENT_THREAD_LOCAL.
 */
#pragma once

#include <signal.h>

#include "agents/common/protocol.h"
#include "libdb/counters.h"
#include "libdb/writer.h"

#define AGENT_EXPORT __attribute__((visibility("default")))
#define AGENT_PRIVATE __attribute__((visibility("hidden")))
#define AGENT_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Each agent defines this: the writer's name for its segments. */
extern AGENT_PRIVATE const char agent_name[];

extern AGENT_PRIVATE const uint64_t *agent_epoch_word;

/*
 * Two loads, for a fast path to compare with the value under which it filled its caches. It changes
 * in the child of a fork, with the segment, and when code is unloaded. Under the lock it is never
 * 0, and no value comes twice.
 */
static inline uint64_t agent_epoch(void)
{
	return __atomic_load_n(__atomic_load_n(&agent_epoch_word, __ATOMIC_ACQUIRE),
			       __ATOMIC_RELAXED);
}

/* All but SIGSYS. Setting the mask to @before undoes it. */
void agent_block_signals(sigset_t *before);

/*
 * All that follows needs this lock, which nests. It blocks signals and cancellation, at the price
 * of two system calls, and unlocking restores errno. In the child of a fork it is free. False, with
 * nothing to unlock, only if the process cannot map one page.
 */
OP_MUST_USE bool agent_lock(void);
void agent_unlock(void);
/* Whether this thread has it, as when libc calls back into the agent. Needs no lock. */
bool agent_is_locked(void);

void agent_advance_epoch(void);
/* Changes only in the child of a fork, where other threads may have left anything half done. */
uint64_t agent_process_serial(void);

/* Calls @run on a stack of 256 KB: the program's may have a few KB left. */
void agent_run_roomy(void (*run)(void *context), void *context);

/* The absolute path of the session directory, or NULL if none was named. */
const char *agent_session_dir(void);
/* Names one in place of the environment's, for the next segment. False if it is too long. */
bool agent_set_session_dir(const char *path);

/*
 * The pinned writer of this process's segment, which is created on first use. NULL, with errno set,
 * if there is no session directory or it cannot be written; the launcher is told of the latter.
 */
struct odb_writer *agent_writer(void);
/* Differs for each segment; 0 while there is none. Numbers from one mean nothing in the next. */
uint64_t agent_segment_serial(void);
/* Ends the segment, and with @discard deletes it. The next agent_writer() starts another. */
void agent_end_segment(bool discard);
/* Makes the segment end at @end_ns however long the process lives on; 0 undoes that. */
void agent_hold_end(uint64_t end_ns);

/* The next three need a segment, and return 0 or false if it cannot grow. */

/*
 * The context for the thread @tid. Different @lanes get different contexts, and so rows of their
 * own to update without a lock, which reports add up. If threads are kept apart, @lane is ignored.
 */
uint32_t agent_context(uint32_t tid, uint32_t lane);
/* A frame for an interpreter's function, in the named image @label, such as "[lua]". */
OP_MUST_USE bool agent_named_frame(const char *label, const struct odb_name *name,
				   struct odb_frame *ret);
/* Adds to one of the segment's counters. Those that tell of losses always have room. */
bool agent_count(enum odb_count count, uint64_t amount);

/* Has the launcher print a warning. Without a launcher, it goes to standard error. */
void agent_warn(const char *format, ...) OP_PRINTF(1, 2);
bool agent_has_launcher(void);
/* Sends a message, with @fd unless that is -1. With @reply, waits for one. False if none came. */
bool agent_send(enum agent_topic topic, uint64_t number, const char *text, int fd, uint64_t *reply);
