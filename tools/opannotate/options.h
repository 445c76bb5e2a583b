// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "cli/report.h"
#include "libpp/annotate_text.h"

struct options {
	struct cli_report common;
	bool assembly;
	char *output_dir;
	struct pp_annotation_options annotation;
	struct pp_annotate_style style;
	struct pp_objdump objdump;
};

/* As cli_report_parse(). */
int options_parse(struct options *options, int argc, const char **argv);
void options_release(struct options *options); /* Suits OP_SCOPED. */
