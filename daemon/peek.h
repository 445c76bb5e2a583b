// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the user stack of a thread that is asleep, without stopping or waking it. */
#pragma once

#include "daemon/record.h"

/*
 * Fills @ret, whose stack is in @room. The thread may wake meanwhile: the result is only good if
 * its switches show that it did not. False if it runs, has no user side, or may not be traced.
 */
bool peek_thread(uint32_t pid, uint32_t tid, void *room, size_t room_bytes,
		 struct unwind_input *ret);
