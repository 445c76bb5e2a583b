// SPDX-License-Identifier: GPL-2.0-or-later
/* The calls of the seam, each as its request. */
#include "broker/broker.h"

#include <signal.h>
#include <sys/mman.h>

#include "broker/clerk.h"
#include "broker/line.h"
#include "broker/master.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_TEXT_BYTES (256 * OP_MIB)
/* On a busy machine, a process may wait for a CPU while it holds its locks. */
#define TEXT_PATIENCE_MS 500
#define PEEK_PATIENCE_MS 100

bool broker_share(gid_t group)
{
	return line_ask_broker(&(struct message){ .verb = VERB_SHARE, .number = group }) != -1;
}

void broker_signal(pid_t command, int number)
{
	if (kill(command, number) < 0 && line_is_brokered())
		line_ask_broker(&(struct message){ .verb = VERB_SIGNAL, .number = number });
}

void broker_hasten(void)
{
	if (line_is_brokered())
		line_ask_broker(&(struct message){ .verb = VERB_HASTEN, .tid = gettid() });
	else
		master_hasten(gettid());
}

int broker_open_counter(const struct perf_event_attr *attr, pid_t pid, int cpu, bool is_cgroup)
{
	struct message message = { .verb = VERB_OPEN_COUNTER, .pid = pid, .cpu = cpu };

	message.attr = *attr;
	/* A thread can usually watch itself, even where the broker may not. */
	if (!pid && !is_cgroup && line_is_brokered()) {
		const int fd = clerk_handle(NULL, &message, -1, NULL);

		if (fd >= 0 || (errno != EACCES && errno != EPERM))
			return fd;
		message.pid = gettid();
	}
	return line_ask_clerk(&message, is_cgroup ? pid : -1, LINE_ENDLESS_PATIENCE, NULL);
}

static void *map_ring(int counter, size_t bytes)
{
	void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);

	return base == MAP_FAILED ? NULL : base;
}

void *broker_map_ring(int counter, size_t bytes)
{
	const struct message message = { .verb = VERB_HOLD_RING, .bytes = bytes };
	void *base = map_ring(counter, bytes);
	struct line line;
	int error;

	if (base || errno != EPERM || geteuid() == broker_user() || !line_take(&line))
		return base;
	if (line_ask(&line, &message, counter, LINE_ENDLESS_PATIENCE, NULL) != -1)
		base = map_ring(counter, bytes);
	error = errno;
	line_ask(&line, &message, -1, LINE_ENDLESS_PATIENCE, NULL);
	line_put_back(&line);
	errno = error;
	return base;
}

int broker_mount_tracefs(void)
{
	return line_ask_clerk(&(struct message){ .verb = VERB_MOUNT_TRACEFS }, -1,
			      LINE_ENDLESS_PATIENCE, NULL);
}

int broker_open_text(enum broker_text text, uint32_t pid, uint32_t tid)
{
	const struct message message = {
		.verb = VERB_OPEN_TEXT, .pid = (int32_t)pid, .tid = (int32_t)tid, .number = text
	};

	return line_ask_clerk(&message, -1,
			      text < BROKER_THREADS ? LINE_ENDLESS_PATIENCE : TEXT_PATIENCE_MS,
			      NULL);
}

bool broker_read_text(enum broker_text text, uint32_t pid, uint32_t tid, struct op_buffer *out)
{
	OP_SCOPED(op_drop_fd) int fd = broker_open_text(text, pid, tid);
	struct op_error ignored;

	return fd >= 0 && op_read_rest(fd, "/proc", MAX_TEXT_BYTES, out, &ignored);
}

bool broker_find_owner(uint32_t pid, uid_t *ret)
{
	const struct message message = { .verb = VERB_FIND_OWNER, .pid = (int32_t)pid };
	struct reply reply;

	if (clerk_find_owner(&message, &reply.file) == -1 &&
	    ((kill(message.pid, 0) < 0 && errno == ESRCH) ||
	     line_ask_clerk(&message, -1, LINE_ENDLESS_PATIENCE, &reply) == -1))
		return false;
	*ret = reply.file.st.st_uid;
	return true;
}

int broker_read_memory(uint32_t tid, uint64_t address, size_t bytes)
{
	const struct message message = {
		.verb = VERB_READ_MEMORY, .tid = (int32_t)tid, .number = address, .bytes = bytes
	};

	return line_ask_clerk(&message, -1, PEEK_PATIENCE_MS, NULL);
}

static int ask_about(enum verb verb, const struct broker_path *where, uint64_t bytes,
		     struct broker_file *ret)
{
	struct message message = { .verb = verb,
				   .pid = (int32_t)where->pid,
				   .number = where->flags,
				   .bytes = bytes,
				   .roots_mount = where->roots_mount };
	struct reply reply = { 0 };
	int fd = -1;

	errno = ENAMETOOLONG;
	if (op_copy_text(message.path, sizeof(message.path), where->path))
		fd = line_ask_clerk(&message, where->dir, where->patience_ms, &reply);
	if (ret)
		*ret = reply.file;
	return fd;
}

int broker_open_binary(const struct broker_path *where, struct broker_file *ret)
{
	return ask_about(VERB_OPEN_BINARY, where, 0, ret);
}

int broker_copy_binary(const struct broker_path *where, uint64_t max_bytes, struct broker_file *ret)
{
	return ask_about(VERB_COPY_BINARY, where, max_bytes, ret);
}

int broker_open_dump(const struct broker_path *where, struct broker_file *ret)
{
	return ask_about(VERB_OPEN_DUMP, where, 0, ret);
}

int broker_open_place(const struct broker_path *where, struct broker_file *ret)
{
	return ask_about(VERB_OPEN_PLACE, where, 0, ret);
}

int broker_describe_bpf(uint32_t after)
{
	return line_ask_clerk(&(struct message){ .verb = VERB_DESCRIBE_BPF, .number = after }, -1,
			      LINE_ENDLESS_PATIENCE, NULL);
}

int broker_open_cached(const char *name)
{
	return ask_about(VERB_OPEN_CACHED, &(struct broker_path){ .dir = -1, .path = name }, 0,
			 NULL);
}

void broker_add_to_cache(const char *name, int fd)
{
	ask_about(VERB_ADD_TO_CACHE, &(struct broker_path){ .dir = fd, .path = name }, 0, NULL);
}
