// SPDX-License-Identifier: GPL-2.0-or-later
/* What an XML report says of its symbols, after the samples. */
#include <inttypes.h>
#include <string.h>

#include "libimage/image.h"
#include "libpp/xml_parts.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

#define CODE_STEP_BYTES 4096

void pp_xml_address(const struct pp_report *report, struct op_buffer *out, const char *key,
		    uint64_t address)
{
	op_buffer_printf(out, " %s=\"%0*" PRIx64 "\"", key,
			 report->listing->has_wide_addresses ? 16 : 8, address);
}

void pp_xml_position(const struct pp_report *report, struct op_buffer *out,
		     const struct pp_frame *at, const char *usual)
{
	if (!report->style.lines || !at->file)
		return;
	if (!usual || strcmp(usual, at->file) != 0)
		pp_xml_text(out, "file", at->file);
	pp_xml_number(out, "line", at->line);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct pp_xml_symbol *a = left, *b = right;

	return OP_COMPARE(a->row->at.address, b->row->at.address) ?: OP_COMPARE(a->id, b->id);
}

static void add_symbol_data(const struct pp_report *report, struct op_buffer *out,
			    const struct pp_xml_symbol *symbol)
{
	op_buffer_printf(out, "<symboldata  id=\"%zu\" ", symbol->id);
	pp_xml_text(out, "name", pp_row_name(report, symbol->row));
	pp_xml_position(report, out, &symbol->row->at, NULL);
	op_buffer_add_text(out, " ");
	pp_xml_address(report, out, "startingaddr", symbol->row->at.address);
	op_buffer_add_text(out, "/>\n");
}

static void add_bytes(struct op_buffer *out, const struct pp_xml_symbol *listed)
{
	const struct pp_symbol *symbol = listed->row->at.symbol;
	uint8_t code[CODE_STEP_BYTES];
	char *hex;

	if (!symbol->size || !symbol->image->reader ||
	    !image_read_code(symbol->image->reader, symbol->address + symbol->size - 1, code, 1))
		return;
	op_buffer_printf(out, "<bytes  id=\"%zu\">\n", listed->id);
	for (uint64_t done = 0, len; done < symbol->size; done += len) {
		len = OP_MIN(symbol->size - done, sizeof(code));
		if (!image_read_code(symbol->image->reader, symbol->address + done, code, len) ||
		    !(hex = op_buffer_extend(out, 2 * len)))
			break;
		for (size_t i = 0; i < 2 * len; i++)
			hex[i] = "0123456789ABCDEF"[code[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
	}
	op_buffer_add_text(out, "</bytes>\n");
}

void pp_xml_add_tables(const struct pp_report *report, struct op_buffer *text, FILE *out,
		       struct pp_xml_symbol *const *symbols, size_t count)
{
	OP_SCOPED(op_drop_memory) struct pp_xml_symbol *sorted = calloc(count + 1, sizeof(*sorted));

	if (!sorted) {
		text->failed = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		sorted[i] = *symbols[i];
	op_sort(sorted, count, sizeof(*sorted), compare_addresses);
	op_buffer_add_text(text, "<symboltable>\n");
	for (size_t i = 0; i < count; i++) {
		add_symbol_data(report, text, &sorted[i]);
		pp_flush(text, out, false);
	}
	op_buffer_add_text(text, "</symboltable>\n");
	if (!report->view->details || report->view->layout != PP_LAYOUT_SYMBOLS)
		return;
	op_buffer_add_text(text, "<detailtable>\n");
	for (size_t i = 0; i < count; i++) {
		op_buffer_printf(text, "<symboldetails  id=\"%zu\">\n", i);
		op_buffer_add_text(text, op_buffer_text(&symbols[i]->details));
		op_buffer_add_text(text, "</symboldetails>\n");
		pp_flush(text, out, false);
	}
	op_buffer_add_text(text, "</detailtable>\n<bytestable>\n");
	for (size_t i = 0; i < count; i++) {
		add_bytes(text, &sorted[i]);
		pp_flush(text, out, false);
	}
	op_buffer_add_text(text, "</bytestable>\n");
}
