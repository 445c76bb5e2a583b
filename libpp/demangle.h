// SPDX-License-Identifier: GPL-2.0-or-later
/* Symbol names for people. A demangler may be used from any number of threads. */
#pragma once

#include "libutil/buffer.h"
#include "libutil/error.h"

struct pp_demangler;

/* One that is @smart also shortens the templates of the C++ standard library. */
OP_MUST_USE bool pp_demangler_create(bool smart, struct pp_demangler **ret, struct op_error *err);
void pp_demangler_destroy(struct pp_demangler *demangler); /* Accepts NULL. */

static inline void pp_drop_demangler(struct pp_demangler **demangler)
{
	pp_demangler_destroy(*demangler);
}

/* Adds the rewriting rules in a file, one "PATTERN" = "REPLACEMENT" a line. */
OP_MUST_USE bool pp_demangler_read_patterns(struct pp_demangler *demangler, const char *path,
					    struct op_error *err);

/* On the heap. NULL if @name is best as it is, and for want of memory. */
char *pp_demangle(const struct pp_demangler *demangler, const char *name);

/*
 * Adds a demangled name that is too long for @room columns, with less and less of it until it fits:
 * without its return type and template arguments, its parameters, and then its outer scopes.
 * What is left may still be too long.
 */
void pp_add_abbreviated(struct op_buffer *out, const char *name, size_t room, const char *ellipsis);
