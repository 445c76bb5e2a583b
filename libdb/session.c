// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "libdb/format.h"
#include "libdb/writer.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

static bool is_segment_name(const char *name)
{
	return name[0] != '.' && op_ends_with(name, ODB_SEGMENT_SUFFIX);
}

bool odb_session_list(int dir, const char *path, struct op_strings *names, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings all = { 0 };

	if (!op_list_dir(dir, path, &all, err))
		return false;
	for (size_t i = 0; i < all.count; i++)
		if (is_segment_name(all.items[i]) && !op_strings_add(names, all.items[i]))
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

bool odb_live_create(struct odb_live *live, int dir, mode_t mode, const struct odb_origin *origin,
		     struct op_error *err)
{
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	OP_SCOPED(op_drop_fd) int own_dir = fcntl(dir, F_DUPFD_CLOEXEC, 0);
	struct odb_live made = { 0 };

	snprintf(made.name, sizeof(made.name), "%019" PRIu64 "-%d" ODB_SEGMENT_SUFFIX,
		 op_clock_ns(CLOCK_REALTIME), gettid());
	if (own_dir < 0)
		return op_fail_os(err, "cannot start a sample file");
	if (!op_draft_open(&draft, dir, made.name, mode, err))
		return false;
	if (!odb_writer_create(draft.fd, origin, &made.writer, err))
		return false;
	if (!op_draft_commit(&draft, false, err)) {
		odb_writer_destroy(made.writer);
		return false;
	}
	made.dir = op_take_fd(&own_dir);
	made.fd = op_take_fd(&draft.fd);
	*live = made;
	return true;
}

bool odb_live_sync(const struct odb_live *live, struct op_error *err)
{
	if (fdatasync(live->fd) < 0 || (fsync(live->dir) < 0 && errno != EINVAL))
		return op_fail_os(err, "cannot write %s to disk", live->name);
	return true;
}

static bool seal(int dir, const char *name, int fd, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	struct stat st;

	if (fstat(fd, &st) < 0)
		return op_fail_os(err, "cannot examine it");
	if (!st.st_nlink)
		return op_fail(err, OP_ERR_NOT_FOUND, "it has been deleted");
	if (!odb_segment_read(fd, 0, &segment, err))
		return false;
	/* Sealing would hide the damage from later reports. */
	if (segment->n_damaged)
		return op_fail(err, OP_ERR_CORRUPT, "parts of it are damaged");
	if (segment->has_unknown_blocks)
		return op_fail(err, OP_ERR_VERSION, "a later release wrote it");
	if (!op_draft_open(&draft, dir, name, st.st_mode & 0666, err))
		return false;
	return odb_segment_write(segment, draft.fd, err) && op_draft_commit(&draft, true, err);
}

bool odb_live_seal(const struct odb_live *live, struct op_error *err)
{
	return seal(live->dir, live->name, live->fd, err) ||
	       op_fail_within(err, "cannot compact %s", live->name);
}

void odb_live_close(struct odb_live *live)
{
	if (!live->name[0])
		return;
	odb_writer_destroy(live->writer);
	close(live->fd);
	close(live->dir);
	*live = (struct odb_live){ 0 };
}

static void recover(int dir, const char *name, const struct op_notices *notices)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, name, O_NOFOLLOW, NULL);
	struct odb_file_header header;
	struct op_error err;

	if (fd >= 0 && op_read_at(fd, &header, sizeof(header), 0) && header.form == ODB_FORM_LIVE &&
	    !flock(fd, LOCK_EX | LOCK_NB) && !seal(dir, name, fd, &err))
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
		if (is_segment_name(names.items[i]))
			recover(dir, names.items[i], notices);
	}
}
