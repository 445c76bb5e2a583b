// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/words.h"

#include <string.h>

#include "libutil/buffer.h"
#include "libutil/scoped.h"

struct match {
	const struct poptOption *option;
	const struct poptOption *rival;
	bool is_exact;
};

/* Looks for the long name that starts with the @len bytes at @name or, if 0, the letter there. */
static void search(const struct poptOption *option, const char *name, size_t len,
		   struct match *match)
{
	for (; !match->is_exact && (option->longName || option->shortName || option->arg);
	     option++) {
		if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE) {
			search(option->arg, name, len, match);
		} else if (len ? option->longName && !strncmp(option->longName, name, len)
			       : option->shortName == *name) {
			match->is_exact = !len || !option->longName[len];
			match->rival = match->is_exact ? NULL : match->option;
			match->option = option;
		}
	}
}

static bool has_optional_value(const struct poptOption *option)
{
	return option->argInfo & POPT_ARGFLAG_OPTIONAL;
}

static bool needs_value(const struct poptOption *option)
{
	unsigned type = option->argInfo & POPT_ARG_MASK;

	return type != POPT_ARG_NONE && type != POPT_ARG_VAL && !has_optional_value(option);
}

struct splitter {
	const struct poptOption *options;
	struct op_arena *arena;
	struct cli_words words;
	bool value_follows;
};

static bool add(struct splitter *splitter, const char *word, struct op_error *err)
{
	splitter->words.argv[splitter->words.argc++] = word;
	return word || op_fail_memory(err);
}

static bool add_long(struct splitter *splitter, const char *word, struct op_error *err)
{
	const char *name = word + 2, *value = name + strcspn(name, "=");
	struct match match = { 0 };

	if (value > name)
		search(splitter->options, name, (size_t)(value - name), &match);
	if (!match.option)
		return add(splitter, word, err);
	if (match.rival)
		return op_fail(err, OP_ERR_INVALID, "%s could be --%s or --%s; write more of it",
			       word, match.rival->longName, match.option->longName);
	splitter->value_follows = !*value && needs_value(match.option);
	if (!add(splitter, op_arena_printf(splitter->arena, "--%s", match.option->longName), err))
		return false;
	if (has_optional_value(match.option) || (*value && needs_value(match.option)))
		return add(splitter, value + !!*value, err);
	return !*value ||
	       op_fail(err, OP_ERR_INVALID, "--%s takes no value", match.option->longName);
}

static bool add_short(struct splitter *splitter, const char *word, struct op_error *err)
{
	for (const char *letter = word + 1; *letter; letter++) {
		struct match match = { 0 };
		const char *rest = letter + 1;

		search(splitter->options, letter, 0, &match);
		if (!add(splitter, op_arena_printf(splitter->arena, "-%c", *letter), err))
			return false;
		if (!match.option)
			break;
		if (needs_value(match.option) && !*rest)
			splitter->value_follows = true;
		else if (needs_value(match.option) ||
			 (has_optional_value(match.option) && *rest == '='))
			return add(splitter, rest + (*rest == '='), err);
		else if (has_optional_value(match.option) && !add(splitter, "", err))
			return false;
	}
	return true;
}

bool cli_split_words(int argc, const char **argv, const struct poptOption *options,
		     struct op_arena *arena, struct cli_words *ret, struct op_error *err)
{
	struct splitter splitter = { .options = options, .arena = arena };
	size_t max_words = 2;
	int at;

	/* At worst, each letter becomes an option and a value. */
	for (at = 1; at < argc; at++)
		max_words += argv[at][0] == '-' ? 2 * strlen(argv[at]) : 1;
	splitter.words.argv = op_arena_array(arena, max_words, sizeof(*argv));
	if (!splitter.words.argv)
		return op_fail_memory(err);
	splitter.words.argv[splitter.words.argc++] = argv[0];
	for (at = 1; at < argc; at++) {
		const char *word = argv[at];

		if (splitter.value_follows) {
			splitter.value_follows = false;
			splitter.words.argv[splitter.words.argc++] = word;
		} else if (word[0] != '-' || !word[1] || !strcmp(word, "--")) {
			at += !strcmp(word, "--");
			break;
		} else if (!(word[1] == '-' ? add_long : add_short)(&splitter, word, err)) {
			return false;
		}
	}
	splitter.words.command = at < argc ? argv + at : NULL;
	*ret = splitter.words;
	return true;
}

const char *cli_describe_target(struct op_arena *arena, pid_t pid, const char *cgroup,
				const char *const *command)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (pid)
		return op_arena_printf(arena, "process %d", pid);
	if (cgroup)
		return op_arena_printf(arena, "cgroup %s", cgroup);
	if (!command)
		return "the whole system";
	for (; *command; command++)
		op_buffer_printf(&text, "%s%s", text.len ? " " : "", *command);
	op_buffer_text(&text);
	return text.failed ? NULL : op_arena_text(arena, (const char *)text.bytes);
}
