// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs x86-64 code that has no unwind rules. In no file: a leaf without a frame, and a caller with
 * one. In this file: assembly that pushes a register and leaves the frame pointer alone.
 */
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

static const unsigned char code[] = {
	0x48, 0xff, 0xcf, /* leaf: dec %rdi */
	0x75, 0xfb,	  /* jnz leaf */
	0xc3,		  /* ret */
	0x55,		  /* framed: push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp,%rbp */
	0xff, 0xd7,	  /* call *%rdi */
	0x5d,		  /* pop %rbp */
	0xc3,		  /* ret */
};

__asm__(".text; .globl by_hand; .type by_hand, @function\n"
	"by_hand: push %rbx; 1: dec %rdi; jnz 1b; pop %rbx; ret; .size by_hand, . - by_hand");
void by_hand(long rounds);

NOINLINE void burn(void)
{
	spin_ms(60);
}

NOINLINE void calls_leaf(void (*leaf)(long))
{
	for (double end = cpu_ms() + 60; cpu_ms() < end;)
		leaf(1000000);
}

NOINLINE void calls_framed(void (*framed)(void (*)(void)))
{
	framed(burn);
	NO_TAIL_CALL();
}

int main(void)
{
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return 1;
	memcpy(page, code, sizeof(code));
	calls_leaf((void (*)(long))page);
	calls_framed((void (*)(void (*)(void)))(page + 6));
	/* This gives main a frame pointer, which would lead from by_hand to main's caller. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	for (double end = cpu_ms() + 60; cpu_ms() < end;)
		by_hand(1000000);
	return 0;
}
