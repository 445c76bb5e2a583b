// SPDX-License-Identifier: LGPL-2.1-or-later
/* Runs the programs of a CIE and an FDE up to an address. */
#include "libimage/cfi_record.h"

/* Compilers nest remembered states one deep. */
#define MAX_REMEMBERED 8

/* DW_CFA. The last three carry an operand in their low six bits. */
enum {
	NOP = 0x00,
	SET_LOC = 0x01,
	ADVANCE_LOC1 = 0x02,
	ADVANCE_LOC2 = 0x03,
	ADVANCE_LOC4 = 0x04,
	OFFSET_EXTENDED = 0x05,
	RESTORE_EXTENDED = 0x06,
	UNDEFINED = 0x07,
	SAME_VALUE = 0x08,
	REGISTER = 0x09,
	REMEMBER_STATE = 0x0a,
	RESTORE_STATE = 0x0b,
	DEF_CFA = 0x0c,
	DEF_CFA_REGISTER = 0x0d,
	DEF_CFA_OFFSET = 0x0e,
	DEF_CFA_EXPRESSION = 0x0f,
	EXPRESSION = 0x10,
	OFFSET_EXTENDED_SF = 0x11,
	DEF_CFA_SF = 0x12,
	DEF_CFA_OFFSET_SF = 0x13,
	VAL_OFFSET = 0x14,
	VAL_OFFSET_SF = 0x15,
	VAL_EXPRESSION = 0x16,
	AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
	AARCH64_NEGATE_RA_STATE = 0x2d,
	GNU_ARGS_SIZE = 0x2e,
	GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
	ADVANCE_LOC = 0x40,
	OFFSET = 0x80,
	RESTORE = 0xc0,
	OPERAND_MASK = 0x3f,
};

struct rules {
	struct cfi_rule cfa;
	struct cfi_rule registers[CFI_REGISTERS];
};

struct machine {
	const struct cfi_cie *cie;
	struct op_cursor code;
	uint64_t end_position; /* Of @code. */
	uint64_t location;
	uint64_t target;
	uint64_t next_location; /* Once it is past the target; until then 0. */
	struct rules now;
	struct rules initial;
	int32_t deepest_bytes;
	unsigned n_remembered;
	struct rules remembered[MAX_REMEMBERED];
};

static void move_to(struct machine *machine, uint64_t location)
{
	if (location > machine->target)
		machine->next_location = location;
	else
		machine->location = location;
}

static void advance(struct machine *machine, uint64_t delta)
{
	move_to(machine, machine->location + delta * machine->cie->code_factor);
}

static int32_t scale(struct machine *machine, uint64_t value, int64_t factor)
{
	int32_t product;

	if (__builtin_mul_overflow((int64_t)value, factor, &product))
		op_cursor_fail(&machine->code);
	return product;
}

static int32_t read_factored(struct machine *machine, bool is_signed)
{
	return scale(machine, op_cursor_leb128(&machine->code, is_signed),
		     machine->cie->data_factor);
}

/* A register that we do not follow is one whose value is never known. */
static uint8_t read_register(struct machine *machine)
{
	uint64_t number = op_cursor_uleb(&machine->code);

	return (uint8_t)OP_MIN(number, CFI_REGISTERS);
}

static void read_expression(struct machine *machine, enum cfi_rule_kind kind, struct cfi_rule *rule)
{
	uint64_t len = op_cursor_uleb(&machine->code);

	rule->kind = kind;
	rule->expression = op_cursor_bytes(&machine->code, len);
	rule->expression_bytes = (uint16_t)len;
	if (len > UINT16_MAX)
		op_cursor_fail(&machine->code);
}

static void define_cfa(struct machine *machine, uint8_t opcode)
{
	struct cfi_rule *cfa = &machine->now.cfa;

	if (opcode == DEF_CFA || opcode == DEF_CFA_SF || opcode == DEF_CFA_REGISTER) {
		cfa->kind = CFI_IS_REGISTER;
		cfa->number = read_register(machine);
	}
	if (opcode == DEF_CFA || opcode == DEF_CFA_OFFSET)
		cfa->offset = scale(machine, op_cursor_uleb(&machine->code), 1);
	else if (opcode == DEF_CFA_SF || opcode == DEF_CFA_OFFSET_SF)
		cfa->offset = read_factored(machine, true);
	else if (opcode == DEF_CFA_EXPRESSION)
		read_expression(machine, CFI_IS_EXPRESSION, cfa);

	if (cfa->kind == CFI_IS_REGISTER && cfa->number == machine->initial.cfa.number)
		machine->deepest_bytes = OP_MAX(machine->deepest_bytes, cfa->offset);
	else
		machine->deepest_bytes = INT32_MAX;
}

static void define_register(struct machine *machine, uint8_t opcode, uint8_t number)
{
	struct cfi_rule rule = { 0 };

	switch (opcode) {
	case OFFSET_EXTENDED:
	case OFFSET_EXTENDED_SF:
		rule.kind = CFI_AT_OFFSET;
		rule.offset = read_factored(machine, opcode == OFFSET_EXTENDED_SF);
		break;
	case GNU_NEGATIVE_OFFSET_EXTENDED:
		rule.kind = CFI_AT_OFFSET;
		rule.offset = scale(machine, (uint64_t)read_factored(machine, false), -1);
		break;
	case VAL_OFFSET:
	case VAL_OFFSET_SF:
		rule.kind = CFI_IS_OFFSET;
		rule.offset = read_factored(machine, opcode == VAL_OFFSET_SF);
		break;
	case REGISTER:
		rule.kind = CFI_IS_REGISTER;
		rule.number = read_register(machine);
		break;
	case EXPRESSION:
		read_expression(machine, CFI_AT_EXPRESSION, &rule);
		break;
	case VAL_EXPRESSION:
		read_expression(machine, CFI_IS_EXPRESSION, &rule);
		break;
	case UNDEFINED:
		rule.kind = CFI_UNDEFINED;
		break;
	case SAME_VALUE:
		break;
	case RESTORE_EXTENDED:
		if (number < CFI_REGISTERS)
			rule = machine->initial.registers[number];
		break;
	default:
		op_cursor_fail(&machine->code);
	}
	if (number < CFI_REGISTERS)
		machine->now.registers[number] = rule;
}

static void execute(struct machine *machine, uint8_t opcode)
{
	struct op_cursor *code = &machine->code;

	switch (opcode) {
	case NOP:
	case AARCH64_NEGATE_RA_STATE: /* A walk strips every return address, signed or not. */
	case AARCH64_NEGATE_RA_STATE_WITH_PC:
		break;
	case GNU_ARGS_SIZE:
		op_cursor_uleb(code);
		break;
	case SET_LOC:
		move_to(machine, cfi_read_pointer(code, machine->cie,
						  machine->end_position - op_cursor_left(code)));
		break;
	case ADVANCE_LOC1:
	case ADVANCE_LOC2:
	case ADVANCE_LOC4:
		advance(machine, op_cursor_uint(code, 1U << (opcode - ADVANCE_LOC1)));
		break;
	case REMEMBER_STATE:
		if (machine->n_remembered < MAX_REMEMBERED)
			machine->remembered[machine->n_remembered++] = machine->now;
		else
			op_cursor_fail(code);
		break;
	case RESTORE_STATE:
		if (machine->n_remembered)
			machine->now = machine->remembered[--machine->n_remembered];
		else
			op_cursor_fail(code);
		break;
	case DEF_CFA:
	case DEF_CFA_SF:
	case DEF_CFA_REGISTER:
	case DEF_CFA_OFFSET:
	case DEF_CFA_OFFSET_SF:
	case DEF_CFA_EXPRESSION:
		define_cfa(machine, opcode);
		break;
	default:
		define_register(machine, opcode, read_register(machine));
	}
}

static bool run(struct machine *machine, struct op_cursor code)
{
	machine->code = code;
	while (!machine->next_location && op_cursor_left(&machine->code)) {
		uint8_t opcode = op_cursor_u8(&machine->code);
		uint8_t operand = opcode & OPERAND_MASK;

		if (opcode >= RESTORE)
			define_register(machine, RESTORE_EXTENDED, operand);
		else if (opcode >= OFFSET)
			define_register(machine, OFFSET_EXTENDED, operand);
		else if (opcode >= ADVANCE_LOC)
			advance(machine, operand);
		else
			execute(machine, opcode);
	}
	return !machine->code.failed;
}

bool cfi_find_row(const struct cfi_cie *cie, const struct cfi_fde *fde, uint64_t address,
		  struct cfi_row *ret)
{
	/* Most of it is room for remembered states, which needs no clearing. */
	struct machine machine;

	memset(&machine, 0, offsetof(struct machine, remembered));
	machine.cie = cie;
	machine.location = fde->start;
	machine.target = address;
	machine.now.cfa.kind = CFI_UNDEFINED;
	if (!run(&machine, cie->program))
		return false;

	machine.initial = machine.now;
	machine.deepest_bytes = machine.now.cfa.offset;
	machine.end_position = fde->program_position + op_cursor_left(&fde->program);
	if (!run(&machine, fde->program))
		return false;

	ret->start = machine.location;
	ret->end = OP_MIN(machine.next_location - 1, fde->start + fde->size - 1) + 1;
	ret->cfa = machine.now.cfa;
	memcpy(ret->registers, machine.now.registers, sizeof(ret->registers));
	ret->deepest_bytes = machine.deepest_bytes;
	ret->return_register = cie->return_register;
	ret->is_signal_frame = cie->is_signal_frame;
	return true;
}
