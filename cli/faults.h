// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

/* Turns the SIGBUS from a mapped file that is cut short into an error that names it, and status 1.
 */
void cli_catch_faults(void);
