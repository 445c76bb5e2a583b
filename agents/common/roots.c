// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/common/roots.h"

#include <unistd.h>

#include "agents/common/agent.h"
#include "agents/common/modules.h"
#include "agents/common/original.h"

static void *original_chroot;

__attribute__((constructor)) static void find_chroot(void)
{
	agent_original(&original_chroot, "chroot");
}

AGENT_EXPORT int chroot(const char *path)
{
	if (agent_before_chroot() && agent_lock()) {
		agent_identify_modules();
		agent_unlock();
	}
	return ((__typeof__(chroot) *)agent_original(&original_chroot, "chroot"))(path);
}
