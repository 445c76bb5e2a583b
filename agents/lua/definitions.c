// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/lua/definitions.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/text.h"

#define MAX_NESTING 256 /* More than Lua's parser takes. */
#define MAX_NAME_BYTES 256

/* Any other token is its first character. */
enum {
	END_OF_TEXT,
	WORD = 256,
	STRING,
	OPERATOR,
};

/* What is open: one of these, or the index of a function. */
#define BLOCK SIZE_MAX
#define TABLE (SIZE_MAX - 1)

struct token {
	int kind;
	const char *text; /* A short string's is without its quotes. */
	size_t len;
};

struct scanner {
	const char *at;
	uint32_t line;
	struct token token, previous, before_previous;

	/* The last name with its fields, such as "a.b:c". */
	char path[MAX_NAME_BYTES];
	bool path_is_in_list; /* As b in "a, b = f, g", which is not what f is assigned to. */

	size_t open[MAX_NESTING], n_open;
	struct oplua_definition *items;
	size_t count, capacity;
	struct op_arena *arena;
};

static bool is_word_byte(char byte)
{
	return byte == '_' || (byte | 0x20) - 'a' + 0U < 26 || byte - '0' + 0U < 10 || byte & 0x80;
}

/* A line ends with LF, CR, or one of each. */
static void advance(struct scanner *scanner)
{
	char byte = *scanner->at++;

	if (byte != '\n' && byte != '\r')
		return;
	scanner->line++;
	if (*scanner->at == (byte == '\n' ? '\r' : '\n'))
		scanner->at++;
}

/* Skips [==[ ... ]==], if that is what comes. */
static bool skip_long_brackets(struct scanner *scanner)
{
	size_t level = *scanner->at == '[' ? strspn(scanner->at + 1, "=") : 0;

	if (*scanner->at != '[' || scanner->at[level + 1] != '[')
		return false;
	while (*scanner->at && (*scanner->at != ']' || strspn(scanner->at + 1, "=") != level ||
				scanner->at[level + 1] != ']'))
		advance(scanner);
	scanner->at += *scanner->at ? level + 2 : 0;
	return true;
}

static void skip_space(struct scanner *scanner)
{
	for (;;) {
		if (*scanner->at && strchr(" \t\n\r\f\v", *scanner->at)) {
			advance(scanner);
		} else if (scanner->at[0] == '-' && scanner->at[1] == '-') {
			scanner->at += 2;
			if (!skip_long_brackets(scanner))
				scanner->at += strcspn(scanner->at, "\n\r");
		} else {
			return;
		}
	}
}

static void read_string(struct scanner *scanner)
{
	char quote = *scanner->at++;
	const char *start = scanner->at;

	while (*scanner->at && *scanner->at != quote) {
		scanner->at += scanner->at[0] == '\\' && scanner->at[1];
		advance(scanner);
	}
	scanner->token = (struct token){ STRING, start, scanner->at - start };
	scanner->at += *scanner->at == quote;
}

static void read_token(struct scanner *scanner)
{
	struct token *token = &scanner->token;

	scanner->before_previous = scanner->previous;
	scanner->previous = *token;
	skip_space(scanner);
	*token = (struct token){ (unsigned char)*scanner->at, scanner->at, 0 };
	if (is_word_byte(*scanner->at)) {
		token->kind = WORD;
		for (; is_word_byte(*scanner->at); scanner->at++)
			token->len++;
	} else if (token->kind == '"' || token->kind == '\'') {
		read_string(scanner);
	} else if (skip_long_brackets(scanner)) {
		token->kind = STRING;
	} else if (token->kind &&
		   (strchr("=~<>", token->kind)
			    ? scanner->at[1] == '='
			    : strchr(".:", token->kind) && scanner->at[1] == token->kind)) {
		token->kind = OPERATOR;
		scanner->at += 2;
	} else if (token->kind) {
		scanner->at++;
	}
}

static bool is_word(const struct token *token, const char *word)
{
	return token->kind == WORD && !strncmp(token->text, word, token->len) && !word[token->len];
}

static bool is_in_table(const struct scanner *scanner)
{
	return scanner->n_open && scanner->open[scanner->n_open - 1] == TABLE;
}

static void add_to_path(struct scanner *scanner, int separator, const struct token *token)
{
	size_t len = strlen(scanner->path);

	if (len && len + 1 < sizeof(scanner->path))
		scanner->path[len++] = (char)separator;
	*(char *)mempcpy(scanner->path + len, token->text,
			 OP_MIN(token->len, sizeof(scanner->path) - 1 - len)) = '\0';
}

/* Keeps @path for as long as it can still be the target of the next "=". */
static void follow_path(struct scanner *scanner)
{
	const struct token *token = &scanner->token, *previous = &scanner->previous;
	bool is_field = previous->kind == '.' || previous->kind == ':';

	if (token->kind == WORD && !is_field && previous->kind != '[') {
		scanner->path_is_in_list = previous->kind == ',' && !is_in_table(scanner);
		*scanner->path = '\0';
		add_to_path(scanner, 0, token);
	} else if (token->kind == WORD && is_field) {
		add_to_path(scanner, previous->kind, token);
	} else if (token->kind == ']' && previous->kind == STRING &&
		   scanner->before_previous.kind == '[') {
		add_to_path(scanner, '.', previous);
	} else if (token->kind == STRING ? previous->kind != '['
					 : token->kind >= WORD || !strchr(".:[=", token->kind)) {
		*scanner->path = '\0';
	}
}

static void push(struct scanner *scanner, size_t what)
{
	if (scanner->n_open < MAX_NESTING)
		scanner->open[scanner->n_open++] = what;
}

static void pop(struct scanner *scanner)
{
	size_t what = scanner->n_open ? scanner->open[--scanner->n_open] : BLOCK;

	if (what < scanner->count)
		scanner->items[what].last_line = scanner->line;
}

static bool read_function(struct scanner *scanner)
{
	struct oplua_definition definition = { .keyword_line = scanner->line };

	if (scanner->previous.kind != '=' || scanner->path_is_in_list)
		*scanner->path = '\0';
	for (read_token(scanner); scanner->token.kind && scanner->token.kind != '(';
	     read_token(scanner))
		follow_path(scanner);
	definition.parameters_line = scanner->line;
	definition.name = *scanner->path ? op_arena_text(scanner->arena, scanner->path) : NULL;
	*scanner->path = '\0';
	if (!op_reserve(scanner->items, scanner->capacity, scanner->count + 1))
		return false;
	push(scanner, scanner->count);
	scanner->items[scanner->count++] = definition;
	return true;
}

static void scan(struct scanner *scanner)
{
	const struct token *token = &scanner->token;

	for (read_token(scanner); token->kind; read_token(scanner)) {
		if (is_word(token, "function")) {
			if (!read_function(scanner))
				return;
			continue;
		}
		follow_path(scanner);
		if (token->kind == '{')
			push(scanner, TABLE);
		else if (is_word(token, "do") || is_word(token, "if") || is_word(token, "repeat"))
			push(scanner, BLOCK);
		else if (token->kind == '}' || is_word(token, "end") || is_word(token, "until"))
			pop(scanner);
	}
}

struct oplua_definitions oplua_definitions_scan(const char *source, struct op_arena *arena)
{
	struct scanner scanner = { .at = op_after_prefix(source, "\xef\xbb\xbf") ?: source,
				   .line = 1,
				   .arena = arena };
	struct oplua_definitions found = { 0 };

	if (*scanner.at == '#')
		scanner.at += strcspn(scanner.at, "\n");
	scan(&scanner);
	found.items =
		scanner.count ? op_arena_array(arena, scanner.count, sizeof(*found.items)) : NULL;
	if (found.items) {
		found.count = scanner.count;
		memcpy(found.items, scanner.items, found.count * sizeof(*found.items));
	}
	free(scanner.items);
	return found;
}

void oplua_definitions_at(const struct oplua_definitions *definitions, uint32_t line, size_t *first,
			  size_t *end)
{
	const struct oplua_definition *items = definitions->items;
	size_t low = 0, high = definitions->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (items[middle].parameters_line < line)
			low = middle + 1;
		else
			high = middle;
	}
	*first = low;
	while (low < definitions->count && items[low].keyword_line <= line)
		low++;
	*end = low;
}
