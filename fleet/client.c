// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/client.h"

#include <ctype.h>
#include <strings.h>

#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_SHOWN_BYTES 400

enum {
	HTTP_OK = 200,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
};

/* ClickHouse's error codes. */
enum {
	UNKNOWN_TABLE = 60,
	UNKNOWN_DATABASE = 81,
	READONLY = 164,
	ACCESS_DENIED = 497,
};

static bool is_exposed(const char *url)
{
	static const char *const safe[] = { "https://", "http://127.",
					    "http://localhost:", "http://[::1]" };

	for (size_t i = 0; i < OP_COUNT(safe); i++)
		if (!strncasecmp(url, safe[i], strlen(safe[i])))
			return false;
	return true;
}

bool fleet_client_init(struct fleet_client *client, const char *url,
		       const struct op_notices *notices, struct op_error *err)
{
	struct fleet_endpoint *endpoint = &client->endpoint;

	client->notices = notices;
	if (!fleet_endpoint_init(endpoint, url, notices, err))
		return false;
	if (endpoint->settings[FLEET_PASSWORD] && is_exposed(endpoint->base))
		op_warn(notices, "the password goes to %s unencrypted; use https", endpoint->base);
	return fleet_http_create(endpoint, &client->http, err);
}

void fleet_client_release(struct fleet_client *client)
{
	fleet_http_destroy(client->http);
	fleet_endpoint_release(&client->endpoint);
}

void fleet_query_release(struct fleet_query *query)
{
	op_buffer_release(&query->sql);
	op_buffer_release(&query->reply);
}

static void expand(const struct fleet_client *client, const char *sql, struct op_buffer *out)
{
	for (; *sql; sql++) {
		if (*sql != '$')
			op_buffer_add(out, sql, 1);
		else if (sql[1] == '.')
			op_buffer_printf(out, "`%s`", client->endpoint.database);
		else if (client->is_sharded)
			op_buffer_add_text(out, FLEET_SHARD_SUFFIX);
	}
}

static void add_escaped(struct op_buffer *url, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (isascii(*at) && (isalnum(*at) || *at == '_'))
			op_buffer_add(url, at, 1);
		else
			op_buffer_printf(url, "%%%02X", *at);
	}
}

static bool fail_refused(const struct fleet_client *client, long status, struct op_buffer *reply,
			 struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer shown = { 0 };
	char text[MAX_SHOWN_BYTES];
	long code;

	op_copy_text(text, sizeof(text), op_buffer_text(reply));
	code = strtol(op_after_prefix(text, "Code: ") ?: "", NULL, 10);
	text[strcspn(text, "\r\n")] = '\0';
	*(strstr(text, ", e.what() =") ?: strchr(text, '\0')) = '\0';
	op_add_printable(&shown, code && strstr(text, "DB::") ? strstr(text, "DB::") : text);
	op_error_set(err, OP_ERR_BUSY, "%s answered with status %ld: %s", client->endpoint.base,
		     status, op_buffer_text(&shown));
	if (code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE)
		err->code = OP_ERR_NOT_FOUND;
	if (status != HTTP_UNAUTHORIZED && status != HTTP_FORBIDDEN && code != READONLY &&
	    code != ACCESS_DENIED)
		return false;
	err->code = OP_ERR_PERMISSION;
	return op_fail_advising(err, "check OPFLEET_USER and OPFLEET_PASSWORD, or %s",
				getenv(FLEET_CONFIG_VARIABLE) ?: FLEET_USER_CONFIG);
}

/* Without wait_end_of_query, an error would follow the rows before it, under a good status. */
static bool post(struct fleet_client *client, struct fleet_request request, struct op_buffer *sql,
		 const char *parameters, struct op_buffer *reply, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer url = { 0 }, text = { 0 };
	const uint64_t start_ns = op_now_ns();

	expand(client, op_buffer_text(sql), &text);
	op_buffer_printf(&url, "%s?wait_end_of_query=1%s%s", client->endpoint.base, parameters,
			 client->endpoint.parameters);
	for (size_t i = 0; i < request.n_uploads; i++) {
		const char *name = request.uploads[i].name;

		if (request.uploads[i].bytes->failed)
			return op_fail_memory(err);
		if (name)
			op_buffer_printf(&url, "&%s_format=RowBinary&%s_structure=id+UInt64", name,
					 name);
	}
	op_buffer_add_text(&url, "&query=");
	add_escaped(&url, op_buffer_text(&text));
	request.url = op_buffer_text(&url);
	if (sql->failed || text.failed || url.failed)
		return op_fail_memory(err);
	if (!fleet_http_post(client->http, &request, reply, err))
		return false;
	op_debug(client->notices, "%.3f s, %zu bytes back: %s",
		 (double)(op_now_ns() - start_ns) / OP_NS_PER_S, reply->len, op_buffer_text(&text));
	return request.status == HTTP_OK || fail_refused(client, request.status, reply, err);
}

bool fleet_select(struct fleet_client *client, struct fleet_query *query, struct op_error *err)
{
	struct fleet_request request = { .uploads = query->sets };

	while (request.n_uploads < FLEET_MAX_SETS && query->sets[request.n_uploads].name)
		request.n_uploads++;
	op_buffer_add_text(&query->sql, " FORMAT RowBinary");
	if (!post(client, request, &query->sql, "", &query->reply, err))
		return false;
	query->rows = op_cursor_over(query->reply.bytes, query->reply.len);
	return true;
}

bool fleet_insert(struct fleet_client *client, const char *into, const struct op_buffer *rows,
		  struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer sql = { 0 }, reply = { 0 };
	const struct fleet_upload body = { .bytes = rows };

	if (!rows->len && !rows->failed)
		return true;
	op_buffer_printf(&sql, "INSERT INTO %s FORMAT RowBinary", into);
	return post(client, (struct fleet_request){ .uploads = &body, .n_uploads = 1 }, &sql,
		    "&insert_distributed_sync=1", &reply, err);
}

bool fleet_execute(struct fleet_client *client, const char *sql, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 }, reply = { 0 };

	op_buffer_add_text(&text, sql);
	return post(client, (struct fleet_request){ 0 }, &text, "", &reply, err);
}

bool fleet_check_rows(const struct fleet_client *client, const struct fleet_query *query,
		      struct op_error *err)
{
	return (!query->rows.failed && !op_cursor_left(&query->rows)) ||
	       op_fail(err, OP_ERR_CORRUPT,
		       "the answer of %s is not what was asked for; is it ClickHouse's HTTP port?",
		       client->endpoint.base);
}
