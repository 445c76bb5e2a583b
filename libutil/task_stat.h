// SPDX-License-Identifier: LGPL-2.1-or-later
/* The numbers in /proc/PID/stat. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Numbered as in proc(5). */
enum op_stat_field {
	OP_STAT_NAME = 2,
	OP_STAT_PARENT = 4,
	OP_STAT_START_TICKS = 22,
	OP_STAT_CPU = 39,
	OP_STAT_FIRST_BREAK = 47,
};

/* 0 if @text has no such field. */
static inline uint64_t op_stat_number(const char *text, enum op_stat_field field)
{
	/* The name may hold anything, parentheses too. */
	const char *at = strrchr(text, ')');

	for (unsigned i = OP_STAT_NAME; at && i < field; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}
