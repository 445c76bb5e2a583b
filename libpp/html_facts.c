// SPDX-License-Identifier: GPL-2.0-or-later
/* For the page: what was recorded, how, and what is missing from it. */
#include "libdb/counters.h"
#include "libpp/html_parts.h"
#include "libpp/json_parts.h"
#include "libutil/scoped.h"

static void add_meanings(struct op_buffer *out)
{
	pp_json_open(out, "counterMeanings", "{");
	for (enum odb_count count = 0; count < ODB_N_COUNTS; count++)
		pp_json_text(out, odb_count_info(count)->name, odb_count_info(count)->meaning);
	op_buffer_add_text(out, "}");
}

static void add_side(struct op_buffer *out, const struct pp_profile *profile, const char *prefix)
{
	const char *caveat = pp_flame_caveat(profile);

	pp_json_open(out, NULL, "{");
	pp_json_profile(out, profile);
	if (caveat) {
		pp_json_text(out, "caveat", caveat);
		op_warn(profile->options.notices, "%s%s", prefix, caveat);
	}
	op_buffer_add_text(out, "}");
}

static void add_slices(struct op_buffer *out, const struct pp_profile *profile)
{
	pp_json_open(out, "slices", "[");
	for (size_t i = 0; i < profile->n_slices; i++) {
		const struct pp_coverage *slice = &profile->slices[i];

		pp_json_open(out, NULL, "{");
		pp_json_moment(out, "start", slice->span.start_ns);
		pp_json_moment(out, "end", slice->span.end_ns);
		pp_json_real(out, "seconds", (double)pp_coverage_recorded_ns(slice) / OP_NS_PER_S);
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]");
}

bool pp_page_add_facts(struct pp_page *page)
{
	OP_SCOPED(op_buffer_release) struct op_buffer title = { 0 };
	const struct pp_report *report = page->flame.report;
	const struct op_strings *focus = &report->view->focus;
	struct op_buffer *out = &page->json;

	pp_flame_add_title(&title, &page->flame);
	pp_json_text(out, "title", op_buffer_text(&title));
	pp_json_text(out, "version", PACKAGE_VERSION);
	pp_json_text(out, "commandLine", report->command_line);
	pp_json_text(out, "firstView",
		     report->view->layout == PP_LAYOUT_CALLERS_TREE ? "inverted" : "top-down");
	pp_json_open(out, "focus", "[");
	for (size_t i = 0; i < focus->count; i++)
		pp_json_text(out, NULL, focus->items[i]);
	op_buffer_add_text(out, "]");
	pp_json_open(out, "warnings", "[");
	for (size_t i = 0; report->warnings && i < report->warnings->count; i++)
		pp_json_text(out, NULL, report->warnings->items[i]);
	op_buffer_add_text(out, "]");
	add_meanings(out);
	add_slices(out, report->profile);
	pp_json_open(out, "sides", "[");
	add_side(out, report->profile, report->old ? "the new side: " : "");
	if (report->old)
		add_side(out, report->old, "the old side: ");
	op_buffer_add_text(out, "]");
	return !title.failed;
}
