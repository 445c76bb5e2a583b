// SPDX-License-Identifier: LGPL-2.1-or-later
/* The part of session.h that needs only libc, for agents. */
#include <fcntl.h>
#include <inttypes.h>

#include "libdb/session.h"
#include "libdb/writer.h"
#include "libutil/clock.h"
#include "libutil/draft.h"
#include "libutil/scoped.h"

bool odb_live_create(struct odb_live *live, int dir, mode_t mode, const struct odb_origin *origin,
		     struct op_error *err)
{
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	OP_SCOPED(op_drop_fd) int own_dir = fcntl(dir, F_DUPFD_CLOEXEC, 0);
	struct odb_live made = { 0 };

	if (origin->epochs.series)
		odb_epoch_format(origin, made.name);
	else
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

void odb_live_close(struct odb_live *live)
{
	if (!live->name[0])
		return;
	odb_writer_destroy(live->writer);
	close(live->fd);
	close(live->dir);
	*live = (struct odb_live){ 0 };
}
