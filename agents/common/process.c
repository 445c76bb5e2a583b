// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/common/process.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define ROOMY_STACK_BYTES (256 * OP_KIB)
/* The most that is used of the program's stack while signals are blocked. */
#define BLOCKED_STACK_BYTES (2 * OP_KIB)

#ifdef SYS_mmap2
#define MMAP_CALL SYS_mmap2
#else
#define MMAP_CALL SYS_mmap
#endif

enum {
	FREE,
	HELD,
	WANTED
};

static const uint64_t no_epoch;
const uint64_t *agent_epoch_word = &no_epoch;

static struct agent_process *the_process;
static uint64_t last_epoch;
static AGENT_THREAD_LOCAL unsigned lock_depth;

struct agent_process *agent_process(void)
{
	struct agent_process *process = __atomic_load_n(&the_process, __ATOMIC_ACQUIRE), *made;
	int saved;

	if (op_likely(process))
		return process;
	saved = errno;
	/* The program's own mmap() may be traced, and there is no lock yet to tell the tracer by.
	 */
	made = (void *)syscall(MMAP_CALL, NULL, sizeof(*made), (long)(PROT_READ | PROT_WRITE),
			       (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
	if (made != MAP_FAILED) {
		syscall(SYS_madvise, made, sizeof(*made), (long)MADV_WIPEONFORK);
		if (__atomic_compare_exchange_n(&the_process, &process, made, false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			process = made;
		else
			syscall(SYS_munmap, made, sizeof(*made));
	}
	errno = saved;
	return process;
}

void agent_mutex_lock(uint32_t *word)
{
	uint32_t expected = FREE;
	int saved;

	if (__atomic_compare_exchange_n(word, &expected, HELD, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED))
		return;
	saved = errno;
	while (__atomic_exchange_n(word, WANTED, __ATOMIC_ACQUIRE) != FREE)
		syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, WANTED, NULL);
	errno = saved;
}

void agent_mutex_unlock(uint32_t *word)
{
	if (__atomic_exchange_n(word, FREE, __ATOMIC_RELEASE) == WANTED)
		syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

/* A program may recover from an overflow of its stack, but not while SIGSEGV is blocked. */
static __attribute__((noinline)) void touch_stack(void)
{
	char room[BLOCKED_STACK_BYTES];

	__asm__ volatile("" : "=m"(room));
	(void)*(volatile char *)room;
}

void agent_block_signals(sigset_t *before)
{
	sigset_t all;

	touch_stack();
	sigfillset(&all);
	/* A seccomp filter's trap must reach its handler, or it kills the process. */
	sigdelset(&all, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &all, before);
}

bool agent_lock(void)
{
	struct agent_process *process = agent_process();
	sigset_t before;

	if (!process)
		return false;
	if (lock_depth) {
		lock_depth++;
		return true;
	}
	agent_block_signals(&before);
	lock_depth = 1;
	agent_mutex_lock(&process->lock);
	process->saved_signals = before;
	process->saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &process->saved_cancel_state);
	if (!process->serial) {
		agent_advance_epoch();
		process->serial = process->epoch;
		__atomic_store_n(&agent_epoch_word, &process->epoch, __ATOMIC_RELEASE);
		agent_link_init();
		agent_segment_init();
	}
	return true;
}

void agent_unlock(void)
{
	struct agent_process *process = the_process;
	int cancel_state = process->saved_cancel_state;
	sigset_t signals;

	if (lock_depth > 1) {
		lock_depth--;
		return;
	}
	signals = process->saved_signals;
	errno = process->saved_errno;
	agent_mutex_unlock(&process->lock);
	lock_depth = 0;
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
}

bool agent_is_locked(void)
{
	return lock_depth;
}

void agent_advance_epoch(void)
{
	__atomic_store_n(&the_process->epoch, ++last_epoch, __ATOMIC_RELEASE);
}

uint64_t agent_process_serial(void)
{
	return the_process->serial;
}

static struct {
	ucontext_t caller, callee;
	void (*run)(void *context);
	void *context;
	_Alignas(16) char stack[ROOMY_STACK_BYTES];
} roomy;

static void run_on_roomy_stack(void)
{
	roomy.run(roomy.context);
}

/* It does without swapcontext(), which the tracer and the sanitizers replace. */
void agent_run_roomy(void (*run)(void *context), void *context)
{
	volatile bool has_run = false;

	if (the_process->is_roomy || getcontext(&roomy.callee) < 0) {
		run(context);
		return;
	}
	roomy.run = run;
	roomy.context = context;
	roomy.callee.uc_stack = (stack_t){ .ss_sp = roomy.stack, .ss_size = sizeof(roomy.stack) };
	roomy.callee.uc_link = &roomy.caller;
	makecontext(&roomy.callee, run_on_roomy_stack, 0);
	the_process->is_roomy = true;
	getcontext(&roomy.caller);
	if (!has_run) {
		has_run = true;
		setcontext(&roomy.callee);
	}
	the_process->is_roomy = false;
}

/* Lets go of the parent's segment at once, so that it can be sealed when the parent ends. */
static void start_child(void)
{
	/* Before Linux 4.14 the kernel does not do it. */
	if (madvise(the_process, sizeof(*the_process), MADV_WIPEONFORK) < 0)
		memset(the_process, 0, sizeof(*the_process));
	if (agent_lock())
		agent_unlock();
}

/* Reads the environment before the program can change it. */
__attribute__((constructor)) static void start(void)
{
	if (!agent_lock())
		return;
	agent_unlock();
	pthread_atfork(NULL, NULL, start_child);
}
