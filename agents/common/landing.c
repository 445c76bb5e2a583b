// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * glibc saves the stack pointer combined with a key, and rotated. A buffer that is filled at a
 * known place gives the key, and one from another place shows whether the layout is as expected.
 */
#include <limits.h>
#include <setjmp.h>

#include "agents/common/jumps.h"

#if defined(__x86_64__)
#define SP_WORD 6
#define ROTATION_BITS 17
#elif defined(__i386__)
#define SP_WORD 4
#define ROTATION_BITS 9
#else /* As on ARM64. */
#define SP_WORD 13
#define ROTATION_BITS 0
#endif
#define WORD_BITS (CHAR_BIT * sizeof(uintptr_t))

static uintptr_t keyed_sp(const void *buffer)
{
	uintptr_t word = ((const uintptr_t *)buffer)[SP_WORD];

	return word >> ROTATION_BITS | word << (WORD_BITS - ROTATION_BITS) % WORD_BITS;
}

static __attribute__((noinline)) uintptr_t own_sp(void)
{
	__asm__ volatile("");
	return (uintptr_t)__builtin_dwarf_cfa();
}

static __attribute__((noinline)) uintptr_t find_key(void)
{
	jmp_buf buffer;

	if (_setjmp(buffer))
		return 0;
	return keyed_sp(buffer) ^ own_sp();
}

static __attribute__((noinline)) bool is_key(uintptr_t key)
{
	volatile char elsewhere[64] = "";

	return find_key() == key && !elsewhere[0];
}

uintptr_t agent_landing_sp(const void *buffer)
{
	uintptr_t key = find_key();

	return is_key(key) ? keyed_sp(buffer) ^ key : 0;
}
