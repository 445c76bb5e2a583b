// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/pfm.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/buffer.h"
#include "libutil/scoped.h"

#define LIBRARY "libpfm.so.4"
#define FORCE_VARIABLE "LIBPFM_FORCE_PMU"
/* The library may be newer than its header was, and know more models. */
#define MAX_MODEL_NUMBER (PFM_PMU_MAX + 2048)

struct pfm {
	void *library;
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_terminate) *terminate;
	__typeof__(pfm_strerror) *strerror;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_find_event) *find_event;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
	bool is_initialized;
	struct pfm_model *models;
	size_t n_models;
	size_t capacity;
};

#define BIND(pfm, name) ((pfm)->name = dlsym((pfm)->library, "pfm_" #name))

static bool open_library(struct pfm *pfm)
{
	pfm->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	return pfm->library && BIND(pfm, initialize) && BIND(pfm, terminate) &&
	       BIND(pfm, strerror) && BIND(pfm, get_pmu_info) && BIND(pfm, find_event) &&
	       BIND(pfm, get_event_next) && BIND(pfm, get_event_info) &&
	       BIND(pfm, get_event_attr_info) && BIND(pfm, get_os_event_encoding);
}

static void start_library(struct pfm *pfm)
{
	pfm->is_initialized = open_library(pfm) && pfm->initialize() == PFM_SUCCESS;
}

/* Unloads it too, because pfm_terminate() leaves the models that it found marked as present. */
static void stop_library(struct pfm *pfm)
{
	if (pfm->is_initialized)
		pfm->terminate();
	if (pfm->library)
		dlclose(op_take(pfm->library));
	pfm->is_initialized = false;
}

/* The variable is the library's only way to choose a model. Commands must not inherit it. */
static bool restart_as(struct pfm *pfm, const char *model, struct op_error *err)
{
	const char *current = getenv(FORCE_VARIABLE);
	OP_SCOPED(op_drop_memory) char *saved = current ? strdup(current) : NULL;

	if ((current && !saved) || setenv(FORCE_VARIABLE, model, 1))
		return op_fail_memory(err);
	stop_library(pfm);
	start_library(pfm);
	if (saved ? setenv(FORCE_VARIABLE, saved, 1) : unsetenv(FORCE_VARIABLE))
		return op_fail_memory(err);
	return true;
}

static bool get_model(const struct pfm *pfm, int number, pfm_pmu_info_t *info)
{
	*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
	return pfm->is_initialized && pfm->get_pmu_info((pfm_pmu_t)number, info) == PFM_SUCCESS &&
	       info->type != PFM_PMU_TYPE_OS_GENERIC;
}

static bool find_models(struct pfm *pfm, struct op_error *err)
{
	pfm_pmu_info_t info;

	for (int number = 0; number < MAX_MODEL_NUMBER; number++) {
		if (!get_model(pfm, number, &info) || !info.is_present)
			continue;
		if (!op_reserve(pfm->models, pfm->capacity, pfm->n_models + 1))
			return op_fail_memory(err);
		pfm->models[pfm->n_models++] = (struct pfm_model){
			.name = info.name,
			.description = info.desc,
			.is_core = info.type == PFM_PMU_TYPE_CORE,
			.n_counters = (unsigned)(OP_MAX(info.num_cntrs, 0) +
						 OP_MAX(info.num_fixed_cntrs, 0)),
			.first_event = info.first_event,
		};
	}
	return true;
}

/* The model for one of OProfile's CPU types; any other name stands for itself. */
static const char *model_for(const char *cpu_type)
{
	static const char *const types[][2] = {
		{ "i386/p4", "netburst" },
		{ "i386/p4-ht", "netburst" },
		{ "i386/core_2", "core" },
		{ "i386/atom", "atom" },
		{ "i386/arch_perfmon", "ix86arch" },
		{ "i386/core_i7", "nhm" },
		{ "i386/nehalem", "nhm" },
		{ "i386/westmere", "wsm" },
		{ "i386/sandybridge", "snb" },
		{ "i386/ivybridge", "ivb" },
		{ "i386/haswell", "hsw" },
		{ "i386/broadwell", "bdw" },
		{ "i386/skylake", "skl" },
		{ "i386/silvermont", "slm" },
		{ "i386/goldmont", "glm" },
		{ "i386/athlon", "amd64_k7" },
		{ "x86-64/hammer", "amd64_k8_revg" },
		{ "x86-64/family10", "amd64_fam10h_istanbul" },
		{ "x86-64/family11h", "amd64_fam11h_turion" },
		{ "x86-64/family12h", "amd64_fam12h_llano" },
		{ "x86-64/family14h", "amd64_fam14h_bobcat" },
		{ "x86-64/family15h", "amd64_fam15h_interlagos" },
	};

	for (size_t i = 0; i < OP_COUNT(types); i++)
		if (!strcasecmp(cpu_type, types[i][0]))
			return types[i][1];
	return cpu_type;
}

/* The library takes any prefix of a model's name for the model, so check the name first. */
static bool force_model(struct pfm *pfm, const char *cpu_type, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };
	pfm_pmu_info_t info;

	if (!pfm->is_initialized)
		return op_fail(err, OP_ERR_UNSUPPORTED, "cannot use the CPU type \"%s\": %s",
			       cpu_type, pfm_explain_absence(pfm));
	for (int number = 0; number < MAX_MODEL_NUMBER; number++) {
		if (!get_model(pfm, number, &info) || info.type != PFM_PMU_TYPE_CORE)
			continue;
		if (!strcasecmp(info.name, model_for(cpu_type)))
			return restart_as(pfm, info.name, err);
		op_buffer_printf(&names, " %s", info.name);
	}
	return op_fail(err, OP_ERR_NOT_FOUND, "unknown CPU type \"%.64s\"; libpfm4 knows%s",
		       cpu_type, op_buffer_text(&names));
}

bool pfm_load(const char *cpu_type, struct pfm **ret, struct op_error *err)
{
	struct pfm *pfm = calloc(1, sizeof(*pfm));

	if (!pfm)
		return op_fail_memory(err);
	start_library(pfm);
	if ((cpu_type && !force_model(pfm, cpu_type, err)) || !find_models(pfm, err)) {
		pfm_unload(pfm);
		return false;
	}
	*ret = pfm;
	return true;
}

void pfm_unload(struct pfm *pfm)
{
	if (!pfm)
		return;
	stop_library(pfm);
	free(pfm->models);
	free(pfm);
}

const struct pfm_model *pfm_model_at(const struct pfm *pfm, size_t index)
{
	return index < pfm->n_models ? &pfm->models[index] : NULL;
}

const char *pfm_explain_absence(const struct pfm *pfm)
{
	return pfm->library ? "libpfm4 does not know this CPU; a newer libpfm4 may"
			    : "libpfm4 is not installed";
}

int pfm_find(const struct pfm *pfm, const struct pfm_model *model, const char *name)
{
	char text[2 * EVENT_NAME_BYTES];
	int index;

	/* The library would take these for the end of the name. */
	if (strpbrk(name, ":,."))
		return -1;
	snprintf(text, sizeof(text), "%s::%s", model->name, name);
	index = pfm->find_event(text);
	return OP_MAX(index, -1);
}

int pfm_next(const struct pfm *pfm, int index)
{
	return pfm->get_event_next(index);
}

bool pfm_describe(const struct pfm *pfm, int index, struct op_arena *arena, struct pfm_event *ret,
		  struct op_error *err)
{
	pfm_event_info_t info = { .size = sizeof(info) };
	int status = pfm->get_event_info(index, PFM_OS_NONE, &info);

	if (status != PFM_SUCCESS)
		return op_fail(err, OP_ERR_UNSUPPORTED, "libpfm4: %s", pfm->strerror(status));
	*ret = (struct pfm_event){
		.name = info.name,
		.description = info.desc ? info.desc : "",
		.code = info.code,
		.can_be_precise = info.is_precise,
		.masks = op_arena_array(arena, (size_t)info.nattrs + 1, sizeof(*ret->masks)),
	};
	if (!ret->masks)
		return op_fail_memory(err);
	for (int i = 0; i < info.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm->get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			ret->masks[ret->n_masks++] = (struct event_mask){
				.name = mask.name,
				.description = mask.desc ? mask.desc : "",
				.value = mask.code,
				.is_default = mask.is_dfl,
				.can_be_precise = mask.is_precise,
				.is_synonym = mask.equiv,
			};
	}
	return true;
}

bool pfm_encode(const struct pfm *pfm, const struct pfm_model *model, const char *name,
		const char *masks, struct perf_event_attr *ret, struct op_error *err)
{
	/* With room for a library that knows a longer perf_event_attr than ours. */
	struct perf_event_attr attrs[4] = { 0 };
	pfm_perf_encode_arg_t request = { .attr = attrs, .size = sizeof(request) };
	char text[4 * EVENT_NAME_BYTES];
	int status;

	snprintf(text, sizeof(text), "%s::%s%s%s", model->name, name, *masks ? ":" : "", masks);
	status = pfm->get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
	if (status != PFM_SUCCESS)
		return op_fail(err, OP_ERR_INVALID, "%s", pfm->strerror(status));
	*ret = (struct perf_event_attr){ .type = attrs->type,
					 .config = attrs->config,
					 .config1 = attrs->config1,
					 .config2 = attrs->config2,
					 .exclude_user = attrs->exclude_user,
					 .exclude_kernel = attrs->exclude_kernel };
	return true;
}
