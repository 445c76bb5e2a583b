// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/tools/snapshot.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
enum {
	FP = 6,
	SP = 7,
	PC = 8
};

static bool copy_registers(uint64_t *out, const ucontext_t *context)
{
	static const int order[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
				     REG_RBP, REG_RSP, REG_RIP, REG_R8,	 REG_R9,  REG_R10,
				     REG_R11, REG_R12, REG_R13, REG_R14, REG_R15 };

	for (size_t i = 0; i < OP_COUNT(order); i++)
		out[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
	return true;
}
#elif defined(__aarch64__)
enum {
	FP = 29,
	SP = 31,
	PC = 32
};

static bool copy_registers(uint64_t *out, const ucontext_t *context)
{
	memcpy(out, context->uc_mcontext.regs, sizeof(context->uc_mcontext.regs));
	out[SP] = context->uc_mcontext.sp;
	out[PC] = context->uc_mcontext.pc;
	return true;
}
#else
enum {
	FP,
	SP,
	PC
};

static bool copy_registers(OP_UNUSED uint64_t *out, OP_UNUSED const ucontext_t *context)
{
	return false;
}
#endif

/* Goes through a pipe, so that it neither faults at the stack's end nor alarms a sanitizer. */
static size_t copy_memory(void *out, uint64_t address, size_t len)
{
	size_t done = 0;
	int ends[2];

	if (pipe(ends))
		return 0;
	while (done < len) {
		size_t part = OP_MIN(len - done, 4096 - (address + done) % 4096);

		if (syscall(SYS_write, ends[1], (uintptr_t)(address + done), part) < 0 ||
		    read(ends[0], (uint8_t *)out + done, part) < 0)
			break;
		done += part;
	}
	close(ends[0]);
	close(ends[1]);
	return done;
}

bool snapshot_fill(struct snapshot *snapshot, const ucontext_t *context)
{
	if (!copy_registers(snapshot->registers, context))
		return false;

	uint64_t record[2] = { snapshot->registers[FP], snapshot->registers[PC] };

	snapshot->input = (struct unwind_input){
		.registers = snapshot->registers,
		.stack = snapshot->stack,
		.stack_bytes = copy_memory(snapshot->stack, snapshot->registers[SP],
					   sizeof(snapshot->stack)),
		.chain = snapshot->chain,
	};
	snapshot->chain_len = 0;
	do
		snapshot->chain[snapshot->chain_len++] = record[1];
	while (snapshot->chain_len < OP_COUNT(snapshot->chain) &&
	       copy_memory(record, record[0], sizeof(record)) == sizeof(record));
	return true;
}

static struct snapshot *volatile wanted;

static void on_signal(OP_UNUSED int signal, OP_UNUSED siginfo_t *info, void *context)
{
	if (snapshot_fill(wanted, context))
		wanted = NULL;
}

bool snapshot_take(struct snapshot *snapshot)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };

	/* A frame record here starts the chain. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	wanted = snapshot;
	return !sigaction(SIGUSR2, &action, NULL) &&
	       !syscall(SYS_tgkill, getpid(), gettid(), SIGUSR2) && !wanted;
}
