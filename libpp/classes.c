// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts samples into classes, the groups of columns of a report. */
#include <string.h>
#include <strings.h>

#include "libdb/calls.h"
#include "libpp/format.h"
#include "libpp/loader.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* "All" comes after every number. */
static uint64_t rank_of(const struct pp_labels *labels, enum pp_axis axis, uint32_t number)
{
	return labels->known & axis ? number : UINT64_MAX;
}

static int compare_along(const struct pp_labels *a, const struct pp_labels *b, enum pp_axis axis)
{
	switch (axis) {
	case PP_AXIS_CPU:
		return OP_COMPARE(rank_of(a, axis, a->cpu), rank_of(b, axis, b->cpu));
	case PP_AXIS_TGID:
		return OP_COMPARE(rank_of(a, axis, a->tgid), rank_of(b, axis, b->tgid))
			       ?: OP_COMPARE(a->process_start_ns, b->process_start_ns);
	case PP_AXIS_TID:
		return OP_COMPARE(rank_of(a, axis, a->tid), rank_of(b, axis, b->tid));
	case PP_AXIS_COMM:
		return strcmp(a->comm, b->comm);
	default:
		return strcmp(a->cgroup, b->cgroup);
	}
}

static const enum pp_axis label_axes[] = { PP_AXIS_CPU, PP_AXIS_TGID, PP_AXIS_TID, PP_AXIS_CGROUP,
					   PP_AXIS_COMM };

int pp_labels_compare(const struct pp_labels *a, const struct pp_labels *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < OP_COUNT(label_axes); i++)
		order = compare_along(a, b, label_axes[i]);
	return order;
}

uint64_t pp_labels_hash(const struct pp_labels *labels)
{
	uint64_t hash = op_hash_mix(labels->process_start_ns, labels->tgid);

	hash = op_hash_mix(op_hash_mix(hash, labels->tid), labels->cpu);
	return op_hash_text(op_hash_text(hash, labels->comm), labels->cgroup);
}

/* As text, which is the order that scripts know. */
static int compare_counts(uint64_t a, uint64_t b)
{
	char left[PP_NUMBER_BYTES], right[PP_NUMBER_BYTES];

	return strcmp(pp_format_count(a, left), pp_format_count(b, right));
}

/* Reports rank by their first class, and whoever records real time means that. */
static bool comes_first(const struct odb_metric *metric)
{
	return !strcmp(metric->name, ODB_WALL_TIME);
}

static int compare_events(const struct odb_metric *a, const struct odb_metric *b)
{
	return OP_COMPARE(comes_first(b), comes_first(a)) ?: strcasecmp(a->name, b->name) ?:
		       compare_counts(a->count, b->count) ?:
		       OP_COMPARE(odb_metric_is_traced(b), odb_metric_is_traced(a)) ?:
		       OP_COMPARE(a->excludes_kernel, b->excludes_kernel) ?:
		       OP_COMPARE(a->excludes_user, b->excludes_user) ?:
		       OP_COMPARE(a->n_columns, b->n_columns);
}

bool pp_is_same_metric(const struct odb_metric *a, const struct odb_metric *b)
{
	return a->unit_mask == b->unit_mask && !compare_events(a, b);
}

static int compare_classes(const void *left, const void *right)
{
	const struct pp_class *a = left, *b = right;

	return pp_labels_compare(&a->labels, &b->labels) ?:
		       OP_COMPARE(a->metric.unit_mask, b->metric.unit_mask) ?:
		       compare_events(&a->metric, &b->metric);
}

static struct pp_class class_of(const struct pp_load_options *options,
				const struct odb_metric *metric, const struct pp_labels *labels)
{
	struct pp_class class = { .metric = *metric, .labels = *labels };
	struct pp_labels *kept = &class.labels;

	kept->known &= ~(options->merge | (options->merge & PP_AXIS_TGID ? PP_AXIS_TID : 0));
	if (!(kept->known & PP_AXIS_TGID))
		kept->process_start_ns = kept->tgid = 0;
	if (!(kept->known & PP_AXIS_TID))
		kept->tid = 0;
	if (!(kept->known & PP_AXIS_CPU))
		kept->cpu = 0;
	if (!(options->separate & PP_AXIS_COMM))
		kept->comm = "";
	if (!(options->separate & PP_AXIS_CGROUP))
		kept->cgroup = "";
	if ((options->merge & PP_AXIS_UNIT_MASK) && metric->unit_mask) {
		class.metric.unit_mask = 0;
		class.metric.unit_mask_description = "merged unit masks";
	}
	class.is_traced = odb_metric_is_traced(metric);
	class.is_sampled = metric->n_columns >= 2 &&
			   !strcmp(metric->columns[0].name, ODB_COLUMN_WEIGHT) &&
			   !strcmp(metric->columns[1].name, ODB_COLUMN_SAMPLES);
	return class;
}

uint32_t pp_intern_class(struct pp_loader *loader, const struct odb_metric *metric,
			 const struct pp_labels *labels)
{
	struct pp_profile *profile = loader->profile;
	struct pp_class class = class_of(&profile->options, metric, labels);
	uint64_t hash = pp_labels_hash(&class.labels);
	struct op_map_probe probe = op_map_probe(&loader->classes.map, hash);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		if (compare_classes(&profile->classes[found - 1], &class))
			continue;
		if (metric->shape == ODB_SHAPE_STACKS)
			profile->classes[found - 1].metric.shape = ODB_SHAPE_STACKS;
		return found - 1;
	}
	if (!pp_keep_metric(profile, &class.metric) || !pp_keep_text(profile, &class.labels.comm) ||
	    !pp_keep_text(profile, &class.labels.cgroup) ||
	    !op_reserve(profile->classes, loader->classes.capacity, profile->n_classes + 1) ||
	    !op_map_add(&loader->classes.map, hash, profile->n_classes + 1))
		return PP_NO_INDEX;
	profile->classes[profile->n_classes] = class;
	return profile->n_classes++;
}

bool pp_add_ratios(struct pp_loader *loader, const struct odb_segment *segment)
{
	struct pp_profile *profile = loader->profile;

	for (size_t i = 0; i < segment->n_ratios; i++) {
		const struct odb_ratio *stored = &segment->ratios[i];
		struct pp_metric_ratio new = {
			.ratio = { stored->name, stored->description, stored->unit,
				   .scale = (double)stored->scale_milli / 1000 },
			.numerator = segment->metrics[stored->numerator],
			.denominator = segment->metrics[stored->denominator],
		};
		bool is_known = false;

		for (size_t k = 0; k < loader->n_ratios; k++)
			is_known |= !strcmp(loader->ratios[k].ratio.name, stored->name);
		if (is_known)
			continue;
		if (!pp_keep_text(profile, &new.ratio.name) ||
		    !pp_keep_text(profile, &new.ratio.description) ||
		    !pp_keep_text(profile, &new.ratio.unit) ||
		    !pp_keep_metric(profile, &new.numerator) ||
		    !pp_keep_metric(profile, &new.denominator) ||
		    !op_reserve(loader->ratios, loader->ratios_capacity, loader->n_ratios + 1))
			return false;
		loader->ratios[loader->n_ratios++] = new;
	}
	return true;
}

static const struct pp_class *find_class(const struct pp_profile *profile,
					 const struct odb_metric *metric,
					 const struct pp_labels *labels)
{
	struct pp_class key = class_of(&profile->options, metric, labels);

	return bsearch(&key, profile->classes, profile->n_classes, sizeof(key), compare_classes);
}

/* An event that never happened has no samples, but its ratio to another is still known: 0. */
static bool add_empty_numerators(struct pp_loader *loader)
{
	struct pp_profile *profile = loader->profile;

	for (size_t i = 0; i < loader->n_ratios; i++) {
		const struct pp_metric_ratio *ratio = &loader->ratios[i];
		size_t count = profile->n_classes;

		for (size_t c = 0;
		     c < count && pp_spec_takes_metric(loader->spec, &ratio->numerator); c++) {
			struct pp_labels labels = profile->classes[c].labels;

			if (ratio->numerator.n_columns &&
			    !compare_events(&profile->classes[c].metric, &ratio->denominator) &&
			    pp_intern_class(loader, &ratio->numerator, &labels) == PP_NO_INDEX)
				return false;
		}
	}
	return true;
}

/* A ratio applies to each pair of classes that have its metrics and the same labels. */
static bool resolve_ratios(struct pp_loader *loader)
{
	struct pp_profile *profile = loader->profile;
	size_t capacity = 0;

	for (size_t i = 0; i < loader->n_ratios; i++) {
		const struct pp_metric_ratio *stored = &loader->ratios[i];

		for (size_t c = 0; c < profile->n_classes; c++) {
			const struct pp_class *class = &profile->classes[c];
			const struct pp_class *below =
				find_class(profile, &stored->denominator, &class->labels);
			struct pp_ratio ratio = stored->ratio;

			if (!below || below == class ||
			    find_class(profile, &stored->numerator, &class->labels) != class)
				continue;
			if (!op_reserve(profile->ratios, capacity, profile->n_ratios + 1))
				return false;
			ratio.numerator = c;
			ratio.denominator = (size_t)(below - profile->classes);
			profile->ratios[profile->n_ratios++] = ratio;
		}
	}
	return true;
}

static bool sort_classes(struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory)
	uint32_t *moved_to = calloc(profile->n_classes, sizeof(*moved_to));

	if (!moved_to)
		return false;
	for (size_t i = 0; i < profile->n_classes; i++)
		profile->classes[i].first_value = i;
	op_sort(profile->classes, profile->n_classes, sizeof(*profile->classes), compare_classes);
	for (size_t i = 0; i < profile->n_classes; i++) {
		struct pp_class *class = &profile->classes[i];

		moved_to[class->first_value] = i;
		class->first_value = profile->row_values;
		class->task_name = "";
		profile->row_values += class->metric.n_columns;
	}
	for (size_t i = 0; i < profile->n_contexts; i++) {
		struct pp_context *context = &profile->contexts[i];
		const struct pp_labels *labels = &context->labels;
		struct pp_class *class;

		context->class_index = moved_to[context->class_index];
		class = &profile->classes[context->class_index];
		if ((class->labels.known & PP_AXIS_TID) ||
		    ((class->labels.known & PP_AXIS_TGID) && labels->tid == labels->tgid))
			class->task_name = labels->comm;
	}
	return true;
}

void pp_root_flat_entries(struct pp_profile *profile)
{
	for (struct pp_entry *entry = profile->entries;
	     entry < profile->entries + profile->n_entries; entry++)
		if (entry->caller == ODB_NODE_TRUNCATED &&
		    pp_entry_class(profile, entry)->metric.shape != ODB_SHAPE_STACKS)
			entry->caller = ODB_NODE_ROOT;
}

void pp_add_up_classes(struct pp_profile *profile)
{
	size_t first_complete = ODB_FIRST_NODE;

	for (struct pp_class *class = profile->classes;
	     class < profile->classes + profile->n_classes; class ++) {
		memset(class->totals, 0, sizeof(class->totals));
		class->n_stacks = class->n_truncated = 0;
	}
	while (first_complete < profile->n_nodes &&
	       profile->nodes[first_complete].parent != ODB_NODE_ROOT)
		first_complete++;
	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		struct pp_class *class =
			&profile->classes[profile->contexts[entry->context].class_index];
		const uint64_t *values = &profile->values[entry->first_value];

		if (i + PP_AHEAD < profile->n_entries)
			__builtin_prefetch(&profile->values[entry[PP_AHEAD].first_value]);
		for (size_t c = 0; c < class->metric.n_columns; c++)
			class->totals[c] = pp_combine(class->metric.columns[c].merge,
						      class->totals[c], values[c]);
		if (class->metric.shape != ODB_SHAPE_STACKS || class->is_traced)
			continue;
		class->n_stacks += values[class->is_sampled];
		if (entry->caller != ODB_NODE_ROOT && entry->caller < first_complete)
			class->n_truncated += values[class->is_sampled];
	}
}

bool pp_finish_classes(struct pp_loader *loader)
{
	struct pp_profile *profile = loader->profile;
	const struct pp_class *first;

	if (!add_empty_numerators(loader) || !sort_classes(profile))
		return false;
	pp_add_up_classes(profile);
	first = profile->classes;
	for (size_t i = 0; i < profile->n_classes; i++) {
		struct pp_class *class = &profile->classes[i];
		double weight_taken = class->period;

		class->period = class->counted_share = 1;
		if (class->is_sampled && class->totals[0] && class->totals[1]) {
			class->period = weight_taken / (double)class->totals[1];
			class->counted_share = weight_taken / (double)class->totals[0];
		}
		if (class->counted_share > 0.9999)
			class->counted_share = 1;
		for (size_t a = 0; a < OP_COUNT(label_axes); a++)
			if (compare_along(&first->labels, &class->labels, label_axes[a]))
				profile->axes |= label_axes[a];
		if (compare_events(&first->metric, &class->metric))
			profile->axes |= PP_AXIS_EVENT;
		if (first->metric.unit_mask != class->metric.unit_mask)
			profile->axes |= PP_AXIS_UNIT_MASK;
	}
	return resolve_ratios(loader);
}

/* A mask is part of its event, and a thread belongs to one process. */
static unsigned distinct_axes(const struct pp_profile *profile)
{
	unsigned axes = profile->axes;

	if (axes & PP_AXIS_UNIT_MASK)
		axes = (axes & ~PP_AXIS_UNIT_MASK) | PP_AXIS_EVENT;
	if (axes & PP_AXIS_TID)
		axes &= ~PP_AXIS_TGID;
	return axes ?: PP_AXIS_EVENT;
}

enum pp_axis pp_profile_axis(const struct pp_profile *profile)
{
	unsigned axes = distinct_axes(profile);

	return axes & -axes;
}

bool pp_profile_check_axis(const struct pp_profile *profile, struct op_error *err)
{
	static const struct {
		enum pp_axis axis;
		const char *advice;
	} ways[] = {
		{ PP_AXIS_EVENT, "event (choose one with event:, count: or unit-mask:)" },
		{ PP_AXIS_TGID, "process (choose one with tgid:, or use --merge=tgid)" },
		{ PP_AXIS_TID, "thread (choose one with tid:, or use --merge=tgid)" },
		{ PP_AXIS_CPU, "CPU (choose one with cpu:, or use --merge=cpu)" },
		{ PP_AXIS_COMM, "name (choose one with comm:)" },
		{ PP_AXIS_CGROUP, "cgroup (choose one with cgroup:)" },
	};
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	unsigned axes = distinct_axes(profile);

	if (!(axes & (axes - 1)))
		return true;
	for (size_t i = 0; i < OP_COUNT(ways); i++)
		if (axes & ways[i].axis)
			op_buffer_printf(&text, "%sby %s", text.len ? " and " : "", ways[i].advice);
	return op_fail(err, OP_ERR_INVALID,
		       "columns can differ along one axis only, but these samples differ %s",
		       op_buffer_text(&text));
}

const struct pp_class *pp_profile_stack_class(const struct pp_profile *profile)
{
	for (size_t i = 0; i < profile->n_classes; i++)
		if (profile->classes[i].metric.shape == ODB_SHAPE_STACKS)
			return &profile->classes[i];
	return profile->classes;
}

enum odb_shape pp_profile_shape(const struct pp_profile *profile)
{
	for (size_t i = 0; i < profile->n_classes; i++)
		if (profile->classes[i].metric.shape == ODB_SHAPE_STACKS)
			return ODB_SHAPE_STACKS;
	return profile->n_arcs ? ODB_SHAPE_ARCS : ODB_SHAPE_FLAT;
}

uint64_t pp_class_count(const struct pp_class *class, uint64_t value)
{
	if (class->period == 1)
		return value;
	return (uint64_t)OP_MIN((double)value / class->period + 0.5, 0x1p63);
}
