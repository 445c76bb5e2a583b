// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/upkeep.h"

#include <fcntl.h>

#include "libutil/scoped.h"

struct upkeep {
	struct job job;
	struct store_options options;
	struct completion completion;
	bool is_clean, ok;
	struct op_error leftover, err;
};

static void run(struct job *job)
{
	struct upkeep *upkeep = (struct upkeep *)job;
	const struct directory *directory = upkeep->options.directory;
	OP_SCOPED(op_drop_fd)
	int current = openat(directory->samples, ODB_CURRENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	upkeep->is_clean = directory_clean(directory, &upkeep->leftover);
	upkeep->ok = !upkeep->completion.done || directory_sync(directory, &upkeep->err);
	if (current >= 0)
		odb_session_recover(current, upkeep->options.notices);
}

static void finish(struct job *job)
{
	struct upkeep *upkeep = (struct upkeep *)job;

	/* What was asked for has happened all the same. */
	if (!upkeep->is_clean)
		op_warn(upkeep->completion.notices ?: upkeep->options.notices, "%s",
			upkeep->leftover.text);
	if (upkeep->completion.done)
		worker_complete(upkeep->options.worker, upkeep->completion,
				upkeep->ok ? NULL : &upkeep->err);
	free(upkeep);
}

void upkeep_submit(const struct store_options *options, struct completion completion)
{
	struct upkeep *upkeep = malloc(sizeof(*upkeep));

	if (upkeep) {
		*upkeep = (struct upkeep){ .job = { .run = run, .finish = finish },
					   .options = *options,
					   .completion = completion };
		worker_submit(options->worker, &upkeep->job);
	} else if (completion.done) {
		completion.done(completion.context, &(struct op_error){ .code = OP_ERR_MEMORY,
									.text = "out of memory" });
	}
}
