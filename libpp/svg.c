// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A flame graph as one picture, with the root on top. It is complete without its script, which adds
 * zoom and search. Each frame is an <svg> of its own, because that clips its name.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libpp/flame.h"
#include "libpp/format.h"
#include "libutil/array.h"
#include "libutil/escape.h"
#include "libutil/scoped.h"
#include "viewer/assets.h"

#define WIDTH 1200
#define MARGIN 16
#define LINE_HEIGHT 20
#define ROW_HEIGHT 18
#define LEGEND_STEP 104
#define FOOT_HEIGHT 16
#define MIN_NAMED_WIDTH 20
/* Frames are left out from a tenth of a pixel down, and further if browsers would get too many. */
#define MIN_SHARE (0.1 / WIDTH)
#define MAX_FRAMES 20000
#define N_SHADES 4
#define MAX_WARNINGS 5
/* What fits in a line of the heading, in the widest of the usual fonts. */
#define TITLE_CHARACTERS 110
#define LINE_CHARACTERS 170

/* @x and @width are shares of the root's width. */
struct frame {
	uint32_t node;
	uint32_t depth;
	double x;
	double width;
};

struct picture {
	struct pp_flame flame;
	const struct pp_class *classes; /* Of each side. */
	size_t n_sides;
	uint64_t *totals[PP_N_SIDES];
	struct frame *frames; /* Row by row. */
	size_t n_frames, frames_capacity;
	double min_share;
	bool has_gaps; /* Some frame is below that. */
	struct op_buffer text;
	struct op_buffer scratch;
};

static void release_picture(struct picture *picture)
{
	pp_flame_release(&picture->flame);
	for (size_t side = 0; side < PP_N_SIDES; side++)
		free(picture->totals[side]);
	free(picture->frames);
	op_buffer_release(&picture->text);
	op_buffer_release(&picture->scratch);
}

static double percent_of(const struct picture *picture, enum pp_side side, uint32_t node)
{
	return pp_percent(picture->totals[side][node], picture->classes[side].totals[0]);
}

/* In a differential both sides count, so that code that is gone can be seen too. */
static double size_of(const struct picture *picture, uint32_t node)
{
	return percent_of(picture, PP_SIDE_NEW, node) +
	       (picture->n_sides > 1 ? percent_of(picture, PP_SIDE_OLD, node) : 0);
}

static int compare_frames(const void *left, const void *right, void *context)
{
	const struct frame *a = left, *b = right;

	return OP_COMPARE(b->width, a->width) ?: strcmp(pp_flame_function(context, a->node)->name,
							pp_flame_function(context, b->node)->name) ?:
		       OP_COMPARE(a->node, b->node);
}

static bool add_children(struct picture *picture, struct frame parent)
{
	const struct pp_flame_node *nodes = picture->flame.nodes;
	size_t first = picture->n_frames;
	double sum = 0, x = parent.x;

	for (uint32_t i = parent.node + 1; i < nodes[parent.node].end; i = nodes[i].end)
		sum += size_of(picture, i);
	/* Maxima do not add up, and have to share their parent's width. */
	sum = OP_MAX(sum, size_of(picture, parent.node));
	for (uint32_t i = parent.node + 1; sum > 0 && i < nodes[parent.node].end;
	     i = nodes[i].end) {
		double width = parent.width * size_of(picture, i) / sum;

		picture->has_gaps |= width > 0 && width < picture->min_share;
		if (width < picture->min_share)
			continue;
		if (!op_reserve(picture->frames, picture->frames_capacity, picture->n_frames + 1))
			return false;
		picture->frames[picture->n_frames++] =
			(struct frame){ i, parent.depth + 1, 0, width };
	}
	qsort_r(&picture->frames[first], picture->n_frames - first, sizeof(*picture->frames),
		compare_frames, &picture->flame);
	for (size_t i = first; i < picture->n_frames; x += picture->frames[i++].width)
		picture->frames[i].x = x;
	return true;
}

static bool lay_out(struct picture *picture)
{
	picture->min_share = OP_MAX(picture->flame.report->view->threshold / 100, MIN_SHARE);
	if (!op_reserve(picture->frames, picture->frames_capacity, 1))
		return false;
	picture->frames[0] = (struct frame){ .width = 1 };
	for (;; picture->min_share *= 1.5) {
		picture->n_frames = 1;
		for (size_t i = 0; i < picture->n_frames; i++)
			if (!add_children(picture, picture->frames[i]))
				return false;
		/* Beyond a percent, it is depth that makes them many. */
		if (picture->n_frames <= MAX_FRAMES || picture->min_share > 0.01)
			return true;
	}
}

/* Moves the scratch text into the picture. */
static void take_scratch(struct picture *picture)
{
	op_add_xml(&picture->text, op_buffer_text(&picture->scratch));
	picture->text.failed |= picture->scratch.failed;
	picture->scratch.len = 0;
}

static void add_value(struct picture *picture, enum pp_side side, uint32_t node)
{
	const struct pp_class *class = &picture->classes[side];
	const char *unit = class->is_sampled ? "samples" : class->metric.columns[0].unit;

	op_buffer_printf(&picture->scratch, "%" PRIu64 "%s%s",
			 pp_class_count(class, picture->totals[side][node]),
			 strcmp(unit, "count") != 0 ? " " : "",
			 strcmp(unit, "count") != 0 ? unit : "");
}

static void add_figures(struct picture *picture, uint32_t node)
{
	for (size_t side = picture->n_sides; side--;) {
		add_value(picture, side, node);
		op_buffer_printf(&picture->scratch, ", %.2f%%%s", percent_of(picture, side, node),
				 side ? " \u2192 " : "");
	}
}

/* viewer/measure.js has the same steps. */
static void add_change_class(struct picture *picture, uint32_t node)
{
	struct pp_cell now = { picture->totals[PP_SIDE_NEW][node],
			       .whole = picture->classes[PP_SIDE_NEW].totals[0] };
	struct pp_cell old = { picture->totals[PP_SIDE_OLD][node],
			       .whole = picture->classes[PP_SIDE_OLD].totals[0] };
	struct pp_change change = pp_listing_change(picture->flame.functions.comparison,
						    &(struct pp_figures){ &now, &old }, 0);
	double ratio = fabs(change.points) / OP_MAX(pp_cell_percent(&now), pp_cell_percent(&old));

	if (change.is_noise || !(ratio >= 0.005))
		op_buffer_add_text(&picture->text, "same");
	else
		op_buffer_printf(&picture->text, "%s%d", change.points > 0 ? "more" : "less",
				 1 + (ratio >= 0.1) + (ratio >= 0.3) + (ratio >= 0.6));
}

static void add_frame(struct picture *picture, const struct frame *frame)
{
	const struct pp_function *function = pp_flame_function(&picture->flame, frame->node);
	const struct pp_symbol *symbol = function->symbol;
	struct op_buffer *text = &picture->text;

	op_buffer_printf(
		text, "<svg x=\"%.5f%%\" y=\"%" PRIu32 "\" width=\"%.5f%%\" height=\"%d\" class=\"",
		100 * frame->x, frame->depth * ROW_HEIGHT, 100 * frame->width, ROW_HEIGHT);
	if (picture->n_sides > 1)
		add_change_class(picture, frame->node);
	else
		op_buffer_printf(text, "%s shade%" PRIu64, pp_code_kind_name(function->kind),
				 op_hash_text(0, function->name) % N_SHADES);
	op_buffer_add_text(text, frame->width * WIDTH < MIN_NAMED_WIDTH ? " narrow\"><title>"
									: "\"><title>");
	op_buffer_printf(&picture->scratch, "%s (", function->name);
	add_figures(picture, frame->node);
	op_buffer_add_text(&picture->scratch, ")");
	if (symbol && symbol->kind == PP_SYMBOL_NAMED && symbol->file)
		op_buffer_printf(&picture->scratch, "\n%s:%" PRIu32, symbol->file, symbol->line);
	else if (symbol && symbol->kind != PP_SYMBOL_REST)
		op_buffer_printf(
			&picture->scratch, "\n%s",
			pp_image_name(symbol->image, picture->flame.report->style.long_filenames));
	take_scratch(picture);
	op_buffer_printf(
		text,
		"</title><rect width=\"100%%\" height=\"%d\" rx=\"2\"/><text x=\"4\" y=\"13\">",
		ROW_HEIGHT);
	op_add_xml(text, function->name);
	op_buffer_add_text(text, "</text></svg>\n");
}

/* Writes the scratch text as the next line of the heading. */
static void add_line(struct picture *picture, const char *class, int *y)
{
	*y += LINE_HEIGHT;
	op_buffer_printf(&picture->text, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, MARGIN,
			 *y);
	take_scratch(picture);
	op_buffer_add_text(&picture->text, "</text>\n");
}

/* Leaves its last line in the scratch text. Cutting it short would lose the remedy. */
static void add_warning(struct picture *picture, const char *text, int *y)
{
	struct op_buffer *line = &picture->scratch;

	op_buffer_add_text(line, "Warning:");
	for (size_t len; *text; text += len + (text[len] != '\0')) {
		len = strcspn(text, " ");
		if (line->len + len >= LINE_CHARACTERS)
			add_line(picture, "warning", y);
		op_buffer_printf(line, "%s%.*s", line->len ? " " : "", (int)len, text);
		pp_cut_text(line, LINE_CHARACTERS);
	}
}

static void add_swatch(struct picture *picture, const char *class, const char *label, int x, int y)
{
	op_buffer_printf(&picture->text,
			 "<g class=\"key %s\"><rect x=\"%d\" y=\"%d\" width=\"12\" height=\"12\" "
			 "rx=\"3\"/><text x=\"%d\" y=\"%d\">%s</text></g>\n",
			 class, x, y - 10, x + 18, y, label);
}

static void add_legend(struct picture *picture, int y)
{
	static const char *const labels[PP_N_CODE_KINDS] = {
		[PP_CODE_USER] = "User",
		[PP_CODE_LIBRARY] = "Library",
		[PP_CODE_KERNEL] = "Kernel",
		[PP_CODE_JIT] = "JIT",
		[PP_CODE_INTERPRETER] = "Interpreter",
	};
	bool is_seen[PP_N_CODE_KINDS] = { 0 };
	int count = 0;

	if (picture->n_sides > 1) {
		add_swatch(picture, "more3", "Grew", MARGIN, y);
		add_swatch(picture, "less3", "Shrank", MARGIN + LEGEND_STEP, y);
		add_swatch(picture, "same", "The same, or within noise", MARGIN + 2 * LEGEND_STEP,
			   y);
		return;
	}
	for (size_t i = 0; i < picture->n_frames; i++)
		is_seen[pp_flame_function(&picture->flame, picture->frames[i].node)->kind] = true;
	for (enum pp_code_kind kind = 0; kind < PP_N_CODE_KINDS; kind++)
		if (is_seen[kind] && labels[kind])
			add_swatch(picture, pp_code_kind_name(kind), labels[kind],
				   MARGIN + LEGEND_STEP * count++, y);
}

/* Returns its height. */
static int add_heading(struct picture *picture)
{
	const struct pp_report *report = picture->flame.report;
	const struct op_strings *warnings = report->warnings;
	const struct odb_metric *metric = &picture->classes[PP_SIDE_NEW].metric;
	struct op_buffer *line = &picture->scratch;
	int y = 10;

	pp_flame_add_title(line, &picture->flame);
	pp_cut_text(line, TITLE_CHARACTERS);
	add_line(picture, "title", &y);
	op_buffer_printf(line, "%s: ", metric->name);
	for (size_t side = picture->n_sides; side--;) {
		add_value(picture, side, 0);
		op_buffer_add_text(line, side ? " \u2192 " : ".");
	}
	if (report->view->layout == PP_LAYOUT_CALLERS_TREE)
		op_buffer_add_text(line, " Each function is above its callers.");
	if (report->old)
		op_buffer_add_text(line, " Widths are the mean of the old and the new share.");
	if (metric->columns[0].merge == ODB_MERGE_MAX)
		op_buffer_add_text(line, " These are maxima: widths compare only among siblings.");
	if (picture->has_gaps)
		op_buffer_printf(line, " Frames below %.2g%% are left out.",
				 100 * picture->min_share);
	add_line(picture, "summary", &y);
	for (size_t i = 0; warnings && i < OP_MIN(warnings->count, MAX_WARNINGS); i++) {
		add_warning(picture, warnings->items[i], &y);
		if (i + 1 == MAX_WARNINGS && warnings->count > MAX_WARNINGS)
			op_buffer_printf(line, " (and %zu more)", warnings->count - MAX_WARNINGS);
		add_line(picture, "warning", &y);
	}
	add_legend(picture, y + LINE_HEIGHT + 4);
	return y + 2 * LINE_HEIGHT;
}

static void write_picture(struct picture *picture, FILE *out)
{
	int top = add_heading(picture);
	size_t rows_height =
		(picture->frames[picture->n_frames - 1].depth + (size_t)1) * ROW_HEIGHT;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\">\n"
		"<style><![CDATA[\n%s]]></style>\n"
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		WIDTH, top + rows_height + FOOT_HEIGHT, viewer_svg_css);
	op_buffer_printf(&picture->text,
			 "<svg id=\"frames\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%zu\">\n",
			 MARGIN, top, WIDTH - 2 * MARGIN, rows_height);
	for (size_t i = 0; i < picture->n_frames; i++) {
		add_frame(picture, &picture->frames[i]);
		pp_flush(&picture->text, out, false);
	}
	op_buffer_printf(&picture->text, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
			 viewer_svg_js);
	pp_flush(&picture->text, out, true);
}

static void warn_of_limits(const struct pp_flame *flame)
{
	const struct pp_profile *profile = flame->report->profile, *old = flame->report->old;
	const char *caveat = pp_flame_caveat(profile) ?: old ? pp_flame_caveat(old) : NULL;

	if (caveat)
		op_warn(profile->options.notices, "%s", caveat);
	if (flame->n_metrics > 1)
		op_inform(profile->options.notices,
			  "a picture has room for one event, here %s; choose with event:",
			  pp_profile_stack_class(profile)->metric.name);
}

static size_t choose_metric(const struct pp_flame *flame)
{
	const struct pp_class *class = pp_profile_stack_class(flame->report->profile);

	for (size_t i = 0; i < flame->n_metrics; i++)
		if (pp_is_same_metric(&flame->metrics[i].sides[PP_SIDE_NEW].metric, &class->metric))
			return i;
	return 0;
}

bool pp_write_svg(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_picture)
	struct picture picture = { .n_sides = report->old ? PP_N_SIDES : 1 };
	const struct pp_flame_options options = { .inverted = report->view->layout ==
							      PP_LAYOUT_CALLERS_TREE };
	size_t metric;

	if (!pp_flame_build(&picture.flame, report, &options, err))
		return false;
	warn_of_limits(&picture.flame);
	metric = choose_metric(&picture.flame);
	picture.classes = picture.flame.metrics[metric].sides;
	for (size_t side = 0; side < picture.n_sides; side++) {
		picture.totals[side] = calloc(picture.flame.n_nodes, sizeof(uint64_t));
		if (!picture.totals[side])
			return op_fail_memory(err);
		pp_flame_add_up(&picture.flame, side, metric, 0, picture.totals[side]);
	}
	if (!lay_out(&picture))
		return op_fail_memory(err);
	write_picture(&picture, out);
	return !picture.text.failed || op_fail_memory(err);
}
