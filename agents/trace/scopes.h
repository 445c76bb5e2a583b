// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What the Lua module needs of the tracer beyond optrace.h. Lua leaves its calls by longjmp(), and
 * tells nobody if C code catches the error or has resumed the coroutine.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACE_SCOPES_SYMBOL "optrace_scopes_1"

struct trace_scopes {
	/*
	 * As optrace_enter() or optrace_resume(), but the call also ends once the machine's stack
	 * has shrunk past the address @bound. Returns 0 if it is hidden.
	 */
	size_t (*enter)(uintptr_t id, uintptr_t bound, bool is_resumed);
	bool (*is_open)(size_t depth);
};
