// SPDX-License-Identifier: LGPL-2.1-or-later
/* Attributes and small macros that every folder uses. */
#pragma once

#define OP_MUST_USE __attribute__((warn_unused_result))
#define OP_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define OP_UNUSED __attribute__((unused))

#define op_likely(condition) __builtin_expect(!!(condition), 1)
#define op_unlikely(condition) __builtin_expect(!!(condition), 0)

/* A signal handler sees what is stored before this no later than what is stored after. */
#define op_signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define OP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#define OP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define OP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define OP_ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))

#define OP_KIB (1ULL << 10)
#define OP_MIB (1ULL << 20)
#define OP_GIB (1ULL << 30)
