// SPDX-License-Identifier: GPL-2.0-or-later
/* The BPF programs that are loaded already; later ones are announced through the side band. */
#pragma once

#include <stdint.h>

/* Calls @found for each compiled function, named as in /proc/kallsyms. Needs CAP_SYS_ADMIN. */
void bpf_list_functions(void (*found)(void *context, const char *name, uint64_t start,
				      uint64_t end),
			void *context);
