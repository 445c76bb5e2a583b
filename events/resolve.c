// SPDX-License-Identifier: GPL-2.0-or-later
/* From specifications to a list of events. */
#include <inttypes.h>
#include <string.h>

#include "events/catalog.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* PMUs quietly lengthen very short periods. */
#define MIN_HARDWARE_COUNT 128

/* OProfile's name for CPU cycles. */
#if defined(__x86_64__) || defined(__i386__)
#define DEFAULT_NAME "CPU_CLK_UNHALTED"
#elif defined(__powerpc64__)
#define DEFAULT_NAME "CYCLES"
#else
#define DEFAULT_NAME "CPU_CYCLES"
#endif

static bool apply_count_and_modes(const struct spec *spec, struct event *event,
				  struct op_error *err)
{
	if (!event->min_count)
		event->min_count = event->kind == EVENT_HARDWARE ? MIN_HARDWARE_COUNT : 1;
	if (spec->count)
		event->count = spec->count;
	if (event->count && event->count < event->min_count)
		return op_fail(err, OP_ERR_INVALID,
			       "the count must be at least %" PRIu64
			       "%s; leave it out to sample at "
			       "a steady rate",
			       event->min_count, event->is_clock ? " nanoseconds" : "");
	event->has_modes = spec->has_modes;
	for (size_t i = 0; i < event->n_variants; i++) {
		struct perf_event_attr *attr = &event->variants[i].attr;

		attr->exclude_kernel = spec->exclude_kernel;
		attr->exclude_user = spec->exclude_user;
		attr->exclude_hv = spec->exclude_kernel || spec->exclude_user;
		if (spec->precise)
			attr->precise_ip = spec->precise;
		if (spec->syntax == EVENT_COUNTING)
			attr->precise_ip = 0;
	}
	return true;
}

static bool add_spec(struct event_list *list, struct event_catalog *catalog, const char *text,
		     enum event_syntax syntax, struct op_error *err)
{
	struct event event = { 0 };
	struct spec_fields fields;
	enum lookup found;
	struct spec spec;
	bool is_default;

	if (!spec_split_fields(text, &fields, err) || !spec_parse(&fields, 1, syntax, &spec, err))
		return false;
	is_default = !strcasecmp(spec.name, "default");
	if (is_default || !strcasecmp(spec.name, DEFAULT_NAME))
		strcpy(spec.name, "cycles");
	found = generic_lookup(catalog, &spec, &event, err);
	if (found == LOOKUP_ABSENT)
		return op_fail(err, OP_ERR_NOT_FOUND, "there is no such event");
	if (!found || !apply_count_and_modes(&spec, &event, err))
		return false;
	event.is_default = is_default;
	if (is_default)
		strcpy(event.name, DEFAULT_NAME);
	for (size_t i = 0; i < list->n_events; i++)
		if (!memcmp(&list->events[i], &event, sizeof(event)))
			return true;
	if (list->n_events == EVENT_MAX_EVENTS)
		return op_fail(err, OP_ERR_LIMIT, "at most %d events can be used at once",
			       EVENT_MAX_EVENTS);
	list->events[list->n_events++] = event;
	return true;
}

bool event_list_add(struct event_list *list, struct event_catalog *catalog, const char *specs,
		    enum event_syntax syntax, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };

	if (!spec_split_list(specs, &items, err))
		return false;
	if (!items.count)
		return op_fail(err, OP_ERR_INVALID, "the list of events is empty; see ophelp");
	for (size_t i = 0; i < items.count; i++)
		if (!add_spec(list, catalog, items.items[i], syntax, err))
			return op_fail_within(err, "event \"%s\"", items.items[i]);
	return true;
}
