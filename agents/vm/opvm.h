/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libopvm: a profiler for a virtual machine to embed, with a sampler and an exact call counter.
 * Build with "pkg-config --cflags --libs opvm". vm.md in the manual is the tutorial.
 *
 * A profiler, struct opvm, watches one thread of one VM; a process may have any number. It is
 * started on the thread that it watches. One thread at a time may use it, except that any may call
 * opvm_state() and opvm_result() at any time. No function is for a signal handler. None changes
 * errno, unless it returns OPVM_ERR_SYSTEM or OPVM_ERR_SESSION.
 *
 *	inactive --start--> running --stop--> paused --reset--> inactive
 *	                            <-resume-
 *
 * In the child of a fork all results are empty. The profilers of the thread that forked go on, and
 * the others are paused. A sampler is also paused when its thread ends.
 */
#ifndef OPVM_H
#define OPVM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What functions of type int return. After an error nothing has changed. */
enum opvm_status {
	OPVM_OK = 0,
	OPVM_ERR_STATE = -1,	/* Not in this state. */
	OPVM_ERR_ARGUMENT = -2, /* Missing, or out of range. */
	OPVM_ERR_MEMORY = -3,
	OPVM_ERR_SYSTEM = -4, /* No timer or thread could be had; see errno. */
	OPVM_ERR_SESSION = -5 /* The session directory cannot be written; see errno. */
};

const char *opvm_strerror(int status);

/*
 * From now on this process's profilers also write to the session in @path, for opreport and the
 * rest; with NULL, to none. The default is $OPSCOPE_SESSION_DIR. To change it, all must be
 * inactive. What has been written outlives a crash or kill -9.
 */
int opvm_set_session_dir(const char *path);

/* Code objects. Their IDs hold for every profiler and thread of the process, and are never 0. */

struct opvm_code_info {
	const char *name;
	const char *file;      /* May be NULL. An absolute path lets opannotate find it. */
	uint32_t line;	       /* Of the definition. */
	const uint32_t *lines; /* The line of each pc. If NULL, a frame's pc is its line. */
	size_t n_lines;
	void *object; /* The VM's own. It comes back in results, and is never looked at. */
};

/* Copies all that @info points to. Returns 0, which may still be used, for want of memory. */
uint32_t opvm_code_add(const struct opvm_code_info *info);
/* The object has moved. Only needed by a VM that uses opvm_entry.object. */
void opvm_code_move(uint32_t code, void *object);
/* It has been collected. Results keep what it had until they are reset; then its ID is reused. */
void opvm_code_remove(uint32_t code);

/* Profilers. */

struct opvm_frame {
	uint32_t code;
	uint32_t pc; /* In a caller, that of the call. */
};

#define OPVM_LATER ((size_t)-1)

/*
 * The VM's side. Without @read_stack, or where that cannot be used, the VM takes its own samples:
 * see opvm_sample().
 *
 * The callbacks run in a signal handler on the VM's thread for CPU time, and on a helper thread for
 * wall time. They must be async-signal-safe, must not wait, and must not call this library. None is
 * running once opvm_stop() has returned.
 */
struct opvm_host {
	size_t size;	  /* sizeof(struct opvm_host) */
	const char *name; /* Of the language; reports show it as the image "[name]". */
	void *context;
	/*
	 * Fills at most @capacity frames, innermost first, and returns the depth: anything above
	 * @capacity if there are more, 0 if the VM is idle, or OPVM_LATER if it cannot be read now.
	 */
	size_t (*read_stack)(void *context, struct opvm_frame *frames, size_t capacity);
	/* Whether @read_stack may run on another thread while the VM runs. */
	int reads_from_any_thread;
	/* Optional. A sample is due: brings the VM to a safe point, or returns 0 if it is idle. */
	int (*interrupt)(void *context);
};

enum opvm_clock {
	OPVM_CPU_TIME, /* The thread's own. The kernel's tick limits the rate. */
	OPVM_WALL_TIME,
	OPVM_NO_SAMPLING
};

#define OPVM_MAX_FREQUENCY_HZ 10000
#define OPVM_MAX_DEPTH 65536

/* Zero is the default for each, except @size. */
struct opvm_options {
	size_t size; /* sizeof(struct opvm_options) */
	enum opvm_clock clock;
	int count_calls;
	uint32_t frequency_hz; /* 997 by default. */
	uint32_t max_depth;    /* 1024 by default. With 1, there is only the current code and pc. */
	size_t buffer_bytes;   /* For @read_stack's samples, 8 a frame: 1 MB by default. */
};

/* Private to the inline code below. */
struct opvm_counter {
	uint64_t plain_calls;
	uint64_t tail_calls;
	uint64_t *stored;
};

struct opvm {
	int is_counting;
	int is_due;
	struct opvm_counter *counters;
	size_t n_counters;
};

/* Makes an inactive profiler. Copies @host and its name. */
int opvm_create(const struct opvm_host *host, struct opvm **ret);
/* In any state; the session keeps the results. Accepts NULL. */
void opvm_destroy(struct opvm *vm);

enum opvm_state {
	OPVM_INACTIVE,
	OPVM_RUNNING,
	OPVM_PAUSED
};

enum opvm_state opvm_state(struct opvm *vm);
/* @options may be NULL. */
int opvm_start(struct opvm *vm, const struct opvm_options *options);
int opvm_stop(struct opvm *vm);
/* With the same options, but on the calling thread. The results go on adding up. */
int opvm_resume(struct opvm *vm);
/* Discards this profiler's results, in the session too. Does nothing if it is inactive. */
int opvm_reset(struct opvm *vm);

/*
 * Safe points. Where the VM can read its stack, and at least before each call and return:
 *
 *	if (opvm_sample_is_due(vm))
 *		opvm_sample(vm, frames, read_my_stack(frames));
 *
 * The sample weighs all the time that has come due since the last, however late it is. @frames are
 * innermost first. With @depth 0 that time is discarded as idle. Past max_depth no frame is read,
 * and the stack is marked as truncated.
 */
static __inline__ int opvm_sample_is_due(const struct opvm *vm)
{
	return (int)__builtin_expect(__atomic_load_n(&vm->is_due, __ATOMIC_RELAXED), 0);
}

void opvm_sample(struct opvm *vm, const struct opvm_frame *frames, size_t depth);

/*
 * The call counter. When it is off, each is one branch and @code is not evaluated. With
 * OPVM_NO_COUNTER defined before this header, they compile to nothing.
 */
#ifdef OPVM_NO_COUNTER
#define OPVM_COUNT_(vm, code, is_tail) ((void)sizeof(vm), (void)sizeof(code))
#else
#define OPVM_COUNT_(vm, code, is_tail)                                                             \
	(__builtin_expect((vm)->is_counting, 0) ? opvm_count_(vm, code, is_tail) : (void)0)
#endif
#define OPVM_COUNT_CALL(vm, code) OPVM_COUNT_(vm, code, 0)
#define OPVM_COUNT_TAIL_CALL(vm, code) OPVM_COUNT_(vm, code, 1)

/* The rest of this part is private. One thread writes, so no locked instruction is needed. */
static __inline__ void opvm_increment_(uint64_t *count)
{
	__atomic_store_n(count, __atomic_load_n(count, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
}

static __inline__ void opvm_add_call_(struct opvm_counter *counter, int is_tail)
{
	opvm_increment_(counter->stored);
	opvm_increment_(is_tail ? &counter->tail_calls : &counter->plain_calls);
}

void opvm_count_first_(struct opvm *vm, uint32_t code, int is_tail);

static __inline__ void opvm_count_(struct opvm *vm, uint32_t code, int is_tail)
{
	if (code < vm->n_counters && vm->counters[code].stored)
		opvm_add_call_(&vm->counters[code], is_tail);
	else
		opvm_count_first_(vm, code, is_tail);
}

/* Results. Later releases may add members to the end of these three. */

struct opvm_place {
	uint32_t pc;
	uint32_t line;
	uint64_t samples;
	uint64_t ns;
};

struct opvm_entry {
	uint32_t code; /* 0 stands for all IDs that were not valid. */
	uint32_t line;
	const char *name;
	const char *file;
	void *object;	/* NULL if it has been removed. */
	uint64_t calls; /* With the tail calls. */
	uint64_t tail_calls;
	uint64_t samples; /* Those in which it was innermost, and their weight. */
	uint64_t ns;
	uint64_t total_samples; /* Those with it anywhere on the stack. */
	uint64_t total_ns;
	struct opvm_place **places; /* Where @samples fell, by pc. */
	size_t n_places;
};

/* A sample that was taken late counts once for each period that it stands for. */
struct opvm_result {
	struct opvm_entry **entries; /* By @ns, then by @calls, most first. */
	size_t n_entries;
	uint64_t samples;
	uint64_t ns;
	uint64_t calls;
	uint64_t idle_samples; /* These two are no part of @samples. */
	uint64_t lost_samples; /* The buffer was full, memory ran out, or none could be taken. */
	uint64_t lost_calls;   /* Memory ran out. */
};

/* A snapshot, in any state, which owns all that it points to. Free it with the next. */
int opvm_result(struct opvm *vm, struct opvm_result **ret);
void opvm_result_free(struct opvm_result *result); /* Accepts NULL. */

#ifdef __cplusplus
}
#endif

#endif
