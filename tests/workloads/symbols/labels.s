# SPDX-License-Identifier: GPL-2.0-or-later
# x86-64 code with the odd symbols of hand-written assembly. Each function takes 16 bytes.
	.text
	.macro	body
	.fill	15, 1, 0x90
	ret
	.endm
	.macro	function name, binding=globl
	.\binding \name
	.type	\name, @function
	.size	\name, 16
\name:
	.endm

	.globl	first, bare, framed
first:				# 0x00: no size and no unwind entry
	body
	function sized		# 0x10: with a label inside
	nop
inner:	.fill	15, 1, 0x90
	body			# 0x20: no symbol
framed:	.cfi_startproc		# 0x30: no size, but an unwind entry
	body
	.cfi_endproc
	body			# 0x40: no symbol
bare:	body			# 0x50
	.cfi_startproc		# 0x60: only an unwind entry
	body
	.cfi_endproc
	function __strong	# 0x70: aliases
	function weak_plain, weak
	function a_local, local
	body
	function weak_one, weak	# 0x80
	function strong_one
	body
	function versioned_impl, local	# 0x90
	.globl	versioned_new
	.set	versioned_new, versioned_impl
	.symver	versioned_new, versioned@@V2, remove
	.globl	versioned_old
	.set	versioned_old, versioned_impl
	.symver	versioned_old, old@V1, remove
	body
	function outer		# 0xa0: a function inside another
	.fill	4, 1, 0x90
	.type	nested, @function
nested:	.fill	4, 1, 0x90
	.size	nested, 4
	.fill	8, 1, 0x90
	.section .note.GNU-stack, "", @progbits
