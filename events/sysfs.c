// SPDX-License-Identifier: GPL-2.0-or-later
/* Events of the form PMU/TERM=VALUE,.../, by the PMU's "format" and "events" folders in sysfs. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "events/catalog.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define N_WORDS 3
#define FILE_BYTES 512
/* Codes below this mean the same on every ARM core, which reports those that it implements. */
#define ARM_COMMON_EVENTS 0x40

struct encoding {
	const struct pmu *pmu;
	struct op_strings formats;
	struct op_strings events;
	uint64_t words[N_WORDS];  /* config, config1 and config2. */
	uint64_t wanted[N_WORDS]; /* The bits that a named event leaves to the user, with "?". */
	char wanted_term[EVENT_NAME_BYTES];
	uint64_t period;
	char name[EVENT_NAME_BYTES]; /* From "name=". */
	const char *event;	     /* The last named event among the terms. */
};

static const char *const word_names[N_WORDS] = { "config", "config1", "config2" };

static void encoding_release(struct encoding *encoding)
{
	op_strings_release(&encoding->formats);
	op_strings_release(&encoding->events);
}

/* A PMU may lack either folder. */
static bool list_folder(const struct pmu *pmu, const char *folder, struct op_strings *names,
			struct op_error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", pmu->dir, folder);
	return op_list_dir(AT_FDCWD, path, names, err) || err->code != OP_ERR_MEMORY;
}

static bool is_side_file(const char *name)
{
	return op_ends_with(name, ".scale") || op_ends_with(name, ".unit") ||
	       op_ends_with(name, ".per-pkg") || op_ends_with(name, ".snapshot");
}

static const char *find_name(const struct op_strings *names, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (!strcasecmp(names->items[i], name) && !is_side_file(name))
			return names->items[i];
	return NULL;
}

/* Where a term goes. */
struct field {
	unsigned word;
	uint64_t bits;
};

/* Reads a format such as "config:0-7,32-35". */
static bool read_field(const struct pmu *pmu, const char *term, struct field *ret,
		       struct op_error *err)
{
	char text[FILE_BYTES], *ranges = text;
	struct op_cpus bits;

	if (!pmu_read(pmu, "format", term, text, sizeof(text)))
		return op_fail_os(err, "cannot read %s/format/%s", pmu->dir, term);
	strsep(&ranges, ":");
	for (ret->word = 0; ret->word < N_WORDS && strcmp(text, word_names[ret->word]) != 0;)
		ret->word++;
	/* A list of bits is written as a list of CPUs is. */
	if (ret->word == N_WORDS || !ranges || !op_cpus_parse(ranges, &bits, err) ||
	    !bits.bits[0] || op_cpus_next(&bits, 63) >= 0)
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "%s/format/%s does not name bits of config, config1 or config2",
			       pmu->dir, term);
	ret->bits = bits.bits[0];
	return true;
}

static bool set_field(struct encoding *encoding, const char *term, const struct field *field,
		      const char *text, struct op_error *err)
{
	uint64_t max = UINT64_MAX >> (64 - __builtin_popcountll(field->bits)), value;
	uint64_t *word = &encoding->words[field->word];

	if (!strcmp(text, "?")) {
		encoding->wanted[field->word] |= field->bits;
		op_copy_text(encoding->wanted_term, sizeof(encoding->wanted_term), term);
		return true;
	}
	/* perf reads "010" as ten. */
	while (text[0] == '0' && isdigit((unsigned char)text[1]))
		text++;
	if (!op_parse_number(term, text, 0, max, &value, err))
		return false;
	encoding->wanted[field->word] &= ~field->bits;
	*word &= ~field->bits;
	for (uint64_t bits = field->bits; bits; bits &= bits - 1, value >>= 1)
		*word |= value & 1 ? bits & -bits : 0;
	return true;
}

static bool fail_unknown_term(const struct encoding *encoding, const char *term,
			      struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer terms = { 0 };
	const char *nearest = op_nearest_word(term, (const char *const *)encoding->events.items,
					      encoding->events.count);

	op_error_set(err, OP_ERR_NOT_FOUND, "the PMU %s has no event or term \"%s\"",
		     encoding->pmu->name, term);
	if (nearest)
		op_error_advise(err, "the nearest event is %s", nearest);
	op_strings_join(&encoding->formats, &terms);
	return op_fail_advising(err, "its terms are %s%sconfig,config1,config2,name,period",
				op_buffer_text(&terms), terms.len ? "," : "");
}

static bool apply_term(struct encoding *encoding, const char *term, const char *value,
		       struct op_error *err)
{
	const char *format = find_name(&encoding->formats, term);
	struct field field = { .bits = UINT64_MAX };
	uint64_t code;

	if (format)
		return read_field(encoding->pmu, format, &field, err) &&
		       set_field(encoding, format, &field, value ? value : "1", err);
	if (!value && generic_parse_raw(term, &code)) {
		encoding->words[0] = code;
		return true;
	}
	for (field.word = 0; value && field.word < N_WORDS; field.word++)
		if (!strcasecmp(term, word_names[field.word]))
			return set_field(encoding, term, &field, value, err);
	if (value && !strcasecmp(term, "period"))
		return op_parse_number("period", value, 1, INT64_MAX, &encoding->period, err);
	if (!value || strcasecmp(term, "name") != 0)
		return fail_unknown_term(encoding, term, err);
	op_copy_text(encoding->name, sizeof(encoding->name), value);
	return true;
}

/* Applies the named events among @terms if @named, and otherwise the rest. */
static bool apply_terms(struct encoding *encoding, const char *terms, bool named,
			struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };

	if (!op_strings_split(&items, terms))
		return op_fail_memory(err);
	for (size_t i = 0; i < items.count; i++) {
		char *value = items.items[i], *term = op_trim(strsep(&value, "=")),
		     text[FILE_BYTES];
		const char *event = value ? NULL : find_name(&encoding->events, term);

		if (!named && !event &&
		    !apply_term(encoding, term, value ? op_unquote(value) : NULL, err))
			return false;
		if (!named || !event)
			continue;
		if (encoding->event)
			return op_fail(err, OP_ERR_INVALID, "it names two events, %s and %s",
				       encoding->event, event);
		if (!pmu_read(encoding->pmu, "events", event, text, sizeof(text)))
			return op_fail_os(err, "cannot read %s/events/%s", encoding->pmu->dir,
					  event);
		encoding->event = event;
		if (!apply_terms(encoding, text, false, err))
			return false;
	}
	return true;
}

static void describe(const struct pmu *pmu, const char *event, char out[static EVENT_TEXT_BYTES])
{
	char terms[96] = "", scale[48] = "1", unit[24], file[NAME_MAX + 8];
	int len;

	if (event && !pmu_read(pmu, "events", event, terms, sizeof(terms)))
		terms[0] = '\0';
	len = snprintf(out, EVENT_TEXT_BYTES, "Event of the PMU %.40s%s%s", pmu->name,
		       *terms ? ", " : "", terms);
	snprintf(file, sizeof(file), "%s.unit", event ? event : "");
	if (!event || !pmu_read(pmu, "events", file, unit, sizeof(unit)))
		return;
	snprintf(file, sizeof(file), "%s.scale", event);
	if (!pmu_read(pmu, "events", file, scale, sizeof(scale)))
		strcpy(scale, "1");
	snprintf(out + len, (size_t)(EVENT_TEXT_BYTES - len), ", in units of %s %s", scale, unit);
}

static enum event_kind kind_of(const struct pmu *pmu)
{
	if (pmu->type == PERF_TYPE_SOFTWARE || pmu->type == PERF_TYPE_TRACEPOINT)
		return pmu->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE : EVENT_TRACEPOINT;
	return pmu->is_core ? EVENT_HARDWARE : EVENT_DEVICE;
}

static bool add_encoded(struct event_catalog *catalog, const struct pmu *pmu, const char *terms,
			struct event *event, struct op_error *err)
{
	OP_SCOPED(encoding_release) struct encoding encoding = { .pmu = pmu };
	struct perf_event_attr attr = { .type = pmu->type };

	/* The user's terms override those of a named event, wherever they stand. */
	if (!list_folder(pmu, "format", &encoding.formats, err) ||
	    !list_folder(pmu, "events", &encoding.events, err) ||
	    !apply_terms(&encoding, terms, true, err) || !apply_terms(&encoding, terms, false, err))
		return false;
	if (encoding.wanted[0] | encoding.wanted[1] | encoding.wanted[2])
		return op_fail(err, OP_ERR_INVALID,
			       "it needs a value for each term that is \"?\", as in %s/%s,%s=1/",
			       pmu->name, terms, encoding.wanted_term);
	if (*encoding.name)
		op_copy_text(event->name, sizeof(event->name), encoding.name);
	describe(pmu, encoding.event, event->description);
	event->kind = kind_of(pmu);
	event->count = encoding.period;
	event->code = attr.config = encoding.words[0];
	attr.config1 = encoding.words[1];
	attr.config2 = encoding.words[2];
	/* Intel's mem-loads and mem-stores give no other kind of sample. */
	if (encoding.event && op_after_prefix(encoding.event, "mem-"))
		attr.precise_ip = CATALOG_PRECISE;
	return catalog_add_variant(catalog, event, pmu, &attr, err);
}

static bool fail_unknown_pmu(const struct pmu_set *pmus, const char *name, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };

	for (size_t i = 0; i < pmus->count; i++)
		op_buffer_printf(&names, "%s%s", i ? ", " : "", pmus->items[i].name);
	op_error_set(err, OP_ERR_NOT_FOUND, "this machine has no PMU \"%s\"", name);
	if (!strncasecmp(name, "cpu", 3) && !pmus->n_cores)
		op_error_advise(err, "\"ophelp --check\" says why it has no hardware counters");
	return op_fail_advising(err, "it has %s", pmus->count ? op_buffer_text(&names) : "none");
}

static bool look_up_terms(struct event_catalog *catalog, const char *name, struct event *event,
			  struct op_error *err)
{
	const struct pmu_set *pmus = &catalog->pmus;
	char pmu_name[SPEC_MAX_BYTES], *rest = pmu_name, *terms;

	op_copy_text(pmu_name, sizeof(pmu_name), name);
	strsep(&rest, "/");
	terms = strsep(&rest, "/");
	if (!rest || *rest || !*op_trim(terms))
		return op_fail(err, OP_ERR_INVALID,
			       "the form is PMU/EVENT/ or PMU/TERM=VALUE,.../, with two slashes");
	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];

		/* "cpu" also stands for core PMUs of other names. */
		if ((!strcasecmp(pmu_name, pmu->name) ||
		     (pmu->is_core && !strcasecmp(pmu_name, "cpu"))) &&
		    !add_encoded(catalog, pmu, terms, event, err))
			return false;
	}
	return event->n_variants || fail_unknown_pmu(pmus, pmu_name, err);
}

/* Kinds of core add up to one event. Other PMUs would count on the same CPU, so they cannot. */
static enum lookup look_up_bare(struct event_catalog *catalog, const char *name, bool in_cores,
				struct event *event, struct op_error *err)
{
	const struct pmu *previous = NULL;

	for (size_t i = 0; i < catalog->pmus.count; i++) {
		OP_SCOPED(op_strings_release) struct op_strings events = { 0 };
		const struct pmu *pmu = &catalog->pmus.items[i];
		const char *found;

		if (pmu->is_core == in_cores && !list_folder(pmu, "events", &events, err))
			return LOOKUP_FAILED;
		found = find_name(&events, name);
		if (!found)
			continue;
		if (previous && !in_cores)
			return op_fail(err, OP_ERR_INVALID,
				       "several PMUs have it; name one, such as %s/%s/ or %s/%s/",
				       previous->name, found, pmu->name, found);
		previous = pmu;
		op_copy_text(event->name, sizeof(event->name), found);
		if (!add_encoded(catalog, pmu, found, event, err))
			return LOOKUP_FAILED;
	}
	return previous ? LOOKUP_FOUND : LOOKUP_ABSENT;
}

enum lookup sysfs_lookup(struct event_catalog *catalog, const struct spec *spec,
			 struct event *event, struct op_error *err)
{
	enum lookup found;

	if (!catalog_pmus(catalog, err))
		return LOOKUP_FAILED;
	if (strchr(spec->name, '/')) {
		op_copy_text(event->name, sizeof(event->name), spec->name);
		return look_up_terms(catalog, spec->name, event, err);
	}
	found = look_up_bare(catalog, spec->name, true, event, err);
	return found == LOOKUP_ABSENT ? look_up_bare(catalog, spec->name, false, event, err)
				      : found;
}

bool sysfs_rules_out(const struct pmu *pmu, uint64_t config)
{
	OP_SCOPED(op_strings_release) struct op_strings events = { 0 };
	struct op_error ignored;
	char text[FILE_BYTES];

	if (!op_after_prefix(pmu->name, "armv8") && !op_after_prefix(pmu->name, "armv9"))
		return false;
	if (config >= ARM_COMMON_EVENTS || !list_folder(pmu, "events", &events, &ignored))
		return false;
	for (size_t i = 0; i < events.count; i++)
		if (pmu_read(pmu, "events", events.items[i], text, sizeof(text)) &&
		    op_after_prefix(text, "event=") &&
		    strtoull(op_after_prefix(text, "event="), NULL, 0) == config)
			return false;
	return events.count;
}

bool sysfs_list(struct event_listing *listing, struct event_catalog *catalog, struct op_error *err)
{
	const struct pmu_set *pmus = catalog_pmus(catalog, err);

	if (!pmus)
		return false;
	for (size_t i = 0; i < pmus->count; i++) {
		OP_SCOPED(op_strings_release) struct op_strings events = { 0 };
		const struct pmu *pmu = &pmus->items[i];
		char name[EVENT_NAME_BYTES], description[EVENT_TEXT_BYTES];

		if (!list_folder(pmu, "events", &events, err))
			return false;
		for (size_t j = 0; j < events.count; j++) {
			if (is_side_file(events.items[j]))
				continue;
			snprintf(name, sizeof(name), "%s/%s/", pmu->name, events.items[j]);
			describe(pmu, events.items[j], description);
			if (!listing_append(listing, EVENT_FROM_SYSFS, name, description))
				return op_fail_memory(err);
		}
	}
	return true;
}
