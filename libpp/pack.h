// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies the samples that a specification selects, with the files that reports on them need. */
#pragma once

#include "libpp/profile.h"
#include "libpp/source.h"

struct pp_pack_options {
	/* As for pp_bundle_open(). Without it, nothing is written. */
	const char *output;
	/*
	 * May be NULL. Is told once of each file or session of OProfile's that goes into the copy.
	 */
	void (*list)(void *context, const char *path);
	void *context;
	/*
	 * Makes a session directory, with only the files that reports could not find by themselves.
	 */
	bool as_session_dir;
	const char *session_name; /* NULL keeps each session's own. */
	bool with_source;
	bool exclude_dependent;
	struct pp_source_options source;
	const struct op_notices *notices;
};

/* Fails as pp_profile_load() does, and if anything cannot be written. */
OP_MUST_USE bool pp_pack(const struct pp_spec *spec, const struct pp_pack_options *options,
			 struct op_error *err);
