// SPDX-License-Identifier: GPL-2.0-or-later
/* The syntax of an event specification, apart from what its names mean. */
#pragma once

#include "events/event.h"
#include "libutil/strings.h"

#define SPEC_MAX_BYTES 512
#define SPEC_MAX_FIELDS 12

/* A specification cut at its colons. It points into itself, so it cannot be copied. */
struct spec_fields {
	char storage[SPEC_MAX_BYTES + 2];
	const char *items[SPEC_MAX_FIELDS];
	size_t count;
};

struct spec {
	enum event_syntax syntax;
	char name[EVENT_NAME_BYTES];
	char mask[EVENT_NAME_BYTES]; /* A number, or names joined by colons; "" for the default. */
	char fields[EVENT_NAME_BYTES]; /* The start of all that follows the name. */
	uint64_t count;
	bool has_modes;
	bool exclude_kernel;
	bool exclude_user;
	unsigned precise; /* 0 leaves it to us. */
};

/* Adds the items of a comma list. The commas of pmu/term,term/ are part of their item. */
OP_MUST_USE bool spec_split_list(const char *list, struct op_strings *items, struct op_error *err);
OP_MUST_USE bool spec_split_fields(const char *text, struct spec_fields *ret, struct op_error *err);

/* Whether @field can only be a name: it is neither empty, a number, nor perf's modifiers. */
bool spec_is_word(const char *field);

/* Takes the first @n_name_fields as the name, and reads the rest. */
OP_MUST_USE bool spec_parse(const struct spec_fields *fields, size_t n_name_fields,
			    enum event_syntax syntax, struct spec *ret, struct op_error *err);
