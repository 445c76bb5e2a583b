/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libopagent: how a JIT compiler tells the profiler about the code that it generates. Each call
 * appends a record to /tmp/.oprofile/jitdump/PID.dump at once, whether or not a profiler runs.
 *
 * Threads may share a handle. After fork(), the child's calls go to a dump of its own. Functions
 * that return int give 0, or -1 with errno set: EINVAL for a NULL handle, E2BIG past 64 MB.
 */
#ifndef OPAGENT_H
#define OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The code from @vma up to the next entry's belongs to this line. */
struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename;
};

/*
 * The first call in a process, or after an exec, starts the dump afresh. Later ones add to it,
 * whether or not earlier handles are still open. Returns NULL, with errno set, on failure.
 */
op_agent_t op_open_agent(void);
/* Frees the handle, even if it fails. The dump stays. */
int op_close_agent(op_agent_t agent);

/*
 * Announces @size bytes that will run at @vma, in place of whatever was there. Call it before they
 * run. @code is where they can be read now, or NULL to do without disassembly.
 */
int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size);

/* Gives lines to what was last announced with this @code pointer, or failing that, this address. */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t n_entries,
			     const struct debug_line_info *entries);

/* Says that the code at @vma will not run again. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

/* The version of this interface: 1 and 0. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
