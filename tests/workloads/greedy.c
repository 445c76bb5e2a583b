// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Does what costs a collector more than it costs the program:
 *	greedy mappings COUNT	maps and unmaps its own code at that many addresses, and spins
 *	greedy holds FILE...	maps each file, creates "ready", and waits to be killed
 *	greedy leases FILE	the same, with a lease that it never gives up
 *	greedy secret MS	spins with a text on its stack that is in no file
 */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define PAGE 4096

static NOINLINE void greedy_hot(double ms)
{
	spin_ms(ms);
}

static int map_many(long count)
{
	const int fd = open("/proc/self/exe", O_RDONLY);
	char *room = mmap(NULL, count * 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED || munmap(room, count * 2 * PAGE) < 0)
		return 1;
	for (char *at = room; count--; at += 2 * PAGE) {
		if (mmap(at, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) != at ||
		    munmap(at, PAGE) < 0)
			return 1;
		/* A lost record would have the process read again, and hide any growth. */
		if (count % 500 == 0)
			usleep(1000);
	}
	if (creat("ready", 0644) < 0)
		return 1;
	greedy_hot(60000);
	return 0;
}

static int hold(char **paths, int leases)
{
	signal(SIGIO, SIG_IGN);
	for (; *paths; paths++) {
		const int fd = open(*paths, O_RDONLY);

		if ((leases && fcntl(fd, F_SETLEASE, F_WRLCK) < 0) ||
		    mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
		if (!leases)
			close(fd);
	}
	return creat("ready", 0644) < 0 || pause();
}

static int keep_secret(double ms)
{
	volatile char text[2048];

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (char)("opscope-secret-0"[i % 16] ^ ' ' * (i % 16 < 7));
	greedy_hot(ms);
	usleep(100000);
	return text[0] != 'O';
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (!strcmp(argv[1], "mappings"))
		return map_many(strtol(argv[2], NULL, 10));
	if (!strcmp(argv[1], "secret"))
		return keep_secret(strtod(argv[2], NULL));
	return hold(argv + 2, !strcmp(argv[1], "leases"));
}
