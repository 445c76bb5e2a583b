// SPDX-License-Identifier: LGPL-2.1-or-later
/* The account under which root's collectors run, and the way down to it. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "libutil/compiler.h"

/* Linux 5.8's, which older headers lack. */
#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

#define OP_ACCOUNT_NAME "_opscope"
#define OP_CAPABILITY(number) (UINT64_C(1) << (number))

struct op_account {
	uid_t uid;
	gid_t gid;
};

/*
 * Finds OP_ACCOUNT_NAME or, failing that, numbers that nobody has. False if this process can become
 * neither, as in a user namespace with a single user. Call it while there is one thread.
 */
OP_MUST_USE bool op_account_choose(struct op_account *ret);
/* Whether what @uid owns is root's, or lent by root to a collector. */
bool op_account_is_root(uid_t uid);
/* Changes every user and group ID for good. False with errno set. */
OP_MUST_USE bool op_account_become(const struct op_account *account);

/* The effective capabilities of the process @pid, or ours if that is 0. */
uint64_t op_capabilities(pid_t pid);
/* Keeps at most those in @mask, and sets no_new_privs. For one thread. False with errno set. */
OP_MUST_USE bool op_capabilities_keep(uint64_t mask);
/* Makes all others unobtainable. It takes CAP_SETPCAP, so it comes before a change of user. */
void op_capabilities_bound(uint64_t mask);

/* Raises a soft limit, such as RLIMIT_NOFILE, to the hard one. */
void op_raise_limit(int resource);
