// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>

#include "agents/common/protocol.h"
#include "launcher/preload.h"
#include "libdb/session.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "tools/opmem/opmem.h"

/* Carries LD_PRELOAD past gdb and its shell, which are not to be recorded. */
#define CARRIER "OPMEM_PRELOAD"

/* A debugger follows an exec, but not a fork. */
static bool become_command(struct launcher *launcher, struct op_error *err)
{
	OP_SCOPED(op_drop_memory)
	char *dir = op_absolute_path(launcher->settings.session_dir ?: ODB_LOCAL_DIR);

	if (!dir || setenv(AGENT_ENV_SESSION, dir, 1) < 0)
		return op_fail_memory(err);
	execvp(launcher->command[0], (char *const *)launcher->command);
	return op_fail_os(err, "cannot run %s", launcher->command[0]);
}

bool debugger_prepare(struct launcher *launcher, struct op_error *err)
{
	static const char *const gdb[] = {
		"gdb", "--quiet", "-ex",    ("set exec-wrapper env LD_PRELOAD=\"$" CARRIER "\""),
		"-ex", "run",	  "--args",
	};
	const char **command;
	size_t count = 0;

	if (!preload_agent(op_take(launcher->preload), launcher->command[0], err))
		return false;
	if (mem_is_debugged())
		return become_command(launcher, err);
	while (launcher->command[count])
		count++;
	command = op_arena_array(&launcher->arena, OP_COUNT(gdb) + count + 1, sizeof(*command));
	if (!command || setenv(CARRIER, getenv("LD_PRELOAD") ?: "", 1) < 0 ||
	    unsetenv("LD_PRELOAD") < 0)
		return op_fail_memory(err);
	memcpy(command, gdb, sizeof(gdb));
	memcpy(command + OP_COUNT(gdb), launcher->command, count * sizeof(*command));
	launcher->command = command;
	return true;
}
