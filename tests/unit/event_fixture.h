// SPDX-License-Identifier: GPL-2.0-or-later
/* For the tests of events: a made-up sysfs in a scratch directory, and tables of cases. */
#pragma once

#include <stdbool.h>

#include "events/listing.h"
#include "tests/unit/unit.h"

#define DEVICES "sys/bus/event_source/devices/"
#define HW PERF_TYPE_HARDWARE
#define SW PERF_TYPE_SOFTWARE
#define RAW PERF_TYPE_RAW
#define CACHE PERF_TYPE_HW_CACHE

#define INTEL_FORMAT                                                                               \
	"format/event config:0-7\nformat/umask config:8-15\nformat/edge config:18\n"               \
	"format/inv config:23\nformat/cmask config:24-31\nformat/ldlat config1:0-15\n"

#define events_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

extern struct event_catalog *catalog;
extern struct event_list list;
extern struct op_error err;
extern char last_notice[512];

struct valid {
	const char *spec;
	const char *name;
	uint64_t type;
	uint64_t config;
	uint64_t count;
	uint64_t unit_mask;
	uint64_t config1;
	bool no_kernel;
	bool no_user;
};

struct invalid {
	const char *spec;
	const char *message;
};

int set_up(void **state);
int tear_down(void **state);

void put(const char *path, const char *text);
/* @files is "NAME CONTENTS" lines. */
void put_pmu(const char *pmu, const char *files);
void put_intel(void);
/* Makes the catalog, for a libpfm4 model or NULL. Skips the test if there are no models. */
void use_model(const char *cpu_type);

/* Replaces the list. */
bool parse(const char *specs, enum event_syntax syntax);
void check_valid(const struct valid *cases, size_t count, enum event_syntax syntax);
void check_invalid(const struct invalid *cases, size_t count);
