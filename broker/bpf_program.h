// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel says of a loaded BPF program. */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>

/* The verifier's limit. */
#define BROKER_MAX_BPF_FUNCTIONS 256

/* Its type information follows, if it has any. The starts are 0 where the kernel withholds them. */
struct broker_bpf_program {
	struct bpf_prog_info info;
	uint64_t starts[BROKER_MAX_BPF_FUNCTIONS];
	uint32_t sizes[BROKER_MAX_BPF_FUNCTIONS];
	uint8_t tags[BROKER_MAX_BPF_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[BROKER_MAX_BPF_FUNCTIONS];
	uint8_t btf[];
};
