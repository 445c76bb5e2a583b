// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/premises.h"

#include <fcntl.h>
#include <string.h>

#include "control/daemonrc.h"
#include "libdb/session.h"
#include "libutil/account.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* All paths that are too long count as one place. */
static const char *place_of(const struct directory *directory, char place[static PATH_MAX])
{
	if (!op_path_of(directory->fd, place))
		*place = '\0';
	return place;
}

/* Whoever owns a directory can open it to anyone, and put anything into it. */
bool premises_enter(struct premises *premises, const struct directory *directory,
		    const struct op_notices *notices, struct op_error *err)
{
	struct stat top, samples, images;

	premises->directory = directory;
	place_of(directory, premises->first_place);
	if (fstat(directory->fd, &top) < 0 || fstat(directory->samples, &samples) < 0 ||
	    fstat(directory->images, &images) < 0)
		return op_fail_os(err, "cannot examine %s", directory->path);
	if (!op_account_is_root(samples.st_uid) || !op_account_is_root(images.st_uid))
		return op_fail(
			err, OP_ERR_PERMISSION,
			"%s holds another user's samples, and the daemon's are for root alone; choose another --session-dir",
			directory->path);
	if (top.st_uid || (top.st_mode & S_IWOTH && !(top.st_mode & S_ISVTX)))
		op_warn(notices,
			"another user may write to %s, and so can remove the daemon's files and end it",
			directory->path);
	return true;
}

bool premises_are_in_place(const struct premises *premises, struct op_error *err)
{
	char place[PATH_MAX];

	return !strcmp(place_of(premises->directory, place), premises->first_place) ||
	       op_fail(err, OP_ERR_INVALID,
		       "%s has been moved, and the daemon reads its settings only there; restart it",
		       premises->directory->path);
}

void premises_compare_settings(const struct premises *premises, const struct settings *in_force,
			       const struct op_notices *notices)
{
	OP_SCOPED(op_buffer_release) struct op_buffer in_force_text = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer stored_text = { 0 };
	OP_SCOPED(settings_release) struct settings stored;
	struct op_error ignored;

	settings_init(&stored);
	if (!premises_are_in_place(premises, &ignored) ||
	    !daemonrc_load(&stored, premises->directory->path, NULL, &ignored))
		return;
	daemonrc_format(in_force, &in_force_text);
	daemonrc_format(&stored, &stored_text);
	if (strcmp(op_buffer_text(&in_force_text), op_buffer_text(&stored_text)) != 0)
		op_warn(notices,
			"the settings shown are those of " SETTINGS_FILE
			", and not all are in force; send the daemon SIGHUP, and see its log");
}

static bool is_closed(int dir, const char *name)
{
	return faccessat(dir, name, W_OK, AT_EACCESS) < 0 && errno == EACCES;
}

static const char *closed_part(const struct directory *directory)
{
	if (is_closed(directory->samples, "."))
		return ODB_SAMPLES_DIR;
	if (is_closed(directory->samples, ODB_CURRENT))
		return ODB_SAMPLES_DIR "/" ODB_CURRENT;
	return is_closed(directory->images, ".") ? ODB_IMAGES_DIR : NULL;
}

/* It is lent only once: a running collector could mislead root's walk through its files. */
bool premises_warn_if_closed(const struct premises *premises, const struct op_notices *notices)
{
	const char *part = closed_part(premises->directory);

	if (part)
		op_warn(notices,
			"%s/%s has changed its owner or mode, and the collector cannot write there; "
			"restart the daemon with --shutdown and --start",
			premises->directory->path, part);
	return part;
}
