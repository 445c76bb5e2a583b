// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the header of one of OProfile's sample files says about the machine. */
#include "libdb/oprofile_file.h"

#define NO_NUMBER (-1)
#define MAX_MHZ 1e6

/* The numbers changed with release 1.0. */
static const struct {
	int old, new;
	const char *name;
} cpus[] = {
	{ 4, 4, "CPU with timer interrupt" }, { 10, 6, "AMD64 Hammer" },
	{ 44, 35, "AMD64 family10" },	      { 53, 42, "AMD64 family11h" },
	{ 63, 51, "AMD64 family12h" },	      { 64, 52, "AMD64 family14h" },
	{ 65, 53, "AMD64 family15h" },	      { 81, 69, "AMD64 generic" },
	{ 6, 5, "Intel Pentium 4" },	      { 11, 7, "Intel Pentium 4 with hyper-threading" },
	{ 40, 32, "Intel Core 2" },	      { 52, 41, "Intel architectural perfmon" },
	{ 56, 44, "Intel Core i7" },	      { 57, 45, "Intel Atom" },
	{ 59, 47, "Intel Nehalem" },	      { 66, 54, "Intel Westmere" },
	{ 69, 57, "Intel Sandy Bridge" },     { 75, 63, "Intel Ivy Bridge" },
	{ 79, 67, "Intel Haswell" },	      { NO_NUMBER, 74, "Intel Silvermont" },
	{ NO_NUMBER, 77, "Intel Broadwell" }, { NO_NUMBER, 80, "Intel Skylake" },
	{ NO_NUMBER, 81, "Intel Goldmont" },
};

const char *oprofile_cpu_name(const struct oprofile_file *file)
{
	const bool is_new = file->header[OPROFILE_VERSION] == OPROFILE_VERSION_1;

	for (size_t i = 0; i < OP_COUNT(cpus); i++)
		if ((int64_t)file->header[OPROFILE_CPU_TYPE] ==
		    (is_new ? cpus[i].new : cpus[i].old))
			return cpus[i].name;
	return NULL;
}

uint64_t oprofile_cpu_khz(const struct oprofile_file *file)
{
	double mhz;

	memcpy(&mhz, &file->header[OPROFILE_CPU_MHZ], sizeof(mhz));
	return mhz > 0 && mhz < MAX_MHZ ? (uint64_t)(mhz * 1000 + 0.5) : 0;
}
