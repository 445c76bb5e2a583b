// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/counters.h"

#include <string.h>

static const struct odb_count_info infos[ODB_N_COUNTS] = {
	[ODB_COUNT_RECEIVED] = { "received", "samples were taken", NULL },
	[ODB_COUNT_RING_FULL] = { "dropped.ring_full",
				  "samples were lost because the kernel's buffer was full",
				  "lower --frequency, raise --ring-size, or use --no-callgraph" },
	[ODB_COUNT_HARDWARE] = { "dropped.hardware", "samples were lost by the CPU's own buffer",
				 "raise the event's count" },
	[ODB_COUNT_MALFORMED] = { "dropped.malformed",
				  "samples were lost because their records could not be read",
				  "report this as a bug, with the kernel's version" },
	[ODB_COUNT_STORE_FULL] = { "dropped.store_full",
				   "samples were lost because the sample file could not grow",
				   "free some disk space, or choose another --session-dir; past 2 GB, use --epoch" },
	[ODB_COUNT_NO_MEMORY] = { "dropped.no_memory",
				  "samples were lost because the collector ran out of memory",
				  "raise its memory limit, or separate less" },
	[ODB_COUNT_VM_BUFFER_FULL] = { "dropped.vm_buffer_full",
				       "samples were lost because the interpreter's buffer was full",
				       "raise its buffer_bytes, or lower its frequency or depth" },
	[ODB_COUNT_VM_UNTAKEN] = { "dropped.vm_untaken",
				   "samples were lost because the interpreter never came to take them",
				   "unless it ended within a long native call or finalizer, it blocks or "
				   "catches SIGURG: sample wall time" },
	[ODB_COUNT_FILTERED] = { "dropped.filtered",
				 "samples fell outside --image or the event's modes", NULL },
	[ODB_COUNT_IDLE] = { "dropped.idle", "samples fell on an idle CPU", NULL },
	[ODB_COUNT_DUPLICATE] = { "dropped.duplicate",
				  "samples came from a second counter on the same thread", NULL },
	[ODB_COUNT_NO_MAPPING] = { "no_mapping",
				   "samples are under [unknown] because their mapping is not known",
				   NULL },
	[ODB_COUNT_THROTTLED] = { "throttled", "times the kernel throttled sampling",
				  "lower --frequency, raise the event's count, or raise the sysctl "
				  "kernel.perf_event_max_sample_rate" },
	[ODB_COUNT_SKIPPED] = { "skipped",
				"times the kernel skipped a sample although its buffer had room",
				"the rate is more than it can keep: lower --frequency" },
	[ODB_COUNT_RECORDS_LOST] = { "records_lost",
				     "records of processes and mappings were lost, so some samples "
				     "may be under [unknown]",
				     "give the collector more CPU time, or raise --ring-size" },
	[ODB_COUNT_REFUSED] = { "refused",
				"times a file or process was not read, because it did not answer, its user was past a quota or descriptors ran out, so some samples have no names",
				"the collector's log names the cause" },
	[ODB_COUNT_TIME_ENABLED] = { "time_enabled_ns", "ns the event was enabled", NULL },
	[ODB_COUNT_TIME_RUNNING] = { "time_running_ns", "ns the event had a counter", NULL },
	[ODB_COUNT_WAITS] = { "waits", "times a thread waited", NULL },
	[ODB_COUNT_WAITS_THINNED] = { "waits_thinned",
				      "waits came in a storm of switches, where stacks are only sampled",
				      "their time is exact, and weights the sampled waits of the same thread and length" },
	[ODB_COUNT_WAITS_DENIED] = { "waits_denied",
				     "waits have exact times but only sampled user stacks, because the kernel gives this user none at switches",
				     "run as root or \"sudo sysctl kernel.perf_event_paranoid=1\"" },
	[ODB_COUNT_SWITCHES_LOST] = { "switches_lost",
				      "records of switches and wake-ups were lost, so some time is under the wrong state or has no stack",
				      "raise --ring-size, or record fewer processes" },
	[ODB_COUNT_TIME_LOST] = { "time_lost_ns", "ns of the threads' time could not be stored",
				  "free some disk space, or choose another --session-dir" },
	[ODB_COUNT_DAMAGED] = { "damaged", "damaged parts of the sample files could not be copied",
				"expect some samples to be missing" },
	[ODB_COUNT_CUT_SHORT] = { "cut_short",
				  "allocations or releases were cut short by a signal handler that jumped away or exited",
				  "expect each to put the figures off by a block" },
};

const struct odb_count_info *odb_count_info(enum odb_count count)
{
	return &infos[count];
}

enum odb_count odb_count_find(const char *name)
{
	enum odb_count count = 0;

	while (count < ODB_N_COUNTS && strcmp(infos[count].name, name) != 0)
		count++;
	return count;
}
