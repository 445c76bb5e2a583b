// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/log.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* At this size the log starts afresh. */
#define MAX_LOG_BYTES (4 * OP_MIB)

void log_text(const struct log *log, const char *text)
{
	struct stat st;

	if (log->fd < 0 || fstat(log->fd, &st) < 0 ||
	    ((uint64_t)st.st_size > MAX_LOG_BYTES && ftruncate(log->fd, 0) < 0))
		return;
	if (!op_write_all(log->fd, text, strlen(text)))
		errno = 0; /* There is nowhere left to say so. */
}

void log_line(const struct log *log, const char *label, const char *text)
{
	OP_SCOPED(op_buffer_release) struct op_buffer line = { 0 };
	time_t now = time(NULL);
	char stamp[32];
	struct tm parts;

	strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&now, &parts));
	op_buffer_printf(&line, "%s %s", stamp, label);
	op_add_printable(&line, text);
	op_buffer_add_text(&line, "\n");
	log_text(log, op_buffer_text(&line));
}

static void emit(void *context, enum op_notice_level level, const char *text)
{
	const struct log *log = context;

	if (log->echo)
		log->echo->emit(log->echo->context, level, text);
	if (level >= OP_NOTICE_INFO || (level == OP_NOTICE_DEBUG && log->verbose))
		log_line(log, level == OP_NOTICE_WARNING ? "warning: " : "", text);
}

void log_open(struct log *log, const struct directory *directory, const char *name, bool verbose,
	      const struct op_notices *echo)
{
	*log = (struct log){ .notices = { emit, log }, .echo = echo, .verbose = verbose };
	log->fd = openat(directory->samples, name,
			 O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
}

void log_close(struct log *log)
{
	if (log->notices.emit)
		op_drop_fd(&log->fd);
}
