// SPDX-License-Identifier: GPL-2.0-or-later
/* The CPU vendors' events and unit masks, from libpfm4's tables. */
#include <inttypes.h>
#include <string.h>

#include "events/catalog.h"
#include "events/pfm.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* The few events that every Intel core has, beside those of its own model. */
#define ARCHITECTURAL_MODEL "ix86arch"

/* [MODEL::]EVENT[.MASK], taken apart. */
struct vendor_name {
	char model[EVENT_NAME_BYTES];
	char event[EVENT_NAME_BYTES];
	char masks[2 * EVENT_NAME_BYTES];
	bool has_dot;
};

static struct pfm *load(struct event_catalog *catalog, struct op_error *err)
{
	if (!catalog->pfm && !pfm_load(catalog->options.cpu_type, &catalog->pfm, err))
		return NULL;
	return catalog->pfm;
}

void vendor_unload(struct event_catalog *catalog)
{
	pfm_unload(op_take(catalog->pfm));
}

static bool is_architectural(const struct pfm_model *model)
{
	return !strcmp(model->name, ARCHITECTURAL_MODEL);
}

static void split_name(const char *text, const char *masks, struct vendor_name *ret)
{
	const char *colons = strstr(text, "::"), *event = colons ? colons + 2 : text;
	const char *dot = strchr(event, '.');

	snprintf(ret->model, sizeof(ret->model), "%.*s", colons ? (int)(colons - text) : 0, text);
	snprintf(ret->event, sizeof(ret->event), "%.*s", (int)strcspn(event, "."), event);
	snprintf(ret->masks, sizeof(ret->masks), "%s%s%s", dot ? dot + 1 : "",
		 dot && *masks ? ":" : "", masks);
	ret->has_dot = dot;
}

static int find_in(const struct pfm *pfm, const struct pfm_model *model,
		   const struct vendor_name *name)
{
	if (*name->model ? strcasecmp(name->model, model->name) != 0 : !model->is_core)
		return -1;
	return pfm_find(pfm, model, name->event);
}

static const struct event_mask *mask_named(const struct pfm_event *info, const char *name)
{
	for (size_t i = 0; i < info->n_masks; i++)
		if (!strcasecmp(info->masks[i].name, name))
			return &info->masks[i];
	return NULL;
}

static bool fail_listing_masks(const struct pfm_event *info, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (!info->n_masks)
		return op_fail_advising(err, "%s takes no unit mask", info->name);
	for (size_t i = 0; i < info->n_masks; i++) {
		if (text.len > 600)
			return op_fail_advising(err, "choose from%s and more: see \"ophelp -s %s\"",
						op_buffer_text(&text), info->name);
		op_buffer_printf(&text, "%s %s (0x%02" PRIx64 ")", i ? "," : "",
				 info->masks[i].name, info->masks[i].value);
	}
	return op_fail_advising(err, "choose from%s", op_buffer_text(&text));
}

/* Replaces a number in @masks by its name where it has one, since a name can set further bits. */
static bool name_the_number(const struct pfm_event *info, char *masks, size_t capacity,
			    struct op_error *err)
{
	const struct event_mask *match = NULL;
	uint64_t number, covered = 0;

	if (!*masks || spec_is_word(masks))
		return true;
	if (!op_parse_number("the unit mask", masks, 0, UINT64_MAX, &number, err))
		return false;
	for (size_t i = 0; i < info->n_masks; i++) {
		const struct event_mask *mask = &info->masks[i];

		covered |= mask->value & ~number ? 0 : mask->value;
		if (mask->value != number || (match && mask->is_synonym))
			continue;
		if (match && !match->is_synonym)
			return op_fail(err, OP_ERR_INVALID,
				       "the unit masks %s and %s share the number %s; use the name",
				       match->name, mask->name, masks);
		match = mask;
	}
	if (covered != number) {
		op_error_set(err, OP_ERR_INVALID, "there is no unit mask %s", masks);
		return fail_listing_masks(info, err);
	}
	if (match)
		op_copy_text(masks, capacity, match->name);
	else
		snprintf(masks, capacity, "0x%" PRIx64, number);
	return true;
}

/* Sets the event's unit mask from what was encoded. */
static void describe_masks(const struct pfm_event *info, const char *masks, struct event *event)
{
	const struct event_mask *last = NULL;
	char copy[2 * EVENT_NAME_BYTES], *rest = copy;
	size_t count = 0;
	bool is_given;

	op_copy_text(copy, sizeof(copy), masks);
	while (rest) {
		const char *word = strsep(&rest, ":.");
		const struct event_mask *mask = mask_named(info, word);

		if (!spec_is_word(word))
			event->unit_mask |= strtoull(word, NULL, 0);
		if (!mask)
			continue;
		event->unit_mask |= mask->value;
		last = mask;
		count++;
	}
	is_given = count || event->unit_mask;
	for (size_t i = 0; !is_given && i < info->n_masks; i++) {
		if (!info->masks[i].is_default)
			continue;
		last = &info->masks[i];
		event->unit_mask |= last->value;
		count++;
	}
	if (event->unit_mask && count != 1)
		masks = "multiple flags";
	op_copy_text(event->unit_mask_description, sizeof(event->unit_mask_description),
		     count == 1 ? last->description : masks);
}

/* Not with a modifier such as c=2, or a number that has no name. */
static bool can_be_precise(const struct pfm_event *info, const char *masks)
{
	char copy[2 * EVENT_NAME_BYTES], *rest = *masks ? copy : NULL;
	bool can = info->can_be_precise;

	op_copy_text(copy, sizeof(copy), masks);
	while (rest) {
		const struct event_mask *mask = mask_named(info, strsep(&rest, ":."));

		can = can && mask && mask->can_be_precise;
	}
	for (size_t i = 0; !*masks && i < info->n_masks; i++)
		can = can && (!info->masks[i].is_default || info->masks[i].can_be_precise);
	return can;
}

/* The PMU that a table is for, if sysfs shows it. */
static const struct pmu *pmu_of(const struct pmu_set *pmus, const struct pfm_model *model,
				uint32_t type)
{
	const struct pmu *first_core = NULL;

	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];

		if (pmu->type == type)
			return pmu;
		if (pmu->is_core && (pmus->n_cores == 1 || op_cpus_contain(&pmu->cpus, 0)))
			first_core = pmu;
	}
	/* On ARM, libpfm4 goes by the first CPU; on another kind its codes mean other things. */
	return model->is_core ? first_core : NULL;
}

static bool add_variants(struct event_catalog *catalog, const struct pfm_model *model,
			 struct perf_event_attr *attr, struct event *event, struct op_error *err)
{
	const struct pmu_set *pmus = catalog_pmus(catalog, err);
	const struct pmu *pmu = pmus ? pmu_of(pmus, model, attr->type) : NULL;

	if (!pmus)
		return false;
	if (is_architectural(model))
		return catalog_add_core_variants(catalog, event, attr, err);
	if (pmu && sysfs_rules_out(pmu, attr->config))
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "this CPU does not implement it, or the hypervisor hides it");
	if (pmu && pmus->n_cores > 1)
		attr->type = pmu->type;
	for (size_t i = 0; i < event->n_variants; i++)
		if (event->variants[i].attr.type == attr->type)
			return true;
	return catalog_add_variant(catalog, event, pmu, attr, err);
}

/* OProfile's tables have a default for every event. Where libpfm4's has none, take the first. */
static bool encode(const struct event_catalog *catalog, const struct pfm_model *model,
		   const struct pfm_event *info, struct vendor_name *name,
		   struct perf_event_attr *attr, struct op_error *err)
{
	if (!name_the_number(info, name->masks, sizeof(name->masks), err))
		return false;
	if (pfm_encode(catalog->pfm, model, name->event, name->masks, attr, err))
		return true;
	if (*name->masks) {
		op_error_prefix(err, "unit mask \"%s\"", name->masks);
		return fail_listing_masks(info, err);
	}
	for (size_t i = 0; i < info->n_masks; i++) {
		op_copy_text(name->masks, sizeof(name->masks), info->masks[i].name);
		if (pfm_encode(catalog->pfm, model, name->event, name->masks, attr, err)) {
			op_inform(catalog->options.notices, "%s was given no unit mask; using %s",
				  info->name, name->masks);
			return true;
		}
	}
	return fail_listing_masks(info, err);
}

static bool add_from(struct event_catalog *catalog, const struct pfm_model *model, int index,
		     struct vendor_name name, struct event *event, struct op_error *err)
{
	OP_SCOPED(op_arena_release) struct op_arena arena = { 0 };
	bool is_named = spec_is_word(name.masks);
	const struct event_mask *mask;
	struct perf_event_attr attr;
	struct pfm_event info;

	if (!pfm_describe(catalog->pfm, index, &arena, &info, err) ||
	    !encode(catalog, model, &info, &name, &attr, err))
		return false;
	if (can_be_precise(&info, name.masks))
		attr.precise_ip = CATALOG_PRECISE;
	if (event->n_variants)
		return add_variants(catalog, model, &attr, event, err);
	/* The library answers a synonym with the event that it stands for. */
	if (!strcasecmp(info.name, name.event))
		op_copy_text(name.event, sizeof(name.event), info.name);
	mask = mask_named(&info, name.masks);
	if (is_named)
		op_copy_text(event->unit_mask_name, sizeof(event->unit_mask_name),
			     mask ? mask->name : name.masks);
	if (snprintf(event->name, sizeof(event->name), "%s%s%s%s%s", name.model,
		     *name.model ? "::" : "", name.event, is_named && name.has_dot ? "." : "",
		     name.has_dot ? event->unit_mask_name : "") >= EVENT_NAME_BYTES)
		return op_fail(err, OP_ERR_INVALID, "its name is too long");
	describe_masks(&info, name.masks, event);
	op_copy_text(event->description, sizeof(event->description), info.description);
	event->kind = model->is_core ? EVENT_HARDWARE : EVENT_DEVICE;
	event->code = info.code;
	return add_variants(catalog, model, &attr, event, err);
}

enum lookup vendor_lookup(struct event_catalog *catalog, const struct spec *spec,
			  struct event *event, struct op_error *err)
{
	const struct pfm *pfm = load(catalog, err);
	const struct pfm_model *model, *fallback = NULL;
	bool has_failed = false;
	struct vendor_name name;

	if (!pfm)
		return LOOKUP_FAILED;
	split_name(spec->name, spec->mask, &name);
	for (size_t i = 0; (model = pfm_model_at(pfm, i)); i++) {
		int index = find_in(pfm, model, &name);

		/* One kind of core may lack a unit mask that the other has. */
		if (index >= 0 && is_architectural(model))
			fallback = model;
		else if (index >= 0)
			has_failed |= !add_from(catalog, model, index, name, event, err);
	}
	if (event->n_variants || has_failed)
		return event->n_variants ? LOOKUP_FOUND : LOOKUP_FAILED;
	if (!fallback)
		return LOOKUP_ABSENT;
	return add_from(catalog, fallback, find_in(pfm, fallback, &name), name, event, err);
}

bool vendor_has_event(struct event_catalog *catalog, const char *text)
{
	const struct pfm_model *model;
	struct op_error ignored;
	struct vendor_name name;

	split_name(text, "", &name);
	for (size_t i = 0; load(catalog, &ignored) && (model = pfm_model_at(catalog->pfm, i)); i++)
		if (find_in(catalog->pfm, model, &name) >= 0)
			return true;
	return false;
}

bool vendor_has_model(struct event_catalog *catalog, const char *name)
{
	const struct pfm_model *model;
	struct op_error ignored;

	for (size_t i = 0; load(catalog, &ignored) && (model = pfm_model_at(catalog->pfm, i)); i++)
		if (!strcasecmp(model->name, name))
			return true;
	return false;
}

static bool masks_combine(const struct pfm *pfm, const struct pfm_model *model,
			  const struct pfm_event *info)
{
	struct perf_event_attr attr;
	char pair[2 * EVENT_NAME_BYTES];
	struct op_error ignored;

	for (size_t i = 1; i < info->n_masks; i++) {
		const struct event_mask *a = &info->masks[i - 1], *b = &info->masks[i];

		snprintf(pair, sizeof(pair), "%s:%s", a->name, b->name);
		if (a->value != b->value && !a->is_synonym && !b->is_synonym &&
		    pfm_encode(pfm, model, info->name, pair, &attr, &ignored))
			return true;
	}
	return false;
}

static bool list_event(struct event_listing *listing, const struct pfm *pfm,
		       const struct pfm_model *model, int index, struct op_error *err)
{
	char name[EVENT_NAME_BYTES];
	struct event_entry *entry;
	struct pfm_event info;

	if (!pfm_describe(pfm, index, &listing->arena, &info, err))
		return err->code != OP_ERR_MEMORY;
	snprintf(name, sizeof(name), "%s%s%s", model->is_core ? "" : model->name,
		 model->is_core ? "" : "::", info.name);
	entry = listing_append(listing, EVENT_FROM_VENDOR, name, info.description);
	if (!entry)
		return op_fail_memory(err);
	entry->code = info.code;
	entry->masks = info.masks;
	entry->n_masks = info.n_masks;
	entry->masks_combine = masks_combine(pfm, model, &info);
	return true;
}

bool vendor_list(struct event_listing *listing, struct event_catalog *catalog, struct op_error *err)
{
	const struct pfm *pfm = load(catalog, err);
	const struct pfm_model *model;

	for (size_t i = 0; pfm && (model = pfm_model_at(pfm, i)); i++)
		for (int index = model->first_event; index >= 0; index = pfm_next(pfm, index))
			if (!list_event(listing, pfm, model, index, err))
				return false;
	return pfm;
}

bool event_catalog_model(struct event_catalog *catalog, struct event_model *ret,
			 struct op_error *err)
{
	const struct pfm *pfm = load(catalog, err);
	const struct pfm_model *model;

	if (!pfm)
		return false;
	*ret = (struct event_model){ .description = pfm_explain_absence(pfm) };
	for (size_t i = 0; (model = pfm_model_at(pfm, i)); i++) {
		if (!model->is_core)
			continue;
		*ret = (struct event_model){ .name = model->name,
					     .description = model->description,
					     .n_counters = model->n_counters };
		if (!is_architectural(model))
			break;
	}
	return true;
}
