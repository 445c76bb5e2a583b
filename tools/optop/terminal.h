// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes over the terminal for ncurses, and gives it back however the process ends. */
#pragma once

#include "libutil/error.h"

/* Fails unless there is a terminal to draw on. Changes nothing. */
OP_MUST_USE bool terminal_check(struct op_error *err);

/* Call it once, while there is a single thread. */
OP_MUST_USE bool terminal_open(struct op_error *err);
void terminal_close(void); /* Does nothing unless it is open. */

/* One is readable when there are keys, and the other after a signal. */
int terminal_keys_fd(void);
int terminal_signals_fd(void);
/* Follows a change of size. Returns the signal that asks us to end, or 0. */
int terminal_take_signals(void);
