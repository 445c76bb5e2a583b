// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spends real time in known ways, and prints how long each took, in ns, by its own clock.
 * usage: waiter mix|lock|storm|crowd ROUNDS, or waiter idle
 */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define FRAME __attribute__((noinline)) static void
/* Keeps the last call from being a tail call. */
#define STAY() __asm__ volatile("")

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;
static int there[2], back[2];
static long rounds;

static long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static long timed(void (*function)(void))
{
	long start = now_ns(CLOCK_MONOTONIC);

	function();
	return now_ns(CLOCK_MONOTONIC) - start;
}

FRAME sleeps(void)
{
	usleep(25000);
	STAY();
}

FRAME polls(void)
{
	poll(NULL, 0, 15);
	STAY();
}

FRAME computes(void)
{
	for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 10 * MS;
	     now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static void mix(void)
{
	long slept = 0, polled = 0, computed = 0;

	for (long i = 0; i < rounds; i++) {
		slept += timed(sleeps);
		polled += timed(polls);
		computed += timed(computes);
	}
	printf("sleeps %ld\npolls %ld\ncomputes %ld\n", slept, polled, computed);
}

FRAME takes_lock(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	STAY();
}

static void *holder(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		pthread_mutex_lock(&mutex);
		pthread_barrier_wait(&held);
		sleeps();
		pthread_mutex_unlock(&mutex);
		pthread_barrier_wait(&held);
	}
	return unused;
}

static void lock(void)
{
	pthread_t other;
	long waited = 0;

	pthread_barrier_init(&held, NULL, 2);
	pthread_create(&other, NULL, holder, NULL);
	for (long i = 0; i < rounds; i++) {
		pthread_barrier_wait(&held);
		waited += timed(takes_lock);
		pthread_barrier_wait(&held);
	}
	pthread_join(other, NULL);
	printf("takes_lock %ld\n", waited);
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		;
	return unused;
}

FRAME chatters(void)
{
	char byte = 0;

	for (int i = 0; i < 2000; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			exit(1);
}

/* Thousands of short waits for each long one. */
static void storm(void)
{
	long chattered = 0, polled = 0;
	pthread_t other;

	if (pipe(there) || pipe(back) || pthread_create(&other, NULL, echo, NULL))
		exit(1);
	for (long i = 0; i < rounds; i++) {
		chattered += timed(chatters);
		polled += timed(polls);
	}
	close(there[1]);
	pthread_join(other, NULL);
	printf("chatters %ld\npolls %ld\n", chattered, polled);
}

static void *compete(void *unused)
{
	for (long i = 0; i < rounds; i++)
		computes();
	return unused;
}

/* Two threads that want one CPU. */
static void crowd(void)
{
	pthread_t other;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pthread_create(&other, NULL, compete, NULL))
		exit(1);
	compete(NULL);
	pthread_join(other, NULL);
}

FRAME idle(void)
{
	puts("ready");
	fflush(stdout);
	pause();
	STAY();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "mix", mix },
		     { "lock", lock },
		     { "storm", storm },
		     { "crowd", crowd },
		     { "idle", idle } };

	rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(argv[1], ways[i].name)) {
			printf("main %ld\n", timed(ways[i].run));
			return 0;
		}
	}
	return 2;
}
