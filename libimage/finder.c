// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/finder.h"

#include <libelf.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "libimage/tree_index.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

struct image_finder {
	struct image_search search;
	char *archive; /* These two are absolute, with links resolved. */
	char *root;
	struct server *server;
	pthread_mutex_t lock; /* Guards the making of @trees. */
	bool trees_listed;
	struct tree_index trees;
};

static bool make_absolute(const char *path, char **ret)
{
	return !path || !*path || (*ret = op_absolute_path(path));
}

bool image_finder_create(const struct image_search *search, struct image_finder **ret,
			 struct op_error *err)
{
	struct image_finder *finder;

	if (elf_version(EV_CURRENT) == EV_NONE)
		return op_fail(err, OP_ERR_VERSION, "libelf is too old; upgrade elfutils");
	finder = calloc(1, sizeof(*finder));
	if (!finder)
		return op_fail_memory(err);
	finder->search = *search;
	pthread_mutex_init(&finder->lock, NULL);
	if (!make_absolute(search->archive, &finder->archive) ||
	    !make_absolute(search->root, &finder->root) ||
	    !server_create(search->notices, &finder->server)) {
		image_finder_destroy(finder);
		return op_fail_memory(err);
	}
	*ret = finder;
	return true;
}

void image_finder_destroy(struct image_finder *finder)
{
	if (!finder)
		return;
	server_destroy(finder->server);
	tree_index_release(&finder->trees);
	pthread_mutex_destroy(&finder->lock);
	free(finder->archive);
	free(finder->root);
	free(finder);
}

const struct op_notices *finder_notices(const struct image_finder *finder)
{
	return finder->search.notices;
}

struct server *finder_server(struct image_finder *finder)
{
	return finder->server;
}

/* What follows @dir in @path, if that is inside it; otherwise NULL. */
static const char *inside(const char *path, const char *dir)
{
	const char *rest = dir && *dir ? op_after_prefix(path, dir) : NULL;

	return rest && (!*rest || *rest == '/' || rest[-1] == '/') ? rest : NULL;
}

/* @root is NULL for the host's own tree. */
static void add(struct image_finder *finder, struct op_strings *found, const char *root,
		const char *path)
{
	OP_SCOPED(op_drop_memory) char *resolved = NULL;

	resolved =
		root && strcmp(root, "/") != 0 ? op_path_in_root(root, path) : realpath(path, NULL);
	if (!resolved && errno != ENOMEM)
		return;
	if (!resolved || (!op_strings_contain(found, resolved) && !op_strings_add(found, resolved)))
		op_warn(finder->search.notices, "cannot look for %s: out of memory", path);
}

/* A root's absolute links usually mean the root, but a user may have made them to lead out. */
static void add_under_root(struct image_finder *finder, struct op_strings *found, const char *path)
{
	OP_SCOPED(op_drop_memory) char *joined = op_path_join(finder->root, path);
	const size_t before = found->count;

	add(finder, found, finder->root, path);
	if (joined && found->count == before && !strstr(path, "../"))
		add(finder, found, NULL, joined);
}

static void add_rooted(struct image_finder *finder, struct op_strings *found, bool checked,
		       const char *path)
{
	if (finder->archive)
		add(finder, found, finder->archive, path);
	if (finder->root)
		add_under_root(finder, found, path);
	if (!finder->archive && (checked || !finder->root))
		add(finder, found, NULL, path);
}

/* Formats the arguments after @format into @path; false if they do not fit. */
#define format_path(path, format)                                                                  \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		const int len_ = vsnprintf(path, sizeof(path), format, arguments_);                \
		va_end(arguments_);                                                                \
		(size_t) len_ < sizeof(path);                                                      \
	})

void finder_find(struct image_finder *finder, struct op_strings *found, const char *format, ...)
{
	char path[PATH_MAX];

	if (format_path(path, format))
		add_rooted(finder, found, false, path);
}

void finder_find_checked(struct image_finder *finder, struct op_strings *found, const char *format,
			 ...)
{
	char path[PATH_MAX];

	if (format_path(path, format))
		add_rooted(finder, found, true, path);
}

void finder_find_beside(struct image_finder *finder, struct op_strings *found, const char *file,
			const char *format, ...)
{
	const char *in_archive = inside(file, finder->archive);
	const char *from = in_archive ? in_archive : file;
	char name[PATH_MAX], path[2 * PATH_MAX];

	if (!format_path(name, format))
		return;
	snprintf(path, sizeof(path), "%.*s%s", (int)(op_base_name(from) - from), from, name);
	add(finder, found, in_archive ? finder->archive : NULL, path);
}

void finder_find_by_build_id(struct image_finder *finder, struct op_strings *found,
			     const struct op_id *id, const char *suffix)
{
	char hex[OP_ID_TEXT_BYTES];

	if (id->kind != OP_ID_BUILD || id->len < 2)
		return;
	op_id_format(id, hex);
	finder_find_checked(finder, found, IMAGE_DEBUG_DIR "/.build-id/%.2s/%s%s", hex, hex + 2,
			    suffix);
}

void finder_find_kept(struct image_finder *finder, struct op_strings *found, const struct op_id *id,
		      const char *suffix)
{
	const struct op_strings *dirs = finder->search.kept_dirs;
	char hex[OP_ID_TEXT_BYTES], path[PATH_MAX];

	for (size_t i = 0; dirs && id->kind != OP_ID_NONE && i < dirs->count; i++) {
		const char *dir = dirs->items[i], *in_archive = inside(dir, finder->search.archive);

		in_archive = in_archive ? in_archive : inside(dir, finder->archive);
		if (snprintf(path, sizeof(path), "%s/%s%s", in_archive ? in_archive : dir,
			     op_id_format(id, hex), suffix) < (int)sizeof(path))
			add(finder, found, in_archive ? finder->archive : NULL, path);
	}
}

void finder_find_in_trees(struct image_finder *finder, struct op_strings *found, const char *name)
{
	const struct op_strings *trees = finder->search.trees;
	struct tree_search search;
	const char *path;

	pthread_mutex_lock(&finder->lock);
	for (size_t i = 0; !finder->trees_listed && trees && i < trees->count; i++) {
		struct op_error err;

		if (!tree_index_add(&finder->trees, trees->items[i], &err))
			op_warn(finder->search.notices, "%s", err.text);
	}
	finder->trees_listed = true;
	pthread_mutex_unlock(&finder->lock);
	tree_index_search(&finder->trees, name, &search);
	while ((path = tree_index_next(&search))) {
		const char *in_archive = inside(path, finder->archive);

		add(finder, found, in_archive ? finder->archive : NULL,
		    in_archive ? in_archive : path);
	}
}
