// SPDX-License-Identifier: LGPL-2.1-or-later
/* Chooses among the names of one function. */
#pragma once

#include <stdbool.h>

struct alias {
	const char *name;
	bool local;
	bool weak;
	bool obsolete; /* An old symbol version, which new programs cannot link to. */
};

/* A strict order, so the choice does not depend on where the names came from. */
bool alias_is_better(struct alias a, struct alias b);
