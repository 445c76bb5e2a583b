// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * stepper [--from-trap] PROGRAM: runs an x86 program one instruction at a time, and at each
 * compares the unwinder's stack with the calls that it has seen made. Sampling would take hours to
 * hit every instruction of a prologue, or code that runs once. With --from-trap it starts at the
 * program's first SIGTRAP, and takes the stack there on trust.
 *
 * Prints where a stack was wrong or truncated, then the totals. Exits with 1 if any was wrong.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libutil/path.h"
#include "tests/tools/space.h"

#ifdef __x86_64__

#define MAX_DEPTH 128
#define MAX_INSTRUCTION_BYTES 15
#define USER32_CS 0x23

struct caller {
	uint64_t address;
	uint64_t slot; /* It is gone once the stack pointer is above this. */
	bool is_return;
};

struct tracee {
	struct space space;
	struct user_regs_struct regs;
	uint64_t stack[4096];
	size_t stack_bytes;
	struct caller callers[MAX_DEPTH];
	size_t depth;
	uint64_t steps, wrong, truncated;
};

static void capture(struct tracee *tracee)
{
	ptrace(PTRACE_GETREGS, tracee->space.pid, NULL, &tracee->regs);

	struct iovec local = { tracee->stack, sizeof(tracee->stack) };
	struct iovec remote = { (void *)tracee->regs.rsp, sizeof(tracee->stack) };
	ssize_t got = process_vm_readv(tracee->space.pid, &local, 1, &remote, 1, 0);

	tracee->stack_bytes = got < 0 ? 0 : (size_t)got;
}

static size_t walk(struct tracee *tracee, struct unwind_frame *frames, bool *complete)
{
	const struct user_regs_struct *r = &tracee->regs;
	const uint64_t registers[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
				       r->rbp, r->rsp, r->rip, r->r8,  r->r9,  r->r10,
				       r->r11, r->r12, r->r13, r->r14, r->r15 };
	struct unwind_input input = { .is_32_bit = r->cs == USER32_CS,
				      .registers = registers,
				      .stack = (const uint8_t *)tracee->stack,
				      .stack_bytes = tracee->stack_bytes };
	struct unwind_space space = { .find = space_find, .context = &tracee->space };

	return unwind_stack(&input, &space, frames, MAX_DEPTH, complete);
}

static void print_frames(const char *verdict, const struct unwind_frame *frames, size_t count)
{
	printf("%s", verdict);
	for (size_t i = 0; i < OP_MIN(count, 3); i++) {
		const struct space_mapping *found = (const struct space_mapping *)frames[i].mapping;

		printf(" %s+%#" PRIx64, op_base_name(found->path),
		       frames[i].address - found->mapping.start + found->mapping.offset);
	}
	putchar('\n');
}

static void check(struct tracee *tracee)
{
	struct unwind_frame frames[MAX_DEPTH];
	bool complete;
	size_t count = walk(tracee, frames, &complete);
	bool right = complete ? count == tracee->depth + 1 : count <= tracee->depth + 1;

	for (size_t i = 1; right && i < count; i++) {
		const struct caller *caller = &tracee->callers[tracee->depth - i];

		right = frames[i].address == caller->address &&
			frames[i].is_return == caller->is_return;
	}
	tracee->steps++;
	tracee->wrong += !right;
	tracee->truncated += right && !complete;
	if (!right || !complete)
		print_frames(right ? "truncated" : "wrong", frames, count);
}

static void push(struct tracee *tracee, struct caller caller)
{
	if (tracee->depth == MAX_DEPTH)
		abort();
	tracee->callers[tracee->depth++] = caller;
}

static void trust_stack(struct tracee *tracee)
{
	struct unwind_frame frames[MAX_DEPTH];
	bool complete;

	/* The program leaves by _exit() before it returns to any of these. */
	for (size_t i = walk(tracee, frames, &complete); i > 1; i--)
		push(tracee, (struct caller){ frames[i - 1].address, UINT64_MAX, true });
}

/* Brings the list of callers up to date with one step from @before. */
static void follow(struct tracee *tracee, const struct user_regs_struct *before, bool was_signalled)
{
	const struct user_regs_struct *now = &tracee->regs;
	bool is_32_bit = now->cs == USER32_CS;
	uint64_t top = is_32_bit ? (uint32_t)tracee->stack[0] : tracee->stack[0];

	if (was_signalled) {
		push(tracee, (struct caller){ before->rip, before->rsp - 1, false });
	} else if (now->rsp == before->rsp - (is_32_bit ? 4 : 8) &&
		   top - before->rip - 1 < MAX_INSTRUCTION_BYTES && top != now->rip) {
		push(tracee, (struct caller){ top, now->rsp, true });
	} else {
		while (tracee->depth && tracee->callers[tracee->depth - 1].slot < now->rsp)
			tracee->depth--;
	}
}

/* Returns the signal that stopped it next, or 0 if it has ended. */
static int resume(pid_t pid, enum __ptrace_request how, long signal)
{
	int status;

	if (ptrace(how, pid, NULL, signal) < 0 || waitpid(pid, &status, 0) < 0)
		return 0;
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

int main(int argc, char **argv)
{
	static struct tracee tracee;
	bool from_trap = argc > 2 && !strcmp(argv[1], "--from-trap");
	char **command = argv + 1 + from_trap;
	pid_t pid = fork();
	int status = 0;

	if (!pid) {
		if (*command && !ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			execv(*command, command);
		_exit(127);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status) ||
	    (from_trap && resume(pid, PTRACE_CONT, 0) != SIGTRAP)) {
		fputs("stepper: cannot trace the program\n", stderr);
		return 2;
	}
	tracee.space.pid = pid;
	capture(&tracee);
	if (from_trap)
		trust_stack(&tracee);
	for (int signal = SIGTRAP; signal;) {
		struct user_regs_struct before = tracee.regs;
		int pending = signal == SIGTRAP ? 0 : signal;

		check(&tracee);
		signal = resume(pid, PTRACE_SINGLESTEP, pending);
		capture(&tracee);
		follow(&tracee, &before, pending != 0);
	}
	printf("%" PRIu64 " steps, %" PRIu64 " wrong, %" PRIu64 " truncated\n", tracee.steps,
	       tracee.wrong, tracee.truncated);
	space_release(&tracee.space);
	return tracee.wrong != 0;
}

#else

int main(void)
{
	fputs("stepper: this runs only on x86-64\n", stderr);
	return 2;
}

#endif
