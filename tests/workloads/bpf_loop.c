// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads a BPF program of its own, attached to nothing, and runs it: bpf_loop [FIFO-TO-WAIT-FOR]. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define STEPS 3000

int main(int argc, char **argv)
{
	static struct bpf_insn code[STEPS + 2];
	static char packet[64];
	static union bpf_attr attr;
	double end_ms;
	int program;

	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i <= STEPS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7 };
	code[STEPS + 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = STEPS + 2;
	attr.license = (uintptr_t) "GPL";
	memcpy(attr.prog_name, "multiply", sizeof("multiply"));
	program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	close(open("ready", O_CREAT | O_WRONLY, 0644));
	if (program < 0 || (argc > 1 && read(open(argv[1], O_RDONLY), packet, 1) < 0))
		return 77;
	for (end_ms = cpu_ms() + 400; cpu_ms() < end_ms;) {
		memset(&attr, 0, sizeof(attr));
		attr.test.prog_fd = program;
		attr.test.data_in = (uintptr_t)packet;
		attr.test.data_size_in = sizeof(packet);
		attr.test.repeat = 1000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) < 0)
			return 77;
	}
	return 0;
}
