// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/cpus.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "libutil/file.h"
#include "libutil/scoped.h"

unsigned op_cpus_count(const struct op_cpus *cpus)
{
	unsigned count = 0;

	for (size_t i = 0; i < OP_COUNT(cpus->bits); i++)
		count += (unsigned)__builtin_popcountll(cpus->bits[i]);
	return count;
}

int op_cpus_next(const struct op_cpus *cpus, int cpu)
{
	for (cpu++; cpu < OP_MAX_CPUS; cpu = (cpu | 63) + 1) {
		uint64_t rest = cpus->bits[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

/* Reads a number and the blanks around it; OP_MAX_CPUS or more if there is no valid one. */
static unsigned long take_cpu(const char **at)
{
	unsigned long cpu;
	char *end;

	*at += strspn(*at, " \t");
	if (**at < '0' || **at > '9')
		return OP_MAX_CPUS;
	cpu = strtoul(*at, &end, 10);
	*at = end + strspn(end, " \t\r\n");
	return cpu;
}

bool op_cpus_parse(const char *text, struct op_cpus *ret, struct op_error *err)
{
	const char *at = text + strspn(text, " \t\r\n");

	*ret = (struct op_cpus){ 0 };
	while (*at) {
		unsigned long first = take_cpu(&at), last = first;

		if (*at == '-') {
			at++;
			last = take_cpu(&at);
		}
		if (first > last || last >= OP_MAX_CPUS || (*at && *at != ','))
			return op_fail(err, OP_ERR_INVALID,
				       "\"%.200s\" is not a list of CPUs below %d, such as 0,2-5",
				       text, OP_MAX_CPUS);
		for (; first <= last; first++)
			ret->bits[first / 64] |= 1ULL << (first % 64);
		at += *at == ',';
	}
	return true;
}

bool op_cpus_read(const char *path, struct op_cpus *ret, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	return op_read_file(AT_FDCWD, path, OP_MIB, &text, err) &&
	       op_cpus_parse(op_buffer_text(&text), ret, err);
}

bool op_cpus_online(struct op_cpus *ret, struct op_error *err)
{
	return op_cpus_read("/sys/devices/system/cpu/online", ret, err);
}
