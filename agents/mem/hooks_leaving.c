// SPDX-License-Identifier: LGPL-2.1-or-later
/* The ways in which a signal handler leaves, for good, a hook that it has interrupted. */
#include <pthread.h>
#include <stdlib.h>

#include "agents/common/jumps.h"
#include "agents/mem/hooks.h"

DECLARE_NEXT(exit);
DECLARE_NEXT(pthread_exit);

void agent_before_jump(const void *buffer)
{
	uintptr_t landing = thread.busy_sp ? agent_landing_sp(buffer) : 0;
	stack_t signals;

	if (landing && !sigaltstack(NULL, &signals) &&
	    agent_is_jumped_over(thread.busy_sp, (uintptr_t)__builtin_frame_address(0), landing,
				 &signals))
		record_abandon();
}

AGENT_EXPORT void exit(int status)
{
	record_abandon();
	NEXT(exit)(status);
	__builtin_unreachable();
}

AGENT_EXPORT void pthread_exit(void *result)
{
	record_abandon();
	NEXT(pthread_exit)(result);
	__builtin_unreachable();
}
