// SPDX-License-Identifier: LGPL-2.1-or-later
/* Turns the files in the stats directory of one of OProfile's sessions into counters. */
#include <fcntl.h>

#include "libdb/counters.h"
#include "libdb/oprofile_session.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_NAME_BYTES 48
#define MAX_COUNTERS 64

bool oprofile_session_count(struct oprofile_session *session, const char *name, uint64_t value)
{
	for (size_t i = 0; i < session->n_counters; i++) {
		if (!strcmp(session->counters[i].name, name)) {
			session->counters[i].value += value;
			return true;
		}
	}
	if (!value || session->n_counters == MAX_COUNTERS)
		return true;
	name = op_arena_text(&session->arena, name);
	if (!name ||
	    !op_reserve(session->counters, session->counters_capacity, session->n_counters + 1))
		return false;
	session->counters[session->n_counters++] = (struct odb_counter){ name, 0, value };
	return true;
}

static uint64_t number_in(int dir, const char *name)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, name, O_NOFOLLOW, NULL);
	char text[32] = "";

	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, NULL, 10) : 0;
}

static bool add_file(struct oprofile_session *session, int dir, const char *name)
{
	const bool is_of_backtraces = strstr(name, "bt_") || strstr(name, "backtrace");
	char counter[MAX_NAME_BYTES];

	if (!strcmp(name, "total_samples") || !strcmp(name, "sample_received"))
		return oprofile_session_count(session, odb_count_info(ODB_COUNT_RECEIVED)->name,
					      number_in(dir, name));
	if (!strstr(name, "lost_") || is_of_backtraces)
		return true;
	snprintf(counter, sizeof(counter), ODB_DROPPED_PREFIX "%.39s", name);
	return oprofile_session_count(session, counter, number_in(dir, name));
}

static bool add_dir(struct oprofile_session *session, int parent, const char *path)
{
	OP_SCOPED(op_drop_fd)
	int dir = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error err;

	if (dir < 0 || !op_list_dir(dir, ".", &names, &err))
		return dir < 0 || err.code != OP_ERR_MEMORY;
	if (!strcmp(path, "throttled"))
		return oprofile_session_count(session, odb_count_info(ODB_COUNT_THROTTLED)->name,
					      names.count);
	for (size_t i = 0; i < names.count; i++)
		if (!add_file(session, dir, names.items[i]) ||
		    (parent == AT_FDCWD && !add_dir(session, dir, names.items[i])))
			return false;
	return true;
}

bool oprofile_session_load_stats(struct oprofile_session *session, const char *stats)
{
	return add_dir(session, AT_FDCWD, stats);
}
