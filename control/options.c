// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/options.h"

#include <stddef.h>

#define SHARED(n) (OPTION_SHARED_SETTING + (n))

const struct poptOption settings_options[] = {
	{ "frequency", 'F', POPT_ARG_STRING, NULL, SHARED(0),
	  "samples a second on each CPU, for events without a count (default 997)", "HZ" },
	{ "no-callgraph", 0, POPT_ARG_NONE, NULL, SHARED(1), "record no call stacks", NULL },
	{ "cgroup", 0, POPT_ARG_STRING, NULL, SHARED(2),
	  "sample only this cgroup and those below it", "PATH" },
	{ "ring-size", 0, POPT_ARG_STRING, NULL, SHARED(3),
	  "the kernel's buffer for each CPU and event (default 4M or 8M; flat, 512K)", "BYTES" },
	{ "stack-size", 0, POPT_ARG_STRING, NULL, SHARED(4),
	  "how much of a user stack to read for each sample (default 32K)", "BYTES" },
	{ "keep-images", 0, POPT_ARG_STRING, NULL, SHARED(5),
	  "what to keep of sampled binaries: auto, whole, names or none", "MODE" },
	{ "keep-limit", 0, POPT_ARG_STRING, NULL, SHARED(6),
	  "the most disk space for kept binaries (default 1G)", "BYTES" },
	{ "wall", 0, POPT_ARG_NONE, NULL, SHARED(7),
	  "also record where threads wait, as WALL_TIME and OFF_CPU_TIME", NULL },
	{ "no-wall", 0, POPT_ARG_NONE, NULL, SHARED(8), "undo --wall", NULL },
	POPT_TABLEEND
};

const struct poptOption *options_find(const struct poptOption *table, int value)
{
	for (; table->longName || table->arg; table++) {
		const struct poptOption *found = table->val == value ? table : NULL;

		if ((table->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE)
			found = options_find(table->arg, value);
		if (found)
			return found;
	}
	return NULL;
}
