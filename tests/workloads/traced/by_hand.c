// SPDX-License-Identifier: GPL-2.0-or-later
/* A tracer as people write them, with a program to trace. */
#include <stdio.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))

static UNTRACED void print(char kind, void *function, void *site)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	printf("%c %p %p %ld.%09ld\n", kind, function, site, (long)now.tv_sec, now.tv_nsec);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
UNTRACED void __cyg_profile_func_enter(void *function, void *site);
UNTRACED void __cyg_profile_func_exit(void *function, void *site);

void __cyg_profile_func_enter(void *function, void *site)
{
	print('e', function, site);
}

void __cyg_profile_func_exit(void *function, void *site)
{
	print('x', function, site);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static __attribute__((noinline)) void inner(void)
{
	__asm__ volatile("");
}

static __attribute__((noinline)) void outer(void)
{
	inner();
	inner();
}

int main(void)
{
	outer();
	return 0;
}
