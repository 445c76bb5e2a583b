// SPDX-License-Identifier: LGPL-2.1-or-later
/* Path names. Results of type char * are on the heap, and NULL for want of memory. */
#pragma once

/* What follows the last slash. */
const char *op_base_name(const char *path);
/* @dir, one slash, and @name. */
char *op_path_join(const char *dir, const char *name);
/* Expands a leading "~" or "~user", which a shell leaves alone in --option=~/path. */
char *op_expand_home(const char *path);
/* op_expand_home(), made absolute, with links resolved as far as the path exists. */
char *op_absolute_path(const char *path);
/*
 * The existing file that @path names when @root is taken for "/". Links are resolved, and neither
 * they nor ".." lead out of @root. The result starts with @root. NULL with errno set.
 */
char *op_path_in_root(const char *root, const char *path);
/*
 * @relative to the running program's directory if that exists, so that an installed tree can be
 * moved; otherwise @fallback.
 */
char *op_installed_path(const char *relative, const char *fallback);
