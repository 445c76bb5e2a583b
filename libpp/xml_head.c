// SPDX-License-Identifier: GPL-2.0-or-later
/* What an XML report says before its samples. */
#include <inttypes.h>
#include <string.h>

#include "libpp/format.h"
#include "libpp/xml_parts.h"
#include "libutil/escape.h"
#include "libutil/map.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define SCHEMA_VERSION "3.1"
#define TIMER_NAME "TIMER"

static void add_key(struct op_buffer *out, const char *key)
{
	op_buffer_add_text(out, " ");
	op_buffer_add_text(out, key);
	op_buffer_add_text(out, "=\"");
}

void pp_xml_text(struct op_buffer *out, const char *key, const char *value)
{
	add_key(out, key);
	op_add_xml(out, value);
	op_buffer_add_text(out, "\"");
}

void pp_xml_number(struct op_buffer *out, const char *key, uint64_t value)
{
	char text[PP_NUMBER_BYTES];

	pp_xml_text(out, key, pp_format_count(value, text));
}

static void add_list(struct op_buffer *out, const char *key, const struct op_strings *list)
{
	if (!list->count)
		return;
	add_key(out, key);
	for (size_t i = 0; i < list->count; i++) {
		op_buffer_add_text(out, i ? "," : "");
		op_add_xml(out, list->items[i]);
	}
	op_buffer_add_text(out, "\"");
}

static void add_flag(struct op_buffer *out, const char *key, bool is_set)
{
	if (is_set)
		pp_xml_text(out, key, "true");
}

static void add_options(struct op_buffer *out, const struct pp_report *report)
{
	const struct pp_load_options *load = &report->profile->options;
	char merge[64];

	snprintf(merge, sizeof(merge), "%s%s%s%s%s", load->merge & PP_AXIS_CPU ? ",cpu" : "",
		 load->merge & PP_AXIS_TID ? ",tid" : "", load->merge & PP_AXIS_TGID ? ",tgid" : "",
		 load->merge_libraries ? ",lib" : "",
		 load->merge & PP_AXIS_UNIT_MASK ? ",unitmask" : "");
	op_buffer_add_text(out, "<options ");
	add_list(out, "session", &report->spec->words);
	add_flag(out, "debuginfo", report->style.lines);
	add_flag(out, "details", report->view->details);
	add_list(out, "imagepath", &report->spec->items[PP_TAG_IMAGE_PATH]);
	if (*merge)
		pp_xml_text(out, "merge", merge + 1);
	add_flag(out, "excludedependent", load->exclude_dependent);
	add_list(out, "excludesymbols", &report->view->filter.exclude);
	add_list(out, "includesymbols", &report->view->filter.include);
	op_buffer_add_text(out, "/>\n");
}

/* OProfile's sessions name no machine, and its tables went by the maker of an x86. */
static void add_cpu(struct op_buffer *out, const struct odb_origin *origin)
{
	const char *amd = op_after_prefix(origin->cpu_name, "AMD64 ");
	const char *type = origin->machine;

	if (!strcmp(type, "x86_64") || (!*type && amd))
		type = "x86-64";
	else if (!*type)
		type = op_after_prefix(origin->cpu_name, "Intel ") ? "i386" : "unknown";
	pp_xml_text(out, "cputype", type);
	if (!*origin->cpu_name)
		return;
	op_buffer_add_text(out, "\n");
	pp_xml_text(out, "processor", amd ?: origin->cpu_name);
}

static void add_root(struct op_buffer *out, const struct pp_report *report)
{
	const struct pp_profile *profile = report->profile;
	const struct odb_origin *origin = &profile->origin;
	uint64_t n_cpus = 0, centi_mhz = (origin->cpu_khz + 5) / 10;

	for (size_t c = 0; c < profile->n_classes; c++)
		if (profile->classes[c].labels.known & PP_AXIS_CPU)
			n_cpus = OP_MAX(n_cpus, profile->classes[c].labels.cpu + 1ULL);
	op_buffer_add_text(out, "<?xml version=\"1.0\" ?>\n<profile ");
	pp_xml_text(out, "schemaversion", SCHEMA_VERSION);
	add_cpu(out, origin);
	if (n_cpus) {
		op_buffer_add_text(out, "\n");
		pp_xml_number(out, "separatedcpus", n_cpus);
	}
	op_buffer_printf(out, "\n mhz=\"%" PRIu64 ".%02" PRIu64 "\"\n", centi_mhz / 100,
			 centi_mhz % 100);
	pp_xml_text(out, "title", report->command_line);
	op_buffer_add_text(out, ">\n");
}

static uint64_t hash_event(const struct odb_metric *metric)
{
	uint64_t hash = op_hash_mix(op_hash_text(0, metric->name), metric->count);

	return op_hash_mix(op_hash_mix(hash, metric->unit_mask),
			   metric->excludes_kernel | metric->excludes_user << 1);
}

static uint64_t hash_class(const struct pp_class *class)
{
	const struct pp_labels *labels = &class->labels;
	uint64_t hash = op_hash_mix(hash_event(&class->metric),
				    labels->known & PP_AXIS_CPU ? labels->cpu + 1ULL : 0);

	return op_hash_text(op_hash_mix(op_hash_text(hash, labels->comm), 1), labels->cgroup);
}

/* Sets @ret to the number of @hash, from 0 in the order of first use. */
static bool number(struct op_map *numbers, uint64_t hash, size_t *ret)
{
	size_t known = op_map_get(numbers, hash);

	*ret = known ? known - 1 : numbers->count;
	return known || op_map_add(numbers, hash, *ret + 1);
}

static void add_event(struct op_buffer *out, const struct pp_class *class, size_t id)
{
	op_buffer_add_text(out, "<eventsetup ");
	pp_xml_number(out, "id", id);
	pp_xml_text(out, "eventname", class->metric.name);
	pp_xml_number(out, "unitmask", class->metric.unit_mask);
	pp_xml_number(out, "setupcount", class->metric.count ?: (uint64_t)(class->period + 0.5));
	op_buffer_add_text(out, "/>\n");
}

/* Leaves @events empty if there is only the timer. */
static bool add_setup(struct op_buffer *out, const struct pp_profile *profile,
		      struct op_map *events)
{
	const struct odb_metric *first = &profile->classes->metric;
	bool is_timer = !(profile->axes & (PP_AXIS_EVENT | PP_AXIS_UNIT_MASK)) &&
			!strcmp(first->name, TIMER_NAME);

	op_buffer_add_text(out, "<setup>\n");
	if (is_timer) {
		op_buffer_add_text(out, "<timersetup ");
		pp_xml_number(out, "rtcinterrupts", first->count);
		op_buffer_add_text(out, "/>\n");
	}
	for (size_t c = 0, id; !is_timer && c < profile->n_classes; c++) {
		size_t before = events->count;

		if (!number(events, hash_event(&profile->classes[c].metric), &id))
			return false;
		if (events->count > before)
			add_event(out, &profile->classes[c], id);
	}
	op_buffer_add_text(out, "</setup>\n");
	return true;
}

static void add_class(struct op_buffer *out, const struct pp_class *class, size_t id,
		      const struct op_map *events)
{
	op_buffer_printf(out, "<class  name=\"c%zu\"", id);
	if (class->labels.known & PP_AXIS_CPU)
		pp_xml_number(out, "cpu", class->labels.cpu);
	if (events->count > 1)
		pp_xml_number(out, "event", op_map_get(events, hash_event(&class->metric)) - 1);
	if (class->metric.unit_mask)
		pp_xml_number(out, "mask", class->metric.unit_mask);
	if (*class->labels.comm)
		pp_xml_text(out, "comm", class->labels.comm);
	if (*class->labels.cgroup)
		pp_xml_text(out, "cgroup", class->labels.cgroup);
	op_buffer_add_text(out, "/>\n");
}

bool pp_xml_add_head(struct op_buffer *out, const struct pp_report *report, struct op_arena *arena,
		     struct pp_xml_classes *classes)
{
	OP_SCOPED(op_map_release) struct op_map events = { 0 }, numbers = { 0 };
	const struct pp_profile *profile = report->profile;
	size_t start;

	add_root(out, report);
	add_options(out, report);
	classes->of = op_arena_array(arena, profile->n_classes, sizeof(*classes->of));
	if (!classes->of || !add_setup(out, profile, &events))
		return false;
	start = out->len;
	op_buffer_add_text(out, "<classes>\n");
	for (size_t c = 0; c < profile->n_classes; c++) {
		if (!number(&numbers, hash_class(&profile->classes[c]), &classes->of[c]))
			return false;
		if (numbers.count > classes->count)
			add_class(out, &profile->classes[c], classes->count++, &events);
	}
	op_buffer_add_text(out, "</classes>\n");
	classes->are_named = classes->count > 1 || profile->classes->metric.unit_mask;
	if (!classes->are_named)
		out->len = start;
	op_buffer_add_text(out, "\n");
	return true;
}
