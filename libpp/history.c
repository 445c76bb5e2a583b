// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/history.h"

#include <string.h>

#include "libpp/export.h"
#include "libpp/format.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

/* One consumer in one slice. */
struct share {
	uint32_t slice;
	struct pp_consumer consumer;
};

struct builder {
	struct pp_history *history;
	const struct pp_report *report;
	struct share *shares;
	size_t count, capacity;
	struct op_map by_name;
};

static void release_builder(struct builder *builder)
{
	free(builder->shares);
	op_map_release(&builder->by_name);
}

static const char *consumer_of(const struct pp_report *report, const struct pp_entry *entry)
{
	struct pp_profile *profile = report->profile;
	const struct pp_labels *labels = &profile->contexts[entry->context].labels;
	const unsigned separate = profile->options.separate;
	const char *label = separate & PP_AXIS_CGROUP ? labels->cgroup : labels->comm;

	if (separate)
		return *label ? label : "[unknown]";
	if (profile->options.wants & PP_WANT_SYMBOLS)
		return pp_symbol_name(profile, pp_place_frame(profile, entry->place)->symbol);
	return pp_image_name(pp_export_program(profile, entry), report->style.long_filenames);
}

static bool add_share(struct builder *builder, uint32_t slice, const char *name, uint64_t value)
{
	const uint64_t hash = op_hash_text(slice, name);
	struct op_map_probe probe = op_map_probe(&builder->by_name, hash);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		struct share *share = &builder->shares[found - 1];

		if (share->slice == slice && !strcmp(share->consumer.name, name)) {
			share->consumer.value = pp_class_combine(builder->history->class,
								 share->consumer.value, value);
			return true;
		}
	}
	if (!op_reserve(builder->shares, builder->capacity, builder->count + 1))
		return false;
	builder->shares[builder->count++] = (struct share){ slice, { name, value } };
	return op_map_add(&builder->by_name, hash, builder->count);
}

/* The time for which a CPU was busy, or -1 if the event does not tell. */
static double busy_ns(const struct pp_class *class, const uint64_t *values)
{
	if (!strcmp(class->metric.columns[0].unit, "ns"))
		return (double)values[0];
	if (class->is_sampled && class->metric.frequency_hz)
		return (double)values[1] * OP_NS_PER_S / (double)class->metric.frequency_hz;
	return -1;
}

static bool add_entry(struct builder *builder, const struct pp_entry *entry)
{
	const struct pp_report *report = builder->report;
	struct pp_profile *profile = report->profile;
	struct pp_history *history = builder->history;
	const struct pp_class *class = pp_entry_class(profile, entry);
	const uint32_t slice = profile->contexts[entry->context].slice;
	const uint64_t *values = &profile->values[entry->first_value];
	struct pp_history_row *row = &history->rows[slice];

	if (strcmp(class->metric.name, history->class->metric.name) != 0 ||
	    class->metric.unit_mask != history->class->metric.unit_mask ||
	    !pp_filter_keeps(&report->view->filter, profile,
			     pp_place_frame(profile, entry->place)->symbol))
		return true;
	row->value = pp_class_combine(class, row->value, values[0]);
	row->count += class->is_sampled ? values[1] : values[0];
	row->load += busy_ns(class, values) / (double)OP_MAX(row->recorded_ns, 1);
	history->has_load &= busy_ns(class, values) >= 0;
	return add_share(builder, slice, consumer_of(report, entry), values[0]);
}

static int compare_shares(const void *a_share, const void *b_share)
{
	const struct pp_consumer *a = &((const struct share *)a_share)->consumer;
	const struct pp_consumer *b = &((const struct share *)b_share)->consumer;

	return OP_COMPARE(b->value, a->value) ?: strcmp(a->name, b->name);
}

static void tell_of_other_events(const struct pp_profile *profile)
{
	const char *name = profile->classes[0].metric.name;

	if (strcmp(name, profile->classes[profile->n_classes - 1].metric.name) != 0)
		op_inform(profile->options.notices,
			  "this is the history of %s; choose another with event:", name);
}

bool pp_history_build(struct pp_history *history, const struct pp_report *report,
		      struct op_error *err)
{
	OP_SCOPED(release_builder) struct builder builder = { history, report, .count = 0 };
	const struct pp_profile *profile = report->profile;

	if (!profile->n_slices)
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "these samples have no history; compare since: and until: instead");
	*history = (struct pp_history){ profile->classes, true,
					calloc(profile->n_slices, sizeof(*history->rows)),
					profile->n_slices };
	if (!history->rows)
		return op_fail_memory(err);
	tell_of_other_events(profile);
	for (size_t i = 0; i < history->n_rows; i++) {
		history->rows[i].span = profile->slices[i].span;
		history->rows[i].recorded_ns = pp_coverage_recorded_ns(&profile->slices[i]);
	}
	for (size_t i = 0; i < profile->n_entries; i++)
		if (!add_entry(&builder, &profile->entries[i]))
			return op_fail_memory(err);
	op_sort(builder.shares, builder.count, sizeof(*builder.shares), compare_shares);
	for (size_t i = 0; i < builder.count; i++) {
		struct pp_history_row *row = &history->rows[builder.shares[i].slice];

		if (row->n_top < PP_HISTORY_CONSUMERS)
			row->top[row->n_top++] = builder.shares[i].consumer;
	}
	return true;
}

void pp_history_release(struct pp_history *history)
{
	free(history->rows);
}
