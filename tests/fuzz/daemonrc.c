// SPDX-License-Identifier: GPL-2.0-or-later
/* A daemonrc. It means the same from any editor, and once opcontrol has written it again. */
#include "control/daemonrc.h"
#include "tests/fuzz/fuzz.h"

/* Takes @text. Returns the file that opcontrol would write, or NULL. */
static char *rewrite(char *text)
{
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	OP_SCOPED(settings_release) struct settings settings;
	OP_SCOPED(op_drop_memory) char *owned = text;
	struct op_error err = { 0 };

	settings_init(&settings);
	if (!fuzz_result(daemonrc_parse(&settings, owned, "daemonrc", &fuzz_notices, &err), &err))
		return NULL;
	daemonrc_format(&settings, &out);
	return strdup(op_buffer_text(&out));
}

void fuzz_daemonrc(uint8_t *data, size_t len)
{
	OP_SCOPED(op_drop_memory) char *text = fuzz_text(data, len);
	OP_SCOPED(op_drop_memory) char *once = rewrite(strdup(text));
	OP_SCOPED(op_drop_memory) char *retyped = rewrite(fuzz_retype(text));
	OP_SCOPED(op_drop_memory) char *twice = once ? rewrite(strdup(once)) : NULL;

	expect(once ? retyped && !strcmp(once, retyped) : !retyped);
	expect(!once || (twice && !strcmp(once, twice)));
}
