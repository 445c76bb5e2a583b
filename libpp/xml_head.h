// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: what an XML report says before its samples. */
#pragma once

#include "libpp/render.h"

/* In XML, processes and threads are elements, so classes that differ only in those are one. */
struct pp_xml_classes {
	size_t *of; /* For each class of the profile, its number here. */
	size_t count;
	bool are_named; /* The report lists them, and counts refer to them. */
};

/* Adds a space, and the attribute. */
void pp_xml_text(struct op_buffer *out, const char *key, const char *value);
void pp_xml_number(struct op_buffer *out, const char *key, uint64_t value);

/* Adds everything up to the first binary, and fills @classes from @arena. False without memory. */
OP_MUST_USE bool pp_xml_add_head(struct op_buffer *out, const struct pp_report *report,
				 struct op_arena *arena, struct pp_xml_classes *classes);
