// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/output.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "libutil/draft.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_LINKS 40

/* The links in /proc name open files, which must not be replaced under their owners. */
static bool is_descriptor(const char *link)
{
	OP_SCOPED(op_drop_fd) int fd = open(link, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statfs fs;

	return fd >= 0 && !fstatfs(fd, &fs) && fs.f_type == PROC_SUPER_MAGIC;
}

/* Finds the name that a draft must take, which need not exist. False if no draft can serve. */
static bool find_target(const char *path, char target[static PATH_MAX])
{
	char link[PATH_MAX];
	struct stat st;

	if ((!stat(path, &st) && !S_ISREG(st.st_mode)) || !op_copy_text(target, PATH_MAX, path))
		return false;
	for (int i = 0; i < MAX_LINKS; i++) {
		ssize_t len = readlink(target, link, sizeof(link) - 1);
		size_t kept;

		if (len < 0)
			return true;
		link[len] = '\0';
		kept = link[0] == '/' ? 0 : (size_t)(op_base_name(target) - target);
		if (is_descriptor(target) || !op_copy_text(target + kept, PATH_MAX - kept, link))
			return false;
	}
	return false;
}

static bool is_standard_output(const char *path)
{
	return !path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
}

static bool open_any(struct pp_output *output, const char *path, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = -1;
	char target[PATH_MAX];
	struct stat st;

	*output = (struct pp_output){ .path = path };
	if (is_standard_output(path)) {
		output->file = stdout;
		return true;
	}
	if (find_target(path, target)) {
		bool exists = !stat(target, &st);

		if (exists && access(target, W_OK))
			return op_fail_os(err, "cannot write %s", path);
		if (!op_draft_open_unnamed(&output->draft, target, 0666, err))
			return false;
		output->is_draft = true;
		if (exists && fchmod(output->draft.fd, st.st_mode & ACCESSPERMS))
			return op_fail_os(err, "cannot keep the permissions of %s", path);
		fd = fcntl(output->draft.fd, F_DUPFD_CLOEXEC, 0);
	} else {
		fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	}
	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return op_fail_os(err, "cannot write %s", path);
	op_take_fd(&fd);
	return true;
}

bool pp_output_open(struct pp_output *output, const char *path, bool is_binary,
		    struct op_error *err)
{
	if (!open_any(output, path, err))
		return false;
	if (is_binary && isatty(fileno(output->file)))
		return op_fail(
			err, OP_ERR_INVALID,
			"this format is binary, and is not written to a terminal; name a file "
			"with -o, or redirect the output");
	return true;
}

bool pp_output_commit(struct pp_output *output, struct op_error *err)
{
	bool has_failed;

	if (output->file == stdout)
		return true;
	has_failed = ferror(output->file);
	/* A network file system tells of a full disk only when the file is closed. */
	has_failed |= fclose(op_take(output->file)) != 0;
	if (has_failed && (output->is_draft || errno != EPIPE))
		return op_fail_os(err, "cannot write %s", output->path);
	return !output->is_draft || op_draft_commit(&output->draft, false, err);
}

void pp_output_close(struct pp_output *output)
{
	if (output->file && output->file != stdout)
		fclose(output->file);
	output->file = NULL;
	op_draft_close(&output->draft);
}
