// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libpfm4, in our terms. It is loaded at run time, because its tables take 40,000 relocations that
 * most runs have no use for. Texts belong to it, and last until pfm_unload().
 */
#pragma once

#include "events/listing.h"

/* The table of one PMU of this machine. */
struct pfm_model {
	const char *name;
	const char *description;
	bool is_core;
	unsigned n_counters;
	int first_event;
};

struct pfm_event {
	const char *name;
	const char *description;
	uint64_t code;
	bool can_be_precise;	  /* With some unit mask, if it has any. */
	struct event_mask *masks; /* In the caller's arena. */
	size_t n_masks;
};

struct pfm;

/* Succeeds with no models if the library is missing, unless a @cpu_type was given. */
OP_MUST_USE bool pfm_load(const char *cpu_type, struct pfm **ret, struct op_error *err);
void pfm_unload(struct pfm *pfm); /* Accepts NULL. */

/* Model number @index, or NULL past the last. */
const struct pfm_model *pfm_model_at(const struct pfm *pfm, size_t index);
/* Why no model is a core's. */
const char *pfm_explain_absence(const struct pfm *pfm);

/* These give the index of an event, or -1. */
int pfm_find(const struct pfm *pfm, const struct pfm_model *model, const char *name);
int pfm_next(const struct pfm *pfm, int index);

OP_MUST_USE bool pfm_describe(const struct pfm *pfm, int index, struct op_arena *arena,
			      struct pfm_event *ret, struct op_error *err);
/* @masks is "" or what follows the name in libpfm4's syntax. */
OP_MUST_USE bool pfm_encode(const struct pfm *pfm, const struct pfm_model *model, const char *name,
			    const char *masks, struct perf_event_attr *ret, struct op_error *err);
