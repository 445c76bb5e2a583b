// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "libutil/escape.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define TIMER_NAME "TIMER"
#define SMALLEST_PLAIN_PERCENT 0.001

/* Long reports spend much of their time on numbers, and printf() is slow at them. */
static char *put_digits(char *end, uint64_t number)
{
	do
		*--end = (char)('0' + number % 10);
	while (number /= 10);
	return end;
}

const char *pp_format_count(uint64_t count, char out[static PP_NUMBER_BYTES])
{
	char *end = out + PP_NUMBER_BYTES - 1, *start = put_digits(end, count);

	*end = '\0';
	return memmove(out, start, (size_t)(end - start) + 1);
}

const char *pp_format_percent(double percent, char out[static PP_NUMBER_BYTES])
{
	double scaled = OP_MIN(percent, 1000) * 10000;
	uint64_t rounded = (uint64_t)(scaled + 0.5);
	bool is_near_tie = fabs(scaled - (double)rounded) > 0.499999;

	if (percent == 0)
		return memcpy(out, "      0", 8);
	if (percent == 100)
		return memcpy(out, "100.000", 8);
	if (percent <= SMALLEST_PLAIN_PERCENT) {
		snprintf(out, PP_NUMBER_BYTES, "%7.1e", percent);
	} else if (rounded >= 1000000 || is_near_tie) {
		snprintf(out, PP_NUMBER_BYTES, "%7.*f", rounded >= 1000000 ? 3 : 4, percent);
	} else {
		memcpy(out, "       ", 8);
		put_digits(out + 7, rounded % 10000 + 10000);
		out[2] = '.';
		put_digits(out + 2, rounded / 10000);
	}
	return out;
}

const char *pp_format_change(double percent, char out[static PP_NUMBER_BYTES])
{
	if (fabs(percent) < 1e-9)
		return pp_format_percent(0, out);
	if (fabs(percent) <= SMALLEST_PLAIN_PERCENT)
		snprintf(out, PP_NUMBER_BYTES, "%+7.1e", percent);
	else
		snprintf(out, PP_NUMBER_BYTES, "%+7.4f", percent);
	return out;
}

static void add_event_line(struct op_buffer *out, const struct pp_class *class, const char *prefix)
{
	const struct odb_metric *metric = &class->metric;

	op_buffer_add_text(out, prefix);
	if (!strcmp(metric->name, TIMER_NAME)) {
		op_buffer_add_text(out, "Profiling through timer interrupt\n");
		return;
	}
	op_buffer_add_text(out, "Counted ");
	op_add_printable(out, metric->name);
	op_buffer_add_text(out, " events (");
	op_add_printable(out, *metric->description ? metric->description : metric->name);
	op_buffer_printf(out, ") with a unit mask of 0x%02" PRIx64 " (", metric->unit_mask);
	op_add_printable(out, *metric->unit_mask_description ? metric->unit_mask_description
							     : "No unit mask");
	op_buffer_printf(out, ") count %" PRIu64, metric->count ?: (uint64_t)(class->period + 0.5));
	if (!metric->count && metric->frequency_hz)
		op_buffer_printf(out, " (on average, at %" PRIu64 " Hz)", metric->frequency_hz);
	if (!class->is_sampled) {
		op_buffer_add_text(out, " (in ");
		op_add_printable(out, metric->columns[0].unit);
		op_buffer_add_text(out, ")");
	}
	if (class->counted_share < 1)
		op_buffer_printf(out, " (scaled: counted %.1f%% of the time)",
				 100 * class->counted_share);
	op_buffer_add_text(out, "\n");
}

static void add_label_value(struct op_buffer *out, const struct pp_labels *labels,
			    enum pp_axis axis)
{
	const char *text = axis == PP_AXIS_COMM ? labels->comm : labels->cgroup;

	if (axis == PP_AXIS_COMM || axis == PP_AXIS_CGROUP)
		op_add_printable(out, *text ? text : "all");
	else if (!(labels->known & axis))
		op_buffer_add_text(out, "all");
	else
		op_buffer_printf(out, "%" PRIu32,
				 axis == PP_AXIS_CPU   ? labels->cpu
				 : axis == PP_AXIS_TID ? labels->tid
						       : labels->tgid);
}

static const struct {
	enum pp_axis axis;
	const char *tag;
	const char *sentence;
} axes[] = {
	{ PP_AXIS_TGID, "tgid:", "Processes with a thread group ID of " },
	{ PP_AXIS_TID, "tid:", "Processes with a thread ID of " },
	{ PP_AXIS_CPU, "cpu:", "Samples on CPU " },
	{ PP_AXIS_COMM, "comm:", "Processes named " },
	{ PP_AXIS_CGROUP, "cgroup:", "Processes in cgroup " },
};

void pp_add_preamble(struct op_buffer *out, const struct pp_profile *profile, const char *prefix)
{
	const struct odb_origin *origin = &profile->origin;
	enum pp_axis axis = pp_profile_axis(profile);

	op_buffer_printf(out, "%sCPU: ", prefix);
	op_add_printable(out, *origin->cpu_name ? origin->cpu_name : "unknown");
	if (origin->cpu_khz)
		op_buffer_printf(out, ", speed %g MHz (estimated)", (double)origin->cpu_khz / 1000);
	op_buffer_add_text(out, "\n");
	for (size_t c = 0; c < (axis == PP_AXIS_EVENT ? profile->n_classes : 1); c++)
		add_event_line(out, &profile->classes[c], prefix);
	for (size_t a = 0; a < OP_COUNT(axes); a++) {
		for (size_t c = 0; axes[a].axis == axis && c < profile->n_classes; c++) {
			op_buffer_printf(out, "%s%s", prefix, axes[a].sentence);
			add_label_value(out, &profile->classes[c].labels, axis);
			op_buffer_add_text(out, "\n");
		}
	}
}

void pp_add_class_label(struct op_buffer *out, const struct pp_profile *profile,
			const struct pp_class *class)
{
	unsigned shown = profile->axes & ~(profile->axes & PP_AXIS_TID ? PP_AXIS_TGID : 0);
	size_t start = out->len;

	if (pp_profile_axis(profile) == PP_AXIS_EVENT) {
		op_add_printable(out, class->metric.name);
		op_buffer_printf(out, ":%" PRIu64, class->metric.count);
		if ((shown & PP_AXIS_UNIT_MASK) && !(shown & PP_AXIS_EVENT))
			op_buffer_printf(out, ":%" PRIu64, class->metric.unit_mask);
	}
	for (size_t a = 0; a < OP_COUNT(axes); a++) {
		if (!(shown & axes[a].axis))
			continue;
		op_buffer_printf(out, "%s%s", out->len > start ? " " : "", axes[a].tag);
		add_label_value(out, &class->labels, axes[a].axis);
	}
}

/* Steps over printable ASCII other than @reserved, eight bytes at a time. */
static const char *skip_plain_words(const char *text, const char *end, char reserved)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;

	for (uint64_t word; end - text >= (ptrdiff_t)sizeof(word); text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		if ((word | (word + ones) | (word - ones * ' ') |
		     ((word ^ ones * (uint8_t)reserved) - ones)) &
		    ones * 0x80)
			break;
	}
	return text;
}

void pp_add_escaped(struct op_buffer *out, const char *text, char reserved)
{
	const char *plain = text, *const end = text + strlen(text);

	for (;;) {
		size_t len;

		text = skip_plain_words(text, end, reserved);
		while ((uint8_t)(*text - ' ') < 0x7f - ' ' && *text != reserved)
			text++;
		len = (uint8_t)*text < 0x80 ? 0 : op_utf8_length(text);
		/* U+0080 to U+009F are controls too. */
		if (len && ((uint8_t)text[0] != 0xc2 || (uint8_t)text[1] >= 0xa0)) {
			text += len;
			continue;
		}
		op_buffer_add(out, plain, (size_t)(text - plain));
		if (!*text)
			return;
		if (*text == '\n' || *text == '\t')
			op_buffer_add_text(out, *text == '\n' ? "\\n" : "\\t");
		else
			op_buffer_printf(out, "\\x%02x", (uint8_t)*text);
		plain = ++text;
	}
}

size_t pp_cut_text(struct op_buffer *text, size_t most)
{
	const char *start = op_buffer_text(text), *at = start, *cut = start;
	size_t count = 0;

	while (*at && count < most) {
		size_t len = op_utf8_length(at) ?: 1;

		cut = at;
		at += len;
		/* From U+3000 on, most characters are twice as wide. */
		count += len > 2 && (uint8_t)*cut >= 0xe3 ? 2 : 1;
	}
	if (*at) {
		text->len = cut - start;
		op_buffer_add_text(text, "\u2026");
	}
	return count;
}

bool pp_class_is_time(const struct pp_class *class)
{
	return !class->is_sampled && !strcmp(class->metric.columns[0].unit, "ns");
}

const char *pp_class_title(const struct pp_class *class)
{
	static const char *const counted[] = { "calls", "bytes", "blocks", "fds" };

	if (pp_class_is_time(class))
		return "time";
	for (size_t i = 0; i < OP_COUNT(counted); i++)
		if (!strcmp(class->metric.columns[0].name, counted[i]))
			return counted[i];
	return "samples";
}

void pp_add_csv_name(struct op_buffer *out, const char *name)
{
	OP_SCOPED(op_buffer_release) struct op_buffer field = { 0 };

	op_buffer_add_text(&field, *name && strchr("=+-@", *name) ? "'" : "");
	pp_add_escaped(&field, name, 0);
	op_add_csv(out, op_buffer_text(&field));
	out->failed |= field.failed;
}
