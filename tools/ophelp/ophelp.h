// SPDX-License-Identifier: GPL-2.0-or-later
/* The longer answers of ophelp. Each prints on standard output. */
#pragma once

#include "events/listing.h"
#include "events/machine.h"
#include "libutil/strings.h"

struct ophelp {
	struct event_catalog *catalog;
	struct event_list *scratch; /* For resolving one name at a time. */
	struct machine machine;
	struct event_model model;
	bool is_other_cpu; /* --cpu-type was given, so this machine's abilities do not matter. */
};

struct ophelp_selection {
	struct op_strings words; /* Each must occur in the name, the description or a unit mask. */
	bool all;		 /* Also what cannot be counted here. */
	bool tracepoints;	 /* Those alone. */
	bool xml;
};

const char *ophelp_cpu_name(const struct ophelp *ophelp);
/* Leaves what @specs names in the scratch list, in place of what was there. */
OP_MUST_USE bool ophelp_resolve(struct ophelp *ophelp, const char *specs, enum event_syntax syntax,
				struct op_error *err);
/* Fails if this machine lacks an event of the scratch list. Permissions do not matter. */
OP_MUST_USE bool ophelp_require_support(const struct ophelp *ophelp, struct op_error *err);
/* Leaves the event that operf would use in the scratch list. */
OP_MUST_USE bool ophelp_resolve_default(struct ophelp *ophelp, struct op_error *err);

OP_MUST_USE bool ophelp_list(struct ophelp *ophelp, const struct ophelp_selection *selection,
			     struct op_error *err);
/* Fails if this user can profile nothing. */
OP_MUST_USE bool ophelp_check(struct ophelp *ophelp, struct op_error *err);
