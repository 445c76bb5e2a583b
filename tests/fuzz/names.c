// SPDX-License-Identifier: GPL-2.0-or-later
/* A symbol's name, shortened and escaped for each format; and the same as a file of patterns. */
#include "libpp/demangle.h"
#include "libutil/escape.h"
#include "tests/fuzz/fuzz.h"

static const char patterns[] = "\"([a-z]+)::(x)?\" = \"\\2\\1.\\9\"\n\"q*\" = \"\\\\\"\n";

static void check_escape(void (*add)(struct op_buffer *, const char *), const char *name,
			 const char *forbidden, bool is_utf8)
{
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };

	add(&out, name);
	expect(!strpbrk(op_buffer_text(&out), forbidden));
	for (const char *at = op_buffer_text(&out); is_utf8 && *at; at += op_utf8_length(at))
		expect(op_utf8_length(at));
}

static bool read_patterns(struct pp_demangler *demangler, const char *text)
{
	struct op_error err = { 0 };

	fuzz_write("patterns", text, strlen(text));
	return fuzz_result(pp_demangler_read_patterns(demangler, "patterns", &err), &err);
}

/* Changes @text: regcomp() takes any time and memory that groups and repetition ask for. */
static void check_patterns(struct pp_demangler *demangler, char *text)
{
	OP_SCOPED(op_drop_memory) char *retyped = NULL;

	for (char *at = text; (at = strpbrk(at, "({*+?|\xfe"));)
		*at = '.';
	retyped = fuzz_retype(text);
	expect(read_patterns(demangler, text) == read_patterns(demangler, retyped));
}

void fuzz_names(uint8_t *data, size_t len)
{
	OP_SCOPED(op_drop_memory) char *name = fuzz_text(data, len), *shown = NULL;
	OP_SCOPED(pp_drop_demangler) struct pp_demangler *demangler = NULL;
	OP_SCOPED(op_buffer_release) struct op_buffer brief = { 0 };
	struct op_error err;

	expect(pp_demangler_create(true, &demangler, &err));
	expect(len % 8 || read_patterns(demangler, patterns));
	shown = pp_demangle(demangler, name);
	pp_add_abbreviated(&brief, shown ?: name, len % 40, "...");
	check_escape(op_add_xml, name, "<>\"\x01\x1b", true);
	check_escape(op_add_json, name, "\n\t\x01\x1b", true);
	check_escape(op_add_printable, name, "\n\r\t\x1b\x7f", false);
	if (strchr(name, '='))
		check_patterns(demangler, name);
}
