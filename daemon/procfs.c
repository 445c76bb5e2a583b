// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "broker/broker.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/task_stat.h"
#include "libutil/text.h"

/* PROC_PID_INIT_INO: the inode of the first pid namespace. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

void id_list_release(struct id_list *list)
{
	free(list->ids);
	*list = (struct id_list){ 0 };
}

static bool list_ids(enum broker_text names, uint32_t pid, struct id_list *list)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	list->count = 0;
	if (!broker_read_text(names, pid, 0, &text))
		return false;
	for (char *rest = (char *)text.bytes, *name; (name = strsep(&rest, "\n"));) {
		if (*name < '1' || *name > '9')
			continue;
		if (!op_reserve(list->ids, list->capacity, list->count + 1))
			return false;
		list->ids[list->count++] = strtoul(name, NULL, 10);
	}
	return list->count;
}

/* As much of a text as fits. */
static bool read_start(enum broker_text text, uint32_t pid, uint32_t tid, char *out,
		       size_t capacity)
{
	OP_SCOPED(op_drop_fd) int fd = broker_open_text(text, pid, tid);
	const ssize_t len = fd < 0 ? -1 : read(fd, out, capacity - 1);

	out[OP_MAX(len, 0)] = '\0';
	return len >= 0;
}

bool procfs_is_ours(void)
{
	char pid[16] = "";

	return readlink("/proc/self", pid, sizeof(pid) - 1) > 0 &&
	       strtol(pid, NULL, 10) == getpid();
}

bool procfs_is_first_pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) < 0 || namespace.st_ino == FIRST_PID_NAMESPACE;
}

bool procfs_list_processes(struct id_list *list)
{
	return list_ids(BROKER_PROCESSES, 0, list);
}

bool procfs_list_threads(uint32_t pid, struct id_list *list)
{
	return list_ids(BROKER_THREADS, pid, list);
}

static uint64_t tick_ns(void)
{
	return OP_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

uint64_t procfs_round_start(uint64_t boot_ns)
{
	return boot_ns - boot_ns % tick_ns();
}

bool procfs_read_status(uint32_t pid, uint32_t tid, struct procfs_status *ret)
{
	char text[1024], *name, *at;

	if (!read_start(BROKER_STAT, pid, tid, text, sizeof(text)))
		return false;
	/* The name may hold anything, parentheses too. */
	name = strchr(text, '(');
	at = strrchr(text, ')');
	if (!name || !at || at < name || at[1] != ' ')
		return false;
	ret->is_dead = at[2] == 'Z' || at[2] == 'X';
	ret->is_runnable = at[2] == 'R';
	ret->start_ns = op_stat_number(at, OP_STAT_START_TICKS) * tick_ns();
	ret->cpu = (int)op_stat_number(at, OP_STAT_CPU);
	ret->parent = (uint32_t)op_stat_number(at, OP_STAT_PARENT);
	*at = '\0';
	op_copy_text(ret->comm, sizeof(ret->comm), name + 1);
	return true;
}

/* /proc/PID/task/TID/children would be quicker, but not every kernel has it. */
bool procfs_list_family(uint32_t pid, struct id_list *list)
{
	OP_SCOPED(id_list_release) struct id_list all = { 0 };
	OP_SCOPED(op_drop_memory) uint32_t *parents = NULL;
	struct procfs_status status;

	list->count = 0;
	if (!procfs_list_processes(&all) || !op_reserve(list->ids, list->capacity, all.count + 1))
		return false;
	parents = calloc(all.count, sizeof(*parents));
	if (!parents)
		return false;
	for (size_t i = 0; i < all.count; i++)
		if (all.ids[i] != pid && procfs_read_status(all.ids[i], all.ids[i], &status))
			parents[i] = status.parent;
	list->ids[list->count++] = pid;
	for (size_t member = 0; member < list->count; member++)
		for (size_t i = 0; i < all.count; i++)
			if (parents[i] == list->ids[member])
				list->ids[list->count++] = all.ids[i];
	return true;
}

/* The line is "running", or ends with the two addresses. */
bool procfs_read_position(uint32_t pid, uint32_t tid, uint64_t *sp, uint64_t *pc)
{
	char text[256];
	uint64_t word;

	if (!read_start(BROKER_SYSCALL, pid, tid, text, sizeof(text)))
		return false;
	*sp = *pc = 0;
	for (char *at = strchr(text, ' '); at && *at == ' '; *sp = *pc, *pc = word)
		word = strtoull(at + 1, &at, 16);
	return *sp && *pc;
}

bool procfs_read_tgid(uint32_t tid, uint32_t *ret)
{
	char text[1024];
	const char *field;

	field = read_start(BROKER_STATUS, tid, 0, text, sizeof(text)) ? strstr(text, "\nTgid:")
								      : NULL;
	if (field)
		*ret = strtoul(field + strlen("\nTgid:"), NULL, 10);
	return field;
}

bool procfs_open_maps(struct procfs_maps *maps, uint32_t tid)
{
	if ((!read_start(BROKER_PROGRAM, tid, 0, maps->program, sizeof(maps->program)) &&
	     errno == ETIME) ||
	    !broker_read_text(BROKER_MAPS, tid, 0, &maps->text))
		return false;
	maps->at = (char *)maps->text.bytes;
	maps->tid = tid;
	return true;
}

void procfs_close_maps(struct procfs_maps *maps)
{
	op_buffer_release(&maps->text);
}

/* Reads a number and steps over the one character after it. */
static uint64_t take_number(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);

	*at += **at != '\0';
	return value;
}

bool procfs_next_mapping(struct procfs_maps *maps, struct mapping_report *ret)
{
	for (char *at; (at = strsep(&maps->at, "\n"));) {
		unsigned major, minor;

		*ret = (struct mapping_report){ .pid = maps->tid, .start = take_number(&at, 16) };
		ret->end = take_number(&at, 16);
		if (strnlen(at, 5) < 5 || at[2] != 'x' || ret->end <= ret->start)
			continue;
		at += 5;
		ret->offset = take_number(&at, 16);
		major = take_number(&at, 16);
		minor = take_number(&at, 16);
		ret->device = makedev(major, minor);
		ret->inode = take_number(&at, 10);
		ret->path = op_unescape_mapped_path(at + strspn(at, " "));
		return true;
	}
	return false;
}

static int64_t parse_clock_offset(const char *text, int64_t fallback)
{
	int64_t seconds;
	char *at;

	if (!op_after_prefix(text, "monotonic"))
		return fallback;
	seconds = strtoll(text + strlen("monotonic"), &at, 10);
	return seconds * (int64_t)OP_NS_PER_S + strtoll(at, NULL, 10);
}

int64_t procfs_clock_offset_ns(void)
{
	char text[256];

	return op_read_line(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text))
		       ? parse_clock_offset(text, 0)
		       : 0;
}

int64_t procfs_clock_offset_of(uint32_t pid)
{
	char text[256];

	read_start(BROKER_CLOCKS, pid, 0, text, sizeof(text));
	return parse_clock_offset(text, procfs_clock_offset_ns());
}
