// SPDX-License-Identifier: GPL-2.0-or-later
/* What the keys ask of a collector, be it the daemon or our own. */
#pragma once

enum order {
	ORDER_NONE,
	ORDER_START,
	ORDER_STOP,
	ORDER_RESET,
	ORDER_SAVE,   /* With a name. */
	ORDER_EVENTS, /* With a comma list. */
};

/* An argument, with its NUL. */
#define ORDER_TEXT_BYTES 256
