// SPDX-License-Identifier: GPL-2.0-or-later
/* A line for each stack, as flame graph tools read it. A differential has two numbers: old, new. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "libpp/format.h"
#include "libpp/render.h"
#include "libutil/array.h"
#include "libutil/map.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define RESERVED ';'

/* Lines go by their text, so frames that read alike share a branch, also between the two sides. */
struct branch {
	uint32_t parent;
	uint32_t label;
	double counts[2];
};

struct folder {
	const struct pp_report *report;
	const char **labels;
	size_t n_labels, labels_capacity;
	struct op_map label_index;
	struct branch *branches; /* [0] is the root. */
	size_t n_branches, branches_capacity;
	struct op_map branch_index;
	struct op_buffer text;
	struct op_arena arena;
};

/* What one profile adds. */
struct side {
	struct pp_profile *profile;
	size_t column;
	struct pp_stacks stacks;
	uint32_t *labels;   /* By symbol; 0 before it is used. */
	uint32_t *branches; /* By node. */
};

static void release_folder(struct folder *folder)
{
	free(folder->labels);
	free(folder->branches);
	op_map_release(&folder->label_index);
	op_map_release(&folder->branch_index);
	op_buffer_release(&folder->text);
	op_arena_release(&folder->arena);
}

static void release_side(struct side *side)
{
	pp_stacks_release(&side->stacks);
	free(side->labels);
	free(side->branches);
}

/* Takes the folder's text. Labels and branches count from 1; 0 is for want of memory. */
static uint32_t take_label(struct folder *folder)
{
	const char *text = op_buffer_text(&folder->text);
	uint64_t hash = op_hash_text(0, text);
	struct op_map_probe probe = op_map_probe(&folder->label_index, hash);

	folder->text.len = 0;
	for (uintptr_t found; (found = op_map_next(&probe));)
		if (!strcmp(folder->labels[found - 1], text))
			return found;
	text = folder->text.failed ? NULL : op_arena_text(&folder->arena, text);
	if (!text || !op_reserve(folder->labels, folder->labels_capacity, folder->n_labels + 1) ||
	    !op_map_add(&folder->label_index, hash, folder->n_labels + 1))
		return 0;
	folder->labels[folder->n_labels++] = text;
	return folder->n_labels;
}

static uint32_t branch_of(struct folder *folder, uint32_t parent, uint32_t label)
{
	uint64_t key = (uint64_t)parent << 32 | label;
	uint32_t found = op_map_get(&folder->branch_index, key);

	if (found || !label)
		return found;
	if (!op_reserve(folder->branches, folder->branches_capacity, folder->n_branches + 1) ||
	    !op_map_add(&folder->branch_index, key, folder->n_branches))
		return 0;
	folder->branches[folder->n_branches] = (struct branch){ parent, .label = label };
	return folder->n_branches++;
}

static uint32_t frame_label(struct folder *folder, struct side *side, struct pp_symbol *symbol)
{
	bool long_filenames = folder->report->style.long_filenames;
	struct op_buffer *text = &folder->text;

	if (side->labels[symbol->index])
		return side->labels[symbol->index];
	pp_add_escaped(text,
		       side->profile->options.wants & PP_WANT_SYMBOLS
			       ? pp_symbol_name(side->profile, symbol)
			       : pp_image_name(symbol->image, long_filenames),
		       RESERVED);
	if (symbol->kind == PP_SYMBOL_NAMED && symbol->file) {
		op_buffer_add_text(text, " (");
		pp_add_escaped(text, long_filenames ? symbol->file : op_base_name(symbol->file),
			       RESERVED);
		op_buffer_printf(text, ":%" PRIu32 ")", symbol->line);
	}
	if (symbol->image->is_kernel)
		op_buffer_add_text(text, "_[k]");
	return side->labels[symbol->index] = take_label(folder);
}

static uint32_t add_named_branch(struct folder *folder, uint32_t parent, const char *name)
{
	pp_add_escaped(&folder->text, name, RESERVED);
	return branch_of(folder, parent, take_label(folder));
}

/* The application, and after it the labels that were asked for. */
static uint32_t program_branch(struct folder *folder, const struct pp_symbol *program,
			       const struct pp_class *class)
{
	uint32_t branch = add_named_branch(
		folder, 0, pp_image_name(program->image, folder->report->style.long_filenames));

	if (branch && *class->labels.cgroup)
		branch = add_named_branch(folder, branch, class->labels.cgroup);
	if (branch && *class->labels.comm)
		branch = add_named_branch(folder, branch, class->labels.comm);
	return branch;
}

static bool add_class(struct folder *folder, struct side *side, size_t index)
{
	const struct pp_profile *profile = side->profile;
	const struct pp_class *class = &profile->classes[index];

	for (size_t i = 1; i < side->stacks.n_nodes; i++) {
		const struct pp_stack_node *node = &side->stacks.nodes[i];
		struct pp_symbol *symbol = profile->symbols[node->symbol];
		size_t at = i * profile->n_classes + index;
		uint32_t *branch = &side->branches[i];

		if (!side->stacks.total[at])
			continue;
		*branch = node->parent ? branch_of(folder, side->branches[node->parent],
						   frame_label(folder, side, symbol))
				       : program_branch(folder, symbol, class);
		if (!*branch)
			return false;
		folder->branches[*branch].counts[side->column] +=
			(double)side->stacks.self[at] / class->period;
	}
	return true;
}

static bool add_side(struct folder *folder, struct pp_profile *profile, size_t column,
		     struct op_error *err)
{
	OP_SCOPED(release_side) struct side side = { .profile = profile, .column = column };
	const struct pp_stack_options options = { .filter = &folder->report->view->filter };
	const struct odb_metric *first = &pp_profile_stack_class(folder->report->profile)->metric;

	if (!pp_stacks_build(&side.stacks, profile, &options, err))
		return false;
	side.labels = calloc(profile->n_symbols, sizeof(*side.labels));
	side.branches = calloc(side.stacks.n_nodes, sizeof(*side.branches));
	if (!side.labels || !side.branches)
		return op_fail_memory(err);
	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct odb_metric *metric = &profile->classes[c].metric;
		bool is_first =
			!strcasecmp(metric->name, first->name) &&
			(!(profile->axes & (PP_AXIS_EVENT | PP_AXIS_UNIT_MASK)) ||
			 (metric->count == first->count && metric->unit_mask == first->unit_mask));

		if (is_first && !add_class(folder, &side, c))
			return op_fail_memory(err);
	}
	return true;
}

static int compare_branches(const void *left, const void *right, void *context)
{
	const struct folder *folder = context;
	const struct branch *a = &folder->branches[*(const uint32_t *)left];
	const struct branch *b = &folder->branches[*(const uint32_t *)right];

	return strcmp(folder->labels[a->label - 1], folder->labels[b->label - 1]);
}

/* The children of branch i are order[starts[i]] up to order[starts[i + 1]], sorted by name. */
static void sort_branches(struct folder *folder, uint32_t *starts, uint32_t *order)
{
	for (size_t i = 1; i < folder->n_branches; i++)
		starts[folder->branches[i].parent + 2]++;
	for (size_t i = 2; i < folder->n_branches + 2; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 1; i < folder->n_branches; i++)
		order[starts[folder->branches[i].parent + 1]++] = i;
	for (size_t i = 0; i < folder->n_branches; i++)
		if (starts[i + 1] - starts[i] > 1)
			qsort_r(&order[starts[i]], starts[i + 1] - starts[i], sizeof(*order),
				compare_branches, folder);
}

/* What rounding takes from one line goes to the next, so that the total is the text report's. */
static void write_line(struct folder *folder, const struct branch *branch, double *owed, FILE *out)
{
	uint64_t counts[2];

	for (size_t i = 0; i < 2; i++) {
		owed[i] += branch->counts[i];
		counts[i] = branch->counts[i] > 0 ? (uint64_t)OP_MIN(owed[i] + 0.5, 0x1p63) : 0;
		owed[i] -= (double)counts[i];
	}
	if (!counts[0] && !counts[1])
		return;
	fwrite(folder->text.bytes, 1, folder->text.len, out);
	if (folder->report->old)
		fprintf(out, " %" PRIu64, counts[0]);
	fprintf(out, " %" PRIu64 "\n", counts[1]);
}

struct level {
	uint32_t next;
	uint32_t end;
	size_t text_len;
};

static bool write_lines(struct folder *folder, FILE *out)
{
	OP_SCOPED(op_drop_memory)
	uint32_t *starts = calloc(folder->n_branches + 2, sizeof(*starts));
	OP_SCOPED(op_drop_memory) uint32_t *order = calloc(folder->n_branches, sizeof(*order));
	OP_SCOPED(op_drop_memory) struct level *path = NULL;
	size_t depth = 0, capacity = 0;
	double owed[2] = { 0 };

	if (!starts || !order || !op_reserve(path, capacity, 1))
		return false;
	sort_branches(folder, starts, order);
	path[depth++] = (struct level){ starts[0], starts[1], 0 };
	while (depth) {
		struct level *level = &path[depth - 1];
		uint32_t at;

		if (level->next == level->end) {
			depth--;
			continue;
		}
		at = order[level->next++];
		folder->text.len = level->text_len;
		op_buffer_add_text(&folder->text, depth > 1 ? ";" : "");
		op_buffer_add_text(&folder->text, folder->labels[folder->branches[at].label - 1]);
		if (folder->text.failed || !op_reserve(path, capacity, depth + 1))
			return false;
		write_line(folder, &folder->branches[at], owed, out);
		path[depth++] = (struct level){ starts[at], starts[at + 1], folder->text.len };
	}
	return true;
}

bool pp_write_folded(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_folder) struct folder folder = { .report = report };
	struct pp_profile *profile = report->profile;

	if (!pp_profile_need_stacks(profile, "a flame graph", err))
		op_warn(profile->options.notices, "%s", err->text);
	if (profile->axes & (PP_AXIS_EVENT | PP_AXIS_UNIT_MASK))
		op_inform(profile->options.notices,
			  "folded stacks have room for one event, here %s; choose with event:",
			  pp_profile_stack_class(profile)->metric.name);
	if (report->old && !pp_check_comparable(profile, report->old, err))
		return false;
	if (!op_reserve(folder.branches, folder.branches_capacity, 1))
		return op_fail_memory(err);
	folder.branches[folder.n_branches++] = (struct branch){ 0 };
	if ((report->old && !add_side(&folder, report->old, 0, err)) ||
	    !add_side(&folder, profile, 1, err))
		return false;
	op_map_release(&folder.branch_index);
	return write_lines(&folder, out) || op_fail_memory(err);
}
