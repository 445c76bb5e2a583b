// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to events/: the catalog, and the sources of names that it asks in turn. */
#pragma once

#include "events/listing.h"
#include "events/pmu.h"
#include "events/spec.h"
#include "events/tables.h"

struct event_catalog {
	struct event_catalog_options options;
	bool has_pmus;
	struct pmu_set pmus;
	bool has_tables;
	struct tables tables;
	struct pfm *pfm; /* NULL until it is needed. */
	int tracefs;	 /* The directory of tracepoints, or -1 until it is needed. */
};

enum lookup {
	LOOKUP_FAILED, /* The error is set. As false, it is what op_fail() gives. */
	LOOKUP_FOUND,
	LOOKUP_ABSENT, /* This source has no such name. */
};

/* These load on first use, and give NULL on failure. */
const struct pmu_set *catalog_pmus(struct event_catalog *catalog, struct op_error *err);
const struct tables *catalog_tables(struct event_catalog *catalog, struct op_error *err);

/*
 * The precise_ip for events that are known to allow it. Before Ice Lake, an Intel PMU accepts it
 * for any event, whether or not that can then give a sample. 3 would confine an event to one
 * counter, for little gain.
 */
#define CATALOG_PRECISE 2

/* Adds a variant for @pmu, or for every CPU if that is NULL, as precise as @pmu can make it. */
OP_MUST_USE bool catalog_add_variant(struct event_catalog *catalog, struct event *event,
				     const struct pmu *pmu, const struct perf_event_attr *attr,
				     struct op_error *err);
/* Adds a generic hardware, cache or raw event for each kind of core. */
OP_MUST_USE bool catalog_add_core_variants(struct event_catalog *catalog, struct event *event,
					   const struct perf_event_attr *common,
					   struct op_error *err);

/* Copies the texts. The entry is valid until the next is added. NULL for want of memory. */
struct event_entry *listing_append(struct event_listing *listing, enum event_source source,
				   const char *name, const char *description);

/* Adds to @err the names from @sources that are nearest to @typed. */
void listing_advise_nearest(struct event_catalog *catalog, unsigned sources, const char *typed,
			    struct op_error *err);

/*
 * Each lookup fills a zeroed @event with all but what the count and the modes decide. One that
 * leaves @event->unit_mask_description empty has taken no unit mask.
 */
enum lookup generic_lookup(struct event_catalog *catalog, const struct spec *spec,
			   struct event *event, struct op_error *err);
/* As generic_lookup(), but "_" may stand for "-". */
enum lookup generic_lookup_loosely(struct event_catalog *catalog, const struct spec *spec,
				   struct event *event, struct op_error *err);
/* Whether generic_lookup() would find @name. */
bool generic_has_name(const char *name);
/* Reads a raw code, such as "r01c2". */
bool generic_parse_raw(const char *name, uint64_t *ret);
OP_MUST_USE bool generic_list(struct event_listing *listing, struct op_error *err);

/* For PMU/TERMS/, and for the bare name of an event in sysfs. */
enum lookup sysfs_lookup(struct event_catalog *catalog, const struct spec *spec,
			 struct event *event, struct op_error *err);
/* Whether sysfs shows that @pmu lacks an event, which it would open all the same. */
bool sysfs_rules_out(const struct pmu *pmu, uint64_t config);
OP_MUST_USE bool sysfs_list(struct event_listing *listing, struct event_catalog *catalog,
			    struct op_error *err);

/* For [MODEL::]EVENT[.MASK]. */
enum lookup vendor_lookup(struct event_catalog *catalog, const struct spec *spec,
			  struct event *event, struct op_error *err);
bool vendor_has_event(struct event_catalog *catalog, const char *name);
bool vendor_has_model(struct event_catalog *catalog, const char *name);
OP_MUST_USE bool vendor_list(struct event_listing *listing, struct event_catalog *catalog,
			     struct op_error *err);
void vendor_unload(struct event_catalog *catalog);

/* For SUBSYSTEM:NAME. Fails if tracefs is out of reach. */
enum lookup tracepoint_lookup(struct event_catalog *catalog, const struct spec *spec,
			      struct event *event, struct op_error *err);
OP_MUST_USE bool tracepoint_list(struct event_listing *listing, struct event_catalog *catalog,
				 struct op_error *err);
