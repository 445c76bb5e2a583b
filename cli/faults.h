// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

/*
 * Turns the SIGBUS from a mapped file that is cut short, and the SIGSEGV from a library that
 * ignores a failed allocation, into an error and status 1.
 */
void cli_catch_faults(void);
