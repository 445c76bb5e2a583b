// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of events, as text and as XML. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "libutil/escape.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/ophelp/ophelp.h"

#define SYNTAX "Give events as name:count:unitmask:kernel:user; all but the name may be left out."

/* An entry with what resolving its name adds. */
struct row {
	const struct event_entry *entry;
	char description[2048];
	uint64_t min_count;
	uint64_t default_mask;
};

static bool mentions(const struct event_entry *entry, const char *word)
{
	if (strcasestr(entry->name, word) || strcasestr(entry->description, word))
		return true;
	for (size_t i = 0; i < entry->n_masks; i++)
		if (strcasestr(entry->masks[i].name, word) ||
		    strcasestr(entry->masks[i].description, word))
			return true;
	return false;
}

static bool matches(const struct event_entry *entry, const struct op_strings *words)
{
	for (size_t i = 0; i < words->count; i++)
		if (!mentions(entry, words->items[i]))
			return false;
	return true;
}

/* Of entries with one name, the vendor's is shown, since it has the unit masks. */
static bool is_shadowed(const struct event_listing *listing, const struct event_entry *entry)
{
	if (entry->source != EVENT_FROM_ALIASES && entry->source != EVENT_FROM_VENDOR)
		return false;
	for (size_t i = 0; i < listing->count; i++) {
		const struct event_entry *other = &listing->entries[i];

		if (other->source == EVENT_FROM_VENDOR && !strcasecmp(other->name, entry->name))
			return other != entry;
	}
	return false;
}

/* False if the entry is to be left out. */
static bool make_row(struct ophelp *ophelp, const struct event_entry *entry, bool all,
		     struct row *row)
{
	const struct event_list *list = ophelp->scratch;
	char formula[2 * EVENT_NAME_BYTES + 32] = "";
	struct op_error ignored;
	bool is_known, works;

	*row = (struct row){ .entry = entry, .min_count = 1 };
	op_copy_text(row->description, sizeof(row->description), entry->description);
	/* Closing a tracepoint takes the kernel tens of milliseconds, so none is tried. */
	if (entry->source == EVENT_FROM_TRACEPOINTS)
		return true;
	is_known = ophelp_resolve(ophelp, entry->name, EVENT_COUNTING, &ignored);
	works = is_known && ophelp_require_support(ophelp, &ignored);
	for (size_t i = 0; is_known && i < list->n_events; i++) {
		row->min_count = OP_MAX(row->min_count, list->events[i].min_count);
		row->default_mask = list->events[i].unit_mask;
	}
	if (is_known && list->n_ratios)
		snprintf(formula, sizeof(formula), "; derived from %s and %s",
			 list->events[list->ratios->numerator].name,
			 list->events[list->ratios->denominator].name);
	snprintf(row->description, sizeof(row->description), "%s%s%s", entry->description, formula,
		 works ? "" : " [not available here]");
	return works || all;
}

static void add_text_row(struct op_buffer *out, const struct row *row)
{
	const struct event_entry *entry = row->entry;

	op_add_printable(out, entry->name);
	op_buffer_add_text(out, ": (counter: all)\n\t");
	op_add_printable(out, row->description);
	op_buffer_printf(out, " (min count: %" PRIu64 ")\n", row->min_count);
	if (entry->n_masks)
		op_buffer_printf(out, "\tUnit masks (default 0x%" PRIx64 ")\n\t----------\n",
				 row->default_mask);
	for (size_t i = 0; i < entry->n_masks; i++) {
		op_buffer_printf(out, "\t0x%02" PRIx64 ": (name=%s) ", entry->masks[i].value,
				 entry->masks[i].name);
		op_add_printable(out, entry->masks[i].description);
		op_buffer_add_text(out, "\n");
	}
}

static void add_attribute(struct op_buffer *out, const char *name, const char *value)
{
	op_buffer_printf(out, " %s=\"", name);
	op_add_xml(out, value);
	op_buffer_add_text(out, "\"");
}

static void add_xml_row(struct op_buffer *out, const struct row *row, unsigned n_counters)
{
	const struct event_entry *entry = row->entry;
	const char *category = entry->masks_combine ? "bitmask" : "exclusive";

	op_buffer_add_text(out, "<event");
	add_attribute(out, "event_name", entry->name);
	add_attribute(out, "desc", row->description);
	op_buffer_printf(out, " counter_mask=\"%u\" min_count=\"%" PRIu64 "\"%s>\n",
			 (1U << n_counters) - 1, row->min_count, entry->n_masks ? "" : "/");
	if (!entry->n_masks)
		return;
	op_buffer_printf(out, "<unit_masks default=\"%" PRIu64 "\" category=\"%s\">\n",
			 row->default_mask, entry->n_masks == 1 ? "mandatory" : category);
	for (size_t i = 0; i < entry->n_masks; i++) {
		op_buffer_printf(out, "<unit_mask mask=\"%" PRIu64 "\"", entry->masks[i].value);
		add_attribute(out, "desc", entry->masks[i].description);
		add_attribute(out, "name", entry->masks[i].name);
		op_buffer_add_text(out, "/>\n");
	}
	op_buffer_add_text(out, "</unit_masks>\n</event>\n");
}

static void add_header(struct op_buffer *out, const struct ophelp *ophelp,
		       const struct ophelp_selection *selection)
{
	char title[2 * MACHINE_NAME_BYTES];

	snprintf(title, sizeof(title), "oprofile: available events for CPU type \"%s\"",
		 ophelp_cpu_name(ophelp));
	if (selection->xml) {
		op_buffer_add_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\" ?>\n"
					"<help_events schemaversion=\"2.0\">\n<header");
		add_attribute(out, "title", title);
		add_attribute(out, "doc", SYNTAX);
		op_buffer_add_text(out, "/>\n");
		return;
	}
	op_buffer_printf(out, "%s\n\n" SYNTAX "\n", title);
	if (!ophelp->is_other_cpu && !ophelp->machine.has_core_pmu)
		op_buffer_add_text(out, "There are no hardware counters here; \"ophelp --check\" "
					"says why.\n");
	if (!ophelp->is_other_cpu && !selection->tracepoints && !selection->words.count)
		op_buffer_add_text(out, "\"ophelp --tracepoints\" lists the tracepoints.\n");
	op_buffer_add_text(out, "\n");
}

static unsigned choose_sources(const struct ophelp *ophelp,
			       const struct ophelp_selection *selection)
{
	if (selection->tracepoints)
		return EVENT_FROM_TRACEPOINTS;
	if (ophelp->is_other_cpu)
		return EVENT_FROM_ALL & ~(EVENT_FROM_TRACEPOINTS | EVENT_FROM_SYSFS);
	return selection->words.count ? EVENT_FROM_ALL : EVENT_FROM_ALL & ~EVENT_FROM_TRACEPOINTS;
}

/* Otherwise the list would look as if it could be used. */
static void warn_if_forbidden(struct ophelp *ophelp)
{
	struct op_error err;

	if (!ophelp->is_other_cpu && ophelp_resolve(ophelp, "TIMER", EVENT_COUNTING, &err) &&
	    !event_probe(ophelp->scratch->events, &err))
		op_warn(cli_notices(false), "%s", err.text);
}

bool ophelp_list(struct ophelp *ophelp, const struct ophelp_selection *selection,
		 struct op_error *err)
{
	OP_SCOPED(event_listing_release) struct event_listing listing = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	unsigned n_counters = OP_MIN(OP_MAX(ophelp->model.n_counters, 1), 31);
	size_t n_matches = 0, n_shown = 0;
	struct row row;

	if (!event_listing_add(&listing, ophelp->catalog, choose_sources(ophelp, selection), err))
		return false;
	warn_if_forbidden(ophelp);
	add_header(&out, ophelp, selection);
	for (size_t i = 0; i < listing.count; i++) {
		const struct event_entry *entry = &listing.entries[i];

		if (!matches(entry, &selection->words) || is_shadowed(&listing, entry))
			continue;
		n_matches++;
		if (!make_row(ophelp, entry, selection->all, &row))
			continue;
		n_shown++;
		if (selection->xml)
			add_xml_row(&out, &row, n_counters);
		else
			add_text_row(&out, &row);
	}
	if (!n_shown && n_matches)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "this machine can count none of the events that match; --all lists "
			       "them, and --check says what it lacks");
	if (!n_shown)
		return op_fail(err, OP_ERR_NOT_FOUND, "no event matches");
	op_buffer_add_text(&out, selection->xml ? "</help_events>\n" : "");
	if (out.failed)
		return op_fail_memory(err);
	fputs(op_buffer_text(&out), stdout);
	return true;
}
