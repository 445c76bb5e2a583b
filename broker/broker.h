// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The seam for all that a collector needs root for. After broker_start() these calls go to other
 * processes, which keep the rights that this one gives up; until then, and for an ordinary user,
 * the same code runs here. doc/security.md has the model.
 *
 * Any thread may call. A failure is -1 or false, with errno set. ETIME says that the request was
 * abandoned: a user's file system or process kept it waiting for longer than its patience.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "libutil/buffer.h"
#include "libutil/error.h"
#include "libutil/strings.h"

/* All is borrowed, for the call alone. */
struct broker_options {
	int lent[2];   /* The directories to write to. They are the account's until the broker ends.
			*/
	pid_t command; /* The child that broker_signal() is for, or 0. */
	const struct op_strings *granted; /* Files and trees that may be read. */
	/* What the broker does for broker_share() and at an orderly end. These may be NULL. */
	bool (*share)(int dir, gid_t group);
	void (*leave)(int dir);
	int dir;	 /* For those two; otherwise -1. */
	bool is_patient; /* No other user is watched, so every patience is many times as long. */
	/* Hears of rights that could not be given up. */
	const struct op_notices *notices;
};

/*
 * Does nothing unless we are root. Otherwise it forks the broker, and gives up root for good. Call
 * it once, while there is one thread. From then on op_open_readable() asks the broker as well.
 */
OP_MUST_USE bool broker_start(const struct broker_options *options, struct op_error *err);
/* Waits until the lent directories are root's again. No other thread may be left. */
void broker_stop(void);

/* Poll it for no events: it hangs up if the broker dies. -1 without one. */
int broker_fd(void);
pid_t broker_pid(void);	      /* 0 without one. */
uid_t broker_user(void);      /* Whose rights requests have. */
uint64_t broker_cpu_ns(void); /* What the requests have cost in the other processes. */
/* Whether many abandoned requests have left a process behind that even SIGKILL does not end. */
bool broker_has_stuck_clerks(void);

bool broker_share(gid_t group);
/* These two are kill() for the command, and a rise in the calling thread's priority. */
void broker_signal(pid_t command, int number);
void broker_hasten(void);

/* perf_event_open(2), without a group. With @is_cgroup, @pid is a descriptor. */
int broker_open_counter(const struct perf_event_attr *attr, pid_t pid, int cpu, bool is_cgroup);
/* Maps a counter's buffer, past the limit on locked memory if need be. NULL on failure. */
void *broker_map_ring(int counter, size_t bytes);
/* The events directory of a tracefs that is mounted nowhere. */
int broker_mount_tracefs(void);

enum broker_text {
	/* In /proc. */
	BROKER_KALLSYMS,
	BROKER_MODULES,
	BROKER_PROCESSES, /* A name on each line. */
	/* Of a process. */
	BROKER_THREADS,
	BROKER_MAPS,
	BROKER_PROGRAM, /* Its path. */
	BROKER_STATUS,
	BROKER_CLOCKS,
	/* Of a thread. */
	BROKER_STAT,
	BROKER_SYSCALL,
};

/* A descriptor from which the text can be read without waiting for anyone. */
int broker_open_text(enum broker_text text, uint32_t pid, uint32_t tid);
/* Replaces the contents of @out with it and an uncounted NUL. */
OP_MUST_USE bool broker_read_text(enum broker_text text, uint32_t pid, uint32_t tid,
				  struct op_buffer *out);
/* Whose process it is, even where /proc hides it from us. */
OP_MUST_USE bool broker_find_owner(uint32_t pid, uid_t *ret);
/* A file with up to @bytes of a thread's memory: as far as that is mapped, and at most 1 MB. */
int broker_read_memory(uint32_t tid, uint64_t address, size_t bytes);

/* A file as it was when it was opened. */
struct broker_file {
	struct stat st;
	uint32_t fs_type;
	uint32_t generation;  /* Of the inode; 0 if unknown. */
	bool is_public;	      /* Anyone may read it, by its path from our root. */
	uint64_t roots_mount; /* Of a place: its mount, if only root can have made that; or 0. */
};

struct broker_path {
	int dir;
	const char *path;
	uint32_t pid; /* The process that uses the file. */
	int flags;    /* 0 or O_NOFOLLOW. */
	unsigned patience_ms;
	/* That of a place which is still open, or 0. It cannot be told once @pid has ended. */
	uint64_t roots_mount;
};

/*
 * Opens an ELF file. Two failures fill @ret all the same: ENOEXEC for another regular file, and
 * EREMOTE for one on a file system that a user may be serving, where any read could wait for ever.
 */
int broker_open_binary(const struct broker_path *where, struct broker_file *ret);
/* Copies such a one into memory. EFBIG if it has more than @max_bytes. */
int broker_copy_binary(const struct broker_path *where, uint64_t max_bytes,
		       struct broker_file *ret);
/* Opens a file whose name ends in ".dump" or ".map". ELOOP or ENOTDIR if the path has a link. */
int broker_open_dump(const struct broker_path *where, struct broker_file *ret);
/* An O_PATH descriptor of a directory, to give as @dir to the three above. @ret may be NULL. */
int broker_open_place(const struct broker_path *where, struct broker_file *ret);

/* A file with a struct broker_bpf_program, for the first one after the ID @after; or ENOENT. */
int broker_describe_bpf(uint32_t after);

/* The user's cache of kernel symbols. Adding copies @fd, and fails silently. */
int broker_open_cached(const char *name);
void broker_add_to_cache(const char *name, int fd);
