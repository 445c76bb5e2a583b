// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/flame_functions.h"

#include <string.h>

#include "libpp/format.h"
#include "libutil/array.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

const char *pp_code_kind_name(enum pp_code_kind kind)
{
	static const char *const names[PP_N_CODE_KINDS] = {
		[PP_CODE_GROUP] = "group",     [PP_CODE_USER] = "user",
		[PP_CODE_LIBRARY] = "library", [PP_CODE_KERNEL] = "kernel",
		[PP_CODE_JIT] = "jit",	       [PP_CODE_INTERPRETER] = "interpreter",
		[PP_CODE_OTHER] = "other",
	};

	return names[kind];
}

static enum pp_code_kind kind_of(const struct pp_side_functions *side,
				 const struct pp_symbol *symbol)
{
	const struct pp_image *image = symbol->image;

	if (image->is_kernel)
		return PP_CODE_KERNEL;
	if (pp_image_is_jit(image) || image->record.kind == ODB_IMAGE_ANONYMOUS)
		return PP_CODE_JIT;
	if (image->record.kind == ODB_IMAGE_NAMED)
		return *symbol->name == '[' && symbol->kind == PP_SYMBOL_NAMED && !symbol->file
			       ? PP_CODE_OTHER
			       : PP_CODE_INTERPRETER;
	if (image->record.kind == ODB_IMAGE_VDSO)
		return PP_CODE_LIBRARY;
	if (image->record.kind != ODB_IMAGE_FILE)
		return PP_CODE_OTHER;
	if (side->knows_programs)
		return side->is_program[image->index] ? PP_CODE_USER : PP_CODE_LIBRARY;
	return strstr(op_base_name(image->record.path), ".so") ? PP_CODE_LIBRARY : PP_CODE_USER;
}

static uint32_t add_function(struct pp_functions *functions, struct pp_function function)
{
	OP_SCOPED(op_buffer_release) struct op_buffer name = { 0 };

	pp_add_escaped(&name, function.name, 0);
	function.name = op_arena_text(&functions->arena, op_buffer_text(&name));
	if (name.failed || !function.name ||
	    !op_reserve(functions->items, functions->capacity, functions->count + 1))
		return 0;
	functions->items[functions->count] = function;
	return functions->count++;
}

static const char *image_name(const struct pp_functions *functions, const struct pp_image *image)
{
	return pp_image_name(image, functions->report->style.long_filenames);
}

uint32_t pp_function_of_symbol(struct pp_functions *functions, enum pp_side which,
			       struct pp_symbol *symbol)
{
	struct pp_side_functions *side = &functions->sides[which];
	struct pp_function function;

	if (side->symbol_twins[symbol->index]) {
		symbol = side->symbol_twins[symbol->index];
		side = &functions->sides[PP_SIDE_NEW];
	}
	if (side->of_symbol[symbol->index])
		return side->of_symbol[symbol->index];
	function = (struct pp_function){ symbol->kind == PP_SYMBOL_REST
						 ? image_name(functions, symbol->image)
						 : pp_symbol_name(side->profile, symbol),
					 kind_of(side, symbol), symbol->image, symbol };
	return side->of_symbol[symbol->index] = add_function(functions, function);
}

uint32_t pp_function_of_program(struct pp_functions *functions, enum pp_side which,
				const struct pp_image *image)
{
	struct pp_side_functions *side = &functions->sides[which];
	uint32_t *known;

	if (side->program_twins[image->index]) {
		image = side->program_twins[image->index];
		side = &functions->sides[PP_SIDE_NEW];
	}
	known = &side->of_program[image->index];
	if (!*known)
		*known = add_function(functions, (struct pp_function){ image_name(functions, image),
								       .image = image });
	return *known;
}

uint32_t pp_function_of_label(struct pp_functions *functions, const char *label)
{
	uint64_t hash = op_hash_text(0, label);
	uint32_t index = op_map_get(&functions->labels, hash);

	if (index)
		return index;
	index = add_function(functions, (struct pp_function){ .name = label });
	return index && op_map_add(&functions->labels, hash, index) ? index : 0;
}

static bool start_side(struct pp_side_functions *side, struct pp_profile *profile,
		       struct op_arena *arena)
{
	*side = (struct pp_side_functions){
		.profile = profile,
		.of_symbol = op_arena_array(arena, profile->n_symbols, sizeof(uint32_t)),
		.of_program = op_arena_array(arena, profile->n_images, sizeof(uint32_t)),
		.is_program = op_arena_array(arena, profile->n_images, sizeof(bool)),
		.symbol_twins = op_arena_array(arena, profile->n_symbols, sizeof(void *)),
		.program_twins = op_arena_array(arena, profile->n_images, sizeof(void *)),
	};
	if (!side->of_symbol || !side->of_program || !side->is_program || !side->symbol_twins ||
	    !side->program_twins)
		return false;
	for (size_t i = 0; i < profile->n_contexts; i++) {
		side->is_program[profile->contexts[i].program] = true;
		side->knows_programs |= profile->contexts[i].program != 0;
	}
	return true;
}

/* 0 for strangers. */
static unsigned likeness(const struct odb_image *a, const struct odb_image *b)
{
	if (strcmp(op_base_name(a->path), op_base_name(b->path)) != 0)
		return 0;
	return 1 + 2 * !strcmp(a->path, b->path) + op_id_equal(&a->binary.id, &b->binary.id);
}

/* Sets @is_taken for each of the new side's images that got a twin. */
static bool pair_programs_by_name(struct pp_functions *functions, bool *is_taken)
{
	struct pp_side_functions *old = &functions->sides[PP_SIDE_OLD];
	const struct pp_profile *now = functions->report->profile;
	OP_SCOPED(op_map_release) struct op_map by_name = { 0 };

	for (size_t i = 0; i < now->n_images; i++)
		if (!op_map_add(&by_name,
				op_hash_text(0, op_base_name(now->images[i]->record.path)),
				(uintptr_t)now->images[i]))
			return false;
	for (size_t i = 0; i < old->profile->n_images; i++) {
		const struct odb_image *record = &old->profile->images[i]->record;
		struct op_map_probe probe =
			op_map_probe(&by_name, op_hash_text(0, op_base_name(record->path)));
		const struct pp_image *image;
		unsigned best = 0;

		while ((image = op_map_next_pointer(&probe))) {
			if (likeness(record, &image->record) <= best)
				continue;
			best = likeness(record, &image->record);
			old->program_twins[i] = image;
		}
		if (best)
			is_taken[old->program_twins[i]->index] = true;
	}
	return true;
}

/* Programs of different names are twins if functions of their own are. */
static void take_twins(struct pp_side_functions *old, const struct pp_row *row, bool *is_taken)
{
	const struct pp_image *program = row->application, *twin = row->twin->application;
	struct pp_symbol **symbol = &old->symbol_twins[row->at.symbol->index];

	*symbol = *symbol ?: row->twin->at.symbol;
	if (row->at.symbol->image != program || row->twin->at.symbol->image != twin ||
	    old->program_twins[program->index] || is_taken[twin->index])
		return;
	old->program_twins[program->index] = twin;
	is_taken[twin->index] = true;
}

/* A listing does the pairing, so that the graph agrees with the text about which is which. */
static bool pair_sides(struct pp_functions *functions, struct op_error *err)
{
	const struct pp_report *report = functions->report;
	bool *is_taken = op_arena_array(&functions->arena, report->profile->n_images, sizeof(bool));
	const struct pp_rows *rows;

	/* Either view has a row for every caller; the first is cheaper. */
	if (pp_profile_shape(report->profile) == ODB_SHAPE_STACKS &&
	    pp_profile_shape(report->old) == ODB_SHAPE_STACKS)
		functions->view.inclusive = true;
	else
		functions->view.layout = PP_LAYOUT_CALLGRAPH;
	if (!pp_listing_create(report->profile, report->old, &functions->view,
			       &functions->comparison, err))
		return false;
	if (!is_taken ||
	    !start_side(&functions->sides[PP_SIDE_OLD], report->old, &functions->arena) ||
	    !pair_programs_by_name(functions, is_taken))
		return op_fail_memory(err);
	rows = &functions->comparison->old->all;
	for (size_t i = 0; i < rows->count; i++)
		if (rows->items[i]->twin)
			take_twins(&functions->sides[PP_SIDE_OLD], rows->items[i], is_taken);
	return true;
}

bool pp_functions_start(struct pp_functions *functions, const struct pp_report *report,
			struct op_error *err)
{
	functions->report = report;
	add_function(functions, (struct pp_function){ .name = "all" });
	if (!functions->count ||
	    !start_side(&functions->sides[PP_SIDE_NEW], report->profile, &functions->arena))
		return op_fail_memory(err);
	return !report->old || pair_sides(functions, err);
}

void pp_functions_release(struct pp_functions *functions)
{
	free(functions->items);
	pp_listing_destroy(functions->comparison);
	op_map_release(&functions->labels);
	op_arena_release(&functions->arena);
}
