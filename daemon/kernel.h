// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which image a kernel address is in: the kernel proper, a module, or generated code such as BPF.
 */
#pragma once

#include "daemon/maps.h"

struct kernel {
	struct mapping core; /* If addresses are hidden from us, it is empty and has no ID. */
	struct mapping unknown;
	struct maps modules;
	struct maps generated;
	/* The kernel counts its uevents here. Loading a module is one, and a CPU coming online. */
	int uevents_fd;
	uint64_t n_uevents;
	bool may_have_changed; /* Set this before a batch of samples. */
	bool modules_are_stale;
	bool has_listed_bpf;
};

/* @vmlinux may be NULL; it is borrowed. */
OP_MUST_USE bool kernel_init(struct kernel *kernel, const char *vmlinux,
			     const struct op_notices *notices, struct op_error *err);
void kernel_release(struct kernel *kernel); /* Accepts a zeroed one. */

/* Returns @n_uevents, brought up to date. */
uint64_t kernel_notice_changes(struct kernel *kernel);

/*
 * Never NULL, but it may not hold @address: the offset is unknown then. Valid until the next call.
 */
struct mapping *kernel_find(struct kernel *kernel, uint64_t address);

/* For generated code called @name. NULL for want of memory. */
struct code *kernel_generated_code(const char *name);
