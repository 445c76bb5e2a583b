// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/settings.h"

#include <fcntl.h>
#include <strings.h>

#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

/* The sampler's fixed-point numbers hold no more. */
#define MAX_SAMPLE_BYTES OP_GIB

const char *mem_setting_variable(enum mem_setting setting)
{
	static const char *const variables[MEM_N_SETTINGS] = {
		[MEM_TIMELINE] = "OPMEM_TIMELINE", [MEM_SAMPLE] = "OPMEM_SAMPLE",
		[MEM_DELAY] = "OPMEM_DELAY",	   [MEM_MIN_SIZE] = "OPMEM_MIN_SIZE",
		[MEM_MAX_SIZE] = "OPMEM_MAX_SIZE", [MEM_TRACE_SIZE] = "OPMEM_TRACE_SIZE",
		[MEM_BREAK] = "OPMEM_BREAK",	   [MEM_RESOURCES] = "OPMEM_RESOURCES",
		[MEM_ORIGIN] = "OPMEM_ORIGIN_NS",
	};

	return variables[setting];
}

static bool is_on(const char *value)
{
	static const char *const off[] = { "0", "no", "off", "false" };

	for (size_t i = 0; i < OP_COUNT(off); i++)
		if (!strcasecmp(value, off[i]))
			return false;
	return true;
}

static bool set_sample(struct mem_settings *settings, const char *what, const char *value,
		       struct op_error *err)
{
	uint64_t bytes;

	if (!op_parse_bytes(what, value, &bytes, err))
		return false;
	if (bytes > MAX_SAMPLE_BYTES)
		return op_fail(err, OP_ERR_INVALID,
			       "%s can be at most 1G; 512K suits most programs", what);
	settings->sample_bytes = bytes;
	return true;
}

/* A plain number is seconds, as for sleep(1). */
static bool set_delay(struct mem_settings *settings, const char *what, const char *value,
		      struct op_error *err)
{
	char seconds[32];

	if (*value && !value[strspn(value, "0123456789. ")] &&
	    snprintf(seconds, sizeof(seconds), "%ss", value) < (int)sizeof(seconds))
		value = seconds;
	return op_parse_duration(what, value, &settings->delay_ns, err);
}

bool mem_settings_set(struct mem_settings *settings, enum mem_setting setting, const char *what,
		      const char *value, struct op_error *err)
{
	switch (setting) {
	case MEM_TIMELINE:
		settings->has_timeline = is_on(value);
		return true;
	case MEM_BREAK:
		settings->breaks = is_on(value);
		return true;
	case MEM_SAMPLE:
		return set_sample(settings, what, value, err);
	case MEM_DELAY:
		return set_delay(settings, what, value, err);
	case MEM_MIN_SIZE:
		return op_parse_bytes(what, value, &settings->min_bytes, err);
	case MEM_MAX_SIZE:
		return op_parse_bytes(what, value, &settings->max_bytes, err);
	case MEM_TRACE_SIZE:
		if (!op_parse_bytes(what, value, &settings->min_bytes, err))
			return false;
		settings->max_bytes = settings->min_bytes;
		settings->traces_size = true;
		settings->resources = 1U << ODB_RESOURCE_HEAP | 1U << ODB_RESOURCE_POOL;
		return true;
	case MEM_RESOURCES:
		return odb_parse_resources(what, value, &settings->resources, err);
	default:
		return op_parse_number(what, value, 0, INT64_MAX, &settings->origin_ns, err);
	}
}

bool mem_settings_read(struct mem_settings *settings, struct op_error *err)
{
	for (enum mem_setting setting = 0; setting < MEM_N_SETTINGS; setting++) {
		const char *variable = mem_setting_variable(setting),
			   *value = secure_getenv(variable);

		if (value && *value && !mem_settings_set(settings, setting, variable, value, err))
			return false;
	}
	return settings->min_bytes <= settings->max_bytes ||
	       op_fail(err, OP_ERR_INVALID, "the least size to record is above the greatest");
}

bool mem_is_debugged(void)
{
	OP_SCOPED(op_buffer_release) struct op_buffer status = { 0 };
	struct op_error ignored;

	return op_read_file(AT_FDCWD, "/proc/thread-self/status", OP_MIB, &status, &ignored) &&
	       !strstr(op_buffer_text(&status), "\nTracerPid:\t0\n");
}
