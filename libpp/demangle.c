// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/demangle.h"

#include <ctype.h>
#include <fcntl.h>
#include <regex.h>
#include <string.h>

#include "libimage/image.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_PATTERN_FILE_BYTES OP_MIB
#define MAX_TEMPLATE_DEPTH 128
#define MAX_GROUPS 10
#define BLANKS " \t"
#define ANONYMOUS "(anonymous namespace)"

struct rule {
	regex_t pattern;
	char *replacement;
};

struct pp_demangler {
	bool smart;
	struct rule **rules;
	size_t n_rules, rules_capacity;
};

static const char *const inline_namespaces[] = { "__cxx11::", "__1::", "__ndk1::", "_V2::" };

/* As the last argument of a standard template, each of these is what it would be if left out. */
static const char *const default_arguments[] = {
	"std::allocator<", "std::char_traits<",	   "std::less<",
	"std::equal_to<",  "std::default_delete<", "std::hash<",
};

static const struct {
	const char *name;
	const char *alias;
} aliases[] = {
	{ "std::basic_string<char>", "std::string" },
	{ "std::basic_string<wchar_t>", "std::wstring" },
	{ "std::basic_string_view<char>", "std::string_view" },
	{ "std::basic_istream<char>", "std::istream" },
	{ "std::basic_ostream<char>", "std::ostream" },
	{ "std::basic_iostream<char>", "std::iostream" },
	{ "std::basic_streambuf<char>", "std::streambuf" },
	{ "std::basic_filebuf<char>", "std::filebuf" },
	{ "std::basic_ifstream<char>", "std::ifstream" },
	{ "std::basic_ofstream<char>", "std::ofstream" },
	{ "std::basic_istringstream<char>", "std::istringstream" },
	{ "std::basic_ostringstream<char>", "std::ostringstream" },
	{ "std::basic_stringstream<char>", "std::stringstream" },
};

/* A template whose ">" has not come yet. */
struct open_template {
	size_t name; /* Where its qualified name starts in the output. */
	size_t end;  /* Where its last argument that is not a default ends. */
	size_t argument;
	bool in_first;
};

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

static bool has_at(const struct op_buffer *out, size_t at, const char *text)
{
	size_t len = strlen(text);

	return at <= out->len && len <= out->len - at && !memcmp(out->bytes + at, text, len);
}

static void end_argument(struct op_buffer *out, struct open_template *template)
{
	bool is_default = false;

	while (out->len > template->argument && out->bytes[out->len - 1] == ' ')
		out->len--;
	/* In a pair or tuple such a type is content, as it is with a "*" or "&" after it. */
	if (!template->in_first && out->bytes[out->len - 1] == '>' &&
	    has_at(out, template->name, "std::") && !has_at(out, template->name, "std::pair<") &&
	    !has_at(out, template->name, "std::tuple<"))
		for (size_t i = 0; i < OP_COUNT(default_arguments); i++)
			is_default |= has_at(out, template->argument, default_arguments[i]);
	if (!is_default)
		template->end = out->len;
	template->in_first = false;
}

static void close_template(struct op_buffer *out, struct open_template *template)
{
	end_argument(out, template);
	out->len = template->end;
	op_buffer_add_text(out, ">");
	for (size_t i = 0; i < OP_COUNT(aliases); i++) {
		if (has_at(out, template->name, aliases[i].name)) {
			out->len = template->name;
			op_buffer_add_text(out, aliases[i].alias);
		}
	}
}

/* How many bytes at @at are to be copied as they are: the brackets of operators pair with none. */
static size_t plain_bytes(const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "<",	 ">",  "," };
	const char *sign = op_after_prefix(at, "operator");
	size_t len = 0;

	for (size_t i = 0; sign && i < OP_COUNT(signs); i++)
		if (op_after_prefix(sign, signs[i]))
			return (size_t)(sign - at) + strlen(signs[i]);
	while (is_word_byte(at[len]))
		len++;
	return len ?: op_after_prefix(at, "->") ? 2 : 1;
}

static const char *skip_inline_namespace(const char *at)
{
	for (size_t i = 0; i < OP_COUNT(inline_namespaces); i++)
		if (op_after_prefix(at, inline_namespaces[i]))
			return at + strlen(inline_namespaces[i]);
	return at;
}

/* One pass, from the innermost templates out. False if the brackets make no sense. */
static bool shorten(const char *at, struct op_buffer *out)
{
	struct open_template open[MAX_TEMPLATE_DEPTH];
	size_t depth = 0, name = 0;

	while (*at && !out->failed) {
		size_t len = plain_bytes(at);

		if (*at == '>') {
			if (!depth)
				return false;
			close_template(out, &open[--depth]);
		} else if (*at == '<') {
			if (depth == MAX_TEMPLATE_DEPTH)
				return false;
			op_buffer_add_text(out, "<");
			open[depth++] = (struct open_template){ name, out->len, out->len, true };
		} else if (depth && op_after_prefix(at, ", ")) {
			end_argument(out, &open[depth - 1]);
			op_buffer_add(out, at, len = 2);
			open[depth - 1].argument = out->len;
		} else {
			op_buffer_add(out, at, len);
		}
		if (!is_word_byte(*at) && *at != ':')
			name = out->len;
		at += len;
		if (at[-1] == ':' && has_at(out, name, "std::"))
			at = skip_inline_namespace(at);
	}
	return !depth && !out->failed;
}

/* Copies @name without its return type and what is in its templates; returns where "(" went. */
static size_t add_outline(struct op_buffer *out, const char *at, const char *ellipsis)
{
	size_t depth = 0, parameters = 0;
	bool is_named = false;

	for (size_t len; *at; at += len) {
		bool follows_word = out->len && is_word_byte((char)out->bytes[out->len - 1]);

		len = op_after_prefix(at, ANONYMOUS) ? strlen(ANONYMOUS) : plain_bytes(at);
		if (*at == '<' && (depth || follows_word)) {
			if (!depth++)
				op_buffer_printf(out, "<%s>", ellipsis);
		} else if (depth) {
			depth -= *at == '>';
		} else if (*at == ' ' && !is_named && strchr(at, '(')) {
			out->len = 0;
		} else {
			if (*at == '(' && len == 1 && !op_after_prefix(at, "()("))
				parameters = out->len;
			is_named |=
				(len == 1 && strchr("(<", *at)) || op_after_prefix(at, "operator");
			op_buffer_add(out, at, len);
		}
	}
	return parameters ?: out->len;
}

static size_t n_characters(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

void pp_add_abbreviated(struct op_buffer *out, const char *name, size_t room, const char *ellipsis)
{
	OP_SCOPED(op_buffer_release) struct op_buffer outline = { 0 };
	size_t parameters = add_outline(&outline, name, ellipsis), left;
	const char *at;

	if (n_characters(op_buffer_text(&outline)) > room && parameters < outline.len) {
		outline.len = parameters;
		op_buffer_printf(&outline, "(%s)", ellipsis);
	}
	at = op_buffer_text(&outline);
	left = n_characters(at);
	if (left > room && strstr(at, "::")) {
		op_buffer_add_text(out, ellipsis);
		left += n_characters(ellipsis);
		for (const char *scope; left > room && (scope = strstr(at, "::"));)
			for (; at < scope + 2; at++)
				left -= (*at & 0xc0) != 0x80;
	}
	op_buffer_add_text(out, at);
	out->failed |= outline.failed;
}

static void add_replacement(struct op_buffer *out, const char *replacement, const char *text,
			    const regmatch_t *groups)
{
	for (const char *at = replacement; *at; at++) {
		if (at[0] == '\\' && isdigit((unsigned char)at[1])) {
			const regmatch_t *group = &groups[*++at - '0'];

			if (group->rm_so >= 0)
				op_buffer_add(out, text + group->rm_so,
					      (size_t)(group->rm_eo - group->rm_so));
		} else {
			at += at[0] == '\\' && at[1];
			op_buffer_add(out, at, 1);
		}
	}
}

static bool rewrite(const struct rule *rule, const char *text, struct op_buffer *out)
{
	regmatch_t groups[MAX_GROUPS];
	int flags = 0;

	for (; *text && !regexec(&rule->pattern, text, MAX_GROUPS, groups, flags);
	     flags = REG_NOTBOL) {
		op_buffer_add(out, text, (size_t)groups[0].rm_so);
		add_replacement(out, rule->replacement, text, groups);
		text += groups[0].rm_eo;
		if (groups[0].rm_so == groups[0].rm_eo && *text)
			op_buffer_add(out, text++, 1);
	}
	op_buffer_add_text(out, text);
	return flags && out->len;
}

static void replace_name(char **name, struct op_buffer *with)
{
	char *copy = strdup(op_buffer_text(with));

	if (copy && !with->failed) {
		free(*name);
		*name = op_take(copy);
	}
	free(copy);
}

char *pp_demangle(const struct pp_demangler *demangler, const char *name)
{
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	char *shown = image_demangle(name);

	if (shown && demangler->smart && shorten(shown, &out))
		replace_name(&shown, &out);
	for (size_t i = 0; i < demangler->n_rules; i++) {
		out.len = 0;
		if (rewrite(demangler->rules[i], shown ?: name, &out))
			replace_name(&shown, &out);
	}
	return shown;
}

/* The quote that ends the pattern or replacement at @text, before one of @followers or the end. */
static char *closing_quote(char *text, const char *followers)
{
	if (*text != '"' && *text != '\'')
		return NULL;
	for (char *at = text; (at = strchr(at + 1, *text));)
		if (strchr(followers, at[1 + strspn(at + 1, BLANKS)]))
			return at;
	return NULL;
}

/* Without quotes, an "=" that is no part of the pattern has a blank on each side. */
static char *find_equals(char *line)
{
	char *quote = closing_quote(line, "=");

	if (quote)
		return strchr(quote, '=');
	for (char *at = line; (at = strchr(at + 1, '='));)
		if (isblank((unsigned char)at[-1]) && isblank((unsigned char)at[1]))
			return at;
	return NULL;
}

static bool add_rule(struct pp_demangler *demangler, char *line, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct rule *rule = calloc(1, sizeof(*rule));
	char *equals = find_equals(line), *quote, problem[128];
	int code;

	if (!equals)
		return op_fail(err, OP_ERR_INVALID, "expected \"PATTERN\" = \"REPLACEMENT\"");
	if (!rule ||
	    !op_reserve(demangler->rules, demangler->rules_capacity, demangler->n_rules + 1))
		return op_fail_memory(err);
	*equals = '\0';
	quote = closing_quote(op_trim(equals + 1), "#");
	if (quote)
		quote[1] = '\0';
	code = regcomp(&rule->pattern, op_unquote(line), REG_EXTENDED);
	if (code) {
		regerror(code, &rule->pattern, problem, sizeof(problem));
		return op_fail(err, OP_ERR_INVALID, "bad regular expression: %s", problem);
	}
	rule->replacement = strdup(op_unquote(equals + 1));
	if (!rule->replacement) {
		regfree(&rule->pattern);
		return op_fail_memory(err);
	}
	demangler->rules[demangler->n_rules++] = op_take(rule);
	return true;
}

bool pp_demangler_read_patterns(struct pp_demangler *demangler, const char *path,
				struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct op_lines lines = { 0 };

	if (!op_read_typed_file(path, MAX_PATTERN_FILE_BYTES, &text, err))
		return false;
	lines.at = (char *)text.bytes;
	for (char *line; (line = op_lines_next(&lines));)
		if (!add_rule(demangler, line, err))
			return op_fail_within(err, "%s:%u", path, lines.number);
	return true;
}

bool pp_demangler_create(bool smart, struct pp_demangler **ret, struct op_error *err)
{
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return op_fail_memory(err);
	(*ret)->smart = smart;
	return true;
}

void pp_demangler_destroy(struct pp_demangler *demangler)
{
	if (!demangler)
		return;
	for (size_t i = 0; i < demangler->n_rules; i++) {
		regfree(&demangler->rules[i]->pattern);
		free(demangler->rules[i]->replacement);
		free(demangler->rules[i]);
	}
	free(demangler->rules);
	free(demangler);
}
