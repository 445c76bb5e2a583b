// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libutil/scoped.h"

#define ENTRY_BYTES 4096

/*
 * Both lie in ranges that neither distributions, systemd nor SSSD hand out. The second is for user
 * namespaces, which seldom have more than 65536 IDs.
 */
static const uid_t spare_ids[] = { 2097180528, 65521 };

/* By @name or, if that is NULL, by the uid in @account. Other sources may take a network's time. */
static bool find_local(const char *name, struct op_account *account)
{
	OP_SCOPED(op_drop_file) FILE *file = fopen("/etc/passwd", "re");
	struct passwd entry, *found;
	char storage[ENTRY_BYTES];

	while (file && !fgetpwent_r(file, &entry, storage, sizeof(storage), &found)) {
		if (name ? !strcmp(entry.pw_name, name) : entry.pw_uid == account->uid) {
			*account = (struct op_account){ entry.pw_uid, entry.pw_gid };
			return true;
		}
	}
	return false;
}

static bool find_named(struct op_account *ret)
{
	return find_local(OP_ACCOUNT_NAME, ret) && ret->uid && ret->gid;
}

static bool has_user(uid_t uid)
{
	return find_local(NULL, &(struct op_account){ .uid = uid });
}

/* The IDs for file access take the same rights as the real ones, and can be changed back. */
static bool can_become(const struct op_account *account)
{
	const gid_t gid = (gid_t)setfsgid(account->gid);
	const uid_t uid = (uid_t)setfsuid(account->uid);
	const bool has_uid = (uid_t)setfsuid(uid) == account->uid;

	return (gid_t)setfsgid(gid) == account->gid && has_uid;
}

bool op_account_choose(struct op_account *ret)
{
	if (find_named(ret) && can_become(ret))
		return true;
	for (size_t i = 0; i < OP_COUNT(spare_ids); i++) {
		*ret = (struct op_account){ spare_ids[i], spare_ids[i] };
		if (!has_user(ret->uid) && can_become(ret))
			return true;
	}
	return false;
}

bool op_account_is_root(uid_t uid)
{
	struct op_account named;

	for (size_t i = 0; i < OP_COUNT(spare_ids); i++)
		if (uid == spare_ids[i])
			return !has_user(uid);
	return !uid || (find_named(&named) && uid == named.uid);
}

bool op_account_become(const struct op_account *account)
{
	/* A user namespace may forbid dropping groups, which then are not its own. */
	return (!setgroups(0, NULL) || errno == EPERM) &&
	       !setresgid(account->gid, account->gid, account->gid) &&
	       !setresuid(account->uid, account->uid, account->uid);
}

uint64_t op_capabilities(pid_t pid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, pid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

bool op_capabilities_keep(uint64_t mask)
{
	const uint64_t kept = op_capabilities(0) & mask;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = (uint32_t)kept, .permitted = (uint32_t)kept },
		{ .effective = kept >> 32, .permitted = kept >> 32 },
	};

	return !syscall(SYS_capset, &header, sets) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

void op_capabilities_bound(uint64_t mask)
{
	for (unsigned long number = 0; number < 64; number++)
		if (!(mask & OP_CAPABILITY(number)) && prctl(PR_CAPBSET_DROP, number, 0, 0, 0) < 0)
			return;
}

void op_raise_limit(int resource)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit))
		setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
