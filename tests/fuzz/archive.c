// SPDX-License-Identifier: GPL-2.0-or-later
/* A tar file. Nothing may be written outside its directory, and no name in it may lead out. */
#include <ftw.h>
#include <sys/fsuid.h>

#include "libpp/tarball.h"
#include "libutil/path.h"
#include "tests/fuzz/fuzz.h"

#define TREE "outside/tree"
#define CANARY "outside/canary"
#define NOBODY 65534
#define HEADER_BYTES 512
#define SUM_AT 148
#define MAGIC_AT 257

static void mend_header(uint8_t *header)
{
	unsigned sum = 0;

	memset(header + SUM_AT, ' ', 8);
	for (size_t i = 0; i < HEADER_BYTES; i++)
		sum += header[i];
	snprintf((char *)header + SUM_AT, 8, "%06o", sum);
}

static int check_name(const char *path, const struct stat *st, OP_UNUSED int type,
		      OP_UNUSED struct FTW *place)
{
	OP_SCOPED(op_drop_memory) char *found = op_path_in_root(TREE, path + strlen(TREE));
	OP_SCOPED(op_drop_memory) char *real = found ? realpath(found, NULL) : NULL;
	OP_SCOPED(op_drop_memory) char *root = realpath(TREE, NULL);

	expect(S_ISDIR(st->st_mode) || S_ISLNK(st->st_mode) ||
	       (S_ISREG(st->st_mode) && !(st->st_mode & 07022)));
	expect(!real || op_after_prefix(real, root));
	return 0;
}

void fuzz_archive(uint8_t *data, size_t len)
{
	OP_SCOPED(op_strings_release) struct op_strings outside = { 0 };
	struct op_error err = { 0 };
	struct stat st;

	for (size_t at = 0; at + HEADER_BYTES <= len; at += HEADER_BYTES)
		if (!memcmp(data + at + MAGIC_AT, "ustar", 5))
			mend_header(data + at);
	/* The first call loads libarchive. If the guards fail, root's files stay out of reach. */
	if (!pp_tarball_check(&err))
		return;
	expect(!chmod(".", 0777));
	setfsuid(NOBODY);
	expect(!mkdir("outside", 0700) && !mkdir(TREE, 0700));
	fuzz_write(CANARY, "", 0);
	fuzz_write("archive.tar", data, len);
	fuzz_result(pp_tarball_unpack("archive.tar", TREE, &fuzz_notices, &err), &err);
	setfsuid(geteuid());
	expect(op_list_dir(AT_FDCWD, "outside", &outside, &err) && outside.count == 2);
	expect(!lstat(CANARY, &st) && S_ISREG(st.st_mode) && !st.st_size && st.st_nlink == 1);
	nftw(TREE, check_name, 16, FTW_PHYS);
	fuzz_remove("outside");
}
