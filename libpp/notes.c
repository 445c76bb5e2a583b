// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/notes.h"

#include "libutil/scoped.h"

static bool keep(struct pp_notes *notes, const char *text)
{
	OP_SCOPED(op_buffer_release) struct op_buffer note = { 0 };
	bool is_kept;

	op_buffer_printf(&note, "%s%s", notes->prefix, text);
	pthread_mutex_lock(&notes->lock);
	is_kept = !note.failed && op_strings_add(&notes->warnings, op_buffer_text(&note));
	pthread_mutex_unlock(&notes->lock);
	return is_kept;
}

static void take_notice(void *context, enum op_notice_level level, const char *text)
{
	struct pp_notes *notes = context;

	if (level == OP_NOTICE_WARNING)
		keep(notes, text);
	op_notify(notes->next, level, "%s", text);
}

const struct op_notices *pp_notes_start(struct pp_notes *notes, const struct op_notices *next)
{
	*notes = (struct pp_notes){ .prefix = "",
				    .notices = { take_notice, notes },
				    .next = next,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	return &notes->notices;
}

void pp_notes_release(struct pp_notes *notes)
{
	op_strings_release(&notes->warnings);
}
