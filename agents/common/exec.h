// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A preloaded agent adds exec.c to its sources, and so tells its launcher of each program that is
 * started and will not record. The calls are passed on unchanged.
 */
#pragma once

/* For an agent that has a popen() of its own, to call first. It keeps errno. */
void agent_check_shell(void);
