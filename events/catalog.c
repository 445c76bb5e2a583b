// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/catalog.h"

#include <stdlib.h>

#include "libutil/scoped.h"

#define PMU_TYPE_SHIFT 32

bool event_catalog_create(const struct event_catalog_options *options, struct event_catalog **ret,
			  struct op_error *err)
{
	struct event_catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog)
		return op_fail_memory(err);
	if (options)
		catalog->options = *options;
	if (!catalog->options.sysfs)
		catalog->options.sysfs = "/sys";
	catalog->tracefs = -1;
	*ret = catalog;
	return true;
}

void event_catalog_destroy(struct event_catalog *catalog)
{
	if (!catalog)
		return;
	pmu_set_release(&catalog->pmus);
	tables_release(&catalog->tables);
	vendor_unload(catalog);
	op_drop_fd(&catalog->tracefs);
	free(catalog);
}

const struct pmu_set *catalog_pmus(struct event_catalog *catalog, struct op_error *err)
{
	if (!catalog->has_pmus && !pmu_set_load(&catalog->pmus, catalog->options.sysfs, err)) {
		pmu_set_release(&catalog->pmus);
		return NULL;
	}
	catalog->has_pmus = true;
	return &catalog->pmus;
}

static void warn_of_unreachable_definitions(const struct event_catalog *catalog)
{
	for (size_t i = 0; i < catalog->tables.count; i++) {
		const struct definition *definition = catalog->tables.items[i];

		if (generic_has_name(definition->name))
			op_warn(catalog->options.notices,
				"%s is ignored, since %s already names a generic or raw event; "
				"choose another name",
				definition->place, definition->name);
	}
}

const struct tables *catalog_tables(struct event_catalog *catalog, struct op_error *err)
{
	if (catalog->has_tables)
		return &catalog->tables;
	if (!tables_load(&catalog->tables, err)) {
		tables_release(&catalog->tables);
		return NULL;
	}
	warn_of_unreachable_definitions(catalog);
	catalog->has_tables = true;
	return &catalog->tables;
}

bool catalog_add_variant(struct event_catalog *catalog, struct event *event, const struct pmu *pmu,
			 const struct perf_event_attr *attr, struct op_error *err)
{
	struct event_variant *variant = &event->variants[event->n_variants];

	if (event->n_variants == EVENT_MAX_VARIANTS)
		return op_fail(err, OP_ERR_LIMIT,
			       "more than %d PMUs have it; name one, as in PMU/EVENT/",
			       EVENT_MAX_VARIANTS);
	event->n_variants++;
	*variant = (struct event_variant){ .attr = *attr, .on_all_cpus = true };
	variant->attr.size = sizeof(*attr);
	variant->attr.precise_ip = OP_MIN(pmu ? pmu->max_precise : 0, (uint32_t)attr->precise_ip);
	if (!pmu)
		return true;
	/* A lone core PMU also serves the CPUs that come online later. */
	if (pmu->has_cpus && !(pmu->is_core && catalog->pmus.n_cores == 1)) {
		variant->on_all_cpus = false;
		variant->cpus = pmu->cpus;
	}
	return true;
}

bool catalog_add_core_variants(struct event_catalog *catalog, struct event *event,
			       const struct perf_event_attr *common, struct op_error *err)
{
	const struct pmu_set *pmus = catalog_pmus(catalog, err);

	if (!pmus)
		return false;
	for (size_t i = 0; i < pmus->count; i++) {
		struct perf_event_attr attr = *common;
		const struct pmu *pmu = &pmus->items[i];

		if (!pmu->is_core)
			continue;
		if (pmus->n_cores > 1 && attr.type == PERF_TYPE_RAW)
			attr.type = pmu->type;
		else if (pmus->n_cores > 1)
			attr.config |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
		if (!catalog_add_variant(catalog, event, pmu, &attr, err))
			return false;
	}
	/* Without a PMU the name still resolves, so that event_open() can say what is missing. */
	return pmus->n_cores || catalog_add_variant(catalog, event, NULL, common, err);
}

const struct event_variant *event_variant_for(const struct event *event, unsigned cpu)
{
	for (size_t i = 0; i < event->n_variants; i++)
		if (event->variants[i].on_all_cpus ||
		    op_cpus_contain(&event->variants[i].cpus, cpu))
			return &event->variants[i];
	return NULL;
}
