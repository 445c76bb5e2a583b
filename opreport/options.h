// SPDX-License-Identifier: GPL-2.0-or-later
/* opreport's command line, and what follows from it. */
#pragma once

#include "cli/report.h"
#include "libpp/memory.h"

struct options {
	struct cli_report common;
	struct pp_view view; /* Borrows the common filter. */
	struct pp_memory_view memory;
	struct pp_style style;
	struct pp_source_dirs source_dirs;
	const struct pp_format *format;
	bool is_history;
	char *output_path; /* NULL for standard output. */
	double fail_above; /* Negative if not given. */
};

/* As cli_report_parse(). */
int options_parse(struct options *options, int argc, const char **argv);
void options_release(struct options *options);
