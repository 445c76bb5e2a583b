// SPDX-License-Identifier: GPL-2.0-or-later
/* From what a user types to perf_event_attr. A catalog is for one thread at a time. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "libutil/cpus.h"
#include "libutil/error.h"

#define EVENT_MAX_EVENTS 24
#define EVENT_MAX_VARIANTS 4
#define EVENT_NAME_BYTES 128
#define EVENT_TEXT_BYTES 256

/* How to count an event on one kind of core. Only a hybrid CPU has more than one kind. */
struct event_variant {
	/* Says what to count: type, config words, exclusions, and the highest precise_ip to try. */
	struct perf_event_attr attr;
	bool on_all_cpus;
	struct op_cpus cpus; /* Otherwise, on these. */
};

enum event_kind {
	EVENT_HARDWARE, /* It takes one of a core's counters. */
	EVENT_SOFTWARE,
	EVENT_TRACEPOINT,
	EVENT_DEVICE, /* Of another PMU in sysfs, such as a memory controller's. */
};

struct event {
	enum event_kind kind;
	char name[EVENT_NAME_BYTES];   /* In its usual spelling, whatever was typed. */
	char fields[EVENT_NAME_BYTES]; /* What was typed after the name, such as ":0x1:0:1". */
	char description[EVENT_TEXT_BYTES];
	uint64_t count; /* Events per sample as the user gave it; 0 to sample at a rate. */
	uint64_t min_count;
	uint64_t code; /* Its number in the table that it came from. */
	uint64_t unit_mask;
	char unit_mask_name[EVENT_NAME_BYTES]; /* "" unless it was given by name. */
	char unit_mask_description[EVENT_TEXT_BYTES];
	bool is_clock;	 /* It counts nanoseconds, from a kernel timer. */
	bool is_default; /* It was not asked for by name, so TIMER may stand in for it. */
	bool has_modes;	 /* The user said whether to count in the kernel and in user mode. */
	size_t n_variants;
	struct event_variant variants[EVENT_MAX_VARIANTS];
};

/* A derived metric: @scale_milli / 1000 times one event of a list over another. */
struct event_ratio {
	char name[EVENT_NAME_BYTES];
	char description[EVENT_TEXT_BYTES];
	char unit[16];
	size_t numerator;
	size_t denominator;
	uint64_t scale_milli;
};

/* A plain value, without pointers. A zeroed list is empty. */
struct event_list {
	size_t n_events;
	struct event events[EVENT_MAX_EVENTS];
	size_t n_ratios;
	struct event_ratio ratios[EVENT_MAX_EVENTS];
};

struct event_catalog;

/* Any member may be NULL. All are borrowed. */
struct event_catalog_options {
	const char *cpu_type; /* A libpfm4 model, in place of this machine's. */
	const char *sysfs;    /* In place of /sys. */
	const struct op_notices *notices;
	/*
	 * A precise sample has its address from the event, but its stack from the later interrupt,
	 * and the two may not unwind together. So cycles and instructions then do without.
	 */
	bool for_stacks;
};

/*
 * Cheap: tables and libpfm4 are loaded when a name first needs them. libpfm4 has global state, so
 * keep to one catalog at a time; it takes @cpu_type from the environment, so no other thread may
 * be running if that is set.
 */
OP_MUST_USE bool event_catalog_create(const struct event_catalog_options *options,
				      struct event_catalog **ret, struct op_error *err);
void event_catalog_destroy(struct event_catalog *catalog); /* Accepts NULL. */

enum event_syntax {
	EVENT_SAMPLING, /* name[:count[:unitmask[:kernel[:user]]]] */
	EVENT_COUNTING, /* name[:unitmask[:kernel[:user]]] */
};

/*
 * Adds what the comma list @specs names: events, derived metrics with their events, or "default".
 * An event that @list has already is not added twice. The default is CPU cycles, and "TIMER" is the
 * kernel timer. It opens no counter. An unknown name gives OP_ERR_NOT_FOUND, with the nearest ones.
 * After a failure @list may hold some of the events.
 */
OP_MUST_USE bool event_list_add(struct event_list *list, struct event_catalog *catalog,
				const char *specs, enum event_syntax syntax, struct op_error *err);

/*
 * Where this user may not count in the kernel, confines the events of @list to user mode and
 * returns true. Events that ask for the kernel alone stay as they are, for event_open() to refuse.
 */
bool event_list_confine(struct event_list *list);

/* Where the 32-bit @field lies in the raw data of a tracepoint that @catalog has resolved. */
OP_MUST_USE bool event_find_field(const struct event_catalog *catalog, const struct event *event,
				  const char *field, size_t *offset);

/* The variant for @cpu, or NULL if the event does not exist there. */
const struct event_variant *event_variant_for(const struct event *event, unsigned cpu);

/* What to count, as perf_event_open(2) takes it. */
struct event_target {
	pid_t pid; /* -1 for all, or a cgroup's descriptor. */
	int cpu;   /* -1 for any. */
	bool is_cgroup;
};

/*
 * Opens a counter, close-on-exec. Lowers @attr->precise_ip until the PMU accepts it, and gives way
 * on exclude_guest where a PMU insists. On failure leaves @attr as it was and
 * returns -1, with the cause (CPU, hypervisor, permission or limit) and the remedy in @err, whose
 * os_errno is the kernel's answer. Its code is OP_ERR_PERMISSION, OP_ERR_UNSUPPORTED (this machine
 * cannot count it), OP_ERR_NOT_FOUND (the thread is gone or the CPU offline), OP_ERR_LIMIT, or
 * OP_ERR_OS. @name is for the message.
 */
int event_open(const char *name, struct perf_event_attr *attr, const struct event_target *target,
	       struct op_error *err);

/* Whether this user can count @event on some core, found by opening it. Fails as event_open(). */
OP_MUST_USE bool event_probe(const struct event *event, struct op_error *err);

/*
 * On a hybrid CPU, drops with a warning the variants that their kind of core refuses. An event
 * that every kind refuses stays as it is, for event_open() to explain.
 */
void event_list_prune(struct event_list *list, const struct op_notices *notices);
