// SPDX-License-Identifier: GPL-2.0-or-later
/* The file through which a run is started, paused and reset from outside. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "tools/optrace/optrace.h"

static struct trace_control *map(int fd, int protection)
{
	void *control = mmap(NULL, sizeof(struct trace_control), protection, MAP_SHARED, fd, 0);

	return control == MAP_FAILED ? NULL : control;
}

/* The draft's lock lasts as long as this mapping, and says that the run is under way. */
const struct trace_control *control_create(const char *session_dir, bool is_paused,
					   struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(session_dir, TRACE_CONTROL_FILE);
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	struct trace_control first = { .start_real_ns = op_clock_ns(CLOCK_REALTIME) }, *control;

	if (is_paused)
		trace_log_add(&first.log, TRACE_PAUSE, op_now_ns());
	if (!(path || op_fail_memory(err)) || !op_draft_open(&draft, AT_FDCWD, path, 0666, err))
		return NULL;
	control = op_write_all(draft.fd, &first, sizeof(first)) ? map(draft.fd, PROT_READ) : NULL;
	if (!control)
		op_error_set_os(err, "cannot write %s", path);
	else if (!op_draft_commit(&draft, false, err))
		control_close(op_take(control));
	return control;
}

void control_close(const struct trace_control *control)
{
	if (control)
		munmap((void *)control, sizeof(*control));
}

static bool list_run(int current, const struct trace_control *control, struct op_strings *ret,
		     struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };

	if (!odb_session_list(current, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
		struct op_error ignored;

		if (odb_session_read(current, names.items[i], ODB_READ_NO_SAMPLES, &segment,
				     &ignored) &&
		    !strcmp(segment->origin.writer, "optrace") &&
		    segment->origin.start_real_ns >= control->start_real_ns &&
		    !op_strings_add(ret, names.items[i]))
			return op_fail_memory(err);
	}
	return true;
}

static bool send_to_run(int dir, int fd, struct trace_control *control, enum trace_action action,
			struct op_error *err)
{
	OP_SCOPED(op_drop_fd)
	int current =
		openat(dir, ODB_SAMPLES_DIR "/" ODB_CURRENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	bool is_running = flock(fd, LOCK_SH | LOCK_NB) < 0;

	if (current >= 0 && !list_run(current, control, &names, err))
		return false;
	/* The command may have left a daemon behind. */
	for (size_t i = 0; i < names.count; i++)
		is_running |= odb_session_is_written(current, names.items[i]);
	if (!is_running)
		return op_fail(err, OP_ERR_NOT_FOUND, "its run has ended");
	/* A process starts a new segment at its next call, but reports must not wait for that. */
	trace_log_add(&control->log, action, op_now_ns());
	for (size_t i = 0; action == TRACE_RESET && i < names.count; i++)
		if (unlinkat(current, names.items[i], 0) < 0 && errno != ENOENT)
			return op_fail_os(err, "cannot remove %s", names.items[i]);
	return true;
}

bool control_send(const char *session_dir, enum trace_action action, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int dir = open(session_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(op_drop_fd)
	int fd = dir < 0 ? -1 : openat(dir, TRACE_CONTROL_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	struct trace_control *control = NULL;
	struct stat st;
	bool ok;

	if (fd < 0 && errno == ENOENT)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "nothing is being traced into %s; name the run's directory with -d",
			       session_dir);
	/* Commands take turns by the directory's lock. */
	if (fd >= 0 && !flock(dir, LOCK_EX) && !fstat(fd, &st)) {
		errno = EINVAL;
		if (st.st_size >= (off_t)sizeof(*control))
			control = map(fd, PROT_READ | PROT_WRITE);
	}
	if (!control)
		return op_fail_os(err, "cannot use %s/" TRACE_CONTROL_FILE, session_dir);
	ok = send_to_run(dir, fd, control, action, err);
	control_close(control);
	return ok || op_fail_within(err, "cannot control the trace in %s", session_dir);
}
