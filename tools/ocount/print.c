// SPDX-License-Identifier: GPL-2.0-or-later
/* ocount's table, in OProfile's layout. A derived metric is one more row. */
#include <inttypes.h>
#include <string.h>

#include "libutil/clock.h"
#include "libutil/escape.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/ocount/ocount.h"

#define NAME_GAP 9
#define SITE_WIDTH 10
#define VALUE_WIDTH 25
/* A counter that ran for less of the time than this is called scaled. */
#define ACTUAL_PERCENT 99.0

struct table {
	struct op_buffer *out;
	const struct ocount_options *options;
	const struct event_list *events;
	const struct counting *counting;
	bool is_separated;
	int name_width;
};

static size_t n_sites(const struct table *table)
{
	return table->is_separated ? counting_n_sites(table->counting) : 1;
}

static struct counting_reading reading_at(const struct table *table, size_t site, size_t event)
{
	return table->is_separated ? counting_at(table->counting, site, event)
				   : counting_total(table->counting, event);
}

/* A task that never ran has missed nothing. */
static double percent_counted(struct counting_reading reading)
{
	return reading.enabled_ns ? 100.0 * (double)reading.running_ns / (double)reading.enabled_ns
				  : 100;
}

static void add_row(const struct table *table, size_t site, const char *name, const char *value,
		    double percent)
{
	int id = counting_site_id(table->counting, site);
	struct op_buffer *out = table->out;

	if (table->options->brief) {
		if (table->is_separated)
			op_buffer_printf(out, "%d,", id);
		op_add_csv(out, name);
		op_buffer_printf(out, ",%s,%.2f\n", value, percent);
		return;
	}
	op_buffer_add_text(out, "\t");
	op_add_printable(out, name);
	op_buffer_printf(out, "%*s", table->name_width - (int)strlen(name), "");
	if (table->is_separated)
		op_buffer_printf(out, "%-*d", SITE_WIDTH, id);
	op_buffer_printf(out, "%-*s ", VALUE_WIDTH - 1, value);
	if (percent > 0)
		op_buffer_printf(out, "%.2f\n", percent);
	else
		op_buffer_add_text(out, "Event not counted\n");
}

static void add_event_row(const struct table *table, size_t site, size_t index)
{
	const struct event *event = &table->events->events[index];
	struct counting_reading reading = reading_at(table, site, index);
	char name[2 * EVENT_NAME_BYTES], digits[24], value[32], *at = value;
	int len = snprintf(digits, sizeof(digits), "%" PRIu64, reading.count);

	/* An event that does not exist on a CPU has no row there. */
	if (table->options->separate_cpu &&
	    !event_variant_for(event, (unsigned)counting_site_id(table->counting, site)))
		return;
	for (int i = 0; i <= len; i++) {
		if (i && i < len && (len - i) % 3 == 0 && !table->options->brief)
			*at++ = ',';
		*at++ = digits[i];
	}
	snprintf(name, sizeof(name), "%s%s", event->name, event->fields);
	add_row(table, site, name, value, percent_counted(reading));
}

static void add_ratio_row(const struct table *table, size_t site, const struct event_ratio *ratio)
{
	struct counting_reading above = reading_at(table, site, ratio->numerator);
	struct counting_reading below = reading_at(table, site, ratio->denominator);
	double percent = OP_MIN(percent_counted(above), percent_counted(below));
	bool has_unit = *ratio->unit && !table->options->brief;
	char value[80] = { table->options->brief ? '\0' : '-' };

	if (below.count && percent > 0)
		snprintf(value, sizeof(value), "%.4f%s%s",
			 (double)ratio->scale_milli / 1000 * (double)above.count /
				 (double)below.count,
			 has_unit ? " " : "", has_unit ? ratio->unit : "");
	add_row(table, site, ratio->name, value, percent);
}

static void add_duration(struct op_buffer *out, uint64_t ns)
{
	uint64_t tenths = (ns + OP_NS_PER_S / 20) / (OP_NS_PER_S / 10), seconds = (tenths + 5) / 10;

	op_buffer_add_text(out, "Events were actively counted for ");
	if (ns < OP_NS_PER_S)
		op_buffer_printf(out, "%" PRIu64 " nanoseconds.\n", ns);
	else if (tenths < 600)
		op_buffer_printf(out, "%.1f seconds.\n", (double)tenths / 10);
	else
		op_buffer_printf(out, " %" PRIu64 " minute%s and %" PRIu64 " seconds.\n",
				 seconds / 60, seconds / 60 == 1 ? "" : "s", seconds % 60);
}

static void add_timestamp(struct op_buffer *out, const struct ocount_options *options)
{
	uint64_t now_ms = op_clock_ns(CLOCK_REALTIME) / OP_NS_PER_MS;

	op_buffer_printf(out, "%s%" PRIu64,
			 !options->brief    ? "Current time (seconds since epoch): "
			 : options->command ? "timestamp,"
					    : "t:",
			 now_ms / 1000);
	if (options->interval_ms % 1000)
		op_buffer_printf(out, ".%" PRIu64, now_ms % 1000 / 100);
	op_buffer_add_text(out, "\n");
}

/* The file that execvp() finds. */
static char *find_command(const char *name)
{
	const char *variable = getenv("PATH");
	OP_SCOPED(op_drop_memory) char *dirs = strdup(variable ? variable : "/bin:/usr/bin");

	if (strchr(name, '/'))
		return *name == '/' ? strdup(name) : op_absolute_path(name);
	for (char *rest = dirs; rest;) {
		const char *dir = strsep(&rest, ":");
		OP_SCOPED(op_drop_memory) char *path = op_path_join(*dir ? dir : ".", name);

		if (path && !access(path, X_OK))
			return op_take(path);
	}
	return NULL;
}

static void add_target(struct op_buffer *out, const struct ocount_options *options)
{
	static const char *const names[] = {
		[COUNTING_PROCESSES] = "the specified process(es)",
		[COUNTING_THREADS] = "the specified thread(s)",
		[COUNTING_CPUS] = "the specified CPU(s)",
	};
	OP_SCOPED(op_drop_memory) char *path = NULL;

	if (options->command) {
		path = find_command(options->command[0]);
		op_add_printable(out, path ? path : options->command[0]);
	} else {
		op_buffer_add_text(out, options->is_system_wide ? "the whole system"
								: names[options->scope]);
	}
}

static void add_titles(const struct table *table)
{
	bool is_scaled = false;

	for (size_t site = 0; site < n_sites(table); site++)
		for (size_t i = 0; i < table->events->n_events; i++)
			is_scaled |= percent_counted(reading_at(table, site, i)) < ACTUAL_PERCENT;
	op_buffer_printf(table->out, "Event counts (%s) for ", is_scaled ? "scaled" : "actual");
	add_target(table->out, table->options);
	op_buffer_printf(table->out, ":\n\t%-*s", table->name_width, "Event");
	if (table->is_separated)
		op_buffer_printf(table->out, "%-*s", SITE_WIDTH,
				 table->options->separate_cpu ? "CPU" : "Task ID");
	op_buffer_printf(table->out, "%-*s%% time counted\n", VALUE_WIDTH, "Count");
}

static int name_width(const struct event_list *events)
{
	size_t longest = 0;

	for (size_t i = 0; i < events->n_events; i++)
		longest = OP_MAX(longest,
				 strlen(events->events[i].name) + strlen(events->events[i].fields));
	for (size_t i = 0; i < events->n_ratios; i++)
		longest = OP_MAX(longest, strlen(events->ratios[i].name));
	return (int)longest + NAME_GAP;
}

void ocount_print(struct op_buffer *out, const struct ocount_options *options,
		  const struct event_list *events, const struct counting *counting,
		  uint64_t elapsed_ns)
{
	struct table table = { .out = out,
			       .options = options,
			       .events = events,
			       .counting = counting,
			       .is_separated = options->separate_cpu || options->separate_thread,
			       .name_width = name_width(events) };

	op_buffer_add_text(out, "\n");
	if (options->interval_ms)
		add_timestamp(out, options);
	else if (!options->brief)
		add_duration(out, elapsed_ns);
	if (!options->brief)
		add_titles(&table);
	for (size_t site = 0; site < n_sites(&table); site++) {
		for (size_t i = 0; i < events->n_events; i++)
			add_event_row(&table, site, i);
		for (size_t i = 0; i < events->n_ratios; i++)
			add_ratio_row(&table, site, &events->ratios[i]);
	}
}
