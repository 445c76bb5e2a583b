// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives orders to the daemon through opcontrol, which knows how to remember and revert settings. */
#pragma once

#include <sys/types.h>

#include "libutil/buffer.h"
#include "libutil/error.h"
#include "tools/optop/order.h"

/* Whether a daemon holds the session directory @path. */
bool daemon_is_running(const char *path);

struct daemon_call {
	pid_t pid; /* 0 unless one is under way. */
	int fd;	   /* Call daemon_call_read() when this is readable. */
	struct op_buffer messages;
};

OP_MUST_USE bool daemon_call_start(struct daemon_call *call, const char *path, enum order order,
				   const char *argument, struct op_error *err);
/* True once the call has ended. Then @err->code is 0, or @err says why it failed. */
bool daemon_call_read(struct daemon_call *call, struct op_error *err);
/* Waits for a call that is under way. */
void daemon_call_release(struct daemon_call *call);
