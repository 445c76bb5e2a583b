// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The parts of optrace. Those without an op_error print their own, and set the launcher's status.
 */
#pragma once

#include <limits.h>

#include "agents/trace/control.h"
#include "launcher/launcher.h"
#include "libimage/image.h"
#include "libpp/hiding.h"
#include "libpp/spec.h"

enum view {
	VIEW_LIST,
	VIEW_CHROME,
	VIEW_TEXT,
	VIEW_NAMES,
	VIEW_SLOWEST,
	VIEW_NONE,
};

struct options {
	struct launcher launcher;
	struct pp_hiding hiding;
	bool has_timeline, starts_paused;
	uint64_t min_ns;

	const char *import_path, *binary_path;
	bool has_base;
	uint64_t base;

	enum trace_action actions[3];
	size_t n_actions;

	enum view view;
	uint64_t n_slowest;
	struct op_strings functions;
	struct pp_spec spec;
	const char *output_path;
};

/* options.c. False if there is nothing to do. */
OP_MUST_USE bool options_parse(struct options *options, int argc, const char **argv);
void options_release(struct options *options); /* All but the launcher. */

/* record.c. False if nothing was recorded. */
OP_MUST_USE bool record(struct options *options);

/* import.c */
OP_MUST_USE bool import(struct options *options);

/* control.c */
/* Replaces the directory's control file, and returns it mapped for reading; NULL on failure. */
const struct trace_control *control_create(const char *session_dir, bool is_paused,
					   struct op_error *err);
void control_close(const struct trace_control *control); /* Accepts NULL. */
/* Tells the processes that are being traced into @session_dir. */
OP_MUST_USE bool control_send(const char *session_dir, enum trace_action action,
			      struct op_error *err);

/* placement.c: a binary that is read for the names of its functions. */
struct program {
	char path[PATH_MAX];
	struct op_binary binary;
	bool is_movable;
	struct image_finder *finder;
	struct image *image;
};

/* Fills a zeroed @program, which must be closed even on failure. @path labels @fd. */
OP_MUST_USE bool program_open(struct program *program, int fd, const char *path,
			      struct op_error *err);
void program_close(struct program *program);
/* The file offset of a link-time address in its code. */
OP_MUST_USE bool program_offset(const struct program *program, uint64_t address, uint64_t *ret);
/* Where it must have been loaded for its functions to start at the run-time @addresses. */
OP_MUST_USE bool program_find_base(const struct program *program, const uint64_t *addresses,
				   size_t count, uint64_t *ret, struct op_error *err);
