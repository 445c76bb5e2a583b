// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways in which processes and their mappings come and go: processes SCENARIO [ARGUMENT...]. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SPIN_MS 200
#define SPINNER(name)                                                                              \
	static NOINLINE void name(void)                                                            \
	{                                                                                          \
		spin_ms(SPIN_MS);                                                                  \
		__asm__ volatile("" ::"r"(#name)); /* Keeps them from being merged. */             \
	}

SPINNER(in_main)
SPINNER(in_thread)
SPINNER(in_child)

/* Tells the test that we are running, and waits for its line. */
static void wait_for_test(void)
{
	char byte;

	close(open("ready", O_CREAT | O_WRONLY, 0644));
	if (read(open("go", O_RDONLY), &byte, 1) < 0)
		exit(1);
}

static void *run_thread(void *name)
{
	if (name)
		prctl(PR_SET_NAME, name);
	in_thread();
	return NULL;
}

static void in_new_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, argument);
	pthread_join(thread, NULL);
}

/* The child outlives its parent, which the test sees through the pipe that it holds. */
static int orphan(char **argv)
{
	pid_t parent = getpid();

	(void)argv;
	if (fork())
		return 0;
	while (getppid() == parent)
		usleep(1000);
	in_child();
	return 0;
}

static int older(char **argv)
{
	wait_for_test();
	in_main();
	in_new_thread(run_thread, NULL);
	return orphan(argv);
}

static int leader_leaves(char **argv)
{
	pthread_t thread;

	(void)argv;
	pthread_create(&thread, NULL, run_thread, NULL);
	pthread_exit(NULL);
}

static void *run_program(void *argv)
{
	execv(*(char **)argv, argv);
	exit(1);
}

static int thread_execs(char **argv)
{
	in_new_thread(run_program, argv);
	return 1;
}

/* Runs each program in turn under one pid. */
static int same_pid(char **argv)
{
	static pid_t pid;

	for (; *argv; argv++) {
		struct clone_args args = { .exit_signal = SIGCHLD,
					   .set_tid = pid ? (uintptr_t)&pid : 0,
					   .set_tid_size = pid ? 1 : 0 };

		pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
		if (!pid)
			run_program((char *[]){ *argv, NULL });
		if (pid < 0 || waitpid(pid, NULL, 0) < 0)
			return 77;
	}
	return printf("%d\n", pid) < 0;
}

static void *run_when_told(void *program)
{
	wait_for_test();
	same_pid((char *[]){ program, NULL });
	return NULL;
}

/* FIRST SECOND: as same_pid(), but from two threads that the test has attached to. */
static int same_pid_from_threads(char **argv)
{
	in_new_thread(run_when_told, argv[0]);
	return same_pid(argv + 1);
}

/* COUNT PROGRAM...: each child forks on one CPU and runs its program for 2 ms on another. */
static int storm(char **argv)
{
	long count = strtol(argv[0], NULL, 10), n_cpus = sysconf(_SC_NPROCESSORS_ONLN);

	for (long i = 0; i < count; i++) {
		if (!fork()) {
			cpu_set_t cpus;

			CPU_ZERO(&cpus);
			CPU_SET((sched_getcpu() + 1) % n_cpus, &cpus);
			sched_setaffinity(0, sizeof(cpus), &cpus);
			run_program((char *[]){ argv[1 + i % 2], (char[]){ "2" }, NULL });
		}
		if (i)
			wait(NULL);
	}
	return wait(NULL) < 0;
}

static int named(char **argv)
{
	for (; *argv; argv++)
		in_new_thread(run_thread, *argv);
	return 0;
}

static int no_arguments(char **argv)
{
	return (int)syscall(SYS_execve, argv[0], (char *[]){ NULL }, (char *[]){ NULL });
}

static void *load(const char *library, const char *function, void (**ret)(double))
{
	void *handle = dlopen(library, RTLD_NOW);

	*ret = handle ? (void (*)(double))dlsym(handle, function) : NULL;
	if (!*ret)
		exit(1);
	return handle;
}

/* LIBRARY FUNCTION...: prints where each was. */
static int plugins(char **argv)
{
	for (; *argv; argv += 2) {
		void (*function)(double);
		void *handle = load(argv[0], argv[1], &function);

		printf("%p\n", (void *)function);
		function(SPIN_MS);
		dlclose(handle);
	}
	return 0;
}

/*
 * LIBRARY FUNCTION LIBRARY FUNCTION: swaps them in a flood of mappings, while the test has paused.
 */
static int flood(char **argv)
{
	void (*function)(double);
	void *handle = load(argv[0], argv[1], &function);

	wait_for_test();
	for (int i = 0; i < 20000; i++)
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       4096);
	dlclose(handle);
	load(argv[2], argv[3], &function);
	function(2 * SPIN_MS);
	unlink("ready");
	close(open("flooded", O_CREAT | O_WRONLY, 0644));
	while (access("resumed", F_OK) < 0)
		usleep(1000);
	function(SPIN_MS);
	wait_for_test();
	return 0;
}

static int from_memory(char **argv)
{
	int copy = memfd_create("copy", MFD_CLOEXEC);

	if (sendfile(copy, open(argv[0], O_RDONLY), NULL, INT32_MAX) < 0)
		return 1;
	return fexecve(copy, argv, environ);
}

static int maps_all(char **argv)
{
	for (; *argv; argv++) {
		int fd = open(*argv, O_RDONLY);

		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
		close(fd);
	}
	return 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(char **argv);
	} scenarios[] = {
		{ "orphan", orphan },
		{ "older", older },
		{ "leader-leaves", leader_leaves },
		{ "thread-execs", thread_execs },
		{ "same-pid", same_pid },
		{ "same-pid-from-threads", same_pid_from_threads },
		{ "storm", storm },
		{ "named", named },
		{ "no-arguments", no_arguments },
		{ "plugins", plugins },
		{ "flood", flood },
		{ "from-memory", from_memory },
		{ "maps-all", maps_all },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
		if (!strcmp(argv[1], scenarios[i].name))
			return scenarios[i].run(argv + 2);
	return 2;
}
