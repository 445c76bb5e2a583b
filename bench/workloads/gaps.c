// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * gaps BEGIN SECONDS: from BEGIN on the monotonic clock, reads that clock without a pause, and
 * prints the nanoseconds that interrupts took from it in each second of its own. It has about as
 * much stack above it as CPython does.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAMES 20
#define FRAME_BYTES 200
/* A shorter gap is a cache miss, and a longer one is another task's turn. */
#define MIN_GAP_NS 500
#define MAX_GAP_NS 100000

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static double watch(double seconds)
{
	double watched_ns = 0, taken_ns = 0;

	for (uint64_t last_ns = now_ns(); watched_ns < seconds * 1e9;) {
		const uint64_t gap_ns = now_ns() - last_ns;

		last_ns += gap_ns;
		if (gap_ns > MAX_GAP_NS)
			continue;
		watched_ns += (double)gap_ns;
		taken_ns += gap_ns >= MIN_GAP_NS ? (double)gap_ns : 0;
	}
	return taken_ns / seconds;
}

static __attribute__((noinline)) double descend(int frames, double seconds)
{
	volatile char frame[FRAME_BYTES] = { 0 };
	double result = frames ? descend(frames - 1, seconds) : watch(seconds);

	return result + frame[0];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	while ((double)now_ns() < strtod(argv[1], NULL) * 1e9)
		nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
	printf("%.0f\n", descend(FRAMES, strtod(argv[2], NULL)));
	return 0;
}
