// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/session.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "libdb/calls.h"
#include "libdb/format.h"
#include "libdb/merge.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

bool odb_session_list(int dir, const char *path, struct op_strings *names, struct op_error *err)
{
	OP_SCOPED(odb_listing_release) struct odb_listing listing = { 0 };

	if (!odb_listing_read(&listing, dir, path, err))
		return false;
	for (size_t i = 0; i < listing.count; i++)
		if (!listing.files[i].replacement && !op_strings_add(names, listing.files[i].name))
			return op_fail_memory(err);
	return true;
}

bool odb_session_read(int dir, const char *path, unsigned flags, struct odb_segment **ret,
		      struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, path, 0, NULL);

	if (fd < 0)
		return op_fail_os(err, "cannot open %s", path);
	return odb_segment_read(fd, flags, ret, err) || op_fail_within(err, "cannot read %s", path);
}

static bool seal(int dir, const char *name, int fd, uint64_t end_ns, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	struct stat st;

	if (fstat(fd, &st) < 0)
		return op_fail_os(err, "cannot examine it");
	if (!st.st_nlink)
		return op_fail(err, OP_ERR_NOT_FOUND, "it has been deleted");
	if (!odb_segment_read(fd, ODB_READ_OPEN_CALLS, &segment, err))
		return false;
	if (segment->end_ns == segment->origin.start_ns)
		segment->end_ns = OP_MAX(segment->end_ns, end_ns);
	odb_close_calls(segment);
	/* Sealing would hide the damage from later reports. */
	if (segment->n_damaged)
		return op_fail(err, OP_ERR_CORRUPT, "parts of it are damaged");
	if (segment->has_unknown_blocks)
		return op_fail(err, OP_ERR_VERSION, "a later release wrote it");
	if (!op_draft_open(&draft, dir, name, st.st_mode & 0666, err))
		return false;
	return odb_segment_write_with_timeline(segment, fd, draft.fd, err) &&
	       op_draft_commit(&draft, true, err);
}

bool odb_live_seal(const struct odb_live *live, struct op_error *err)
{
	return seal(live->dir, live->name, live->fd, 0, err) ||
	       op_fail_within(err, "cannot compact %s", live->name);
}

bool odb_session_is_written(int dir, const char *name)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, name, O_NOFOLLOW, NULL);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

void odb_session_seal(int dir, const char *name, uint64_t end_ns, const struct op_notices *notices)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, name, O_NOFOLLOW, NULL);
	struct odb_file_header header;
	struct op_error err;

	if (fd >= 0 && op_read_at(fd, &header, sizeof(header), 0) && header.form == ODB_FORM_LIVE &&
	    !flock(fd, LOCK_EX | LOCK_NB) && !seal(dir, name, fd, end_ns, &err))
		op_debug(notices, "left %s as it is: %s", name, err.text);
}

void odb_session_recover(int dir, const struct op_notices *notices)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error err;

	if (!op_list_dir(dir, ".", &names, &err))
		op_debug(notices, "%s", err.text);
	for (size_t i = 0; i < names.count; i++) {
		op_draft_remove_if_abandoned(dir, names.items[i]);
		if (odb_is_segment_name(names.items[i]))
			odb_session_seal(dir, names.items[i], 0, notices);
	}
	odb_merge_recover(dir, notices);
}
