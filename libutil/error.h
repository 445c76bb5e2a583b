// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Errors and notices. A function that can fail returns false and fills the caller's op_error. The
 * text says what failed, on what, why and, where there is one, the remedy. It starts in lower case
 * and has no final full stop.
 */
#pragma once

#include <stdbool.h>

#include "libutil/compiler.h"

enum op_errc {
	OP_ERR_OS = 1, /* See os_errno. */
	OP_ERR_MEMORY,
	OP_ERR_INVALID, /* The user's input is wrong. */
	OP_ERR_NOT_FOUND,
	OP_ERR_PERMISSION,
	OP_ERR_UNSUPPORTED,
	OP_ERR_CORRUPT,
	OP_ERR_VERSION,
	OP_ERR_LIMIT,
	OP_ERR_BUSY,
};

/* The caller supplies the storage, so failing neither allocates nor leaks. */
struct op_error {
	enum op_errc code;
	int os_errno; /* 0 unless a system call failed. */
	char text[1024];
};

void op_error_set(struct op_error *err, enum op_errc code, const char *format, ...) OP_PRINTF(3, 4);
/* Appends ": " and the meaning of errno. */
void op_error_set_os(struct op_error *err, const char *format, ...) OP_PRINTF(2, 3);
/* Puts context and ": " in front of an error that is already set. */
void op_error_prefix(struct op_error *err, const char *format, ...) OP_PRINTF(2, 3);
/* Appends "; " and a remedy to an error that is already set. */
void op_error_advise(struct op_error *err, const char *format, ...) OP_PRINTF(2, 3);

/* Whether the same may succeed once there is room, memory, a descriptor or the right to write. */
bool op_error_may_pass(const struct op_error *err);

static inline bool op_failed(void)
{
	return false;
}

/* Each of these is false, for "return op_fail(...)". */
#define op_fail(err, ...) (op_error_set(err, __VA_ARGS__), op_failed())
#define op_fail_os(err, ...) (op_error_set_os(err, __VA_ARGS__), op_failed())
#define op_fail_memory(err) op_fail(err, OP_ERR_MEMORY, "out of memory")
#define op_fail_within(err, ...) (op_error_prefix(err, __VA_ARGS__), op_failed())
#define op_fail_advising(err, ...) (op_error_advise(err, __VA_ARGS__), op_failed())

enum op_notice_level {
	OP_NOTICE_DEBUG,    /* Shown under --verbose only. */
	OP_NOTICE_PROGRESS, /* Shown on a terminal until the next notice; "" clears it. */
	OP_NOTICE_INFO,
	OP_NOTICE_WARNING,
};

/* Where a library sends what the user should know. @emit may be called from any thread. */
struct op_notices {
	void (*emit)(void *context, enum op_notice_level level, const char *text);
	void *context;
};

/* Does nothing if @notices or its callback is NULL. Keeps errno. */
void op_notify(const struct op_notices *notices, enum op_notice_level level, const char *format,
	       ...) OP_PRINTF(3, 4);

#define op_debug(notices, ...) op_notify(notices, OP_NOTICE_DEBUG, __VA_ARGS__)
#define op_inform(notices, ...) op_notify(notices, OP_NOTICE_INFO, __VA_ARGS__)
#define op_warn(notices, ...) op_notify(notices, OP_NOTICE_WARNING, __VA_ARGS__)
