// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_MAPS_BYTES (256 * OP_MIB)
/* In /proc/PID/stat, counting from the state. */
#define PARENT_FIELD 1
#define START_TIME_FIELD 19
#define CPU_FIELD 36
/* PROC_PID_INIT_INO: the inode of the first pid namespace. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

void id_list_release(struct id_list *list)
{
	free(list->ids);
	*list = (struct id_list){ 0 };
}

static bool list_ids(const char *path, struct id_list *list)
{
	OP_SCOPED(op_drop_dir) DIR *dir = opendir(path);

	list->count = 0;
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (entry->d_name[0] < '1' || entry->d_name[0] > '9')
			continue;
		if (!op_reserve(list->ids, list->capacity, list->count + 1))
			return false;
		list->ids[list->count++] = strtoul(entry->d_name, NULL, 10);
	}
	return list->count;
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
	return list_ids("/proc", list);
}

bool procfs_list_threads(uint32_t pid, struct id_list *list)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_ids(path, list);
}

static uint64_t tick_ns(void)
{
	return OP_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

uint64_t procfs_round_start(uint64_t boot_ns)
{
	return boot_ns - boot_ns % tick_ns();
}

static uint64_t number_at(const char *fields, int index)
{
	while (fields && index--)
		fields = strchr(fields + 1, ' ');
	return fields ? strtoull(fields, NULL, 10) : 0;
}

bool procfs_read_status(uint32_t pid, uint32_t tid, struct procfs_status *ret)
{
	char path[64], text[1024], *name, *at;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/stat", pid, tid);
	if (!op_read_line(AT_FDCWD, path, text, sizeof(text)))
		return false;
	/* The name may hold anything, parentheses too. */
	name = strchr(text, '(');
	at = strrchr(text, ')');
	if (!name || !at || at < name || at[1] != ' ')
		return false;
	*at = '\0';
	at += 2;
	op_copy_text(ret->comm, sizeof(ret->comm), name + 1);
	ret->is_dead = *at == 'Z' || *at == 'X';
	ret->is_runnable = *at == 'R';
	ret->start_ns = number_at(at, START_TIME_FIELD) * tick_ns();
	ret->cpu = (int)number_at(at, CPU_FIELD);
	ret->parent = (uint32_t)number_at(at, PARENT_FIELD);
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
	char path[64], text[256];
	uint64_t word;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/syscall", pid, tid);
	if (!op_read_line(AT_FDCWD, path, text, sizeof(text)))
		return false;
	*sp = *pc = 0;
	for (char *at = strchr(text, ' '); at && *at == ' '; *sp = *pc, *pc = word)
		word = strtoull(at + 1, &at, 16);
	return *sp && *pc;
}

bool procfs_read_tgid(uint32_t tid, uint32_t *ret)
{
	char path[32], text[1024];
	const char *field;

	snprintf(path, sizeof(path), "/proc/%u/status", tid);
	field = op_read_line(AT_FDCWD, path, text, sizeof(text)) ? strstr(text, "\nTgid:") : NULL;
	if (field)
		*ret = strtoul(field + strlen("\nTgid:"), NULL, 10);
	return field;
}

bool procfs_open_maps(struct procfs_maps *maps, uint32_t tid)
{
	struct op_error ignored;
	char path[32];
	ssize_t len;

	snprintf(path, sizeof(path), "/proc/%u/exe", tid);
	len = readlink(path, maps->program, sizeof(maps->program) - 1);
	maps->program[OP_MAX(len, 0)] = '\0';
	snprintf(path, sizeof(path), "/proc/%u/maps", tid);
	if (!op_read_file(AT_FDCWD, path, MAX_MAPS_BYTES, &maps->text, &ignored))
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

static int64_t read_clock_offset(const char *path, int64_t fallback)
{
	char text[256], *at;
	int64_t seconds;

	if (!op_read_line(AT_FDCWD, path, text, sizeof(text)) ||
	    !op_after_prefix(text, "monotonic"))
		return fallback;
	seconds = strtoll(text + strlen("monotonic"), &at, 10);
	return seconds * (int64_t)OP_NS_PER_S + strtoll(at, NULL, 10);
}

int64_t procfs_clock_offset_ns(void)
{
	return read_clock_offset("/proc/self/timens_offsets", 0);
}

int64_t procfs_clock_offset_of(uint32_t pid)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/timens_offsets", pid);
	return read_clock_offset(path, procfs_clock_offset_ns());
}
