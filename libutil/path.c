// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/path.h"

#include <pwd.h>
#include <string.h>

#include "libutil/scoped.h"
#include "libutil/text.h"

const char *op_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *op_path_join(const char *dir, const char *name)
{
	size_t len = strlen(dir);
	char *path;

	while (len && dir[len - 1] == '/')
		len--;
	name += strspn(name, "/");
	return asprintf(&path, "%.*s/%s", (int)len, dir, name) < 0 ? NULL : path;
}

char *op_expand_home(const char *path)
{
	const char *rest = path + strcspn(path, "/"), *home = getenv("HOME");
	struct passwd account, *found = NULL;
	char storage[4096], user[256];

	if (path[0] != '~')
		return strdup(path);
	if (rest > path + 1) {
		snprintf(user, sizeof(user), "%.*s", (int)(rest - path - 1), path + 1);
		getpwnam_r(user, &account, storage, sizeof(storage), &found);
		home = found ? found->pw_dir : NULL;
	} else if (!home || !*home) {
		getpwuid_r(geteuid(), &account, storage, sizeof(storage), &found);
		home = found ? found->pw_dir : NULL;
	}
	if (!home)
		return strdup(path);
	return *rest ? op_path_join(home, rest) : strdup(home);
}

char *op_absolute_path(const char *path)
{
	OP_SCOPED(op_drop_memory) char *whole = op_expand_home(path);
	OP_SCOPED(op_drop_memory) char *resolved = NULL;
	size_t len = whole ? strlen(whole) : 0;

	if (!whole)
		return NULL;
	while (len > 1 && whole[len - 1] == '/')
		whole[--len] = '\0';
	/* Shorten the path until it exists. */
	for (;;) {
		char cut = whole[len];

		whole[len] = '\0';
		resolved = realpath(len ? whole : cut == '/' ? "/" : ".", NULL);
		whole[len] = cut;
		if (resolved)
			return cut ? op_path_join(resolved, whole + len) : op_take(resolved);
		if (errno == ENOMEM)
			return NULL;
		if (!len)
			return op_take(whole);
		while (--len && whole[len] != '/')
			;
	}
}

char *op_installed_path(const char *relative, const char *fallback)
{
	char self[PATH_MAX] = "";
	OP_SCOPED(op_drop_memory) char *beside = NULL;
	char *resolved = NULL;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
		self[op_base_name(self) - self] = '\0';
		beside = op_path_join(self, relative);
		resolved = beside ? realpath(beside, NULL) : NULL;
		/* A collector that has given up its rights may not see where it came from. */
		if (beside && !resolved && errno == EACCES)
			return op_take(beside);
	}
	return resolved ? resolved : strdup(fallback);
}

/* Moves @done one component on, or puts the target of a link in front of @rest. */
static bool step_in_root(char done[static PATH_MAX], size_t root_len, char rest[static PATH_MAX],
			 unsigned *links_left)
{
	const size_t done_len = strlen(done), len = strcspn(rest, "/");
	char target[PATH_MAX];
	ssize_t target_len = -1;

	if (len == 2 && !memcmp(rest, "..", 2)) {
		if (done_len > root_len)
			*strrchr(done, '/') = '\0';
	} else if (len > 1 || (len && rest[0] != '.')) {
		if (done_len + 1 + len >= PATH_MAX)
			return errno = ENAMETOOLONG, false;
		snprintf(done + done_len, PATH_MAX - done_len, "/%.*s", (int)len, rest);
		target_len = readlink(done, target, sizeof(target));
		if (target_len < 0 && errno != EINVAL)
			return false;
	}
	if (target_len < 0) {
		memmove(rest, rest + len + (rest[len] == '/'), strlen(rest + len) + !rest[len]);
		return true;
	}
	if (!(*links_left)--)
		return errno = ELOOP, false;
	if ((size_t)target_len + strlen(rest + len) >= PATH_MAX)
		return errno = ENAMETOOLONG, false;
	memmove(rest + target_len, rest + len, strlen(rest + len) + 1);
	memcpy(rest, target, (size_t)target_len);
	done[target[0] == '/' ? root_len : done_len] = '\0';
	return true;
}

char *op_path_in_root(const char *root, const char *path)
{
	char done[PATH_MAX], rest[PATH_MAX];
	unsigned links_left = 40; /* As in the kernel. */

	if (!op_copy_text(done, sizeof(done), root) || !op_copy_text(rest, sizeof(rest), path)) {
		errno = ENAMETOOLONG;
		return NULL;
	}
	while (*rest)
		if (!step_in_root(done, strlen(root), rest, &links_left))
			return NULL;
	return strdup(done);
}
