// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * SQL on one ClickHouse server, for one thread at a time. No statement holds a user's text: rows
 * travel as RowBinary, and whatever a query picks by name it gets as a set of numbers beside it.
 *
 * In a statement, "$." stands for the database, and a "$" after a table's name for the part of
 * that table on the shard that runs the statement.
 */
#pragma once

#include "fleet/http.h"
#include "libutil/cursor.h"

#define FLEET_SHARD_SUFFIX "_local"

struct fleet_client {
	struct fleet_endpoint endpoint;
	struct fleet_http *http;
	const struct op_notices *notices;
	bool is_sharded;
};

/* Fills a zeroed @client, which must be released even on failure. Sends nothing. */
OP_MUST_USE bool fleet_client_init(struct fleet_client *client, const char *url,
				   const struct op_notices *notices, struct op_error *err);
void fleet_client_release(struct fleet_client *client); /* Suits OP_SCOPED. */

#define FLEET_MAX_SETS 2

struct fleet_query {
	struct op_buffer sql;
	/* Tables of one column, "id", from little-endian u64s. Those in use come first. */
	struct fleet_upload sets[FLEET_MAX_SETS];
	struct op_buffer reply;
	struct op_cursor rows; /* Over @reply. */
};

void fleet_query_release(struct fleet_query *query); /* Suits OP_SCOPED. */

/*
 * These fail with OP_ERR_PERMISSION if the credentials are refused, OP_ERR_NOT_FOUND if a table or
 * the database is missing, and OP_ERR_BUSY for other trouble with the network or the server.
 */
OP_MUST_USE bool fleet_select(struct fleet_client *client, struct fleet_query *query,
			      struct op_error *err);
/* @into is a table and its columns. Once this has returned, the rows are on their shards. */
OP_MUST_USE bool fleet_insert(struct fleet_client *client, const char *into,
			      const struct op_buffer *rows, struct op_error *err);
OP_MUST_USE bool fleet_execute(struct fleet_client *client, const char *sql, struct op_error *err);

/* Fails with OP_ERR_CORRUPT unless the rows of @query were read to their end and no further. */
OP_MUST_USE bool fleet_check_rows(const struct fleet_client *client,
				  const struct fleet_query *query, struct op_error *err);

/* RowBinary has little-endian numbers, and a uleb count before a string or an array. */

static inline void fleet_add_string(struct op_buffer *out, const void *bytes, size_t len)
{
	op_buffer_add_uleb(out, len);
	op_buffer_add(out, bytes, len);
}

static inline void fleet_add_text(struct op_buffer *out, const char *text)
{
	fleet_add_string(out, text, strlen(text));
}

static inline void fleet_add_u64(struct op_buffer *out, uint64_t value)
{
	op_buffer_add_uint(out, value, sizeof(value));
}

/* An array, from what fleet_add_u64() has put in @numbers. */
static inline void fleet_add_array(struct op_buffer *out, const struct op_buffer *numbers)
{
	op_buffer_add_uleb(out, numbers->len / sizeof(uint64_t));
	op_buffer_add(out, numbers->bytes, numbers->len);
	out->failed |= numbers->failed;
}

static inline bool fleet_has_rows(const struct op_cursor *in)
{
	return in->at && op_cursor_left(in);
}

static inline struct op_cursor fleet_take_string(struct op_cursor *in)
{
	return op_cursor_slice(in, op_cursor_uleb(in));
}

/* A copy in @arena; NULL for want of memory. */
static inline char *fleet_take_text(struct op_cursor *in, struct op_arena *arena)
{
	struct op_cursor text = fleet_take_string(in);

	return op_arena_copy(arena, text.at, op_cursor_left(&text));
}

static inline struct op_cursor fleet_take_array(struct op_cursor *in)
{
	uint64_t count = op_cursor_uleb(in);

	return op_cursor_slice(in, OP_MIN(count, UINT32_MAX) * sizeof(uint64_t));
}
