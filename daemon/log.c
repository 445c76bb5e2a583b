// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* At this size the log starts afresh. */
#define MAX_LOG_BYTES (4 * OP_MIB)
#define WARNING_GAP_NS OP_NS_PER_S
#define WARNINGS_IN_BURST 100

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

static void tell_of_omissions(struct log *log)
{
	const uint64_t count = atomic_exchange(&log->n_left_out, 0);
	char text[80];

	snprintf(text, sizeof(text), "%" PRIu64 " warnings came too fast, and were left out",
		 count);
	if (count)
		log_line(log, "warning: ", text);
}

static bool admits_warning(struct log *log)
{
	const uint64_t now_ns = op_now_ns(), paid_until_ns = log->paid_until_ns;

	if (paid_until_ns > now_ns + WARNINGS_IN_BURST * WARNING_GAP_NS) {
		log->n_left_out++;
		return false;
	}
	log->paid_until_ns = OP_MAX(paid_until_ns, now_ns) + WARNING_GAP_NS;
	tell_of_omissions(log);
	return true;
}

static void emit(void *context, enum op_notice_level level, const char *text)
{
	struct log *log = context;

	if (level == OP_NOTICE_WARNING && !log->verbose && !admits_warning(log))
		return;
	if (log->echo)
		log->echo->emit(log->echo->context, level, text);
	if (level >= OP_NOTICE_INFO || (level == OP_NOTICE_DEBUG && log->verbose))
		log_line(log, level == OP_NOTICE_WARNING ? "warning: " : "", text);
}

void log_open(struct log *log, const struct directory *directory, const char *name, bool verbose,
	      const struct op_notices *echo)
{
	*log = (struct log){ .notices = { emit, log }, .echo = echo, .verbose = verbose };
	log->fd = directory_open_own(directory->samples, name, O_WRONLY | O_APPEND, 0666);
	/* What it holds stays under its other name, as in a snapshot. */
	if (log->fd < 0 && errno == EMLINK && !unlinkat(directory->samples, name, 0))
		log->fd = directory_open_own(directory->samples, name, O_WRONLY | O_APPEND, 0666);
	if (log->fd >= 0 && directory->is_private)
		fchmod(log->fd, 0600);
}

void log_close(struct log *log)
{
	if (!log->notices.emit)
		return;
	tell_of_omissions(log);
	op_drop_fd(&log->fd);
}
