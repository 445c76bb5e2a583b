// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/origin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "libutil/file.h"
#include "libutil/text.h"

/* The value after @key in the first CPU's part of /proc/cpuinfo, or NULL. */
static char *cpu_field(const char *cpuinfo, const char *key, struct op_arena *arena)
{
	const char *line = strstr(cpuinfo, key), *colon = line ? strchr(line, ':') : NULL;
	char *value = colon ? op_arena_copy(arena, colon + 1, strcspn(colon + 1, "\n")) : NULL;

	return value ? op_trim(value) : NULL;
}

const char *odb_boot_id(char out[static ODB_BOOT_ID_BYTES])
{
	return op_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", out, ODB_BOOT_ID_BYTES)
		       ? out
		       : "";
}

void odb_origin_describe(struct odb_origin *origin, const char *writer, const char *command,
			 struct op_arena *arena)
{
	struct utsname system = { 0 };
	const char *mhz;
	char text[1024];

	uname(&system);
	*origin = (struct odb_origin){ .writer = writer,
				       .command = op_arena_text(arena, command),
				       .host = op_arena_text(arena, system.nodename),
				       .kernel = op_arena_text(arena, system.release),
				       .machine = op_arena_text(arena, system.machine),
				       .n_cpus = sysconf(_SC_NPROCESSORS_ONLN) };
	origin->boot_id = op_arena_text(arena, odb_boot_id(text));
	if (!op_read_line(AT_FDCWD, "/proc/cpuinfo", text, sizeof(text)))
		text[0] = '\0';
	origin->cpu_name = cpu_field(text, "\nmodel name", arena);
	if (!origin->cpu_name)
		origin->cpu_name = origin->machine;
	mhz = cpu_field(text, "\ncpu MHz", arena);
	origin->cpu_khz = op_read_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq",
					 mhz ? (int64_t)(strtod(mhz, NULL) * 1000) : 0);
}
