// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/escape.h"

#include <string.h>

size_t op_utf8_length(const char *text)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *at = (const uint8_t *)text;
	size_t len = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
	uint32_t code = *at & (0xffU >> (len + 1));

	if (*at < 0x80)
		return 1;
	if (*at < 0xc0 || *at >= 0xf8)
		return 0;
	for (size_t i = 1; i < len; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	return code < least[len] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : len;
}

static const char *xml_entity(char c)
{
	static const char *const entities[] = {
		['\t'] = "&#9;", ['\n'] = "&#10;",  ['\r'] = "&#13;", ['"'] = "&quot;",
		['&'] = "&amp;", ['\''] = "&apos;", ['<'] = "&lt;",   ['>'] = "&gt;",
	};

	return (uint8_t)c < OP_COUNT(entities) ? entities[(uint8_t)c] : NULL;
}

void op_add_xml(struct op_buffer *out, const char *text)
{
	const char *plain = text;

	while (*text) {
		const char *entity = xml_entity(*text);
		size_t len = op_utf8_length(text);
		/* U+FFFE and U+FFFF are UTF-8, but not XML. */
		bool is_banned =
			len == 3 && !memcmp(text, "\xef\xbf", 2) && (uint8_t)text[2] >= 0xbe;

		if (!entity && len && !is_banned && (uint8_t)*text >= ' ') {
			text += len;
			continue;
		}
		op_buffer_add(out, plain, (size_t)(text - plain));
		if (entity)
			op_buffer_add_text(out, entity);
		else
			op_buffer_printf(out, "\\x%02x", (uint8_t)*text);
		plain = ++text;
	}
	op_buffer_add_text(out, plain);
}

void op_add_csv(struct op_buffer *out, const char *text)
{
	const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";

	op_buffer_add_text(out, quote);
	for (; *text; text++) {
		op_buffer_add(out, text, 1);
		if (*text == '"')
			op_buffer_add(out, text, 1);
	}
	op_buffer_add_text(out, quote);
}

void op_add_json(struct op_buffer *out, const char *text)
{
	const char *plain = text;

	op_buffer_add_text(out, "\"");
	while (*text) {
		uint8_t byte = (uint8_t)*text;
		size_t len = op_utf8_length(text);

		if (len && byte >= ' ' && byte != '"' && byte != '\\' && byte != 0x7f) {
			text += len;
			continue;
		}
		op_buffer_add(out, plain, (size_t)(text - plain));
		if (byte == '"' || byte == '\\')
			op_buffer_printf(out, "\\%c", byte);
		else
			op_buffer_printf(out, "\\u%04x", len ? byte : 0xfffd);
		plain = ++text;
	}
	op_buffer_add_text(out, plain);
	op_buffer_add_text(out, "\"");
}
