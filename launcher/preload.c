// SPDX-License-Identifier: GPL-2.0-or-later
#include "launcher/preload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "launcher/launcher.h"
#include "libimage/elf_headers.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* As in the kernel. */
#define MAX_INTERPRETERS 4
#define SHEBANG_BYTES 256

char *launcher_agent_path(const char *name)
{
	const char *bin = OP_BINDIR "/", *agents = OP_AGENTDIR "/";
	OP_SCOPED(op_buffer_release) struct op_buffer relative = { 0 };
	OP_SCOPED(op_drop_memory) char *fallback = op_path_join(OP_AGENTDIR, name);
	size_t shared = 0;

	for (size_t i = 0; bin[i] && bin[i] == agents[i]; i++)
		shared = bin[i] == '/' ? i + 1 : shared;
	for (const char *at = bin + shared; *at; at++)
		op_buffer_add_text(&relative, *at == '/' ? "../" : "");
	op_buffer_printf(&relative, "%s%s", agents + shared, name);
	return fallback ? op_installed_path(op_buffer_text(&relative), fallback) : NULL;
}

bool launcher_find_program(const char *command, char path[static PATH_MAX])
{
	const char *dirs = getenv("PATH") ?: "/bin:/usr/bin";
	struct stat st;

	if (strchr(command, '/'))
		return op_copy_text(path, PATH_MAX, command);
	for (;; dirs++) {
		int len = (int)strcspn(dirs, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", len, dirs, len ? "/" : "", command);
		if (!access(path, X_OK) && !stat(path, &st) && S_ISREG(st.st_mode))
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

/* What is no program at all is for exec to speak of. */
static bool check_program(const char *command, const char *agent, struct op_error *err)
{
	OP_SCOPED(elf_headers_release) struct elf_headers program = { 0 }, ours = { 0 };
	char path[PATH_MAX];

	if (!launcher_find_program(command, path) || access(path, X_OK) < 0)
		return true;
	follow_interpreters(path);
	if (gains_privilege(path))
		return op_fail(
			err, OP_ERR_UNSUPPORTED,
			"%s is setuid or setgid, or has capabilities, so it would not load the "
			"agent; run it as its owner, or run a plain copy",
			path);
	if (!read_headers(path, &program) || !read_headers(agent, &ours))
		return true;
	if (program.file.e_machine != ours.file.e_machine ||
	    elf_headers_word_bytes(&program) != elf_headers_word_bytes(&ours))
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

static bool prepend(const char *variable, const char *item, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer list = { 0 };
	const char *old = getenv(variable) ?: "";

	op_buffer_printf(&list, "%s%s%s", item, *old ? ":" : "", old);
	return (!setenv(variable, op_buffer_text(&list), 1) && !list.failed) || op_fail_memory(err);
}

bool preload_agent(const char *name, const char *command, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = launcher_agent_path(name);
	char *base;

	if (!path)
		return op_fail_memory(err);
	if (access(path, R_OK) < 0) {
		op_error_set_os(err, "cannot use the agent %s", path);
		return op_fail_advising(err, "install opscope with \"make install\"");
	}
	if (strchr(path, ':'))
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "%s cannot be preloaded; install it under a path without a colon",
			       path);
	/* AddressSanitizer otherwise ends a program in which it is not the first library. */
	if (!check_program(command, path, err) ||
	    !prepend("ASAN_OPTIONS", "verify_asan_link_order=0", err))
		return false;
	if (!strchr(path, ' '))
		return prepend("LD_PRELOAD", path, err);
	/* LD_PRELOAD is split at spaces, and the search path is not. */
	base = strrchr(path, '/');
	*base++ = '\0';
	return prepend("LD_LIBRARY_PATH", path, err) && prepend("LD_PRELOAD", base, err);
}
