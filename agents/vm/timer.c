// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A POSIX timer on a thread's CPU clock. Its signal is SIGURG, which leaves SIGPROF, SIGALRM and
 * the real-time signals to the host, and is ignored by default: one that comes after an exec, or
 * after the host has reset its handlers, kills nothing.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "agents/vm/profiler.h"
#include "libutil/clock.h"

#define TICK_SIGNAL SIGURG
#define MAX_TIMERS 16384
#define OVERDUE_NS (20 * OP_NS_PER_US)

/* A signal may outlive its timer, so what it points to is never freed. */
struct vm_timer {
	struct vm_profiler *vm;
	timer_t id;
	unsigned n_handlers;
};

static struct vm_timer timers[MAX_TIMERS];
static size_t n_timers; /* That have ever been used. */
static struct sigaction host_action;
static AGENT_THREAD_LOCAL bool is_forwarding;

/* The host may have put its handler over ours, and may pass on what it gets. */
static void forward(int number, siginfo_t *info, void *context)
{
	if (is_forwarding || host_action.sa_handler == SIG_DFL || host_action.sa_handler == SIG_IGN)
		return;
	is_forwarding = true;
	if (host_action.sa_flags & SA_SIGINFO)
		host_action.sa_sigaction(number, info, context);
	else
		host_action.sa_handler(number);
	is_forwarding = false;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	struct vm_timer *timer =
		info && info->si_code == SI_TIMER ? info->si_value.sival_ptr : NULL;
	struct vm_profiler *vm;
	int saved = errno;

	if ((uintptr_t)timer - (uintptr_t)timers >= sizeof(timers)) {
		forward(number, info, context);
		return;
	}
	__atomic_fetch_add(&timer->n_handlers, 1, __ATOMIC_SEQ_CST);
	vm = __atomic_load_n(&timer->vm, __ATOMIC_SEQ_CST);
	if (vm && pthread_equal(vm->thread, pthread_self()))
		vm_sampler_tick(vm);
	__atomic_fetch_sub(&timer->n_handlers, 1, __ATOMIC_RELEASE);
	errno = saved;
}

static bool install_handler(void)
{
	struct sigaction now, ours = { .sa_sigaction = on_signal };
	bool is_caught;

	if (sigaction(TICK_SIGNAL, NULL, &now) < 0)
		return false;
	if (now.sa_sigaction == on_signal)
		return true;
	host_action = now;
	is_caught = now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN;
	ours.sa_flags =
		SA_SIGINFO | (is_caught ? now.sa_flags & (SA_RESTART | SA_ONSTACK) : SA_RESTART);
	sigfillset(&ours.sa_mask);
	return !sigaction(TICK_SIGNAL, &ours, NULL);
}

void vm_timer_unblock(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, TICK_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* The kernel looks at CPU timers once in a tick, which is also the step of its coarse clock. */
uint64_t vm_timer_resolution_ns(void)
{
	struct timespec step = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return op_timespec_ns(step);
}

static struct vm_timer *find_free_timer(void)
{
	for (size_t i = 0; i < n_timers; i++)
		if (!timers[i].vm)
			return &timers[i];
	errno = EAGAIN;
	return n_timers < MAX_TIMERS ? &timers[n_timers++] : NULL;
}

struct vm_timer *vm_timer_start(struct vm_profiler *vm, uint64_t first_ns)
{
	struct itimerspec times = { .it_interval = op_ns_timespec(vm->period_ns),
				    .it_value = op_ns_timespec(first_ns) };
	struct vm_timer *timer = find_free_timer();
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = TICK_SIGNAL,
				  .sigev_value.sival_ptr = timer };

	/* To fire at every tick that finds the thread running, it must be overdue at each. */
	if (vm->period_ns <= vm_timer_resolution_ns())
		times.it_value = times.it_interval = op_ns_timespec(OVERDUE_NS);
	event._sigev_un._tid = (pid_t)vm->tid;
	if (!timer || !install_handler() ||
	    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer->id) < 0)
		return NULL;
	if (timer_settime(timer->id, 0, &times, NULL) < 0) {
		timer_delete(timer->id);
		return NULL;
	}
	__atomic_store_n(&timer->vm, vm, __ATOMIC_RELEASE);
	return timer;
}

void vm_timer_stop(struct vm_timer *timer)
{
	timer_delete(timer->id);
	__atomic_store_n(&timer->vm, NULL, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&timer->n_handlers, __ATOMIC_SEQ_CST))
		sched_yield();
}

void vm_timer_forget_all(void)
{
	memset(timers, 0, n_timers * sizeof(*timers));
	n_timers = 0;
}
