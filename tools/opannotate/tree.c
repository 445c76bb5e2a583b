// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/opannotate/tree.h"

#include <fcntl.h>
#include <string.h>

#include "libpp/annotate_text.h"
#include "libutil/draft.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_OUTPUT_BYTES (2 * OP_GIB)

void tree_release(struct tree *tree)
{
	op_map_release(&tree->taken);
	op_arena_release(&tree->arena);
}

static char *choose_place(struct tree *tree, const char *name, const char *suffix)
{
	const char *inside = pp_place_inside(&tree->arena, name);
	char *place = inside ? op_arena_printf(&tree->arena, "%s%s", inside, suffix) : NULL;

	for (unsigned n = 2; place && op_map_get(&tree->taken, op_hash_text(0, place)); n++)
		place = op_arena_printf(&tree->arena, "%s~%u%s", inside, n, suffix);
	return place && op_map_add(&tree->taken, op_hash_text(0, place), true) ? place : NULL;
}

/* Makes the directories of *@place, and leaves its last part there. A link could lead anywhere. */
static int open_parent(const struct tree *tree, char **place)
{
	OP_SCOPED(op_drop_fd) int dir = open(tree->path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (++*place; dir >= 0 && strchr(*place, '/');) {
		OP_SCOPED(op_drop_fd) int above = op_take_fd(&dir);
		const char *name = strsep(place, "/");

		if (!mkdirat(above, name, 0777) || errno == EEXIST)
			dir = openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return op_take_fd(&dir);
}

/* The source that was read is not the only one: the directory may hold a checkout of its own. */
static bool may_replace(int dir, const char *name, const struct stat *source)
{
	OP_SCOPED(op_buffer_release) struct op_buffer old = { 0 };
	struct op_error ignored;
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW))
		return true;
	if (!S_ISREG(st.st_mode) ||
	    (source && source->st_dev == st.st_dev && source->st_ino == st.st_ino))
		return false;
	return !st.st_size || (op_read_file(dir, name, MAX_OUTPUT_BYTES, &old, &ignored) &&
			       memmem(old.bytes, old.len, PP_BANNER_MARK, strlen(PP_BANNER_MARK)));
}

bool tree_file_open(struct tree_file *file, struct tree *tree, const char *name, const char *suffix,
		    const struct stat *source, struct op_error *err)
{
	char *place = choose_place(tree, name, suffix);
	OP_SCOPED(op_drop_memory) char *path = place ? op_path_join(tree->path, place) : NULL;
	OP_SCOPED(op_drop_fd) int fd = -1;

	file->dir = -1;
	file->path = path ? op_arena_text(&tree->arena, path) : NULL;
	if (!file->path)
		return op_fail_memory(err);
	if (!op_make_dirs(tree->path, 0777, err))
		return false;
	file->dir = open_parent(tree, &place);
	if (file->dir < 0 && errno == ENOTDIR)
		return op_fail(err, OP_ERR_INVALID,
			       "cannot create %s: a link or file is in the way; choose another "
			       "--output-dir",
			       path);
	if (file->dir < 0)
		return op_fail_os(err, "cannot create %s", path);
	if (!may_replace(file->dir, place, source))
		return op_fail(err, OP_ERR_INVALID,
			       "will not overwrite %s, which may be a source file; choose another "
			       "--output-dir",
			       path);
	if (!op_draft_open(&file->draft, file->dir, place, 0666, err))
		return op_fail_within(err, "cannot write %s", path);
	fd = fcntl(file->draft.fd, F_DUPFD_CLOEXEC, 0);
	file->out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!file->out)
		return op_fail_os(err, "cannot write %s", path);
	op_take_fd(&fd);
	return true;
}

bool tree_file_commit(struct tree_file *file, struct op_error *err)
{
	if (fflush(file->out) || ferror(file->out))
		return op_fail_os(err, "cannot write %s", file->path);
	return op_draft_commit(&file->draft, false, err);
}

void tree_file_close(struct tree_file *file)
{
	op_drop_file(&file->out);
	op_draft_close(&file->draft);
	if (file->path)
		op_drop_fd(&file->dir);
}
