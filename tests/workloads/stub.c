// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Spends its time in a PLT stub, by making that jump to itself: how many samples a real call leaves
 * there depends on the processor. Build it with -fno-pic -no-pie, so that a function's address is
 * its stub's, and with -z lazy, so that the slot can be written.
 */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "spin.h"

NOINLINE void calls_stub(void)
{
	getppid();
	NO_TAIL_CALL();
}

static void leave(int signal)
{
	_exit(signal != SIGVTALRM);
}

int main(void)
{
	const ElfW(Dyn) *entry = _DYNAMIC;
	void *function = dlsym(RTLD_NEXT, "getppid");
	void *volatile *slot;

	calls_stub();
	while (entry->d_tag != DT_PLTGOT)
		entry++;
	for (slot = (void **)entry->d_un.d_ptr; *slot != function;)
		slot++;
	*slot = (void *)getppid;

	signal(SIGVTALRM, leave);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 40000 }, NULL);
	calls_stub();
	return 1;
}
