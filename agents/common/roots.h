// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A preloaded agent adds roots.c to its sources. After chroot() a process reaches neither the
 * session, nor /proc, nor its own binaries, so it takes what it needs of them before.
 */
#pragma once

#include <stdbool.h>

/* The agent defines this: it begins the process's segment, or returns false if it needs none. */
bool agent_before_chroot(void);
