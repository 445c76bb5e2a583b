// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: the data inside an HTML page. viewer/data.js reads it, and gives its types. */
#pragma once

#include "libpp/flame.h"

struct pp_page {
	struct pp_flame flame;
	struct op_buffer json;	  /* An object, to which each part adds members. */
	struct op_buffer numbers; /* ULEB128, for what is too long for JSON. */
};

/* Each returns false, or makes a buffer fail, for want of memory. */
OP_MUST_USE bool pp_page_add_facts(struct pp_page *page);
OP_MUST_USE bool pp_page_add_stacks(struct pp_page *page);
OP_MUST_USE bool pp_page_add_source(struct pp_page *page);

/* Whether that column is in the menu of metrics. */
bool pp_page_offers(const struct pp_class *class, size_t column);

/* Adds nothing unless the profile has allocations. Its numbers must be the last. */
OP_MUST_USE bool pp_page_add_memory(struct pp_page *page, const struct pp_report *report,
				    struct op_error *err);
