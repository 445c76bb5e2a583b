// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What the path of one of OProfile's sample files says:
 *
 *	APPLICATION/{dep}/PLACE[/{cg}/PLACE]/EVENT.COUNT.MASK.TGID.TID.CPU
 */
#pragma once

#include "libdb/model.h"
#include "libutil/compiler.h"

#define OPROFILE_ROOT_DIR "{root}"
#define OPROFILE_KERNEL_DIR "{kern}"

enum oprofile_home {
	OPROFILE_HOME_NONE,
	OPROFILE_HOME_ROOT,
	OPROFILE_HOME_KERNEL,
	OPROFILE_HOME_ANONYMOUS,
};

struct oprofile_place {
	enum oprofile_home home;
	const char *name; /* Starts with a slash, unless it is an anonymous mapping's label. */
	uint32_t tgid;	  /* These three are for anonymous mappings. */
	uint64_t start;
	uint64_t end;
};

struct oprofile_path {
	struct oprofile_place application;
	struct oprofile_place code; /* In a call-graph file, the caller. */
	struct oprofile_place callee;
	const char *event;
	uint64_t count;
	uint64_t unit_mask;
	struct odb_context context; /* Only its numbers and their labels are set. */
};

/* Cuts @path, which is from the session's directory, into pieces that @ret points to. */
OP_MUST_USE bool oprofile_path_parse(char *path, struct oprofile_path *ret);
