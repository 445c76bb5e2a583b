// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lends root's directory trees to the collector's account, and takes them back. No link is
 * followed, and a file that has a second name or is another user's never changes hands.
 */
#pragma once

#include "libutil/account.h"

/* False if some directory in the tree is not the account's afterwards. */
bool loan_give(int dir, const struct op_account *account);
void loan_take_back(int dir, const struct op_account *account);
