// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/approach.h"

#include <fcntl.h>
#include <string.h>

#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_LINKS 40

struct approach {
	int at;
	unsigned n_links;
	bool is_refused;
};

static bool walk(struct approach *approach, const char **path, mode_t mode);

static bool follow(struct approach *approach, int link, uid_t owner)
{
	char target[PATH_MAX] = "";
	const char *rest = target;
	struct stat st;

	errno = ELOOP;
	if (++approach->n_links > MAX_LINKS || readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return false;
	if (!walk(approach, &rest, 0) || fstat(approach->at, &st) < 0) {
		/* Nothing is to be created at the far end. */
		errno = errno == ENOENT ? ENOLINK : errno;
		return false;
	}
	approach->is_refused = owner && owner != st.st_uid;
	return !approach->is_refused;
}

static bool step(struct approach *approach, const char *name, mode_t mode)
{
	const int flags = O_PATH | O_CLOEXEC | (geteuid() ? 0 : O_NOFOLLOW);
	OP_SCOPED(op_drop_fd) int next = openat(approach->at, name, flags);
	struct stat st;

	if (next < 0 && errno == ENOENT && mode &&
	    (!mkdirat(approach->at, name, mode) || errno == EEXIST))
		next = openat(approach->at, name, flags);
	if (next < 0 || fstat(next, &st) < 0)
		return false;
	if (S_ISLNK(st.st_mode))
		return follow(approach, next, st.st_uid);
	op_drop_fd(&approach->at);
	approach->at = op_take_fd(&next);
	return true;
}

/* On failure, *@path is what is left of it. */
static bool walk(struct approach *approach, const char **path, mode_t mode)
{
	if (**path == '/' && !step(approach, "/", 0))
		return false;
	for (size_t len; *path += strspn(*path, "/"), (len = strcspn(*path, "/")); *path += len) {
		OP_SCOPED(op_drop_memory) char *name = strndup(*path, len);

		if (!name || !step(approach, name, mode))
			return false;
	}
	return true;
}

static void refuse(const char *path, struct op_error *err)
{
	op_error_set(err, OP_ERR_PERMISSION,
		     "%s leads through another user's link to a directory that is not theirs",
		     path);
}

int approach_open(int dir, const char *path, mode_t mode, struct op_error *err)
{
	struct approach approach = { .at = openat(dir, *path == '/' ? "/" : ".",
						  O_PATH | O_CLOEXEC) };
	const char *rest = path;
	const int fd = approach.at >= 0 && walk(&approach, &rest, mode)
			       ? openat(approach.at, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
			       : -1;

	op_drop_fd(&approach.at);
	if (approach.is_refused)
		refuse(path, err);
	else if (fd < 0)
		op_error_set_os(err, "cannot %s the directory %s",
				*rest && mode ? "create" : "open", path);
	return fd;
}

char *approach_resolve(const char *path, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *whole = op_expand_home(path);
	struct approach approach = { .at = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC) };
	char reached[PATH_MAX], *resolved = NULL;
	const char *rest = whole;

	/* What stands in the way is for approach_open() to tell. */
	if (whole && (geteuid() || approach.at < 0))
		resolved = op_absolute_path(path);
	else if (whole && walk(&approach, &rest, 0) && op_path_of(approach.at, reached))
		resolved = strdup(reached);
	else if (whole && *rest && !approach.is_refused && errno == ENOENT &&
		 op_path_of(approach.at, reached))
		resolved = op_path_join(reached, rest);
	else if (whole && !approach.is_refused)
		resolved = op_take(whole);
	op_drop_fd(&approach.at);
	if (approach.is_refused) {
		refuse(path, err);
		op_error_advise(err, "if that is meant, give --session-dir the real path");
	} else if (!resolved) {
		op_error_set(err, OP_ERR_MEMORY, "out of memory");
	}
	for (size_t len = resolved ? strlen(resolved) : 0; len > 1 && resolved[len - 1] == '/';)
		resolved[--len] = '\0';
	return resolved;
}
