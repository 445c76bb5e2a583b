// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/common/jumps.h"

#include <errno.h>

#include "agents/common/original.h"

/* <setjmp.h> renames these when it is fortified, so they go by their symbols. */
#define REPLACE_JUMP(name, symbol)                                                                 \
	static void *original_##name;                                                              \
                                                                                                   \
	__attribute__((constructor)) static void find_##name(void)                                 \
	{                                                                                          \
		agent_original(&original_##name, symbol);                                          \
	}                                                                                          \
                                                                                                   \
	AGENT_EXPORT _Noreturn void name(void *buffer, int value) __asm__(symbol);                 \
	void name(void *buffer, int value)                                                         \
	{                                                                                          \
		jump(agent_original(&original_##name, symbol), buffer, value);                     \
	}

static _Noreturn void jump(void *original, void *buffer, int value)
{
	int saved = errno;

	agent_before_jump(buffer);
	errno = saved;
	((void (*)(void *, int))original)(buffer, value);
	__builtin_unreachable();
}

REPLACE_JUMP(plain_longjmp, "longjmp")
REPLACE_JUMP(bare_longjmp, "_longjmp")
REPLACE_JUMP(masking_longjmp, "siglongjmp")
REPLACE_JUMP(checked_longjmp, "__longjmp_chk")
