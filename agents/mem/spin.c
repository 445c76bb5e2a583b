// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/spin.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPINS 400
#define FIRST_NAP_NS 20000
#define LAST_NAP_NS 20000000

_Thread_local uint32_t spin_owner __attribute__((tls_model("initial-exec"))) = 1;

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

static void nap(long ns)
{
	int saved = errno;

	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = ns }, NULL);
	errno = saved;
}

void spin_nap(void)
{
	nap(FIRST_NAP_NS);
}

/*
 * Yielding would not let a holder of lower priority run. Nor would hundreds of threads that wake
 * all the time, so each nap is longer than the last.
 */
void spin_wait(uint32_t *word)
{
	long nap_ns = FIRST_NAP_NS;

	for (unsigned tries = 0; __atomic_load_n(word, __ATOMIC_RELAXED) || !spin_try(word);
	     tries++) {
		if (tries < SPINS) {
			relax();
		} else {
			nap(nap_ns);
			nap_ns = OP_MIN(2 * nap_ns, LAST_NAP_NS);
		}
	}
}
