// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A preloaded agent adds this to its sources, so that its launcher knows of processes that outlive
 * the command before they have recorded anything. A mapping holds the lock: every fork inherits it,
 * and a daemon that closes its descriptors keeps it.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "agents/common/agent.h"
#include "libutil/scoped.h"

static void hold_lock(void *dir)
{
	OP_SCOPED(op_drop_fd) int fd = -1;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" AGENT_PRESENCE_FILE, (const char *)dir);
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0 && !flock(fd, LOCK_SH | LOCK_NB))
		(void)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
}

__attribute__((constructor)) static void announce(void)
{
	if (!agent_lock())
		return;
	if (agent_has_launcher() && agent_session_dir())
		agent_run_roomy(hold_lock, (void *)agent_session_dir());
	agent_unlock();
}
