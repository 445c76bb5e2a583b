// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rights.h"

#include <fcntl.h>

#include "broker/broker.h"
#include "control/access.h"
#include "control/daemonrc.h"
#include "control/protocol.h"
#include "control/settings.h"
#include "daemon/jit_convert.h"
#include "events/tables.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

static void remove_socket(int dir)
{
	unlinkat(dir, CONTROL_SOCKET, 0);
}

/* Each may be a link to somewhere else. */
static bool add_entries(const char *dir, struct op_strings *paths)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error ignored;

	if (!op_list_dir(AT_FDCWD, dir, &names, &ignored))
		return true;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, names.items[i]);

		if (!path || !op_strings_add(paths, path))
			return false;
	}
	return true;
}

/* What a change of settings reads again, wherever root keeps it. */
static bool list_granted(const struct directory *directory, struct op_strings *paths)
{
	OP_SCOPED(op_drop_memory) char *defaults = op_expand_home(DAEMONRC_DEFAULTS);
	OP_SCOPED(op_drop_memory) char *own = op_path_join(directory->path, SETTINGS_FILE);

	if (!tables_list_dirs(paths))
		return false;
	for (size_t n_dirs = paths->count; n_dirs--;)
		if (!add_entries(paths->items[n_dirs], paths))
			return false;
	return defaults && own && op_strings_add(paths, defaults) && op_strings_add(paths, own);
}

bool rights_give_up(const struct directory *directory, pid_t command, enum rights_role role,
		    const struct op_notices *notices, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings granted = { 0 };
	const bool is_daemon = role == RIGHTS_FOR_DAEMON;
	const struct broker_options options = { .lent = { directory->images, directory->samples },
						.command = command,
						.granted = &granted,
						.share = is_daemon ? access_grant : NULL,
						.leave = is_daemon ? remove_socket : NULL,
						.dir = is_daemon ? directory->fd : -1,
						.is_patient = role == RIGHTS_FOR_PROCESSES,
						.notices = role == RIGHTS_FOR_PROCESSES ? NULL
											: notices };

	if (geteuid())
		return true;
	if (!list_granted(directory, &granted))
		return op_fail_memory(err);
	jit_convert_hold_program();
	return broker_start(&options, err);
}
