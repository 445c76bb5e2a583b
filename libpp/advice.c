// SPDX-License-Identifier: GPL-2.0-or-later
/* What to tell the user about samples that are missing: lost, never taken, or not selected. */
#include <inttypes.h>
#include <string.h>

#include "libdb/counters.h"
#include "libdb/session.h"
#include "libpp/jit.h"
#include "libpp/loader.h"
#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_LISTED 12

static uint64_t tally_of(const struct pp_profile *profile, enum odb_count count)
{
	return pp_profile_tally(profile, odb_count_info(count)->name);
}

/* The samples among which @count's were. The store gets only those that are wanted. */
static uint64_t whole_of(const struct pp_profile *profile, enum odb_count count)
{
	const uint64_t received = tally_of(profile, ODB_COUNT_RECEIVED);
	const uint64_t unwanted = tally_of(profile, ODB_COUNT_FILTERED) +
				  tally_of(profile, ODB_COUNT_IDLE) +
				  tally_of(profile, ODB_COUNT_DUPLICATE);

	return received - (count == ODB_COUNT_STORE_FULL ? OP_MIN(unwanted, received) : 0);
}

void pp_report_losses(const struct pp_profile *profile)
{
	const struct op_notices *notices = profile->options.notices;

	for (size_t i = 0; i < profile->n_tallies; i++) {
		const struct pp_tally *tally = &profile->tallies[i];
		const char *cause = op_after_prefix(tally->name, ODB_DROPPED_PREFIX);
		enum odb_count count = odb_count_find(tally->name);
		const uint64_t whole = whole_of(profile, count);
		const struct odb_count_info *info;
		char share[64] = "";

		if (!tally->value)
			continue;
		if (whole && (cause || count == ODB_COUNT_NO_MAPPING))
			snprintf(share, sizeof(share), " (%.3g%% of %" PRIu64 ")",
				 pp_percent(tally->value, whole), whole);
		if (count == ODB_N_COUNTS) {
			if (cause)
				op_warn(notices, "%" PRIu64 " samples were dropped%s: %s",
					tally->value, share, cause);
			continue;
		}
		info = odb_count_info(count);
		op_notify(notices,
			  info->remedy			  ? OP_NOTICE_WARNING
			  : count == ODB_COUNT_NO_MAPPING ? OP_NOTICE_INFO
							  : OP_NOTICE_DEBUG,
			  "%" PRIu64 " %s%s%s%s", tally->value, info->meaning, share,
			  info->remedy ? "; " : "", info->remedy ?: "");
	}
}

void pp_report_scaling(const struct pp_profile *profile)
{
	const struct pp_class *first = profile->classes;

	/* Each event once: those of the first process, thread or CPU stand for the rest. */
	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_class *class = &profile->classes[c];

		if (class->counted_share < 1 && !pp_labels_compare(&first->labels, &class->labels))
			op_inform(profile->options.notices,
				  "%s had a counter %.1f%% of the time, so its figures are "
				  "scaled up; record fewer events at once for exact ones",
				  class->metric.name, 100 * class->counted_share);
	}
}

void pp_report_states(const struct pp_profile *profile)
{
	static const char *const states[] = { ODB_STATE_RUNNING, ODB_STATE_RUNNABLE,
					      ODB_STATE_BLOCKED };
	const char *metric = profile->classes[0].metric.name;
	uint64_t ns[OP_COUNT(states)] = { 0 }, all_ns = 0;
	bool has_states = false;

	for (size_t i = 0; i < profile->n_contexts; i++)
		has_states |= *profile->contexts[i].state != '\0';
	for (size_t i = 0; has_states && i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];

		if (strcmp(pp_entry_class(profile, entry)->metric.name, metric) != 0)
			continue;
		all_ns += profile->values[entry->first_value];
		for (size_t s = 0; s < OP_COUNT(states); s++)
			if (!strcmp(profile->contexts[entry->context].state, states[s]))
				ns[s] += profile->values[entry->first_value];
	}
	if (ns[0] || ns[1] || ns[2])
		op_inform(
			profile->options.notices,
			"%s is %.3f s: %.1f%% running, %.1f%% runnable, %.1f%% blocked; choose with state:",
			metric, (double)all_ns / 1e9, pp_percent(ns[0], all_ns),
			pp_percent(ns[1], all_ns), pp_percent(ns[2], all_ns));
}

/* A value of a tag that would select something. */
struct choice {
	enum pp_tag tag;
	const char *value;
	uint64_t n_rows;
};

struct inventory {
	struct choice *choices;
	size_t count, capacity;
	struct op_map index;
	struct op_arena arena;
};

static void release_inventory(struct inventory *inventory)
{
	free(inventory->choices);
	op_map_release(&inventory->index);
	op_arena_release(&inventory->arena);
}

/* The list is a courtesy on the way to failing, so what finds no memory is left out. */
static void note(struct inventory *inventory, enum pp_tag tag, const char *value, uint64_t n_rows)
{
	uint64_t hash = op_hash_text(tag, value);
	uintptr_t found = op_map_get(&inventory->index, hash);

	if (found) {
		inventory->choices[found - 1].n_rows += n_rows;
		return;
	}
	value = *value && n_rows ? op_arena_text(&inventory->arena, value) : NULL;
	if (value && op_reserve(inventory->choices, inventory->capacity, inventory->count + 1) &&
	    op_map_add(&inventory->index, hash, inventory->count + 1))
		inventory->choices[inventory->count++] = (struct choice){ tag, value, n_rows };
}

static void note_number(struct inventory *inventory, enum pp_tag tag, uint64_t number,
			uint64_t n_rows)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	note(inventory, tag, text, n_rows);
}

static void note_context(struct inventory *inventory, const struct odb_segment *segment,
			 const struct odb_context *context, uint64_t n_rows)
{
	note(inventory, PP_TAG_IMAGE,
	     segment->images[context->program ?: context->application].path, n_rows);
	note(inventory, PP_TAG_COMM, context->comm, n_rows);
	note(inventory, PP_TAG_CGROUP, context->cgroup, n_rows);
	note(inventory, PP_TAG_STATE, context->state, n_rows);
	if (context->labels & ODB_LABEL_CPU)
		note_number(inventory, PP_TAG_CPU, context->cpu, n_rows);
	if (context->labels & ODB_LABEL_TGID)
		note_number(inventory, PP_TAG_TGID, context->tgid, n_rows);
	if (context->labels & ODB_LABEL_TID)
		note_number(inventory, PP_TAG_TID, context->tid, n_rows);
}

static void note_segment(struct inventory *inventory, const struct odb_segment *segment)
{
	uint64_t *uses = calloc(segment->n_contexts, sizeof(*uses));

	for (size_t i = 0; i < segment->n_tables; i++) {
		const struct odb_table *table = &segment->tables[i];
		const struct odb_metric *metric = &segment->metrics[table->metric];

		note(inventory, PP_TAG_HOST, segment->origin.host, table->n_rows);
		note(inventory, PP_TAG_EVENT, metric->name, table->n_rows);
		note_number(inventory, PP_TAG_COUNT, metric->count, table->n_rows);
		note_number(inventory, PP_TAG_UNIT_MASK, metric->unit_mask, table->n_rows);
		note(inventory, PP_TAG_LIB_IMAGE, segment->images[table->image].path,
		     table->n_rows);
		for (size_t r = 0; uses && r < table->n_rows; r++)
			uses[table->rows[r].context]++;
	}
	for (size_t i = 0; uses && i < segment->n_contexts; i++)
		note_context(inventory, segment, &segment->contexts[i], uses[i]);
	free(uses);
}

static int compare_choices(const void *left, const void *right)
{
	const struct choice *a = left, *b = right;

	return OP_COMPARE(b->n_rows, a->n_rows) ?: strcmp(a->value, b->value);
}

static void list_choices(const struct inventory *inventory, enum pp_tag tag,
			 const struct op_notices *notices)
{
	struct op_buffer line = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < inventory->count; i++) {
		if (inventory->choices[i].tag != tag || count++ >= MAX_LISTED)
			continue;
		op_buffer_add_text(&line, line.len ? ", " : "");
		op_add_printable(&line, inventory->choices[i].value);
	}
	if (count > MAX_LISTED)
		op_buffer_printf(&line, " and %zu more", count - MAX_LISTED);
	if (!count && tag >= PP_TAG_CPU && tag <= PP_TAG_TID)
		op_buffer_printf(&line, "none; record with --separate=%s",
				 tag == PP_TAG_CPU ? "cpu" : "thread");
	if (!count && tag == PP_TAG_STATE)
		op_buffer_add_text(&line, "none; record with --wall");
	if (line.len)
		op_inform(notices, "  %s: %s", pp_tag_name(tag), op_buffer_text(&line));
	op_buffer_release(&line);
}

static bool has_entry(const char *dir, const char *name)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, name);

	return path && !access(path, F_OK);
}

void pp_advise_on_place(const struct pp_spec *spec, struct op_error *err)
{
	for (size_t i = 0; err->code == OP_ERR_NOT_FOUND && i < spec->words.count; i++) {
		const char *word = spec->words.items[i];

		if (has_entry(word, ODB_SAMPLES_DIR))
			op_error_advise(err, "to read the samples in %s, give --session-dir=%s",
					word, word);
		else if (has_entry(word, ODB_SYSTEM_DIR) ||
			 (strstr(op_base_name(word), ".tar") && !access(word, F_OK)))
			op_error_advise(err, "to read the archive, give archive:%s", word);
	}
}

bool pp_fail_empty(struct pp_profile *profile, const struct pp_spec *spec, struct op_error *err)
{
	const struct op_notices *notices = profile->options.notices;
	const char *name = pp_source_name(profile->source);
	struct inventory inventory = { 0 };
	struct op_buffer words = { 0 };

	if (profile->remote.segment)
		note_segment(&inventory, profile->remote.segment);
	for (size_t i = 0; i < pp_source_count(profile->source); i++) {
		struct odb_segment *segment = NULL;
		bool has_jit_code;

		if (pp_source_read(profile->source, i, ODB_READ_NO_CALLERS, &segment, err) &&
		    segment && pp_jit_resolve(profile->finder, segment, &has_jit_code, err))
			note_segment(&inventory, segment);
		odb_segment_destroy(segment);
	}
	if (!inventory.count) {
		release_inventory(&inventory);
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "no samples in %s; record some with \"operf COMMAND\", or with "
			       "\"opcontrol --start\" and then \"opcontrol --dump\"",
			       name);
	}
	op_sort(inventory.choices, inventory.count, sizeof(struct choice), compare_choices);
	op_inform(notices, "%s has:", name);
	for (enum pp_tag tag = PP_TAG_IMAGE; tag < PP_TAG_NONE; tag++)
		if ((spec->items[tag].count && !profile->remote.segment) || tag == PP_TAG_IMAGE ||
		    tag == PP_TAG_LIB_IMAGE || tag == PP_TAG_EVENT)
			list_choices(&inventory, tag, notices);
	for (size_t i = 0; i < spec->words.count; i++)
		op_buffer_printf(&words, " %s", spec->words.items[i]);
	op_error_set(err, OP_ERR_NOT_FOUND, "no samples match%s%s", op_buffer_text(&words),
		     profile->options.exclude_dependent ? " --exclude-dependent" : "");
	op_buffer_release(&words);
	release_inventory(&inventory);
	return false;
}
