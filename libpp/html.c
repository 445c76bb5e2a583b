// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A page that needs no other file: the viewer, and the data for it. The data is compressed and in
 * Base64, so that no name in it can be taken for markup.
 */
#include <zlib.h>

#include "libpp/html_parts.h"
#include "libutil/escape.h"
#include "libutil/scoped.h"
#include "viewer/assets.h"

/* Higher levels take several times as long for a few percent. */
#define COMPRESSION_LEVEL 3
/* Mail may break lines of more than 998 characters. */
#define LINE_BYTES 720

static bool (*const parts[])(struct pp_page *page) = {
	pp_page_add_facts,
	pp_page_add_stacks,
	pp_page_add_source,
};

static void release_page(struct pp_page *page)
{
	pp_flame_release(&page->flame);
	op_buffer_release(&page->json);
	op_buffer_release(&page->numbers);
}

static void write_base64_line(const uint8_t *bytes, size_t len, FILE *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char line[LINE_BYTES / 3 * 4 + 1], *at = line;

	for (size_t i = 0; i < len; i += 3) {
		uint32_t bits = 0;

		for (size_t k = 0; k < 3; k++)
			bits = bits << 8 | (i + k < len ? bytes[i + k] : 0);
		for (size_t k = 0; k < 4; k++)
			*at++ = (char)(i + k <= len ? digits[bits >> (18 - 6 * k) & 63] : '=');
	}
	*at++ = '\n';
	fwrite(line, 1, (size_t)(at - line), out);
}

static bool write_block(const char *id, const struct op_buffer *data, FILE *out)
{
	uLongf len = compressBound(data->len);
	OP_SCOPED(op_drop_memory) uint8_t *packed = malloc(len);

	if (data->failed || !packed ||
	    compress2(packed, &len, data->bytes, data->len, COMPRESSION_LEVEL) != Z_OK)
		return false;
	fprintf(out, "<script type=\"application/octet-stream\" id=\"%s\">\n", id);
	for (size_t at = 0; at < len; at += LINE_BYTES)
		write_base64_line(packed + at, OP_MIN(len - at, LINE_BYTES), out);
	fputs("</script>\n", out);
	return true;
}

static bool write_head(const struct pp_flame *flame, FILE *out)
{
	OP_SCOPED(op_buffer_release) struct op_buffer title = { 0 }, markup = { 0 };

	pp_flame_add_title(&title, flame);
	op_add_xml(&markup, op_buffer_text(&title));
	fprintf(out, "%s<title>%s - opscope</title>\n<style>\n%s</style>\n%s", viewer_head_html,
		op_buffer_text(&markup), viewer_page_css, viewer_body_html);
	return !title.failed && !markup.failed;
}

bool pp_write_html(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_page) struct pp_page page = { 0 };

	if (!pp_flame_build(&page.flame, report, &(struct pp_flame_options){ .lines = true }, err))
		return false;
	op_buffer_add_text(&page.json, "{");
	for (size_t i = 0; i < OP_COUNT(parts); i++)
		if (!parts[i](&page))
			return op_fail_memory(err);
	if (!pp_page_add_memory(&page, report, err))
		return false;
	op_buffer_add_text(&page.json, "}");
	if (!write_head(&page.flame, out) || !write_block("json", &page.json, out) ||
	    !write_block("numbers", &page.numbers, out))
		return op_fail_memory(err);
	fprintf(out, "<script>\n%s</script>\n</body>\n</html>\n", viewer_page_js);
	return true;
}
