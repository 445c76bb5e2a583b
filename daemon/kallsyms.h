// SPDX-License-Identifier: GPL-2.0-or-later
/* The running kernel's own list of its symbols. */
#pragma once

#include "libutil/buffer.h"
#include "libutil/error.h"

/* The address of _stext; 0 if the kernel hides its addresses from us. Quick. */
uint64_t kallsyms_text_start(void);

struct kallsym {
	uint64_t address;
	const char *name;
	const char *module; /* "" in the kernel proper. */
	char type;
};

/* A zeroed one is empty. */
struct kallsyms {
	struct op_buffer text;
	struct kallsym *symbols; /* By address. */
	size_t count, capacity;
};

/* Slow: the kernel takes tens of milliseconds to format the list. Replaces the contents. */
OP_MUST_USE bool kallsyms_load(struct kallsyms *kallsyms, struct op_error *err);
void kallsyms_release(struct kallsyms *kallsyms);

/*
 * Writes the functions of @module, or of the kernel if that is "", as a kept file. @start and @end
 * bound it. Fails with OP_ERR_NOT_FOUND if there are none.
 */
OP_MUST_USE bool kallsyms_keep(const struct kallsyms *kallsyms, const char *module, uint64_t start,
			       uint64_t end, int fd, struct op_error *err);
