// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/common/clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libutil/clock.h"
#include "libutil/file.h"

#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"
/* A reading that took longer was interrupted. */
#define MAX_READING_TICKS 1000
#define MIN_BASELINE_NS (100 * OP_NS_PER_US)
#define MAX_VALID_TICKS (1 << 22)

static int ask_kernel(clockid_t clock, struct timespec *time)
{
	return (int)syscall(SYS_clock_gettime, clock, time);
}

static int (*get_time)(clockid_t clock, struct timespec *time) = ask_kernel;
static bool has_ticks;

/* Any clock_gettime() but the C library's may be traced, or may lie, as libfaketime's does. */
__attribute__((constructor)) static void find_clock(void)
{
	void *next = dlsym(RTLD_NEXT, "clock_gettime");
	Dl_info its, libc;

	if (dladdr(next, &its) && dladdr(dlsym(RTLD_NEXT, "clock_getcpuclockid"), &libc) &&
	    its.dli_fbase == libc.dli_fbase)
		get_time = next;
}

void agent_clock_init(void)
{
	char name[16];

	has_ticks = op_read_line(AT_FDCWD, CLOCK_SOURCE, name, sizeof(name)) &&
		    !strcmp(name, "tsc") && agent_ticks();
}

uint64_t agent_kernel_ns(void)
{
	struct timespec now = { 0 };

	get_time(CLOCK_MONOTONIC, &now);
	return op_timespec_ns(now);
}

uint64_t agent_clock_sync(struct agent_clock *clock)
{
	uint64_t before, ticks, ns, rate, old_rate = clock->ns_per_tick;

	if (!has_ticks)
		return agent_kernel_ns();
	before = agent_ticks();
	ns = agent_kernel_ns();
	ticks = agent_ticks();
	clock->valid_ticks = 0;
	if (ticks - before > MAX_READING_TICKS)
		return ns;
	ticks -= (ticks - before) / 2;
	if (clock->first_ns && ticks > clock->first_ticks) {
		if (ns - clock->first_ns < MIN_BASELINE_NS)
			return ns;
		rate = (uint64_t)(((unsigned __int128)(ns - clock->first_ns) << 32) /
				  (ticks - clock->first_ticks));
		/* After a suspend, the two clocks no longer agree on how much time has passed. */
		if (!old_rate || OP_MAX(rate, old_rate) - OP_MIN(rate, old_rate) < rate / 128) {
			clock->ticks = ticks;
			clock->ns = ns;
			clock->ns_per_tick = rate;
			clock->valid_ticks =
				OP_MIN((ticks - clock->first_ticks) / 2, MAX_VALID_TICKS);
			return ns;
		}
	}
	*clock = (struct agent_clock){ .first_ticks = ticks, .first_ns = ns };
	return ns;
}
