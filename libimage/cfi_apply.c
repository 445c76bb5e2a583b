// SPDX-License-Identifier: LGPL-2.1-or-later
/* Applies a row of rules to a thread's state, and evaluates the DWARF expressions among them. */
#include "libimage/cfi.h"

#define MAX_DEPTH 32
#define MAX_STEPS 256 /* Expressions can loop. */

/* DW_OP, as far as call frame information may use it. */
enum {
	DEREF = 0x06,
	CONST1U = 0x08, /* Then signed and unsigned in turn, of 1, 2, 4 and 8 bytes. */
	CONST8S = 0x0f,
	CONSTU = 0x10,
	CONSTS = 0x11,
	DUP = 0x12,
	DROP = 0x13,
	OVER = 0x14,
	PICK = 0x15,
	SWAP = 0x16,
	ROT = 0x17,
	ABS = 0x19,
	AND = 0x1a,
	DIV = 0x1b,
	MINUS = 0x1c,
	MOD = 0x1d,
	MUL = 0x1e,
	NEG = 0x1f,
	NOT = 0x20,
	OR = 0x21,
	PLUS = 0x22,
	PLUS_UCONST = 0x23,
	SHL = 0x24,
	SHR = 0x25,
	SHRA = 0x26,
	XOR = 0x27,
	BRA = 0x28,
	EQ = 0x29,
	GE = 0x2a,
	GT = 0x2b,
	LE = 0x2c,
	LT = 0x2d,
	NE = 0x2e,
	SKIP = 0x2f,
	LIT0 = 0x30,
	LIT31 = 0x4f,
	BREG0 = 0x70,
	BREG31 = 0x8f,
	BREGX = 0x92,
	DEREF_SIZE = 0x94,
	NOP = 0x96,
};

/* Any fault fails @code, which also ends the run. */
struct evaluation {
	struct op_cursor code;
	const uint8_t *code_start;
	const struct cfi_registers *registers;
	const struct cfi_memory *memory;
	unsigned depth;
	uint64_t stack[MAX_DEPTH];
};

static uint64_t fault(struct evaluation *state)
{
	op_cursor_fail(&state->code);
	return 0;
}

static int64_t sign_extend(uint64_t value, unsigned bytes)
{
	unsigned spare_bits = 64 - 8 * bytes;

	return (int64_t)(value << spare_bits) >> spare_bits;
}

static uint64_t wrap(const struct cfi_memory *memory, uint64_t value)
{
	return memory->word_bytes == 4 ? (uint32_t)value : value;
}

static void push(struct evaluation *state, uint64_t value)
{
	if (state->depth < MAX_DEPTH)
		state->stack[state->depth++] = wrap(state->memory, value);
	else
		fault(state);
}

static uint64_t peek(struct evaluation *state, unsigned index)
{
	return index < state->depth ? state->stack[state->depth - 1 - index] : fault(state);
}

static uint64_t pop(struct evaluation *state)
{
	return state->depth ? state->stack[--state->depth] : fault(state);
}

/* Moves the top of the stack down under the @count - 1 values below it. */
static void sink(struct evaluation *state, unsigned count)
{
	if (state->depth < count) {
		fault(state);
		return;
	}

	uint64_t *values = &state->stack[state->depth - count];
	uint64_t top = values[count - 1];

	memmove(values + 1, values, (count - 1) * sizeof(*values));
	values[0] = top;
}

static void jump(struct evaluation *state, bool taken)
{
	int16_t distance = (int16_t)op_cursor_u16(&state->code);

	if (!taken)
		return;
	if (distance < state->code_start - state->code.at ||
	    distance > state->code.end - state->code.at || state->code.failed)
		fault(state);
	else
		state->code.at += distance;
}

static uint64_t load(struct evaluation *state, unsigned bytes)
{
	uint64_t value;

	if (!bytes || bytes > sizeof(value) || !cfi_load(state->memory, pop(state), &value))
		return fault(state);
	return value & (UINT64_MAX >> (64 - 8 * bytes));
}

static uint64_t from_register(struct evaluation *state, uint64_t number)
{
	uint64_t value;

	if (!cfi_register(state->registers, number, &value))
		return fault(state);
	return value + (uint64_t)op_cursor_sleb(&state->code);
}

static uint64_t combine(struct evaluation *state, uint8_t opcode)
{
	uint64_t b = pop(state), a = pop(state);
	int64_t signed_a = sign_extend(a, state->memory->word_bytes);
	int64_t signed_b = sign_extend(b, state->memory->word_bytes);

	switch (opcode) {
	case AND:
		return a & b;
	case OR:
		return a | b;
	case XOR:
		return a ^ b;
	case PLUS:
		return a + b;
	case MINUS:
		return a - b;
	case MUL:
		return a * b;
	case DIV:
		if (signed_b == -1)
			return -a;
		return signed_b ? (uint64_t)(signed_a / signed_b) : fault(state);
	case MOD:
		return b ? a % b : fault(state);
	case SHL:
		return b < 64 ? a << b : 0;
	case SHR:
		return b < 64 ? a >> b : 0;
	case SHRA:
		return (uint64_t)(signed_a >> OP_MIN(b, 63));
	case EQ:
		return a == b;
	case NE:
		return a != b;
	case GE:
		return signed_a >= signed_b;
	case GT:
		return signed_a > signed_b;
	case LE:
		return signed_a <= signed_b;
	case LT:
		return signed_a < signed_b;
	default:
		return fault(state);
	}
}

/* The operations that leave one new value. */
static uint64_t compute(struct evaluation *state, uint8_t opcode)
{
	unsigned bytes;
	uint64_t value;

	switch (opcode) {
	case LIT0 ... LIT31:
		return opcode - LIT0;
	case CONST1U ... CONST8S:
		bytes = 1U << (opcode - CONST1U) / 2;
		value = op_cursor_uint(&state->code, bytes);
		return opcode & 1 ? (uint64_t)sign_extend(value, bytes) : value;
	case CONSTU:
	case CONSTS:
		return op_cursor_leb128(&state->code, opcode == CONSTS);
	case BREG0 ... BREG31:
		return from_register(state, opcode - BREG0);
	case BREGX:
		return from_register(state, op_cursor_uleb(&state->code));
	case DEREF:
		return load(state, state->memory->word_bytes);
	case DEREF_SIZE:
		return load(state, op_cursor_u8(&state->code));
	case DUP:
	case OVER:
		return peek(state, opcode == OVER);
	case PICK:
		return peek(state, op_cursor_u8(&state->code));
	case ABS:
		value = pop(state);
		return sign_extend(value, state->memory->word_bytes) < 0 ? -value : value;
	case NEG:
		return -pop(state);
	case NOT:
		return ~pop(state);
	case PLUS_UCONST:
		value = pop(state);
		return value + op_cursor_uleb(&state->code);
	default:
		return combine(state, opcode);
	}
}

bool cfi_evaluate(const struct cfi_rule *rule, const struct cfi_registers *registers,
		  const struct cfi_memory *memory, const uint64_t *cfa, uint64_t *ret)
{
	struct evaluation state = {
		.code = op_cursor_over(rule->expression, rule->expression_bytes),
		.code_start = rule->expression,
		.registers = registers,
		.memory = memory,
	};

	if (cfa)
		push(&state, *cfa);
	for (unsigned steps = 0; op_cursor_left(&state.code); steps++) {
		uint8_t opcode = op_cursor_u8(&state.code);

		if (steps == MAX_STEPS)
			return false;
		if (opcode == DROP)
			pop(&state);
		else if (opcode == SWAP || opcode == ROT)
			sink(&state, opcode == SWAP ? 2 : 3);
		else if (opcode == SKIP || opcode == BRA)
			jump(&state, opcode == SKIP || pop(&state));
		else if (opcode != NOP)
			push(&state, compute(&state, opcode));
	}
	*ret = pop(&state);
	return !state.code.failed;
}

/* @cfa is NULL for the rule of the CFA itself. */
static bool apply_rule(const struct cfi_rule *rule, const struct cfi_registers *registers,
		       const struct cfi_memory *memory, const uint64_t *cfa, uint64_t *ret)
{
	uint64_t base;

	if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION) {
		if (!cfi_evaluate(rule, registers, memory, cfa, ret))
			return false;
		return rule->kind == CFI_IS_EXPRESSION || cfi_load(memory, *ret, ret);
	}
	if (cfa && (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_IS_OFFSET))
		base = *cfa;
	else if (rule->kind != CFI_IS_REGISTER || !cfi_register(registers, rule->number, &base))
		return false;
	*ret = wrap(memory, base + (uint64_t)rule->offset);
	return rule->kind != CFI_AT_OFFSET || cfi_load(memory, *ret, ret);
}

/* Whether @rule has outlived an epilogue that put its register back. */
static bool is_restored(const struct cfi_row *row, const struct cfi_rule *rule,
			const struct cfi_registers *registers, const struct cfi_memory *memory,
			unsigned sp, uint64_t cfa)
{
	uint64_t slot;

	if (rule->kind == CFI_AT_OFFSET)
		return cfa + (uint64_t)rule->offset < registers->values[sp] &&
		       cfi_was_popped(row, rule->offset);
	/* In a realigned frame gcc reckons from the frame pointer, even after popping that. */
	return rule->kind == CFI_AT_EXPRESSION && !row->is_signal_frame &&
	       cfi_evaluate(rule, registers, memory, &cfa, &slot) &&
	       (slot < registers->values[sp] || slot >= cfa);
}

bool cfi_apply_row(const struct cfi_row *row, const struct cfi_registers *registers,
		   const struct cfi_memory *memory, unsigned sp, struct cfi_registers *ret)
{
	uint64_t cfa;

	if (!apply_rule(&row->cfa, registers, memory, NULL, &cfa))
		return false;
	*ret = *registers;
	cfi_set_register(ret, sp, cfa);
	for (unsigned i = 0; i < CFI_REGISTERS; i++) {
		const struct cfi_rule *rule = &row->registers[i];
		uint64_t value;

		if (rule->kind == CFI_SAME || (i != row->return_register &&
					       is_restored(row, rule, registers, memory, sp, cfa)))
			continue;
		if (apply_rule(rule, registers, memory, &cfa, &value))
			cfi_set_register(ret, i, value);
		else
			ret->known &= ~(1U << i);
	}
	return true;
}
