// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes a known number of page faults: touch_pages PAGES [GATE]. With a GATE, a FIFO, it starts a
 * thread, prints its ID and waits for the gate to be opened. Then that thread takes the faults, and
 * so does a new child process.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t pages;

static void touch(void)
{
	size_t page = (size_t)getpagesize(), bytes = (pages + 1) * page;
	volatile char *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise((void *)memory, bytes, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		memory[i * page] = 1;
}

static void *touch_after(void *gate)
{
	printf("%d\n", gettid());
	fflush(stdout);
	if (open(gate, O_RDONLY) < 0)
		err(1, "%s", (char *)gate);
	touch();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pages = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	if (argc > 2) {
		if (pthread_create(&thread, NULL, touch_after, argv[2]) ||
		    pthread_join(thread, NULL))
			errx(1, "cannot run a thread");
		if (fork())
			return wait(NULL) < 0;
	}
	touch();
	return 0;
}
