// SPDX-License-Identifier: GPL-2.0-or-later
/* From specifications to a list of events: which source answers for a name, and in what order. */
#include <inttypes.h>
#include <string.h>

#include "events/catalog.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* PMUs quietly lengthen shorter periods. */
#define MIN_HARDWARE_COUNT 128
#define MAX_ALIAS_DEPTH 4

/* OProfile's name for CPU cycles. */
#if defined(__x86_64__) || defined(__i386__)
#define DEFAULT_NAME "CPU_CLK_UNHALTED"
#elif defined(__powerpc64__)
#define DEFAULT_NAME "CYCLES"
#else
#define DEFAULT_NAME "CPU_CYCLES"
#endif

/* The aliases being expanded, innermost first. */
struct expansion {
	const struct definition *alias;
	const struct expansion *outer;
	unsigned depth;
};

static enum lookup look_up(struct event_catalog *catalog, const struct spec *spec,
			   const struct expansion *within, struct event *event,
			   struct op_error *err);

/* Whether @name is a whole name by itself, so that what follows it can only be a field. */
static bool is_event(struct event_catalog *catalog, const char *name)
{
	struct spec spec = { .syntax = EVENT_COUNTING };
	struct event event = { 0 };
	struct op_error ignored;
	const struct tables *tables = catalog_tables(catalog, &ignored);

	op_copy_text(spec.name, sizeof(spec.name), name);
	return !strcasecmp(name, "default") || (tables && tables_find(tables, name)) ||
	       look_up(catalog, &spec, NULL, &event, &ignored) != LOOKUP_ABSENT;
}

static bool is_tracepoint(struct event_catalog *catalog, const char *subsystem, const char *name)
{
	struct spec spec = { .syntax = EVENT_COUNTING };
	struct event event = { 0 };
	struct op_error ignored;

	snprintf(spec.name, sizeof(spec.name), "%s:%s", subsystem, name);
	return tracepoint_lookup(catalog, &spec, &event, &ignored) == LOOKUP_FOUND;
}

/* Colons separate fields, but also occur in SUBSYSTEM:TRACEPOINT and MODEL::EVENT. */
static size_t count_name_fields(struct event_catalog *catalog, const struct spec_fields *fields)
{
	const char *const *items = fields->items;

	if (fields->count >= 3 && !*items[1] && spec_is_word(items[2]))
		return vendor_has_model(catalog, items[0]) || !is_event(catalog, items[0]) ? 3 : 1;
	if (fields->count < 2 || !spec_is_word(items[1]) || strchr(items[0], '/') ||
	    vendor_has_event(catalog, items[0]))
		return 1;
	/* "timer" is both an event and a subsystem. */
	return is_tracepoint(catalog, items[0], items[1]) || !is_event(catalog, items[0]) ? 2 : 1;
}

static bool parse(struct event_catalog *catalog, const char *text, enum event_syntax syntax,
		  struct spec *ret, struct op_error *err)
{
	struct spec_fields fields;

	return spec_split_fields(text, &fields, err) &&
	       spec_parse(&fields, count_name_fields(catalog, &fields), syntax, ret, err);
}

/* Reads an event of a data file. What the user wrote, in @outer, takes precedence. */
static bool parse_defined(struct event_catalog *catalog, const char *text, const struct spec *outer,
			  struct spec *ret, struct op_error *err)
{
	if (!parse(catalog, text, EVENT_COUNTING, ret, err))
		return false;
	ret->syntax = outer->syntax;
	ret->count = outer->count;
	if (*outer->mask)
		op_copy_text(ret->mask, sizeof(ret->mask), outer->mask);
	if (*outer->fields)
		op_copy_text(ret->fields, sizeof(ret->fields), outer->fields);
	if (outer->precise)
		ret->precise = outer->precise;
	if (outer->has_modes) {
		ret->has_modes = true;
		ret->exclude_kernel = outer->exclude_kernel;
		ret->exclude_user = outer->exclude_user;
	}
	return true;
}

static void apply_modes(const struct spec *spec, struct event *event)
{
	event->has_modes |= spec->has_modes;
	for (size_t i = 0; i < event->n_variants; i++) {
		struct perf_event_attr *attr = &event->variants[i].attr;

		attr->exclude_kernel |= spec->exclude_kernel;
		attr->exclude_user |= spec->exclude_user;
		attr->exclude_hv = attr->exclude_kernel || attr->exclude_user;
		if (spec->precise)
			attr->precise_ip = spec->precise;
		if (spec->syntax == EVENT_COUNTING)
			attr->precise_ip = 0;
	}
}

static enum lookup look_up_alias(struct event_catalog *catalog, const struct spec *spec,
				 const struct expansion *within, struct event *event,
				 struct op_error *err)
{
	const struct tables *tables = catalog_tables(catalog, err);
	const struct definition *alias = tables ? tables_find(tables, spec->name) : NULL;
	struct expansion expansion = { alias, within, within ? within->depth + 1 : 1 };
	enum lookup found = LOOKUP_ABSENT;
	struct spec choice;

	if (!tables)
		return LOOKUP_FAILED;
	for (; within; within = within->outer)
		if (within->alias == alias)
			return LOOKUP_ABSENT;
	/* A unit mask means the CPU's own event of that name. */
	if (!alias || alias->is_metric || (*spec->mask && vendor_has_event(catalog, spec->name)))
		return LOOKUP_ABSENT;
	if (expansion.depth > MAX_ALIAS_DEPTH)
		return op_fail(err, OP_ERR_LIMIT, "%s: aliases may be at most %d deep",
			       alias->place, MAX_ALIAS_DEPTH);
	/* A choice that fails is for another machine; the last one's error stands. */
	for (size_t i = 0; found != LOOKUP_FOUND && i < alias->n_events; i++) {
		*event = (struct event){ 0 };
		found = parse_defined(catalog, alias->events[i], spec, &choice, err)
				? look_up(catalog, &choice, &expansion, event, err)
				: LOOKUP_FAILED;
	}
	if (found == LOOKUP_ABSENT)
		op_error_set(err, OP_ERR_NOT_FOUND, "this machine has no such event");
	if (found != LOOKUP_FOUND)
		return op_fail_within(err, "%s makes it %s", alias->place,
				      alias->events[alias->n_events - 1]);
	op_copy_text(event->name, sizeof(event->name), alias->name);
	op_copy_text(event->description, sizeof(event->description), alias->description);
	return LOOKUP_FOUND;
}

static enum lookup ask_sources(struct event_catalog *catalog, const struct spec *spec,
			       const struct expansion *within, struct event *event,
			       struct op_error *err)
{
	enum lookup found;

	if (strchr(spec->name, '/'))
		return sysfs_lookup(catalog, spec, event, err);
	if (strstr(spec->name, "::"))
		return vendor_lookup(catalog, spec, event, err);
	if (strchr(spec->name, ':'))
		return tracepoint_lookup(catalog, spec, event, err);
	found = generic_lookup(catalog, spec, event, err);
	if (found == LOOKUP_ABSENT)
		found = look_up_alias(catalog, spec, within, event, err);
	if (found == LOOKUP_ABSENT && !catalog_pmus(catalog, err))
		return LOOKUP_FAILED;
	/* sysfs knows each kind of core, where libpfm4 may know only one. */
	if (found == LOOKUP_ABSENT && catalog->pmus.n_cores > 1 && !*spec->mask)
		found = sysfs_lookup(catalog, spec, event, err);
	if (found == LOOKUP_ABSENT)
		found = vendor_lookup(catalog, spec, event, err);
	if (found == LOOKUP_ABSENT)
		found = sysfs_lookup(catalog, spec, event, err);
	if (found == LOOKUP_ABSENT)
		found = generic_lookup_loosely(catalog, spec, event, err);
	return found;
}

static enum lookup look_up(struct event_catalog *catalog, const struct spec *spec,
			   const struct expansion *within, struct event *event,
			   struct op_error *err)
{
	enum lookup found = ask_sources(catalog, spec, within, event, err);

	if (found != LOOKUP_FOUND)
		return found;
	if (*spec->mask && !*event->unit_mask_description)
		return op_fail(err, OP_ERR_INVALID,
			       "%s takes no unit mask on this CPU, so not \"%s\"; the form is "
			       "name%s:unitmask:kernel:user",
			       event->name, spec->mask,
			       spec->syntax == EVENT_SAMPLING ? ":count" : "");
	apply_modes(spec, event);
	return LOOKUP_FOUND;
}

static bool fail_unknown(struct event_catalog *catalog, const char *name, struct op_error *err)
{
	bool has_colon = strchr(name, ':') && !strstr(name, "::");
	char first[EVENT_NAME_BYTES];
	struct event_model model;
	struct op_error ignored;
	size_t len;

	op_error_set(err, OP_ERR_NOT_FOUND, "there is no such event%s",
		     has_colon ? " or tracepoint" : "");
	len = strlen(err->text);
	listing_advise_nearest(catalog,
			       has_colon ? EVENT_FROM_TRACEPOINTS
					 : EVENT_FROM_ALL & ~EVENT_FROM_TRACEPOINTS,
			       name, err);
	/* It may be a tracepoint without its subsystem, or a slip in an event before its mask. */
	snprintf(first, sizeof(first), "%.*s", (int)strcspn(name, ":."), name);
	if (!err->text[len])
		listing_advise_nearest(catalog, EVENT_FROM_ALL, first, err);
	if (!err->text[len] && event_catalog_model(catalog, &model, &ignored) && !model.name)
		op_error_advise(err, "the CPU vendor's names are missing: %s", model.description);
	return op_fail_advising(err, "ophelp lists the events");
}

static bool resolve(struct event_catalog *catalog, const struct spec *spec, struct event *event,
		    struct op_error *err)
{
	bool is_default = !strcasecmp(spec->name, "default");
	struct spec named = *spec;
	enum lookup found;

	if (is_default)
		strcpy(named.name, "cycles");
	*event = (struct event){ 0 };
	found = look_up(catalog, &named, NULL, event, err);
	if (found != LOOKUP_FOUND)
		return found == LOOKUP_ABSENT && fail_unknown(catalog, spec->name, err);
	if (is_default)
		strcpy(event->name, DEFAULT_NAME);
	event->is_default = is_default;
	op_copy_text(event->fields, sizeof(event->fields), spec->fields);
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
	if (event->kind == EVENT_HARDWARE && event->n_variants < catalog->pmus.n_cores &&
	    !strchr(spec->name, '/'))
		op_warn(catalog->options.notices,
			"%s exists on only %zu of this machine's %zu kinds of core, and is not "
			"counted on the rest",
			event->name, event->n_variants, catalog->pmus.n_cores);
	return true;
}

static bool count_alike(const struct event *a, const struct event *b)
{
	if (a->count != b->count || a->n_variants != b->n_variants)
		return false;
	for (size_t i = 0; i < a->n_variants; i++)
		if (memcmp((const void *)&a->variants[i].attr, (const void *)&b->variants[i].attr,
			   sizeof(a->variants[i].attr)) != 0)
			return false;
	return true;
}

/* Puts @event in @list, unless it is there; under another name too if @any_name. */
static bool add_event(struct event_list *list, struct event *event, enum event_syntax syntax,
		      bool any_name, size_t *index, struct op_error *err)
{
	bool clashes = false;

	for (*index = 0; *index < list->n_events; ++*index) {
		struct event *other = &list->events[*index];
		size_t len = strlen(event->name);
		bool same_name = !strncasecmp(other->name, event->name, len) &&
				 (!other->name[len] || !strcmp(other->name + len, other->fields));

		if (count_alike(other, event) && (same_name || any_name)) {
			other->is_default &= event->is_default;
			return true;
		}
		clashes |= same_name && other->count == event->count &&
			   other->unit_mask == event->unit_mask;
	}
	if (list->n_events == EVENT_MAX_EVENTS)
		return op_fail(err, OP_ERR_LIMIT, "at most %d events can be used at once",
			       EVENT_MAX_EVENTS);
	/* Reports choose an event by name, count and unit mask, so one of those must differ. */
	if (clashes && syntax == EVENT_SAMPLING) {
		size_t len = strlen(event->name);

		if (!*event->fields)
			strcpy(event->fields, ":0:0:1:1");
		op_copy_text(event->name + len, sizeof(event->name) - len, event->fields);
	}
	list->events[list->n_events++] = *event;
	return true;
}

static bool add_metric(struct event_list *list, struct event_catalog *catalog,
		       const struct definition *metric, const struct spec *spec,
		       struct op_error *err)
{
	struct event_ratio ratio = { .scale_milli = metric->scale_milli };
	size_t *indexes[] = { &ratio.numerator, &ratio.denominator };
	struct event event;
	struct spec part;

	if (*spec->mask)
		return op_fail(err, OP_ERR_INVALID, "a derived metric takes no unit mask");
	for (size_t i = 0; i < OP_COUNT(indexes); i++)
		if (!parse_defined(catalog, metric->events[i], spec, &part, err) ||
		    !resolve(catalog, &part, &event, err) ||
		    !add_event(list, &event, spec->syntax, true, indexes[i], err))
			return op_fail_within(err, "%s makes it need %s", metric->place,
					      metric->events[i]);
	snprintf(ratio.name, sizeof(ratio.name), "%.90s%.30s", metric->name,
		 spec->syntax == EVENT_COUNTING ? spec->fields : "");
	op_copy_text(ratio.description, sizeof(ratio.description), metric->description);
	op_copy_text(ratio.unit, sizeof(ratio.unit), metric->unit);
	for (size_t i = 0; i < list->n_ratios; i++)
		if (!strcmp(list->ratios[i].name, ratio.name) &&
		    list->ratios[i].numerator == ratio.numerator)
			return true;
	if (list->n_ratios == EVENT_MAX_EVENTS)
		return op_fail(err, OP_ERR_LIMIT, "at most %d derived metrics can be used at once",
			       EVENT_MAX_EVENTS);
	list->ratios[list->n_ratios++] = ratio;
	return true;
}

static bool add_spec(struct event_list *list, struct event_catalog *catalog, const char *text,
		     enum event_syntax syntax, struct op_error *err)
{
	const struct definition *definition = NULL;
	struct event event = { 0 };
	struct spec spec;
	size_t index;

	if (!parse(catalog, text, syntax, &spec, err))
		return false;
	/* The kernel's own names need no file to be read. */
	if (strcasecmp(spec.name, "default") != 0 &&
	    generic_lookup(catalog, &spec, &event, err) == LOOKUP_ABSENT) {
		if (!catalog_tables(catalog, err))
			return false;
		definition = tables_find(&catalog->tables, spec.name);
	}
	if (definition && definition->is_metric)
		return add_metric(list, catalog, definition, &spec, err);
	return resolve(catalog, &spec, &event, err) &&
	       add_event(list, &event, syntax, false, &index, err);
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
			return op_fail_within(err, "event \"%.160s\"", items.items[i]);
	return true;
}
