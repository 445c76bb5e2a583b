// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/access.h"

#include <fcntl.h>
#include <grp.h>
#include <string.h>

#include "control/approach.h"
#include "control/protocol.h"
#include "control/settings.h"
#include "libdb/session.h"
#include "libimage/keep.h"
#include "libutil/account.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

bool access_find_group(const char *name, gid_t *ret, struct op_error *err)
{
	const struct group *entry = name ? getgrnam(name) : NULL;
	uint64_t number = ACCESS_NO_GROUP;

	if (name && !entry && !op_parse_number("", name, 0, ACCESS_NO_GROUP - 1, &number, err))
		return op_fail(err, OP_ERR_INVALID,
			       "there is no group \"%.200s\"; create it with groupadd, or give "
			       "--group=none",
			       name);
	*ret = entry ? entry->gr_gid : (gid_t)number;
	return true;
}

static bool set_rights(int fd, const struct stat *st, gid_t group, mode_t bits)
{
	const mode_t mode = (st->st_mode & S_IRWXU) | (group == ACCESS_NO_GROUP ? 0 : bits);

	return (group == ACCESS_NO_GROUP || st->st_gid == group || !fchown(fd, (uid_t)-1, group)) &&
	       ((st->st_mode & ALLPERMS) == mode || !fchmod(fd, mode));
}

/* A kept binary that was closed to the group may be a copy of a secret one. */
static bool grant_file(int dir, const char *name, gid_t group, bool is_kept)
{
	struct stat st;
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, name, O_NOFOLLOW, &st);

	if (fd < 0 || !op_account_is_root(st.st_uid) || st.st_nlink != 1)
		return true;
	if (is_kept && (group == ACCESS_NO_GROUP ||
			!((st.st_mode & S_IRGRP) || op_ends_with(name, IMAGE_KEPT_SYMBOLS))))
		return true;
	return set_rights(fd, &st, group, S_IRGRP);
}

/* New files take their group from a directory that is set-group-ID. */
static bool grant_tree(int dir, const char *name, gid_t group, bool is_kept, unsigned depth)
{
	OP_SCOPED(op_drop_fd)
	int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error ignored;
	struct stat st;

	if (fd < 0)
		return grant_file(dir, name, group, is_kept);
	if (!depth || fstat(fd, &st) < 0 || !op_account_is_root(st.st_uid))
		return true;
	if (!set_rights(fd, &st, group, S_IRGRP | S_IXGRP | S_ISGID) ||
	    !op_list_dir(fd, ".", &names, &ignored))
		return false;
	for (size_t i = 0; i < names.count; i++)
		if (!grant_tree(fd, names.items[i], group, is_kept, depth - 1))
			return false;
	return true;
}

/* Whoever owns the session directory could put something else in its place meanwhile. */
static bool grant_socket(int dir, gid_t group)
{
	OP_SCOPED(op_drop_fd) int fd = openat(dir, CONTROL_SOCKET, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	char link[OP_FD_LINK_BYTES];

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISSOCK(st.st_mode) || st.st_uid || st.st_nlink != 1)
		return true;
	op_fd_link(fd, link);
	return !chown(link, (uid_t)-1, group) &&
	       !chmod(link, group == ACCESS_NO_GROUP ? 0600 : 0660);
}

/* A part may be a link to another disk. */
static bool grant_part(int dir, const char *name, gid_t group, bool is_kept, unsigned depth)
{
	struct op_error ignored;
	OP_SCOPED(op_drop_fd) int part = approach_open(dir, name, 0, &ignored);

	return part < 0 || grant_tree(part, ".", group, is_kept, depth);
}

bool access_grant(int dir, gid_t group)
{
	struct stat st;

	if (fstat(dir, &st) < 0 ||
	    (group != ACCESS_NO_GROUP && st.st_uid == 0 && !(st.st_mode & S_IXOTH) &&
	     !set_rights(dir, &st, group, S_IRGRP | S_IXGRP)))
		return false;
	return grant_file(dir, SETTINGS_FILE, group, false) && grant_socket(dir, group) &&
	       grant_part(dir, ODB_SAMPLES_DIR, group, false, 2) &&
	       grant_part(dir, ODB_IMAGES_DIR, group, true, 1);
}
