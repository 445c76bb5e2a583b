// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * crowd processes|threads|mappings|images COUNT: makes so many, and works a little for each. Images
 * are copies of ./crowd.so, which is this file built with -DLIBRARY and the build ID below.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void work(long steps);

void work(long steps)
{
	for (volatile long step = 0; step < steps; step++)
		;
}

#ifndef LIBRARY
#define BUILD_ID "ZZZZZZZZZZZZZZZZZZZZ"
#define SHORT_STEPS 50000
#define LONG_STEPS 2000000

static pthread_barrier_t all_started;

static int make_processes(long count)
{
	for (long i = 0; i < count; i++) {
		char *arguments[] = { "true", NULL };

		if (posix_spawn(NULL, "/bin/true", NULL, NULL, arguments, environ) ||
		    wait(NULL) < 0)
			return 1;
	}
	return 0;
}

static void *run_thread(void *unused)
{
	work(LONG_STEPS);
	pthread_barrier_wait(&all_started);
	return unused;
}

static int make_threads(long count)
{
	pthread_t thread;

	pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, NULL, run_thread, NULL))
			return 1;
	pthread_barrier_wait(&all_started);
	return 0;
}

static int make_mappings(long count)
{
	int fd = open("crowd.so", O_RDONLY);

	for (long i = 0; i < count; i++) {
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
		work(SHORT_STEPS);
	}
	return 0;
}

static int make_images(long count)
{
	static char library[1 << 20];
	ssize_t len = read(open("crowd.so", O_RDONLY), library, sizeof(library));
	char *id = len > 0 ? memmem(library, (size_t)len, BUILD_ID, strlen(BUILD_ID)) : NULL;

	for (long i = 0; id && i < count; i++) {
		char path[32];
		void *handle;
		int fd;

		memcpy(id, &i, sizeof(i));
		snprintf(path, sizeof(path), "./crowd-%ld.so", i);
		fd = creat(path, 0755);
		if (write(fd, library, (size_t)len) != len || close(fd) ||
		    !(handle = dlopen(path, RTLD_NOW)))
			return 1;
		((void (*)(long))dlsym(handle, "work"))(LONG_STEPS);
	}
	return !id;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*make)(long count);
	} jobs[] = { { "processes", make_processes },
		     { "threads", make_threads },
		     { "mappings", make_mappings },
		     { "images", make_images } };

	for (size_t i = 0; argc == 3 && i < sizeof(jobs) / sizeof(*jobs); i++)
		if (!strcmp(argv[1], jobs[i].name))
			return jobs[i].make(strtol(argv[2], NULL, 10));
	return 2;
}
#endif
