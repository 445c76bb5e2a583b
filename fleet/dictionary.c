// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/dictionary.h"

#include <inttypes.h>

#include "fleet/schema.h"
#include "libdb/model.h"
#include "libimage/xxh64.h"
#include "libutil/scoped.h"

#define LAST_KIND (FLEET_STACK + FLEET_EXACT)

void fleet_dictionary_release(struct fleet_dictionary *dictionary)
{
	op_map_release(&dictionary->by_id);
	op_arena_release(&dictionary->arena);
}

uint64_t fleet_hash(const void *bytes, size_t len)
{
	uint64_t hash = xxh64_bytes(bytes, len);

	return OP_MAX(hash, ODB_FIRST_NODE);
}

static void add_contents(struct op_buffer *out, const struct fleet_definition *definition)
{
	op_buffer_add_uleb(out, op_cursor_left(&definition->refs) / sizeof(uint64_t));
	op_buffer_add(out, definition->refs.at, op_cursor_left(&definition->refs));
	fleet_add_text(out, definition->name);
	fleet_add_string(out, definition->record.at, op_cursor_left(&definition->record));
}

static uint64_t identify(const struct fleet_definition *definition)
{
	OP_SCOPED(op_buffer_release) struct op_buffer bytes = { 0 };

	op_buffer_add_uint(&bytes, definition->kind, 1);
	add_contents(&bytes, definition);
	return bytes.failed ? 0 : fleet_hash(bytes.bytes, bytes.len);
}

static bool keep_bytes(struct op_arena *arena, struct op_cursor *bytes)
{
	const size_t len = op_cursor_left(bytes);
	const char *copy = len ? op_arena_copy(arena, bytes->at, len) : "";

	*bytes = op_cursor_over(copy, copy ? len : 0);
	return copy;
}

uint64_t fleet_define(struct fleet_dictionary *dictionary,
		      const struct fleet_definition *definition)
{
	const uint64_t id = definition->id ?: identify(definition);
	struct op_arena *arena = &dictionary->arena;
	struct fleet_definition *copy;

	if (!id || fleet_dictionary_get(dictionary, id))
		return id;
	copy = op_arena_array(arena, 1, sizeof(*copy));
	if (!copy)
		return 0;
	*copy = *definition;
	copy->id = id;
	copy->name = *copy->name ? op_arena_text(arena, copy->name) : "";
	if (!copy->name || !keep_bytes(arena, &copy->refs) || !keep_bytes(arena, &copy->record) ||
	    !op_map_add(&dictionary->by_id, id, (uintptr_t)copy))
		return 0;
	return id;
}

static void start_lookup(struct fleet_query *query, const char *columns,
			 const uint16_t days[static 2], const struct op_buffer *ids)
{
	query->sets[0] = (struct fleet_upload){ "ids", ids };
	op_buffer_printf(&query->sql,
			 "SELECT %s FROM $.definitions WHERE day >= toDate(%u) AND "
			 "day <= toDate(%u) AND id IN ids",
			 columns, days[0], days[1]);
}

bool fleet_dictionary_push(struct fleet_dictionary *dictionary, struct fleet_client *client,
			   uint16_t day, uint64_t series, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer ids = { 0 }, rows = { 0 };
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };

	op_map_for_each(slot, &dictionary->by_id)
		fleet_add_u64(&ids, slot->key);
	start_lookup(&query, "DISTINCT id", (uint16_t[]){ day, day }, &ids);
	if (!fleet_select(client, &query, err))
		return false;
	while (fleet_has_rows(&query.rows)) {
		struct fleet_definition *known =
			fleet_dictionary_get(dictionary, op_cursor_u64(&query.rows));

		if (known)
			known->mark = true;
	}
	op_map_for_each(slot, &dictionary->by_id) {
		const struct fleet_definition *definition = (const void *)slot->value;

		if (definition->mark)
			continue;
		op_buffer_add_uint(&rows, day, sizeof(day));
		fleet_add_u64(&rows, series);
		op_buffer_add_uint(&rows, definition->kind, 1);
		fleet_add_u64(&rows, definition->id);
		add_contents(&rows, definition);
	}
	return fleet_check_rows(client, &query, err) &&
	       fleet_insert(client, FLEET_DEFINITIONS, &rows, err);
}

void fleet_wanted_release(struct fleet_wanted *wanted)
{
	op_buffer_release(&wanted->ids);
	op_map_release(&wanted->seen);
	*wanted = (struct fleet_wanted){ 0 };
}

void fleet_want(struct fleet_wanted *wanted, unsigned kind, uint64_t id)
{
	if (id < ODB_FIRST_NODE)
		return;
	wanted->kinds |= 1U << kind;
	if (op_map_get(&wanted->seen, id))
		return;
	wanted->ids.failed |= !op_map_add(&wanted->seen, id, true);
	fleet_add_u64(&wanted->ids, id);
}

/* The kind of a definition's reference at @position. */
static unsigned kind_of_ref(unsigned kind, size_t position)
{
	const unsigned exact = kind > FLEET_STACK ? FLEET_EXACT : 0;

	switch (kind - exact) {
	case FLEET_STACK:
		return (position ? FLEET_CHAIN : FLEET_SITE) + exact;
	case FLEET_CHAIN:
		return (position ? FLEET_PLACE : FLEET_CHAIN) + exact;
	case FLEET_SITE:
		return !position ? FLEET_PLACE + exact : position == 1 ? FLEET_METRIC : FLEET_IMAGE;
	case FLEET_PLACE:
		return FLEET_IMAGE;
	default:
		return FLEET_METRIC;
	}
}

static bool take_rows(struct fleet_dictionary *dictionary, struct op_cursor *rows)
{
	OP_SCOPED(op_arena_release) struct op_arena names = { 0 };

	while (fleet_has_rows(rows)) {
		struct fleet_definition definition = { .id = op_cursor_u64(rows) };

		definition.kind = op_cursor_u8(rows);
		definition.refs = fleet_take_array(rows);
		definition.name = fleet_take_text(rows, &names);
		definition.record = fleet_take_string(rows);
		if (definition.kind > LAST_KIND)
			op_cursor_fail(rows);
		else if (!definition.name || !fleet_define(dictionary, &definition))
			return false;
	}
	return true;
}

static bool fetch_once(struct fleet_dictionary *dictionary, struct fleet_client *client,
		       const uint16_t days[static 2], const struct fleet_wanted *wanted,
		       struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };

	start_lookup(&query, "id, kind, refs, name, record", days, &wanted->ids);
	op_buffer_add_text(&query.sql, " AND kind IN (0");
	for (unsigned kind = 1; kind <= LAST_KIND; kind++)
		if (wanted->kinds & 1U << kind)
			op_buffer_printf(&query.sql, ", %u", kind);
	op_buffer_add_text(&query.sql, days[0] == days[1] ? ")" : ") LIMIT 1 BY id");
	if (!fleet_select(client, &query, err))
		return false;
	return take_rows(dictionary, &query.rows) ? fleet_check_rows(client, &query, err)
						  : op_fail_memory(err);
}

bool fleet_dictionary_fetch(struct fleet_dictionary *dictionary, struct fleet_client *client,
			    const uint16_t days[static 2], struct fleet_wanted *wanted,
			    struct op_error *err)
{
	while (wanted->kinds) {
		OP_SCOPED(fleet_wanted_release) struct fleet_wanted round = *wanted;
		struct op_cursor ids = op_cursor_over(round.ids.bytes, round.ids.len);

		*wanted = (struct fleet_wanted){ 0 };
		if (!fetch_once(dictionary, client, days, &round, err))
			return false;
		while (op_cursor_left(&ids)) {
			const uint64_t id = op_cursor_u64(&ids);
			const struct fleet_definition *found = fleet_dictionary_get(dictionary, id);
			struct op_cursor refs;

			if (!found)
				return op_fail(
					err, OP_ERR_CORRUPT,
					"%s has samples without their definition %" PRIu64
					"; drop a day from \"epochs\" before the other tables",
					client->endpoint.base, id);
			refs = found->refs;
			for (size_t i = 0; op_cursor_left(&refs); i++) {
				const uint64_t ref = op_cursor_u64(&refs);

				if (!fleet_dictionary_get(dictionary, ref))
					fleet_want(wanted, kind_of_ref(found->kind, i), ref);
			}
		}
	}
	return true;
}
