// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints how many rows a segment has in anonymous code, as stored: reports would pool them. */
#include <fcntl.h>

#include "cli/cli.h"
#include "libdb/session.h"
#include "libutil/scoped.h"

int main(int argc, char **argv)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	struct op_error err;
	size_t count = 0;

	if (argc != 2)
		return cli_failf("name one segment");
	if (!odb_session_read(AT_FDCWD, argv[1], 0, &segment, &err))
		return cli_fail(&err);
	for (size_t i = 0; i < segment->n_tables; i++)
		if (segment->images[segment->tables[i].image].kind == ODB_IMAGE_ANONYMOUS)
			count += segment->tables[i].n_rows;
	printf("%zu\n", count);
	return 0;
}
