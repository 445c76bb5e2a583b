// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/render.h"

#include <string.h>
#include <strings.h>

#include "libpp/format.h"
#include "libpp/history.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define FLUSH_BYTES (64 * OP_KIB)

static const struct pp_format formats[] = {
	{ "text", ".txt ", .needs_one_axis = true, .write = pp_write_text,
	  .write_history = pp_write_history_text },
	{ "xml", ".xml ", .wants = PP_WANT_SYMBOLS, .write = pp_write_xml },
	{ "json", ".json ", .write = pp_write_json, .write_history = pp_write_history_json },
	{ "csv", ".csv ", .write = pp_write_csv, .write_history = pp_write_history_csv },
	{ "folded", ".folded .collapsed ", .takes_stacks = true, .write = pp_write_folded },
	{ "pprof", ".pprof .pprof.gz .pb.gz ", .wants = PP_WANT_SYMBOL_LINES | PP_WANT_FRAME_LINES,
	  .takes_stacks = true, .is_binary = true, .write = pp_write_pprof },
	{ "callgrind", ".callgrind callgrind.out ",
	  .wants = PP_WANT_SYMBOL_LINES | PP_WANT_OWN_LINES, .takes_stacks = true,
	  .write = pp_write_callgrind },
	{ "svg", ".svg ", .takes_stacks = true, .write = pp_write_svg },
	{ "html", ".html .htm ", .wants = PP_WANT_SYMBOL_LINES | PP_WANT_FRAME_LINES,
	  .takes_stacks = true, .write = pp_write_html },
};

bool pp_format_find(const char *name, const struct pp_format **ret, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };

	for (size_t i = 0; i < OP_COUNT(formats); i++) {
		if (!strcasecmp(name, formats[i].name)) {
			*ret = &formats[i];
			return true;
		}
		op_buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
	}
	return op_fail(err, OP_ERR_INVALID, "unknown format \"%s\"; choose from %s", name,
		       op_buffer_text(&names));
}

static bool has_extension(const char *extensions, const char *name, bool as_prefix)
{
	size_t name_len = strlen(name), len;

	for (const char *at = extensions; *at; at += len + 1) {
		len = strcspn(at, " ");
		if (len <= name_len && as_prefix == (*at != '.') &&
		    !strncasecmp(as_prefix ? name : name + name_len - len, at, len))
			return true;
	}
	return false;
}

const struct pp_format *pp_format_for_path(const char *path)
{
	for (int as_prefix = false; path && as_prefix <= true; as_prefix++)
		for (size_t i = 0; i < OP_COUNT(formats); i++)
			if (has_extension(formats[i].extensions, op_base_name(path), as_prefix))
				return &formats[i];
	return &formats[0];
}

bool pp_format_check_path(const char *path, struct op_error *err)
{
	static const struct {
		const char *extensions, *remedy;
	} foreign[] = {
		{ ".png .jpg .jpeg .gif .webp .pdf .ps .eps .svgz ",
		  "name an .svg or .html file, and convert that" },
		{ ".dot ", "pipe \"opreport -c\" into \"gprof2dot -f oprofile\"" },
		{ ".xls .xlsx .ods .tsv ", "name a .csv file" },
		{ ".gz .bz2 .xz .zst .zip ", "compress the file afterwards" },
	};

	for (size_t i = 0; path && pp_format_for_path(path) == formats && i < OP_COUNT(foreign);
	     i++)
		if (has_extension(foreign[i].extensions, path, false))
			return op_fail(err, OP_ERR_INVALID,
				       "no format writes %s files; %s, or give --format",
				       strrchr(path, '.'), foreign[i].remedy);
	return true;
}

void pp_flush(struct op_buffer *text, FILE *out, bool is_last)
{
	if (text->failed || !text->len || (!is_last && text->len < FLUSH_BYTES))
		return;
	fwrite(text->bytes, 1, text->len, out);
	text->len = 0;
}

const char *pp_row_name(const struct pp_report *report, const struct pp_row *row)
{
	struct pp_symbol *symbol = row->at.symbol;
	bool is_program =
		report->view->layout == PP_LAYOUT_TREE && !report->view->focus.count && !row->depth;

	if (is_program || !(report->profile->options.wants & PP_WANT_SYMBOLS))
		return pp_image_name(symbol->image, report->style.long_filenames);
	return pp_symbol_name(report->profile, symbol);
}
