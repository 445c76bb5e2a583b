// SPDX-License-Identifier: GPL-2.0-or-later
/* libFuzzer's way in. $FUZZ_TARGET names the target. Give it absolute paths. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

/* NOLINTBEGIN(bugprone-reserved-identifier): these are UBSan's. */
void __ubsan_on_report(void);
void __ubsan_get_current_report_data(const char **kind, const char **text, const char **file,
				     unsigned *line, unsigned *column, char **address);

/* Clang also objects to NULL + 0, which is where an empty array ends. Only that may go on. */
void __ubsan_on_report(void)
{
	const char *kind, *text, *file;
	unsigned line, column;
	char *address;

	__ubsan_get_current_report_data(&kind, &text, &file, &line, &column, &address);
	if (!strcmp(kind, "nullptr-with-offset"))
		return;
	warnx("%s:%u: runtime error: %s", file, line, text);
	abort();
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerInitialize(OP_UNUSED int *argc, OP_UNUSED char ***argv)
{
	fuzz_start(getenv("FUZZ_TARGET") ?: "");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	fuzz_run(data, len);
	return 0;
}
