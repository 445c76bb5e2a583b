// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/program.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "libimage/elf_headers.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* As in the kernel. */
#define MAX_INTERPRETERS 4
#define SHEBANG_BYTES 256

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): the linker's name for our own header. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

bool program_is_runnable(const char *path)
{
	struct stat st;

	return !access(path, X_OK) && !stat(path, &st) && S_ISREG(st.st_mode);
}

bool program_find(const char *command, char path[static PATH_MAX])
{
	const char *dirs = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(command, '/'))
		return op_copy_text(path, PATH_MAX, command);
	for (;; dirs++) {
		int len = (int)strcspn(dirs, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", len, dirs, len ? "/" : "", command);
		if (program_is_runnable(path))
			return true;
		dirs += len;
		if (!*dirs)
			return false;
	}
}

static void follow_interpreters(char path[static PATH_MAX])
{
	char line[SHEBANG_BYTES];
	struct stat st;

	for (int i = 0;
	     i < MAX_INTERPRETERS && !stat(path, &st) && S_ISREG(st.st_mode) &&
	     op_read_line(AT_FDCWD, path, line, sizeof(line)) && op_after_prefix(line, "#!");
	     i++) {
		char *name = line + 2 + strspn(line + 2, " \t");

		name[strcspn(name, " \t\n")] = '\0';
		op_copy_text(path, PATH_MAX, name);
	}
}

static bool gains_privilege(const char *path)
{
	struct statvfs fs;
	struct stat st;

	if (stat(path, &st) < 0 || (!statvfs(path, &fs) && fs.f_flag & ST_NOSUID))
		return false;
	return (st.st_mode & S_ISUID && st.st_uid != getuid()) ||
	       (st.st_mode & S_ISGID && st.st_mode & S_IXGRP && st.st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool read_headers(const char *path, struct elf_headers *headers)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(AT_FDCWD, path, 0, NULL);
	struct op_error ignored;

	return fd >= 0 && elf_headers_read(fd, headers, &ignored);
}

bool program_takes_agent(const char *file, struct op_error *err)
{
	OP_SCOPED(elf_headers_release) struct elf_headers program = { 0 };
	char path[PATH_MAX];

	op_copy_text(path, sizeof(path), file);
	follow_interpreters(path);
	if (gains_privilege(path))
		return op_fail(
			err, OP_ERR_UNSUPPORTED,
			"%s is setuid or setgid, or has capabilities, so it would not load the "
			"agent; run it as its owner, or run a plain copy",
			path);
	if (!read_headers(path, &program))
		return true;
	if (program.file.e_machine != __ehdr_start.e_machine ||
	    elf_headers_word_bytes(&program) != sizeof(void *))
		return op_fail(
			err, OP_ERR_UNSUPPORTED,
			"%s is for another machine or word size than the agent; build opscope "
			"for that one",
			path);
	for (size_t i = 0; i < program.n_segments; i++)
		if (program.segments[i].p_type == PT_INTERP)
			return true;
	return op_after_prefix(op_base_name(path), "ld-") ||
	       op_fail(err, OP_ERR_UNSUPPORTED,
		       "%s is statically linked, so it cannot load the agent; link it without "
		       "-static, or use operf",
		       path);
}
