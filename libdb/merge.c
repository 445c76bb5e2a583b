// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A merged file takes effect when it gets its name, and its parts are removed afterwards. Until
 * they are gone it is marked as pending, so that a reader which knows nothing of merging says that
 * it cannot read the file, and does not count its samples twice.
 */
#include "libdb/merge.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libdb/format.h"
#include "libdb/pool.h"
#include "libdb/session.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

static bool set_form(int fd, uint32_t form)
{
	return pwrite(fd, &form, sizeof(form), offsetof(struct odb_file_header, form)) ==
	       sizeof(form);
}

/* The origin and the end of the merged segment. */
struct outline {
	struct odb_origin origin;
	uint64_t end_ns;
};

static bool add_part(struct odb_writer *writer, struct outline *outline, int dir, const char *name,
		     bool is_first, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *part = NULL;
	struct odb_epochs *epochs = &outline->origin.epochs;
	struct odb_epoch_name named;

	if (!odb_session_read(dir, name, 0, &part, err))
		return false;
	if (!part->sealed || part->has_timeline || !odb_epoch_parse(name, &named) ||
	    odb_epochs_compare(&named.epochs, &part->origin.epochs) != 0 ||
	    !(is_first || odb_epochs_precede(epochs, &named.epochs)))
		return op_fail(err, OP_ERR_INVALID, "%s is not the next sealed epoch", name);
	epochs->last = named.epochs.last;
	outline->end_ns = part->end_ns;
	return odb_pool_segment(writer, part, err);
}

static bool pool_parts(int dir, const char *const *names, size_t count, struct outline *outline,
		       struct odb_segment **ret, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = memfd_create("merge", MFD_CLOEXEC);
	struct odb_writer *writer;
	bool ok = true;

	if (fd < 0)
		return op_fail_os(err, "cannot make room for merging");
	if (!odb_writer_create(fd, &outline->origin, &writer, err))
		return false;
	for (size_t i = 0; ok && i < count; i++)
		ok = add_part(writer, outline, dir, names[i], !i, err);
	odb_writer_destroy(writer);
	if (!ok || !odb_segment_read(fd, 0, ret, err))
		return false;
	(*ret)->origin.epochs = outline->origin.epochs;
	(*ret)->end_ns = outline->end_ns;
	return true;
}

/* No power loss may bring a part back beside a file that is no longer pending. */
static bool confirm(int dir, int fd)
{
	return (!fsync(dir) || errno == EINVAL) && set_form(fd, ODB_FORM_SEALED);
}

bool odb_merge_epochs(int dir, const char *const *names, size_t count, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *first = NULL, *merged = NULL;
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	char name[ODB_SEGMENT_NAME_BYTES];
	struct outline outline;
	struct stat st;

	if (count < 2)
		return true;
	if (!odb_session_read(dir, names[0], ODB_READ_NO_SAMPLES, &first, err))
		return false;
	if (fstatat(dir, names[0], &st, 0) < 0)
		return op_fail_os(err, "cannot examine %s", names[0]);
	outline = (struct outline){ .origin = first->origin };
	if (!pool_parts(dir, names, count, &outline, &merged, err))
		return false;
	odb_epoch_format(&merged->origin, name);
	if (!op_draft_open(&draft, dir, name, st.st_mode & 0666, err) ||
	    !odb_segment_write(merged, draft.fd, err))
		return false;
	if (!set_form(draft.fd, ODB_FORM_PENDING))
		return op_fail_os(err, "cannot write %s", name);
	if (!op_draft_commit(&draft, true, err))
		return false;
	for (size_t i = 0; i < count; i++)
		if (unlinkat(dir, names[i], 0) < 0 && errno != ENOENT)
			return op_fail_os(err, "cannot remove %s", names[i]);
	return confirm(dir, draft.fd) || op_fail_os(err, "cannot write %s", name);
}

static bool is_pending(int dir, const char *name)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, name, O_NOFOLLOW, NULL);
	struct odb_file_header header;

	return fd >= 0 && op_read_at(fd, &header, sizeof(header), 0) &&
	       header.form == ODB_FORM_PENDING;
}

static bool complete(int dir, const struct odb_listing *listing, const struct odb_listed *merged,
		     struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_drop_fd) int fd = -1;

	/* If it is damaged, its parts are all that is left. */
	if (!odb_session_read(dir, merged->name, ODB_READ_NO_SAMPLES, &segment, err))
		return false;
	for (const struct odb_listed *part = listing->files; part < listing->files + listing->count;
	     part++)
		if (part->replacement == merged && unlinkat(dir, part->name, 0) < 0)
			return op_fail_os(err, "cannot remove %s", part->name);
	fd = openat(dir, merged->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return (fd >= 0 && confirm(dir, fd)) || op_fail_os(err, "cannot write %s", merged->name);
}

void odb_merge_recover(int dir, const struct op_notices *notices)
{
	OP_SCOPED(odb_listing_release) struct odb_listing listing = { 0 };
	struct op_error err;

	if (!odb_listing_read(&listing, dir, ".", &err)) {
		op_debug(notices, "%s", err.text);
		return;
	}
	for (const struct odb_listed *file = listing.files; file < listing.files + listing.count;
	     file++)
		if (file->epochs.first != file->epochs.last && !file->replacement &&
		    is_pending(dir, file->name) && !complete(dir, &listing, file, &err))
			op_warn(notices, "cannot complete a merge of epochs: %s", err.text);
}
