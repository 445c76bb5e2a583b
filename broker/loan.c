// SPDX-License-Identifier: GPL-2.0-or-later
#include "broker/loan.h"

#include <fcntl.h>
#include <sys/vfs.h>

#include "broker/clerk.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* OProfile's sample trees mirror the paths of two binaries. */
#define MAX_DEPTH 128

struct transfer {
	const struct op_account *account;
	uid_t owner;
};

static bool transfer_tree(const struct transfer *transfer, int dir, const char *name,
			  unsigned depth)
{
	OP_SCOPED(op_drop_fd) int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	const struct op_account *account = transfer->account;
	struct op_error ignored;
	struct stat st;
	bool ok;

	if (fd < 0 || fstat(fd, &st) < 0)
		return errno == ENOENT;
	if (!S_ISDIR(st.st_mode) && (!S_ISREG(st.st_mode) || st.st_nlink != 1))
		return true;
	if (st.st_uid != account->uid && !op_account_is_root(st.st_uid))
		return !S_ISDIR(st.st_mode);
	ok = st.st_uid == transfer->owner ||
	     !fchownat(fd, "", transfer->owner, st.st_gid == account->gid ? getegid() : (gid_t)-1,
		       AT_EMPTY_PATH);
	if (!S_ISDIR(st.st_mode))
		return true;
	/* Some file systems take a new owner without a word, and keep the old one. */
	ok = ok && !fstat(fd, &st) && st.st_uid == transfer->owner;
	if (!depth || !op_list_dir(fd, ".", &names, &ignored))
		return false;
	for (size_t i = 0; i < names.count; i++)
		ok &= transfer_tree(transfer, fd, names.items[i], depth - 1);
	return ok;
}

bool loan_give(int dir, const struct op_account *account)
{
	struct statfs fs;

	/* We could not enter it again to take it back, or FUSE might let only root in. */
	if (!(op_capabilities(0) &
	      (OP_CAPABILITY(CAP_DAC_READ_SEARCH) | OP_CAPABILITY(CAP_DAC_OVERRIDE))) ||
	    fstatfs(dir, &fs) < 0 || fs.f_type == FUSE_MAGIC)
		return false;
	return transfer_tree(&(struct transfer){ account, account->uid }, dir, ".", MAX_DEPTH);
}

void loan_take_back(int dir, const struct op_account *account)
{
	transfer_tree(&(struct transfer){ account, 0 }, dir, ".", MAX_DEPTH);
}
