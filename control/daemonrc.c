// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/daemonrc.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "control/approach.h"
#include "events/event.h"
#include "libdb/session.h"
#include "libutil/account.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_FILE_BYTES OP_MIB
#define EVENT_KEY "CHOSEN_EVENTS_"
#define EVENT_COUNT_KEY "NR_CHOSEN"

/* The events have a key each, in any order, and a count that may cut the list short. */
struct chosen {
	const char *specs[EVENT_MAX_EVENTS];
	uint64_t count;
	bool mentioned;
};

/* Undoes add_value(), and accepts what a shell would: quotes, and a comment after the value. */
static char *read_value(char *text)
{
	char *value = op_trim(text), *to = value, *closing;

	if (op_after_prefix(value, "$'")) {
		for (const char *at = value + 2; *at && *at != '\''; at++) {
			if (at[0] != '\\' || at[1] != 'x' || !isxdigit((unsigned char)at[2]) ||
			    !isxdigit((unsigned char)at[3])) {
				*to++ = *at;
				continue;
			}
			*to++ = (char)strtoul((char[]){ at[2], at[3], 0 }, NULL, 16);
			at += 3;
		}
		*to = '\0';
		return value;
	}
	closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
	for (char *at = closing ? closing : value; (at = strchr(at, '#')); at++) {
		if (at > text && isblank((unsigned char)at[-1])) {
			*at = '\0';
			break;
		}
	}
	return op_unquote(value);
}

static bool warn_of_unknown(const char *key, const char *where, const struct op_notices *notices)
{
	const char *keys[32] = { EVENT_COUNT_KEY, EVENT_KEY "0" }, *nearest;
	size_t count = 2;

	for (size_t i = 0; i < settings_count() && count < OP_COUNT(keys); i++)
		if (settings_key(i))
			keys[count++] = settings_key(i);
	nearest = op_nearest_word(key, keys, count);
	op_warn(notices, "%s: ignoring the unknown key %.100s; %s%s%s", where, key,
		nearest ? "did you mean " : "see opcontrol(1)", nearest ? nearest : "",
		nearest ? "?" : "");
	return true;
}

static bool apply_line(struct settings *settings, struct chosen *chosen, char *line,
		       const char *where, const struct op_notices *notices, struct op_error *err)
{
	char *equals = strchr(line, '='), *key, *value;
	uint64_t number;

	if (!equals)
		return op_fail(err, OP_ERR_INVALID, "\"%.100s\" is not of the form KEY=value",
			       line);
	*equals = '\0';
	key = op_trim(op_after_prefix(line, "export ") ? line + strlen("export ") : line);
	value = read_value(equals + 1);
	if (!strcasecmp(key, EVENT_COUNT_KEY)) {
		chosen->mentioned = true;
		return op_parse_number(EVENT_COUNT_KEY, value, 0, EVENT_MAX_EVENTS, &chosen->count,
				       err);
	}
	if (!strncasecmp(key, EVENT_KEY, strlen(EVENT_KEY))) {
		if (!op_parse_number("the number after " EVENT_KEY, key + strlen(EVENT_KEY), 0,
				     EVENT_MAX_EVENTS - 1, &number, err))
			return false;
		chosen->specs[number] = value;
		return chosen->mentioned = true;
	}
	for (size_t i = 0; i < settings_count(); i++)
		if (settings_key(i) && !strcasecmp(key, settings_key(i)))
			return settings_set(settings, i, value, err);
	return warn_of_unknown(key, where, notices);
}

bool daemonrc_parse(struct settings *settings, char *text, const char *path,
		    const struct op_notices *notices, struct op_error *err)
{
	struct chosen chosen = { .count = EVENT_MAX_EVENTS };
	struct op_lines lines = { .at = text };
	char where[512];

	for (char *line; (line = op_lines_next(&lines));) {
		snprintf(where, sizeof(where), "%.490s:%u", path, lines.number);
		if (!apply_line(settings, &chosen, line, where, notices, err))
			return op_fail_within(err, "%s", where);
	}
	if (!chosen.mentioned)
		return true;
	op_strings_release(&settings->events);
	settings->given |= SETTINGS_EVENTS_GIVEN;
	for (size_t i = 0; i < chosen.count; i++)
		if (chosen.specs[i] && *chosen.specs[i] &&
		    !op_strings_add(&settings->events, chosen.specs[i]))
			return op_fail_memory(err);
	return true;
}

static bool is_special(char c)
{
	return (unsigned char)c < ' ' || strchr("\"'#", c);
}

/* A value that would not come back as it is goes into the shell's $'...' quotes. */
static void add_value(struct op_buffer *out, const char *value)
{
	bool quote = *value == ' ' || op_ends_with(value, " ");

	for (const char *at = value; *at; at++)
		quote |= is_special(*at);
	op_buffer_add_text(out, quote ? "=$'" : "=");
	for (const char *at = value; *at; at++)
		if (quote && (is_special(*at) || *at == '\\'))
			op_buffer_printf(out, "\\x%02x", (unsigned char)*at);
		else
			op_buffer_add(out, at, 1);
	op_buffer_add_text(out, quote ? "'\n" : "\n");
}

void daemonrc_format(const struct settings *settings, struct op_buffer *out)
{
	if (settings->given & SETTINGS_EVENTS_GIVEN) {
		for (size_t i = 0; i < settings->events.count; i++) {
			op_buffer_printf(out, EVENT_KEY "%zu", i);
			add_value(out, settings->events.items[i]);
		}
		op_buffer_printf(out, EVENT_COUNT_KEY "=%zu\n", settings->events.count);
	}
	for (size_t i = 0; i < settings_count(); i++) {
		OP_SCOPED(op_buffer_release) struct op_buffer value = { 0 };

		if (!settings_get(settings, i, &value))
			continue;
		op_buffer_add_text(out, settings_key(i));
		add_value(out, op_buffer_text(&value));
		out->failed |= value.failed;
	}
}

static bool is_roots(int fd, const char *path)
{
	struct stat st, link;

	return !fstat(fd, &st) && S_ISREG(st.st_mode) && !st.st_uid && !(st.st_mode & S_IWOTH) &&
	       (lstat(path, &link) < 0 || !link.st_uid);
}

/* Takes @path, which is NULL if memory ran out. */
static bool read_file(struct settings *settings, char *path, bool must_be_roots,
		      const struct op_notices *notices, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	OP_SCOPED(op_drop_memory) char *owned = path;
	OP_SCOPED(op_drop_fd) int fd = -1;

	if (!owned)
		return op_fail_memory(err);
	fd = op_open_readable(AT_FDCWD, owned, must_be_roots ? O_NONBLOCK : 0);
	if (fd >= 0 && must_be_roots && !is_roots(fd, owned))
		return op_fail(
			err, OP_ERR_PERMISSION,
			"%s would let another user control the daemon; remove it, or make it a file that only root can write to",
			owned);
	if (!op_read_typed_rest(fd, owned, MAX_FILE_BYTES, &text, err))
		return err->os_errno == ENOENT || err->os_errno == ENOTDIR;
	return daemonrc_parse(settings, (char *)text.bytes, owned, notices, err);
}

bool daemonrc_load(struct settings *settings, const char *session_dir,
		   const struct op_notices *notices, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *dir = NULL;
	/* A member of the group may have come here with root's HOME. */
	bool ok = read_file(settings, op_expand_home(DAEMONRC_DEFAULTS), false, notices, err) ||
		  (err->os_errno == EACCES && geteuid() != 0);

	if (ok && !session_dir)
		session_dir = settings->session_dir ? settings->session_dir : ODB_SYSTEM_DIR;
	dir = session_dir ? approach_resolve(session_dir, err) : NULL;
	settings->given = 0;
	ok = ok && dir &&
	     read_file(settings, op_path_join(dir, SETTINGS_FILE), op_account_is_root(geteuid()),
		       notices, err);
	free(settings->session_dir);
	settings->session_dir = op_take(dir);
	return ok;
}
