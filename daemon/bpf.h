// SPDX-License-Identifier: GPL-2.0-or-later
/* The BPF programs that are loaded already; later ones are announced through the side band. */
#pragma once

#include <stdint.h>

typedef void bpf_found(void *context, const char *name, uint64_t start, uint64_t end);

/* Calls @found for each compiled function, named as in /proc/kallsyms. Only root sees any. */
void bpf_list_functions(bpf_found *found, void *context);
