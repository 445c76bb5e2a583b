// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/inlines.h"

#include <dwarf.h>
#include <stdlib.h>

#include "libutil/array.h"
#include "libutil/text.h"

#define MAX_NESTING 1024
#define MAX_REFERENCES 16

enum verdict {
	VERDICT_SKIP,
	VERDICT_DESCEND,
	VERDICT_NO_MEMORY,
};

struct visitor {
	/* @mark starts as the parent's, and what is left in it goes to the children. */
	enum verdict (*visit)(const struct visitor *visitor, Dwarf_Die *die, uint32_t *mark);
	struct inlines *inlines;
	struct inline_function *function;
	struct op_error *err;
};

static bool fail_damaged(struct op_error *err)
{
	return op_fail(err, OP_ERR_CORRUPT, "the description of a function is damaged");
}

/*
 * Visits what is below @parent, and leaves in @end the entry that closes its children, or NULL.
 * Going on from there reads each DIE once; dwarf_siblingof() would read the children again.
 */
static bool walk(const struct visitor *visitor, Dwarf_Die *parent, uint32_t parent_mark,
		 unsigned nesting, uint8_t **end)
{
	const uint8_t *const limit = visitor->inlines->unit->file->parts[DWARF_INFO].end;
	Dwarf_Die die, next = { 0 };
	int status = dwarf_child(parent, &die);

	while (!status && nesting < MAX_NESTING) {
		uint32_t mark = parent_mark;
		const enum verdict verdict = visitor->visit(visitor, &die, &mark);
		uint8_t *closed = NULL;

		if (verdict == VERDICT_NO_MEMORY)
			return op_fail_memory(visitor->err);
		if (verdict == VERDICT_DESCEND && !walk(visitor, &die, mark, nesting + 1, &closed))
			return false;
		if (closed && limit - closed > 1) {
			next = (Dwarf_Die){ .addr = closed + 1, .cu = die.cu };
			status = !closed[1];
		} else {
			status = dwarf_siblingof(&die, &next);
		}
		die = next;
	}
	*end = next.addr;
	return status > 0 || fail_damaged(visitor->err);
}

/* Most functions are in namespaces or at the top, and the rest of a unit is much larger. */
static enum verdict visit_for_functions(const struct visitor *visitor, Dwarf_Die *die,
					OP_UNUSED uint32_t *mark)
{
	struct inlines *inlines = visitor->inlines;
	const size_t before = inlines->index.count;
	const int tag = dwarf_tag(die);

	if (tag == DW_TAG_subprogram) {
		if (!op_reserve(inlines->functions, inlines->capacity, inlines->n_functions + 1) ||
		    !unit_add_ranges(inlines->unit, die, (uint32_t)inlines->n_functions,
				     &inlines->index))
			return VERDICT_NO_MEMORY;
		if (inlines->index.count > before)
			inlines->functions[inlines->n_functions++] =
				(struct inline_function){ .die = *die };
	}
	return inlines->depth == INLINES_DEEP || tag == DW_TAG_namespace || tag == DW_TAG_module
		       ? VERDICT_DESCEND
		       : VERDICT_SKIP;
}

static enum verdict visit_for_calls(const struct visitor *visitor, Dwarf_Die *die, uint32_t *mark)
{
	struct inline_function *function = visitor->function;

	switch (dwarf_tag(die)) {
	case DW_TAG_inlined_subroutine:
		if (!op_reserve(function->calls, function->capacity, function->n_calls + 1) ||
		    !unit_add_ranges(visitor->inlines->unit, die, (uint32_t)function->n_calls,
				     &function->index))
			return VERDICT_NO_MEMORY;
		function->calls[function->n_calls++] =
			(struct inlined_call){ .die = *die, .outer = *mark };
		*mark = (uint32_t)function->n_calls;
		return VERDICT_DESCEND;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return VERDICT_DESCEND;
	}
	return VERDICT_SKIP;
}

/* What was read before a failure is dropped, since a part of a tree would give wrong callers. */
static bool build_index(const struct visitor *visitor, Dwarf_Die top, struct spans *index)
{
	uint8_t *end;

	if (walk(visitor, &top, 0, 0, &end) && (spans_seal(index) || op_fail_memory(visitor->err)))
		return true;
	spans_release(index);
	return false;
}

void inlines_release(struct inlines *inlines)
{
	for (size_t i = 0; i < inlines->n_functions; i++) {
		free(inlines->functions[i].calls);
		spans_release(&inlines->functions[i].index);
	}
	free(inlines->functions);
	spans_release(&inlines->index);
	*inlines = (struct inlines){ .unit = inlines->unit, .depth = inlines->depth };
}

bool inlines_at(struct inlines *inlines, uint64_t address, struct inline_walk *ret,
		struct op_error *err)
{
	struct visitor visitor = { .visit = visit_for_functions, .inlines = inlines, .err = err };
	const struct span *span;

	*ret = (struct inline_walk){ 0 };
	/* GCC puts lambdas and nested functions inside the function that they are written in. */
	while (!(span = spans_lowest(&inlines->index, address)) && inlines->depth != INLINES_DEEP) {
		inlines_release(inlines);
		inlines->depth++;
		if (!build_index(&visitor, inlines->unit->root, &inlines->index))
			return false;
	}
	if (!span)
		return true;
	visitor.visit = visit_for_calls;
	visitor.function = &inlines->functions[span->value];
	if (!visitor.function->indexed) {
		visitor.function->indexed = true;
		if (!build_index(&visitor, visitor.function->die, &visitor.function->index))
			return false;
	}
	/* A call comes after those that it is within. */
	span = spans_highest(&visitor.function->index, address);
	*ret = (struct inline_walk){ visitor.function, span ? span->value + 1 : 0 };
	return true;
}

static bool follow(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute reference;

	if (!dwarf_attr(die, name, &reference))
		return false;
	/* libdw 0.188 would look for DWARF 5's references to a dwz file in this one. */
	if (reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8)
		reference.form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(&reference, die);
}

/* By C++, Rust, or gfortran for a module's procedure. */
static bool is_mangled(const char *name)
{
	return op_after_prefix(name, "_Z") || op_after_prefix(name, "_R") ||
	       (op_after_prefix(name, "__") && strstr(name, "_MOD_"));
}

/* In C, a linkage name is an alias for the linker's sake, such as glibc's __GI_ names. */
static const char *function_name(Dwarf_Die die)
{
	const char *plain = NULL;

	for (unsigned i = 0; i < MAX_REFERENCES; i++) {
		const char *linkage = dwarf_die_string(&die, DW_AT_linkage_name);

		linkage = linkage ? linkage : dwarf_die_string(&die, DW_AT_MIPS_linkage_name);
		if (linkage && is_mangled(linkage))
			return linkage;
		plain = plain ? plain : dwarf_die_string(&die, DW_AT_name);
		if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification))
			break;
	}
	return plain;
}

const struct inlined_call *inlines_next(struct inline_walk *walk)
{
	struct inlined_call *call;

	if (!walk->next)
		return NULL;
	call = &walk->function->calls[walk->next - 1];
	walk->next = call->outer;
	if (!call->described) {
		call->described = true;
		call->function = function_name(call->die);
		call->file = dwarf_die_number(&call->die, DW_AT_call_file);
		call->line = (uint32_t)dwarf_die_number(&call->die, DW_AT_call_line);
	}
	return call;
}
