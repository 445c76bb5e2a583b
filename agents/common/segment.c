// SPDX-License-Identifier: LGPL-2.1-or-later
/* The live segment of an agent's process. */
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agents/common/clock.h"
#include "agents/common/modules.h"
#include "agents/common/process.h"
#include "libdb/origin.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Out of the way of the numbers that programs expect, yet within what select() takes. */
#define FIRST_FD 960
#define COMM_BYTES 16

static char session_dir[PATH_MAX - 128];
static bool separates_threads;
static struct stat first_root; /* Under which that path was given. */

/* A child inherits this, and so can let go of it. */
static struct {
	struct odb_writer *writer;
	int fd; /* The program may have closed it, and may have used the number again. */
	dev_t device;
	ino_t inode;
	char path[PATH_MAX];
} file = { .fd = -1 };

static bool is_our_file(int fd)
{
	struct stat st;

	return fd >= 0 && !fstat(fd, &st) && st.st_dev == file.device && st.st_ino == file.inode;
}

static void let_go(void)
{
	odb_writer_destroy(op_take(file.writer));
	if (is_our_file(file.fd))
		close(file.fd);
	file.fd = -1;
}

void agent_segment_init(void)
{
	const char *dir = secure_getenv(AGENT_ENV_SESSION);
	const char *separate = secure_getenv(AGENT_ENV_SEPARATE);

	let_go();
	if (!*session_dir && dir && *dir && !agent_set_session_dir(dir))
		agent_warn("nothing is recorded: the path in " AGENT_ENV_SESSION " is too long");
	separates_threads |= separate && *separate && *separate != '0';
}

const char *agent_session_dir(void)
{
	return *session_dir ? session_dir : NULL;
}

bool agent_set_session_dir(const char *path)
{
	size_t len = 0;

	if (*path != '/' && getcwd(session_dir, sizeof(session_dir) - 1)) {
		len = strlen(session_dir);
		session_dir[len++] = '/';
	}
	stat("/", &first_root);
	agent_process()->segment_errno = 0;
	if (op_copy_text(session_dir + len, sizeof(session_dir) - len, path))
		return true;
	*session_dir = '\0';
	return false;
}

static int move_out_of_the_way(int fd)
{
	struct rlimit limit = { 0 };
	int moved;

	getrlimit(RLIMIT_NOFILE, &limit);
	moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)OP_MIN(FIRST_FD, limit.rlim_cur / 8 * 7));
	if (moved < 0)
		return fd;
	close(fd);
	return moved;
}

/* Going past the limit would send the program a SIGXFSZ. */
static bool may_grow_to(uint64_t bytes)
{
	struct rlimit limit;

	errno = EFBIG;
	return getrlimit(RLIMIT_FSIZE, &limit) < 0 || bytes <= limit.rlim_cur;
}

/* The mapping holds the file's lock, so losing the descriptor loses nothing. */
static int get_fd(uint64_t file_bytes)
{
	OP_SCOPED(op_drop_fd) int fd = -1;

	if (!may_grow_to(file_bytes))
		return -1;
	if (is_our_file(file.fd))
		return file.fd;
	fd = open(file.path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return file.fd = is_our_file(fd) ? move_out_of_the_way(op_take_fd(&fd)) : -1;
}

static const char *read_command(struct op_buffer *text)
{
	struct op_error ignored;

	if (!op_read_file(AT_FDCWD, "/proc/self/cmdline", 4 * OP_MIB, text, &ignored))
		return program_invocation_name;
	for (size_t i = 0; i + 1 < text->len; i++)
		text->bytes[i] = text->bytes[i] ?: ' ';
	return op_buffer_text(text);
}

/* Under another root, the path may lead into a jail, where nothing of ours belongs. */
static bool reaches_session(struct op_error *err)
{
	struct stat root;
	bool is_same_root = !stat("/", &root) && op_is_same_file(&root, &first_root);

	return (is_same_root && !agent_has_launcher()) || !access(session_dir, F_OK) ||
	       op_fail_os(err, "cannot reach %s%s", session_dir,
			  is_same_root ? ""
				       : " from its new root, unless that is mounted there too");
}

static bool create_file(struct odb_live *live, struct op_error *err)
{
	OP_SCOPED(op_arena_release) struct op_arena arena = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer command = { 0 };
	OP_SCOPED(op_drop_fd) int dir = -1;
	struct odb_origin origin;

	snprintf(file.path, sizeof(file.path), "%s/" ODB_SAMPLES_DIR "/" ODB_CURRENT, session_dir);
	if (!may_grow_to(64 * OP_KIB))
		return op_fail_os(err, "\"ulimit -f\" allows no sample file");
	if (!reaches_session(err) || !op_make_dirs(file.path, 0777, err))
		return false;
	dir = open(file.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return op_fail_os(err, "cannot open %s", file.path);
	odb_origin_describe(&origin, agent_name, read_command(&command), &arena);
	origin.start_ns = agent_process()->segment_start_ns = agent_kernel_ns();
	origin.start_real_ns = op_clock_ns(CLOCK_REALTIME);
	return odb_live_create(live, dir, 0666, &origin, err) ||
	       op_fail_within(err, "%s", file.path);
}

static void start_segment(void *context)
{
	struct agent_process *process = context;
	struct odb_live live;
	struct op_error err;
	struct stat st = { 0 };
	size_t len;

	if (!create_file(&live, &err)) {
		process->segment_errno = err.os_errno ?: ENOMEM;
		agent_warn("nothing is recorded of %s: %s", program_invocation_short_name,
			   err.text);
		return;
	}
	close(live.dir);
	fstat(live.fd, &st);
	file.device = st.st_dev;
	file.inode = st.st_ino;
	file.fd = move_out_of_the_way(live.fd);
	len = strlen(file.path);
	snprintf(file.path + len, sizeof(file.path) - len, "/%s", live.name);
	odb_writer_pin(live.writer, get_fd);
	process->writer = file.writer = live.writer;
	agent_advance_epoch();
	process->segment_serial = process->epoch;
	process->holds_end = false;
	memset(process->counts, 0, sizeof(process->counts));
	agent_count(ODB_COUNT_STORE_FULL, 0);
	agent_count(ODB_COUNT_NO_MEMORY, 0);
}

struct odb_writer *agent_writer(void)
{
	struct agent_process *process = agent_process();

	if (!process->writer && !process->segment_errno && *session_dir)
		agent_run_roomy(start_segment, process);
	if (!process->writer)
		errno = process->segment_errno ?: ENOENT;
	return process->writer;
}

uint64_t agent_segment_serial(void)
{
	return agent_process()->segment_serial;
}

void agent_end_segment(bool discard)
{
	struct agent_process *process = agent_process();

	process->segment_errno = 0;
	if (!process->writer)
		return;
	odb_writer_set_end(process->writer, agent_kernel_ns());
	if (discard)
		unlink(file.path);
	process->writer = NULL;
	process->segment_serial = 0;
	agent_advance_epoch();
	let_go();
}

void agent_hold_end(uint64_t end_ns)
{
	struct agent_process *process = agent_process();

	process->holds_end = end_ns;
	if (process->writer)
		odb_writer_set_end(process->writer, end_ns ?: process->segment_start_ns);
}

/* The segment stays open, for later destructors and other threads. */
__attribute__((destructor)) static void note_end(void)
{
	if (!agent_lock())
		return;
	if (agent_process()->writer && !agent_process()->holds_end)
		odb_writer_set_end(agent_process()->writer, agent_kernel_ns());
	agent_unlock();
}

uint32_t agent_context(uint32_t tid, uint32_t lane)
{
	char comm[COMM_BYTES + 1] = "";
	struct odb_context context = { .tid = lane, .comm = comm };
	struct odb_frame entry;

	if (!agent_frame(getauxval(AT_ENTRY), 0, &entry))
		return 0;
	context.application = context.program = entry.image;
	op_copy_text(comm, COMM_BYTES, program_invocation_short_name);
	if (separates_threads) {
		context.labels = ODB_LABEL_TGID | ODB_LABEL_TID;
		context.tgid = getpid();
		context.tid = tid;
		if (tid == (uint32_t)gettid())
			prctl(PR_GET_NAME, comm);
	}
	return odb_writer_context(agent_process()->writer, &context);
}

bool agent_named_frame(const char *label, const struct odb_name *name, struct odb_frame *ret)
{
	const struct odb_image image = { .kind = ODB_IMAGE_NAMED, .path = label };
	struct odb_writer *writer = agent_process()->writer;

	*ret = (struct odb_frame){ .image = odb_writer_image(writer, &image),
				   .offset = odb_writer_name(writer, name) };
	return ret->image && ret->offset;
}

bool agent_count(enum odb_count count, uint64_t amount)
{
	struct agent_process *process = agent_process();

	return odb_writer_count(process->writer, 0, odb_count_info(count)->name,
				process->counts[count] += amount);
}
