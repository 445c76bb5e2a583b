// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/pmu.h"

#include <fcntl.h>
#include <string.h>

#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, char *out,
	      size_t capacity)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s/%s", pmu->dir, folder, name) < PATH_MAX &&
	       op_read_line(AT_FDCWD, path, out, capacity);
}

static bool read_number(const struct pmu *pmu, const char *folder, const char *name, uint32_t *ret)
{
	struct op_error ignored;
	uint64_t value;
	char text[32];

	if (!pmu_read(pmu, folder, name, text, sizeof(text)) ||
	    !op_parse_number(name, text, 0, UINT32_MAX, &value, &ignored))
		return false;
	*ret = (uint32_t)value;
	return true;
}

static bool read_cpus(struct pmu *pmu, const char *name)
{
	struct op_error ignored;
	char text[4096];

	pmu->has_cpus = pmu_read(pmu, ".", name, text, sizeof(text)) &&
			op_cpus_parse(text, &pmu->cpus, &ignored);
	return pmu->has_cpus;
}

static bool describe(struct pmu *pmu)
{
	if (!read_number(pmu, ".", "type", &pmu->type))
		return false;
	/* ARM's and a hybrid x86's core PMUs list their CPUs. cpum_cf is the s390's. */
	pmu->is_core = read_cpus(pmu, "cpus") || !strcmp(pmu->name, "cpu") ||
		       !strcmp(pmu->name, "cpum_cf");
	if (pmu->is_core)
		read_number(pmu, "caps", "max_precise", &pmu->max_precise);
	else
		read_cpus(pmu, "cpumask");
	return true;
}

bool pmu_set_load(struct pmu_set *set, const char *sysfs, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	const char *top = op_arena_printf(&set->arena, "%s/bus/event_source/devices", sysfs);

	if (!top)
		return op_fail_memory(err);
	if (!op_list_dir(AT_FDCWD, top, &names, err))
		return err->code != OP_ERR_MEMORY;
	set->items = op_arena_array(&set->arena, names.count + 1, sizeof(*set->items));
	if (!set->items)
		return op_fail_memory(err);
	for (size_t i = 0; i < names.count; i++) {
		struct pmu *pmu = &set->items[set->count];

		pmu->name = op_arena_text(&set->arena, names.items[i]);
		pmu->dir = op_arena_printf(&set->arena, "%s/%s", top, names.items[i]);
		if (!pmu->name || !pmu->dir)
			return op_fail_memory(err);
		if (!describe(pmu))
			continue;
		set->count++;
		set->n_cores += pmu->is_core;
	}
	return true;
}

void pmu_set_release(struct pmu_set *set)
{
	op_arena_release(&set->arena);
	*set = (struct pmu_set){ 0 };
}
