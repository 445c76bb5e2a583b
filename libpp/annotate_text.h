// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints an annotation as text, in OProfile's layout. The caller looks for errors on @out. */
#pragma once

#include <stdio.h>

#include "libpp/disassembly.h"

/* Every banner has this line, and so tells our output from a source file. */
#define PP_BANNER_MARK "\n * Interpretation of command line:\n"

struct pp_annotate_style {
	const char *command_line;
	bool for_terminal; /* Bytes in sources that would steer it, or are not UTF-8, are escaped.
			    */
	bool with_source;  /* Between instructions. */
	bool with_locations;
};

/* Every source file, after one banner. */
OP_MUST_USE bool pp_write_sources(struct pp_annotation *annotation,
				  const struct pp_annotate_style *style, FILE *out,
				  struct op_error *err);
/* One file, with its total and the banner at the end, so that its lines keep their numbers. */
OP_MUST_USE bool pp_write_source_alone(struct pp_annotation *annotation,
				       const struct pp_annotated_file *file,
				       const struct pp_annotate_style *style, FILE *out,
				       struct op_error *err);
OP_MUST_USE bool pp_write_assembly(struct pp_annotation *annotation,
				   const struct pp_disassembly *disassembly,
				   const struct pp_annotate_style *style, FILE *out,
				   struct op_error *err);
