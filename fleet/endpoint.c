// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/endpoint.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

#define DEFAULT_TIMEOUT_NS (120 * OP_NS_PER_S)
#define MAX_CONFIG_BYTES (64 * OP_KIB)
#define MAX_NAME_BYTES 128
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static const char *const keys[FLEET_N_SETTINGS] = {
	[FLEET_USER] = "user",		 [FLEET_PASSWORD] = "password", [FLEET_CA_FILE] = "ca-file",
	[FLEET_CERT_FILE] = "cert-file", [FLEET_KEY_FILE] = "key-file", [FLEET_TIMEOUT] = "timeout",
};

static const char *const variables[FLEET_N_SETTINGS] = {
	[FLEET_USER] = "OPFLEET_USER",	       [FLEET_PASSWORD] = "OPFLEET_PASSWORD",
	[FLEET_CA_FILE] = "OPFLEET_CA_FILE",   [FLEET_CERT_FILE] = "OPFLEET_CERT_FILE",
	[FLEET_KEY_FILE] = "OPFLEET_KEY_FILE", [FLEET_TIMEOUT] = "OPFLEET_TIMEOUT",
};

bool fleet_check_name(const char *what, const char *name, struct op_error *err)
{
	size_t len = strspn(name, NAME_CHARACTERS);

	return (len && len <= MAX_NAME_BYTES && !name[len]) ||
	       op_fail(err, OP_ERR_INVALID,
		       "the name of a %s is 1 to %d letters, digits, \"_\", \"-\" and \".\"", what,
		       MAX_NAME_BYTES);
}

static bool fail_credentials(struct op_error *err)
{
	return op_fail(err, OP_ERR_INVALID,
		       "the URL holds credentials, and every user can read a command line; set %s "
		       "and %s, or write user= and password= in " FLEET_USER_CONFIG,
		       variables[FLEET_USER], variables[FLEET_PASSWORD]);
}

static bool parse_parameters(struct fleet_endpoint *endpoint, char *query, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer passed = { 0 };

	endpoint->database = FLEET_DEFAULT_DATABASE;
	for (const char *pair; (pair = strsep(&query, "&"));) {
		const char *database = op_after_prefix(pair, "database=");

		if (!strncasecmp(pair, "user=", strlen("user=")) ||
		    !strncasecmp(pair, "password=", strlen("password=")))
			return fail_credentials(err);
		if (database)
			endpoint->database = database;
		else if (*pair)
			op_buffer_printf(&passed, "&%s", pair);
	}
	endpoint->parameters = op_arena_text(&endpoint->arena, op_buffer_text(&passed));
	if (!endpoint->parameters || passed.failed)
		return op_fail_memory(err);
	return fleet_check_name("database", endpoint->database, err);
}

static bool parse_url(struct fleet_endpoint *endpoint, const char *url, struct op_error *err)
{
	char *text = op_arena_text(&endpoint->arena, url);
	const char *base, *host;

	if (!text)
		return op_fail_memory(err);
	/* A password may hold a "/" or a "?", so any "@" is taken for the end of one. */
	if (strchr(text, '@'))
		return fail_credentials(err);
	text = op_unquote(text);
	text[strcspn(text, "#")] = '\0';
	base = strsep(&text, "?");
	if (!parse_parameters(endpoint, text, err))
		return false;
	host = strstr(base, "://");
	if (!host || !host[strlen("://")] ||
	    (strncasecmp(base, "http://", strlen("http://")) != 0 &&
	     strncasecmp(base, "https://", strlen("https://")) != 0))
		return op_fail(err, OP_ERR_INVALID,
			       "\"%s\" is no URL of ClickHouse's HTTP interface, such as "
			       "https://HOST:8443 or http://HOST:8123",
			       base);
	endpoint->base = base;
	return true;
}

/* A line may be a password that has lost its key, so no error shows one. */
static bool parse_line(struct fleet_endpoint *endpoint, char *line, struct op_error *err)
{
	char *equals = strchr(line, '=');

	if (!equals)
		return op_fail(err, OP_ERR_INVALID, "expected KEY=VALUE");
	*equals = '\0';
	line = op_trim(line);
	for (size_t i = 0; i < FLEET_N_SETTINGS; i++) {
		if (op_edit_distance(line, keys[i]) && op_edit_distance(line, variables[i]))
			continue;
		endpoint->settings[i] = op_arena_text(&endpoint->arena, op_unquote(equals + 1));
		return endpoint->settings[i] || op_fail_memory(err);
	}
	return op_fail(err, OP_ERR_INVALID,
		       "unknown key; choose from user, password, ca-file, cert-file, key-file and "
		       "timeout");
}

static bool read_config(struct fleet_endpoint *endpoint, const struct op_notices *notices,
			struct op_error *err)
{
	const char *given = getenv(FLEET_CONFIG_VARIABLE) ?: "";
	OP_SCOPED(op_drop_memory) char *path = op_expand_home(*given ? given : FLEET_USER_CONFIG);
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct op_lines lines = { 0 };
	struct stat st;

	if (!path)
		return op_fail_memory(err);
	if (!*given && access(path, F_OK))
		return true;
	if (!op_read_typed_file(path, MAX_CONFIG_BYTES, &text, err))
		return false;
	lines.at = (char *)text.bytes;
	for (char *line; (line = op_lines_next(&lines));)
		if (!parse_line(endpoint, line, err))
			return op_fail_within(err, "%s:%u", path, lines.number);
	if (endpoint->settings[FLEET_PASSWORD] && !stat(path, &st) && (st.st_mode & S_IROTH))
		op_warn(notices, "every user may read the password in %s; use \"chmod o-r\"", path);
	return true;
}

static bool expand_path(struct fleet_endpoint *endpoint, enum fleet_setting setting,
			struct op_error *err)
{
	const char **value = &endpoint->settings[setting];
	OP_SCOPED(op_drop_memory) char *path = *value ? op_expand_home(*value) : NULL;

	if (!*value)
		return true;
	*value = path ? op_arena_text(&endpoint->arena, path) : NULL;
	if (!*value)
		return op_fail_memory(err);
	return !access(path, R_OK) || op_fail_os(err, "cannot read the %s %s", keys[setting], path);
}

bool fleet_endpoint_init(struct fleet_endpoint *endpoint, const char *url,
			 const struct op_notices *notices, struct op_error *err)
{
	const char **settings = endpoint->settings;

	if (!parse_url(endpoint, url, err) || !read_config(endpoint, notices, err))
		return false;
	for (size_t i = 0; i < FLEET_N_SETTINGS; i++) {
		settings[i] = getenv(variables[i]) ?: settings[i];
		if (settings[i] && !*settings[i])
			settings[i] = NULL;
	}
	endpoint->timeout_ns = DEFAULT_TIMEOUT_NS;
	return expand_path(endpoint, FLEET_CA_FILE, err) &&
	       expand_path(endpoint, FLEET_CERT_FILE, err) &&
	       expand_path(endpoint, FLEET_KEY_FILE, err) &&
	       (!settings[FLEET_TIMEOUT] ||
		op_parse_duration(keys[FLEET_TIMEOUT], settings[FLEET_TIMEOUT],
				  &endpoint->timeout_ns, err));
}

void fleet_endpoint_release(struct fleet_endpoint *endpoint)
{
	op_arena_release(&endpoint->arena);
}
