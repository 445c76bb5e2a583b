// SPDX-License-Identifier: GPL-2.0-or-later
/* The broker's process. It forks the clerks, and outlives the collector only to end the loan. */
#pragma once

#include "broker/broker.h"
#include "libutil/account.h"

/*
 * Runs in a fresh child of the collector. Its first packet on @socket is a reply that says whether
 * the directories have been lent to @account, which is NULL if there is none.
 */
_Noreturn void master_run(int socket, const struct broker_options *options,
			  const struct op_account *account);

/* Raises the priority of the thread @tid, unless the user has chosen one. */
void master_hasten(pid_t tid);
