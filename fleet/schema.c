// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/schema.h"

#include "libutil/scoped.h"

/* All rows of a series are on one shard, which can so choose among attempts by itself. */
static const struct table {
	const char *name;
	const char *columns; /* After day and series. */
	const char *engine;
	const char *order;
	unsigned granule_rows;
} tables[] = {
	{ "definitions", "kind UInt8, id UInt64, refs Array(UInt64), name String, record String",
	  "ReplacingMergeTree", "kind, id", 512 },
	{ "samples",
	  "attempt UInt64, time DateTime, grain UInt8, is_peak UInt8, context UInt64, "
	  "keys Array(UInt64), values1 Array(UInt64), "
	  "values2 Array(UInt64)",
	  "MergeTree", "grain, is_peak, time, attempt", 128 },
	{ "epochs",
	  "attempt UInt64, time DateTime, first_epoch UInt32, last_epoch UInt32, start_ns UInt64, "
	  "end_ns UInt64, sender UInt64, host String, labels Array(String), writer String, "
	  "command String, kernel String, machine String, cpu_name String, cpu_khz UInt64, "
	  "traits UInt8, notes Array(UInt64), counts Array(UInt64)",
	  "MergeTree", "series, first_epoch", 1024 },
};

bool fleet_schema_check(struct fleet_client *client, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	const struct fleet_endpoint *endpoint = &client->endpoint;
	uint32_t version;

	op_buffer_add_text(&query.sql, "SELECT version, is_sharded FROM $.about");
	if (!fleet_select(client, &query, err))
		return err->code == OP_ERR_NOT_FOUND &&
		       op_fail(err, OP_ERR_NOT_FOUND,
			       "%s has no fleet in the database %s; create one with \"opfleet "
			       "init\", or end the URL with ?database=NAME",
			       endpoint->base, endpoint->database);
	version = op_cursor_u32(&query.rows);
	client->is_sharded = op_cursor_u8(&query.rows);
	if (!fleet_check_rows(client, &query, err))
		return false;
	return version == FLEET_SCHEMA_VERSION ||
	       op_fail(err, OP_ERR_VERSION,
		       "the fleet at %s has version %u, and this release knows version %u; upgrade "
		       "opscope",
		       endpoint->base, version, FLEET_SCHEMA_VERSION);
}

static bool execute(struct fleet_client *client, struct op_buffer *sql, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = *sql;

	*sql = (struct op_buffer){ 0 };
	op_buffer_text(&text);
	return text.failed ? op_fail_memory(err)
			   : fleet_execute(client, op_buffer_text(&text), err);
}

/* @where is "" or an ON CLUSTER clause. The view comes last, and says that all is there. */
static bool create_tables(struct fleet_client *client, const char *cluster, const char *where,
			  struct op_error *err)
{
	static const char start[] =
		"CREATE TABLE IF NOT EXISTS $.%s%s %s (day Date, series UInt64, "
		"%s) ENGINE = ";
	struct op_buffer sql = { 0 };

	client->is_sharded = cluster;
	op_buffer_printf(&sql, "CREATE DATABASE IF NOT EXISTS `%s` %s", client->endpoint.database,
			 where);
	if (!execute(client, &sql, err))
		return false;
	for (const struct table *table = tables; table < tables + OP_COUNT(tables); table++) {
		op_buffer_printf(&sql, start, table->name, "$", where, table->columns);
		op_buffer_printf(
			&sql, "%s PARTITION BY day ORDER BY (%s) SETTINGS index_granularity = %u",
			table->engine, table->order, table->granule_rows);
		if (!execute(client, &sql, err))
			return false;
		if (!cluster)
			continue;
		op_buffer_printf(&sql, start, table->name, "", where, table->columns);
		op_buffer_printf(&sql, "Distributed('%s', '%s', '%s$', series)", cluster,
				 client->endpoint.database, table->name);
		if (!execute(client, &sql, err))
			return false;
	}
	op_buffer_printf(&sql,
			 "CREATE VIEW IF NOT EXISTS $.about %s AS SELECT toUInt32(%d) AS version, "
			 "toUInt8(%d) AS is_sharded",
			 where, FLEET_SCHEMA_VERSION, client->is_sharded);
	return execute(client, &sql, err);
}

/* A replica may have an epoch's row before its samples, or never get them. */
static bool check_cluster(struct fleet_client *client, const char *cluster, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer others = { 0 };

	op_buffer_add_text(&query.sql, "SELECT cluster, toUInt64(max(replica_num)) FROM "
				       "system.clusters GROUP BY cluster ORDER BY cluster");
	if (!fleet_select(client, &query, err))
		return false;
	while (fleet_has_rows(&query.rows)) {
		struct op_cursor name = fleet_take_string(&query.rows);
		const uint64_t n_replicas = op_cursor_u64(&query.rows);
		const size_t len = op_cursor_left(&name);

		if (name.at && len == strlen(cluster) && !memcmp(name.at, cluster, len))
			return n_replicas == 1 ||
			       op_fail(err, OP_ERR_UNSUPPORTED,
				       "the cluster %s has replicas, which could disagree about an "
				       "epoch; define one with a single server in each shard",
				       cluster);
		op_buffer_add_text(&others, others.len ? ", " : "");
		op_buffer_add(&others, name.at, len);
	}
	return op_fail(err, OP_ERR_NOT_FOUND, "%s has no cluster %s; its <remote_servers> has %s",
		       client->endpoint.base, cluster,
		       others.len ? op_buffer_text(&others) : "none");
}

static bool prepare(struct fleet_client *client, const char *cluster, struct op_error *err)
{
	if (cluster && !check_cluster(client, cluster, err))
		return false;
	if (!fleet_schema_check(client, err))
		return err->code == OP_ERR_NOT_FOUND;
	return client->is_sharded == !!cluster ||
	       op_fail(err, OP_ERR_INVALID,
		       "the database %s at %s already has a fleet %s --cluster; for another, end "
		       "the URL with ?database=NAME",
		       client->endpoint.database, client->endpoint.base,
		       cluster ? "without" : "with");
}

static bool reaches_all_shards(struct fleet_client *client, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };

	op_buffer_add_text(&query.sql, "SELECT count() FROM $.epochs WHERE series = 0");
	return fleet_select(client, &query, err);
}

static bool complete_cluster(struct fleet_client *client, const char *cluster, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer where = { 0 };
	struct op_error ignored;

	if (reaches_all_shards(client, err))
		return true;
	op_buffer_printf(&where, "ON CLUSTER `%s`", cluster);
	if (create_tables(client, cluster, op_buffer_text(&where), &ignored))
		return reaches_all_shards(client, err);
	op_debug(client->notices, "%s", ignored.text);
	op_error_prefix(err, "not every shard of %s has the tables", cluster);
	return op_fail_advising(err, "without ZooKeeper, give the URL of each shard");
}

bool fleet_schema_create(const struct op_strings *urls, const char *cluster,
			 const struct op_notices *notices, struct op_error *err)
{
	if (cluster && !fleet_check_name("cluster", cluster, err))
		return false;
	for (size_t i = 0; i < urls->count; i++) {
		OP_SCOPED(fleet_client_release) struct fleet_client client = { 0 };

		if (!fleet_client_init(&client, urls->items[i], notices, err) ||
		    !prepare(&client, cluster, err) || !create_tables(&client, cluster, "", err))
			return false;
		if (cluster && i + 1 == urls->count && !complete_cluster(&client, cluster, err))
			return false;
		op_inform(notices, "the database %s at %s is ready", client.endpoint.database,
			  client.endpoint.base);
	}
	return true;
}
