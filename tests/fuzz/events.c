// SPDX-License-Identifier: GPL-2.0-or-later
/* A line of event specifications, and then a file of aliases and metrics that they may use. */
#include "events/event.h"
#include "events/tables.h"
#include "tests/fuzz/fuzz.h"

static void compare_tables(const char *text)
{
	OP_SCOPED(op_drop_memory) char *plain = strdup(text), *retyped = fuzz_retype(text);
	OP_SCOPED(tables_release) struct tables tables = { 0 }, again = { 0 };
	struct op_error err = { 0 };
	const bool ok = fuzz_result(tables_parse(&tables, "plain", plain, &err), &err);

	expect(tables_parse(&again, "retyped", retyped, &err) == ok && again.count == tables.count);
	for (size_t i = 0; i < tables.count; i++) {
		const struct definition *item = tables.items[i];

		expect(tables_find(&tables, item->name) && item->n_events && item->scale_milli);
		expect(!strcmp(item->events[0], again.items[i]->events[0]));
	}
}

void fuzz_events(uint8_t *data, size_t len)
{
	/* Without a /sys, it resolves the same on every machine. */
	const struct event_catalog_options options = { .sysfs = ".", .notices = &fuzz_notices };
	OP_SCOPED(op_drop_memory) struct event_list *list = calloc(1, sizeof(*list));
	OP_SCOPED(op_drop_memory) char *specs = fuzz_text(data, len);
	char *table = strchrnul(specs, '\n');
	struct event_catalog *catalog;
	struct op_error err = { 0 };

	compare_tables(table);
	expect(list && op_make_dirs(".oprofile/events", 0700, &err));
	fuzz_write(".oprofile/events/own.events", table, strlen(table));
	*table = '\0';
	expect(event_catalog_create(&options, &catalog, &err));
	if (fuzz_result(event_list_add(list, catalog, specs, len % 2, &err), &err))
		for (size_t i = 0; i < list->n_ratios; i++)
			expect(list->ratios[i].numerator < list->n_events &&
			       list->ratios[i].denominator < list->n_events);
	event_catalog_destroy(catalog);
}
