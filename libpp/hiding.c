// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/hiding.h"

#include <string.h>

#include "libdb/calls.h"
#include "libpp/loader.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

void pp_hiding_release(struct pp_hiding *hiding)
{
	op_strings_release(&hiding->functions);
	op_strings_release(&hiding->only_functions);
	op_strings_release(&hiding->images);
	op_strings_release(&hiding->only_images);
}

unsigned pp_hiding_wants(const struct pp_hiding *hiding)
{
	if (hiding->functions.count || hiding->only_functions.count || hiding->builtins)
		return PP_WANT_CALLERS | PP_WANT_SYMBOLS;
	return hiding->images.count || hiding->only_images.count || hiding->depth ? PP_WANT_CALLERS
										  : 0;
}

/* "operator[]" and "[lua]" are names before they are patterns. */
static bool globs_have(const struct op_strings *globs, const char *text)
{
	for (size_t i = 0; i < globs->count; i++)
		if (op_matches(globs->items[i], text))
			return true;
	return false;
}

/* Where the parameters of a demangled name begin, or its end. */
static size_t find_parameters(const char *shown)
{
	const char *at = strrchr(shown, ')');

	for (size_t depth = 0; at && at > shown; at--) {
		depth += *at == ')';
		if (*at == '(' && !--depth)
			return at - shown;
	}
	return strlen(shown);
}

/* The name of a template function starts with its return type, which ends in a space. */
static const char *skip_return_type(const char *bare)
{
	const char *start = bare;
	int depth = 0;

	for (const char *at = bare; *at && strncmp(at, "operator", 8) != 0; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (*at == ' ' && !depth)
			start = at + 1;
	}
	return start;
}

bool pp_globs_have_function(const struct op_strings *globs, const char *name, const char *shown)
{
	OP_SCOPED(op_drop_memory) char *bare = NULL;

	if (globs_have(globs, name))
		return true;
	if (!globs->count || !strcmp(name, shown))
		return false;
	bare = strndup(shown, find_parameters(shown));
	return globs_have(globs, shown) || (bare && globs_have(globs, skip_return_type(bare)));
}

static bool globs_have_image(const struct op_strings *globs, const char *path)
{
	return globs_have(globs, path) || globs_have(globs, op_base_name(path));
}

bool pp_hiding_hides(const struct pp_hiding *hiding, const char *image_path, const char *name,
		     const char *shown)
{
	return globs_have_image(&hiding->images, image_path) ||
	       (hiding->only_images.count && !globs_have_image(&hiding->only_images, image_path)) ||
	       pp_globs_have_function(&hiding->functions, name, shown) ||
	       (hiding->only_functions.count &&
		!pp_globs_have_function(&hiding->only_functions, name, shown));
}

struct hider {
	struct pp_profile *profile;
	bool *hides_symbol, *hides_place;
	uint32_t *stand_ins; /* For each node: itself, or the nearest caller that is left. */
	uint32_t *depths;
	struct op_arena arena;
};

static void release_hider(struct hider *hider)
{
	op_arena_release(&hider->arena);
}

/* A place stays if its function does, or any that is inlined there. */
static void hide_places(struct hider *hider)
{
	struct pp_profile *profile = hider->profile;

	for (size_t i = 0; i < profile->n_symbols; i++) {
		struct pp_symbol *symbol = profile->symbols[i];

		hider->hides_symbol[i] =
			(profile->options.hiding.builtins && symbol->kind == PP_SYMBOL_NAMED &&
			 !symbol->file) ||
			pp_hiding_hides(&profile->options.hiding, symbol->image->record.path,
					symbol->name, pp_symbol_name(profile, symbol));
	}
	for (size_t i = 0; i < profile->n_places; i++) {
		struct pp_place *place = &profile->places[i];
		struct pp_frame *frames = &profile->frames[place->first_frame];
		uint16_t count = 0;

		for (size_t f = 0; f < place->n_frames; f++)
			if (!hider->hides_symbol[frames[f].symbol->index])
				frames[count++] = frames[f];
		hider->hides_place[i] = !count;
		place->n_frames = count ?: place->n_frames;
	}
}

static bool is_left(const struct hider *hider, uint32_t place, uint32_t caller)
{
	uint64_t depth = hider->profile->options.hiding.depth;

	return !hider->hides_place[place] && (!depth || hider->depths[caller] < depth);
}

static void hide_nodes(struct hider *hider)
{
	struct pp_profile *profile = hider->profile;

	hider->stand_ins[ODB_NODE_TRUNCATED] = ODB_NODE_TRUNCATED;
	for (size_t i = ODB_FIRST_NODE; i < profile->n_nodes; i++) {
		struct pp_node *node = &profile->nodes[i];

		node->parent = hider->stand_ins[node->parent];
		hider->stand_ins[i] = is_left(hider, node->place, node->parent) ? i : node->parent;
		hider->depths[i] = hider->depths[node->parent] + 1;
	}
}

/* False if nothing of the entry is left. A caller takes over a callee's time, but not its calls. */
static bool hide_entry(struct hider *hider, struct pp_entry *entry)
{
	struct pp_profile *profile = hider->profile;
	const struct pp_class *class = pp_entry_class(profile, entry);

	entry->caller = hider->stand_ins[entry->caller];
	if (is_left(hider, entry->place, entry->caller))
		return true;
	if (entry->caller < ODB_FIRST_NODE || !strcmp(class->metric.name, ODB_METRIC_CALLS))
		return false;
	for (size_t i = ODB_CALL_COUNT; class->is_traced && i < ODB_N_CALL_COLUMNS; i++)
		profile->values[entry->first_value + i] = 0;
	entry->place = profile->nodes[entry->caller].place;
	entry->caller = profile->nodes[entry->caller].parent;
	return true;
}

bool pp_hide_frames(struct pp_profile *profile, struct op_error *err)
{
	OP_SCOPED(release_hider) struct hider hider = { .profile = profile };
	uint64_t whole = profile->classes[0].totals[0];
	size_t n_kept = 0;

	hider.hides_symbol = op_arena_array(&hider.arena, profile->n_symbols, sizeof(bool));
	hider.hides_place = op_arena_array(&hider.arena, profile->n_places, sizeof(bool));
	hider.stand_ins = op_arena_array(&hider.arena, profile->n_nodes, sizeof(uint32_t));
	hider.depths = op_arena_array(&hider.arena, profile->n_nodes, sizeof(uint32_t));
	if (!hider.hides_symbol || !hider.hides_place || !hider.stand_ins || !hider.depths)
		return op_fail_memory(err);
	hide_places(&hider);
	hide_nodes(&hider);
	for (size_t i = 0; i < profile->n_entries; i++)
		if (hide_entry(&hider, &profile->entries[i]))
			profile->entries[n_kept++] = profile->entries[i];
	profile->n_entries = n_kept;
	profile->n_arcs = 0;
	if (!n_kept)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "every function is hidden; see their names with opreport -l");
	if (!pp_order_stacks(profile))
		return op_fail_memory(err);
	pp_add_up_classes(profile);
	if (profile->classes[0].totals[0] < whole &&
	    strcmp(profile->classes[0].metric.name, ODB_METRIC_CALLS) != 0)
		op_inform(profile->options.notices,
			  "%.3g%% of the profile is left out: it has no caller that is not hidden",
			  pp_percent(whole - profile->classes[0].totals[0], whole));
	return true;
}
