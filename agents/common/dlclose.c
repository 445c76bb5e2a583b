// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A preloaded agent adds this to its sources and exports dlclose(), so that the next module at the
 * same address is not taken for the last. Replacing dlopen() would change where it searches.
 */
#include <dlfcn.h>

#include "agents/common/agent.h"
#include "agents/common/modules.h"

AGENT_EXPORT int dlclose(void *handle)
{
	int (*next)(void *handle) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
	int result = next(handle);

	if (agent_lock()) {
		agent_update_modules();
		agent_unlock();
	}
	return result;
}
