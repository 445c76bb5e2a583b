// SPDX-License-Identifier: LGPL-2.1-or-later
/* Where a longjmp() leads. */
#pragma once

#include <stdint.h>

/*
 * The stack pointer of the function that filled the jmp_buf @buffer, or 0 if this C library's
 * buffers cannot be read. It may be called from a signal handler.
 */
uintptr_t landing_sp(const void *buffer);
