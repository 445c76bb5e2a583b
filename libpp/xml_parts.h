// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: the parts of an XML report that xml.c puts around the samples. */
#pragma once

#include "libpp/render.h"

/* In XML, processes and threads are elements, so classes that differ only in those are one. */
struct pp_xml_classes {
	size_t *of; /* For each class of the profile, its number here. */
	size_t count;
	bool are_named; /* The report lists them, and counts refer to them. */
};

/* A symbol that the report refers to. */
struct pp_xml_symbol {
	const struct pp_row *row;
	size_t id;
	struct op_buffer details; /* Of all its elements, each of which has a range of them. */
	size_t n_details;
};

/* Each adds a space, and the attribute. */
void pp_xml_text(struct op_buffer *out, const char *key, const char *value);
void pp_xml_number(struct op_buffer *out, const char *key, uint64_t value);
void pp_xml_address(const struct pp_report *report, struct op_buffer *out, const char *key,
		    uint64_t address);
/* The file and line, if they were asked for. The file is left out where it is @usual. */
void pp_xml_position(const struct pp_report *report, struct op_buffer *out,
		     const struct pp_frame *at, const char *usual);

/* Adds everything up to the first binary, and fills @classes from @arena. False without memory. */
OP_MUST_USE bool pp_xml_add_head(struct op_buffer *out, const struct pp_report *report,
				 struct op_arena *arena, struct pp_xml_classes *classes);
/* Adds everything after the last binary or process. @symbols go by their ids. */
void pp_xml_add_tables(const struct pp_report *report, struct op_buffer *text, FILE *out,
		       struct pp_xml_symbol *const *symbols, size_t count);
