// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * optop's own collector. It is a process, so that reading symbols never keeps it from the rings,
 * and it ends in order when optop does, however that comes about.
 */
#pragma once

#include "tools/optop/options.h"
#include "tools/optop/order.h"

struct recorder {
	pid_t pid; /* 0 if there is none. */
	int fd;	   /* Readable when it has news. */
};

struct recorder_news {
	enum {
		NEWS_DONE, /* Each order gets this or the next. */
		NEWS_FAILED,
		NEWS_INFO,
		NEWS_WARNING,
		NEWS_TARGET_ENDED,
	} kind;
	char text[1024];
};

/*
 * Starts sampling @pid, or what @options say, into the session directory @path, and answers that as
 * an order. Call it while there is a single thread.
 */
OP_MUST_USE bool recorder_start(struct recorder *recorder, struct options *options,
				const char *path, pid_t pid, struct op_error *err);
/* @argument may be NULL. */
OP_MUST_USE bool recorder_order(struct recorder *recorder, enum order order, const char *argument,
				struct op_error *err);
/* Waits for news. If the process has died, that is a failure, and the recorder is gone. */
void recorder_listen(struct recorder *recorder, struct recorder_news *news);
/* Waits until the session is complete. Accepts a zeroed one. */
void recorder_end(struct recorder *recorder);
