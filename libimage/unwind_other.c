// SPDX-License-Identifier: LGPL-2.1-or-later
/* Any other architecture gets the kernel's own walk. */
#include "libimage/unwind.h"
#include "libimage/unwind_arch.h"

#if !defined(__x86_64__) && !defined(__i386__) && !defined(__aarch64__)

const struct unwind_arch *unwind_arch_get(OP_UNUSED bool is_32_bit)
{
	static const struct unwind_arch arch = { .word_bytes = sizeof(long) };

	return &arch;
}

uint64_t unwind_address_mask(void)
{
	return UINT64_MAX;
}

uint64_t unwind_register_mask(void)
{
	return 0;
}

#endif
