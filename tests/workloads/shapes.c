// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Functions whose frames are hard to unwind, each called as main, outer, itself.
 * shapes MS SHAPE...: spends MS in each. With 0 it only passes through them, for a debugger.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

static double duration_ms;
static volatile int sixteen = 16;

NOINLINE void burn(void)
{
	if (duration_ms > 0)
		spin_ms(duration_ms);
	NO_TAIL_CALL();
}

NOINLINE void plain(void)
{
	burn();
	NO_TAIL_CALL();
}

NOINLINE void with_alloca(void)
{
	USE(alloca(sixteen * 10));
	burn();
	NO_TAIL_CALL();
}

NOINLINE void realigned(void)
{
	char aligned[64] __attribute__((aligned(64)));

	USE(aligned);
	burn();
	NO_TAIL_CALL();
}

/* gcc then keeps the caller's stack pointer in the frame, and describes that by expressions. */
NOINLINE void realigned_with_alloca(void)
{
	char aligned[64] __attribute__((aligned(64)));

	USE(aligned);
	USE(alloca(sixteen * 10));
	burn();
	NO_TAIL_CALL();
}

NOINLINE __attribute__((cold)) void rare(void)
{
	burn();
	NO_TAIL_CALL();
}

NOINLINE void split_cold(void)
{
	int value = sixteen;

	if (value == 16) {
		rare();
		sixteen = value;
		USE(getpid());
	}
	USE(value);
}

NOINLINE void big_frame(void)
{
	char big[128 << 10];

	memset(big, 1, sizeof(big));
	USE(big);
	burn();
	NO_TAIL_CALL();
}

NOINLINE void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		burn();
	NO_TAIL_CALL();
}

NOINLINE void deep(void)
{
	recurse(5000);
	NO_TAIL_CALL();
}

NOINLINE void handler(int signal)
{
	burn();
	USE(signal);
}

NOINLINE void interrupted(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

static volatile sig_atomic_t handled;

NOINLINE void timer_handler(int signal)
{
	burn();
	handled = signal;
}

/* The timer counts this process's own time, so it fires in the loop however busy the machine is. */
NOINLINE void timer_interrupted(void)
{
	signal(SIGVTALRM, timer_handler);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	while (!handled)
		continue;
}

/* Runs @statement for the set time, or once. */
#define REPEAT(statement)                                                                          \
	for (double end = cpu_ms() + duration_ms, once = 1; once || cpu_ms() < end; once = 0)      \
		for (int i = duration_ms > 0 ? 20000 : 1; i > 0; i--)                              \
	statement

NOINLINE void reads_clock(void)
{
	struct timespec now;

	REPEAT(clock_gettime(CLOCK_MONOTONIC, &now));
	NO_TAIL_CALL();
}

NOINLINE void calls_stub(void)
{
	const char *text = "";

	REPEAT({
		OPAQUE(text);
		USE(strlen(text));
	});
}

NOINLINE void calls_kernel(void)
{
	REPEAT(syscall(SYS_getppid));
	NO_TAIL_CALL();
}

NOINLINE int compare(const void *a, const void *b)
{
	burn();
	return *(const int *)a - *(const int *)b;
}

NOINLINE void called_back(void)
{
	int pair[] = { sixteen, 1 };

	qsort(pair, 2, sizeof(*pair), compare);
	USE(pair);
}

NOINLINE void *thread_main(void *unused)
{
	plain();
	USE(unused);
	return NULL;
}

NOINLINE void threaded(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
		abort();
}

#ifdef __GLIBC__
NOINLINE void coroutine(void)
{
	static char stack[64 << 10];
	ucontext_t inner, back;

	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inner.uc_link = &back;
	makecontext(&inner, plain, 0);
	swapcontext(&back, &inner);
}
#endif

/* Its frame hangs on the frame pointer, so its callees' rules for that register matter. */
NOINLINE void outer(void (*shape)(void))
{
	USE(alloca(sixteen));
	shape();
	NO_TAIL_CALL();
}

#define SHAPE(function)                                                                            \
	{                                                                                          \
#function, function                                                                \
	}

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	SHAPE(plain),	     SHAPE(with_alloca),
	SHAPE(realigned),    SHAPE(realigned_with_alloca),
	SHAPE(split_cold),   SHAPE(big_frame),
	SHAPE(deep),	     SHAPE(interrupted),
	SHAPE(reads_clock),  SHAPE(calls_stub),
	SHAPE(calls_kernel), SHAPE(called_back),
	SHAPE(threaded),     SHAPE(timer_interrupted),
#ifdef __GLIBC__
	SHAPE(coroutine),
#endif
};

int main(int argc, char **argv)
{
	duration_ms = argc > 1 ? atof(argv[1]) : 0;
	if (getenv("TRAP_FIRST"))
		__asm__ volatile(
#if defined(__x86_64__) || defined(__i386__)
			"int3"
#endif
			"");
	for (int i = 2; i < argc; i++) {
		size_t found = 0;

		while (strcmp(shapes[found].name, argv[i]) != 0)
			if (++found == sizeof(shapes) / sizeof(*shapes))
				_exit(2);
		outer(shapes[found].run);
	}
	_exit(0);
}
