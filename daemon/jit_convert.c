// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jit_convert.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "daemon/procfs.h"
#include "jit/object.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define TIME_LIMIT_S 120
#define N_NUMBERS 4
/* The exit of a process and the time of a file are read from different clocks. */
#define END_SLACK_NS (5 * OP_NS_PER_MS)
#define STAMP_COUNT_SHIFT 32

struct inputs {
	size_t count;
	/* Their number, and a checksum that changes when any of them is written to. */
	uint64_t stamp;
	mode_t mode;
};

struct run {
	const struct jit_conversion *conversion;
	struct inputs inputs;
	char name[OP_ID_TEXT_BYTES];
	char messages[2048];
};

static int held_program = -1;

static char *program_path(void)
{
	return op_installed_path("opjitconv", OP_BINDIR "/opjitconv");
}

void jit_convert_hold_program(void)
{
	OP_SCOPED(op_drop_memory) char *path = program_path();
	OP_SCOPED(op_drop_fd) int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	/* The child gets its files under the numbers below that. */
	held_program = fcntl(fd, F_DUPFD_CLOEXEC, JIT_FIRST_INPUT + JIT_MAX_FILES);
}

/* After an exec, the next program makes a new file in the place of the last one's. */
static bool has_predecessor(const struct jit_files *files, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (!strcmp(files->items[i].path, files->items[index].path))
			return true;
	return false;
}

static bool examine(const struct jit_conversion *conversion, struct inputs *ret,
		    struct op_error *err)
{
	uint32_t crc = 0;

	*ret = (struct inputs){ .count = conversion->files->count, .mode = 0644 };
	for (size_t i = 0; i < ret->count; i++) {
		const struct jit_file *file = &conversion->files->items[i];
		struct stat st;
		uint64_t state[3];
		bool is_late;

		if (fstat(file->fd, &st) < 0)
			return op_fail_os(err, "cannot examine %s", file->path);
		state[0] = st.st_ino;
		state[1] = st.st_size;
		state[2] = op_timespec_ns(st.st_mtim);
		is_late = conversion->end_real_ns &&
			  state[2] > conversion->end_real_ns + END_SLACK_NS;
		if (is_late && has_predecessor(conversion->files, i)) {
			ret->count = i;
			break;
		}
		if (is_late)
			return op_fail(err, OP_ERR_BUSY, "%s has been overwritten since",
				       file->path);
		crc ^= op_crc32(0, state, sizeof(state));
		if (!file->is_public || !(st.st_mode & S_IROTH))
			ret->mode = 0600;
	}
	ret->stamp = (uint64_t)ret->count << STAMP_COUNT_SHIFT | crc;
	return true;
}

/* An object that was made from more files than are at hand is better than a new one. */
static bool is_up_to_date(const struct run *run, uint64_t *bytes)
{
	struct stat st;
	OP_SCOPED(op_drop_fd)
	int fd = op_open_regular(run->conversion->images, run->name, O_NOFOLLOW, &st);
	uint64_t stamp;

	*bytes = fd < 0 ? 0 : (uint64_t)st.st_blocks * 512;
	return fd >= 0 && op_read_at(fd, &stamp, sizeof(stamp), JIT_OBJECT_STAMP_OFFSET) &&
	       (stamp == run->inputs.stamp || stamp >> STAMP_COUNT_SHIFT > run->inputs.count);
}

/* Gives the child @fds as descriptors 1, 2 and so on. Returns an errno value. */
static int spawn(char *const *argv, const int *fds, size_t n_fds, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	int copies[JIT_FIRST_INPUT + JIT_MAX_FILES];
	int error = posix_spawn_file_actions_init(&actions);
	size_t n_copies = 0;
	char link[OP_FD_LINK_BYTES];

	if (error)
		return error;
	/* Copies above all the targets cannot be overwritten before their turn. */
	for (; !error && n_copies < n_fds; n_copies++) {
		copies[n_copies] = fcntl(fds[n_copies], F_DUPFD_CLOEXEC, (int)OP_COUNT(copies));
		error = copies[n_copies] < 0
				? errno
				: posix_spawn_file_actions_adddup2(&actions, copies[n_copies],
								   (int)n_copies + 1);
	}
	error = error ?: posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
	op_fd_link(held_program, link);
	error = error
			?: posix_spawn(pid,
				       held_program >= 0 && access(argv[0], X_OK) < 0 ? link
										      : argv[0],
				       &actions, NULL, argv, environ);
	while (n_copies)
		op_drop_fd(&copies[--n_copies]);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static bool start(struct run *run, int object, int messages, uint64_t max_bytes, pid_t *pid,
		  struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = program_path();
	const struct jit_files *files = run->conversion->files;
	const uint64_t numbers[N_NUMBERS] = { max_bytes, files->clock.monotonic_shift_ns,
					      files->clock.real_shift_ns,
					      op_now_ns() - procfs_clock_offset_ns() +
						      TIME_LIMIT_S * OP_NS_PER_S };
	char option[] = JIT_CONVERT_OPTION, texts[N_NUMBERS][24];
	char *argv[4 + N_NUMBERS + JIT_MAX_FILES] = { path, option, run->name }, **at = argv + 3;
	int fds[2 + JIT_MAX_FILES] = { object, messages };

	if (!path)
		return op_fail_memory(err);
	for (size_t i = 0; i < N_NUMBERS; i++) {
		snprintf(texts[i], sizeof(texts[i]), "%" PRIu64, numbers[i]);
		*at++ = texts[i];
	}
	for (size_t i = 0; i < run->inputs.count; i++) {
		*at++ = files->items[i].path;
		fds[2 + i] = files->items[i].fd;
	}
	errno = spawn(argv, fds, 2 + run->inputs.count, pid);
	return !errno || op_fail_os(err, "cannot run %s", path);
}

/* Reads until the child has closed its end. False if it takes too long. */
static bool read_messages(struct run *run, int fd)
{
	const uint64_t deadline_ns = op_now_ns() + TIME_LIMIT_S * OP_NS_PER_S;
	size_t len = 0;

	while (op_now_ns() < deadline_ns && len < sizeof(run->messages) - 1) {
		ssize_t got;

		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1000) <= 0)
			continue;
		got = read(fd, run->messages + len, sizeof(run->messages) - 1 - len);
		if (got <= 0)
			return true;
		len += got;
	}
	return false;
}

static bool run_converter(struct run *run, int object, uint64_t max_bytes, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int reader = -1, writer = -1;
	int ends[2], status = 0;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return op_fail_os(err, "cannot make a pipe");
	reader = ends[0];
	writer = ends[1];
	if (!start(run, object, writer, max_bytes, &pid, err))
		return false;
	op_drop_fd(&writer);
	if (!read_messages(run, reader))
		kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status))
		return op_fail(err, OP_ERR_OS, "opjitconv was ended by signal %d",
			       WTERMSIG(status));
	/* One that fails has said why. */
	*err->text = '\0';
	if (status && strstr(run->messages, strerrordesc_np(ENOSPC))) {
		*run->messages = '\0';
		errno = ENOSPC;
		return op_fail_os(err, "cannot write the object");
	}
	return !status;
}

static bool make_object(struct run *run, uint64_t old_bytes, struct op_error *err)
{
	const struct jit_conversion *conversion = run->conversion;
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	uint64_t used_bytes = op_tree_bytes(conversion->images, ".");
	struct inputs afterwards;

	used_bytes -= OP_MIN(used_bytes, old_bytes);
	used_bytes = OP_MIN(used_bytes, conversion->limit_bytes);
	if (!op_draft_open(&draft, conversion->images, run->name, run->inputs.mode, err) ||
	    !run_converter(run, draft.fd, conversion->limit_bytes - used_bytes, err) ||
	    !examine(conversion, &afterwards, err))
		return false;
	/* There is no code in them yet, or it may be the next process's. */
	if (!lseek(draft.fd, 0, SEEK_END) ||
	    (conversion->is_interim && !jit_files_have_process(conversion->files)))
		return true;
	if (pwrite(draft.fd, &run->inputs.stamp, sizeof(run->inputs.stamp),
		   JIT_OBJECT_STAMP_OFFSET) < 0)
		return op_fail_os(err, "cannot write the object");
	return op_draft_commit(&draft, true, err);
}

static void tell(const struct jit_conversion *conversion, const char *text)
{
	OP_SCOPED(op_buffer_release) struct op_buffer printable = { 0 };

	op_add_printable(&printable, text);
	if (*text)
		op_warn(conversion->notices, "the JIT code of process %u: %s",
			conversion->files->pid, op_buffer_text(&printable));
}

bool jit_convert(const struct jit_conversion *conversion, struct jit_history *history)
{
	struct run run = { .conversion = conversion };
	struct op_error err = { 0 };
	uint64_t old_bytes, hash;
	bool ok;

	history->shortage.code = 0;
	op_id_format(&conversion->id, run.name);
	ok = examine(conversion, &run.inputs, &err);
	if (ok && (!run.inputs.count || is_up_to_date(&run, &old_bytes)))
		return true;
	if (ok && run.inputs.stamp == history->failed_stamp)
		return false;
	ok = ok && make_object(&run, old_bytes, &err);
	if (!ok && op_error_may_pass(&err)) {
		history->shortage = err;
		op_error_prefix(&history->shortage, "the JIT code of process %u",
				conversion->files->pid);
	}
	history->failed_stamp = ok || history->shortage.code ? 0 : run.inputs.stamp;
	hash = op_hash_text(op_hash_text(0, run.messages), ok ? "" : err.text);
	if (hash == history->told_hash)
		return ok;
	history->told_hash = hash;
	for (char *rest = run.messages, *line; (line = strsep(&rest, "\n"));)
		tell(conversion, line);
	if (!ok)
		tell(conversion, err.text);
	return ok;
}
