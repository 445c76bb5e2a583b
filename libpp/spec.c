// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/spec.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define COMM_BYTES 15

enum value_kind {
	ONE_PATH,
	PATHS,
	ONE_IMAGE,
	IMAGES,
	NAMES,
	NAMES_OR_ALL,
	NUMBERS_OR_ALL,
	ONE_TIME,
	ONE_URL,
};

static const struct {
	const char *name;
	enum value_kind kind;
} tags[PP_N_TAGS] = {
	[PP_TAG_ARCHIVE] = { "archive", ONE_PATH },
	[PP_TAG_SESSION_DIR] = { "session-dir", ONE_PATH },
	[PP_TAG_FLEET] = { "fleet", ONE_URL },
	[PP_TAG_ROOT] = { "root", ONE_PATH },
	[PP_TAG_IMAGE_PATH] = { "image-path", PATHS },
	[PP_TAG_SESSION] = { "session", PATHS },
	[PP_TAG_SESSION_EXCLUDE] = { "session-exclude", PATHS },
	[PP_TAG_IMAGE] = { "image", IMAGES },
	[PP_TAG_LIB_IMAGE] = { "lib-image", IMAGES },
	[PP_TAG_IMAGE_EXCLUDE] = { "image-exclude", IMAGES },
	[PP_TAG_LIB_IMAGE_EXCLUDE] = { "lib-image-exclude", IMAGES },
	[PP_TAG_EVENT] = { "event", NAMES_OR_ALL },
	[PP_TAG_COUNT] = { "count", NUMBERS_OR_ALL },
	[PP_TAG_UNIT_MASK] = { "unit-mask", NUMBERS_OR_ALL },
	[PP_TAG_CPU] = { "cpu", NUMBERS_OR_ALL },
	[PP_TAG_TGID] = { "tgid", NUMBERS_OR_ALL },
	[PP_TAG_TID] = { "tid", NUMBERS_OR_ALL },
	[PP_TAG_COMM] = { "comm", NAMES },
	[PP_TAG_CGROUP] = { "cgroup", NAMES },
	[PP_TAG_STATE] = { "state", NAMES_OR_ALL },
	[PP_TAG_HOST] = { "host", NAMES },
	[PP_TAG_LABEL] = { "label", NAMES },
	[PP_TAG_SINCE] = { "since", ONE_TIME },
	[PP_TAG_UNTIL] = { "until", ONE_TIME },
	[PP_TAG_NONE] = { "", ONE_IMAGE },
};

const char *pp_tag_name(enum pp_tag tag)
{
	return tags[tag].name;
}

const char *pp_spec_value(const struct pp_spec *spec, enum pp_tag tag)
{
	return spec->items[tag].count ? spec->items[tag].items[0] : NULL;
}

void pp_spec_release(struct pp_spec *spec)
{
	for (size_t tag = 0; tag < PP_N_TAGS; tag++)
		op_strings_release(&spec->items[tag]);
	op_strings_release(&spec->words);
	*spec = (struct pp_spec){ 0 };
}

static bool is_file(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode);
}

/* Sessions know a file by its real path, also one that has since been deleted. */
static bool add_image(struct op_strings *list, const char *item)
{
	OP_SCOPED(op_drop_memory) char *path = op_expand_home(item);
	OP_SCOPED(op_drop_memory) char *real = NULL;

	if (!path)
		return false;
	if (!is_file(path) && (!strchr(path, '/') || path[0] == '*'))
		return op_strings_add(list, path);
	real = op_absolute_path(path);
	if (!real || !op_strings_add(list, real))
		return false;
	return path[0] != '/' || !strcmp(path, real) || op_strings_add(list, path);
}

static bool add_number(struct op_strings *list, enum pp_tag tag, const char *item,
		       struct op_error *err)
{
	uint64_t number;
	char text[24];

	/* These are decimal even with a leading zero. */
	while (item[0] == '0' && item[1] >= '0' && item[1] <= '9')
		item++;
	if (!op_parse_number(tags[tag].name, item, 0, UINT64_MAX, &number, err))
		return false;
	snprintf(text, sizeof(text), "%" PRIu64, number);
	return op_strings_add(list, text) || op_fail_memory(err);
}

static bool add_item(struct op_strings *list, enum pp_tag tag, const char *item,
		     struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = NULL;

	switch (tags[tag].kind) {
	case ONE_PATH:
	case PATHS:
		path = op_expand_home(item);
		return (path && op_strings_add(list, path)) || op_fail_memory(err);
	case ONE_IMAGE:
	case IMAGES:
		return add_image(list, item) || op_fail_memory(err);
	case NUMBERS_OR_ALL:
		return add_number(list, tag, item, err);
	default:
		return op_strings_add(list, item) || op_fail_memory(err);
	}
}

static bool read_range(struct pp_spec *spec, struct op_error *err)
{
	spec->now_ns = spec->now_ns ?: op_clock_ns(CLOCK_REALTIME);
	return pp_range_parse(&spec->range, pp_spec_value(spec, PP_TAG_SINCE),
			      pp_spec_value(spec, PP_TAG_UNTIL), spec->now_ns, err);
}

bool pp_spec_set(struct pp_spec *spec, enum pp_tag tag, const char *value, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };
	enum value_kind kind = tags[tag].kind;
	bool is_list = kind != ONE_PATH && kind != ONE_IMAGE && kind != ONE_TIME && kind != ONE_URL;

	if (!(kind == PATHS || kind == IMAGES ? op_strings_split_paths(&items, value)
	      : is_list			      ? op_strings_split(&items, value)
					      : op_strings_add(&items, value)))
		return op_fail_memory(err);
	if (!items.count || !*value)
		return op_fail(err, OP_ERR_INVALID, "%s needs a value",
			       tag == PP_TAG_NONE ? "an image's name" : tags[tag].name);
	if (tag != PP_TAG_NONE)
		op_strings_release(&spec->items[tag]);
	for (size_t i = 0; i < items.count; i++)
		if ((kind == NAMES_OR_ALL || kind == NUMBERS_OR_ALL) &&
		    !strcasecmp(items.items[i], "all"))
			return true;
	for (size_t i = 0; i < items.count; i++)
		if (!add_item(&spec->items[tag], tag, items.items[i], err))
			return false;
	return kind != ONE_TIME || read_range(spec, err);
}

/* A word that only looks a little like a tag is an image's name. */
static bool find_tag(const char *word, enum pp_tag *ret, struct op_error *err)
{
	size_t len = strcspn(word, ":/*");
	const char *names[PP_TAG_NONE], *nearest;
	char name[32];

	*ret = PP_TAG_NONE;
	if (word[len] != ':' || len >= sizeof(name))
		return true;
	snprintf(name, sizeof(name), "%.*s", (int)len, word);
	for (enum pp_tag tag = 0; tag < PP_TAG_NONE; tag++) {
		names[tag] = tags[tag].name;
		if (!op_edit_distance(name, names[tag])) {
			*ret = tag;
			return true;
		}
	}
	nearest = strcasecmp(name, "pid") ? op_nearest_word(name, names, PP_TAG_NONE) : "tgid";
	if (!nearest || is_file(word))
		return true;
	return op_fail(err, OP_ERR_INVALID, "unknown tag \"%s:\"; did you mean %s%s?", name,
		       nearest, word + len);
}

bool pp_spec_add(struct pp_spec *spec, const char *word, struct op_error *err)
{
	enum pp_tag tag;

	if (!find_tag(word, &tag, err) ||
	    !pp_spec_set(spec, tag, tag == PP_TAG_NONE ? word : strchr(word, ':') + 1, err))
		return false;
	return op_strings_add(&spec->words, word) || op_fail_memory(err);
}

static bool fail_braces(struct op_error *err, const char *problem)
{
	return op_fail(err, OP_ERR_INVALID,
		       "%s; a differential looks like { session:previous } { session:current }, "
		       "with spaces around the braces",
		       problem);
}

/* Adds the words of one pair of braces, or for group 0 those outside, and counts the pairs. */
static bool add_group(const struct op_strings *words, unsigned wanted, struct pp_spec *spec,
		      unsigned *n_groups, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings seen = { 0 };
	bool inside = false;

	*n_groups = 0;
	for (size_t i = 0; i < words->count; i++) {
		const char *word = words->items[i];
		bool opens = !strcmp(word, "{") || !strcmp(word, "{}");
		enum pp_tag tag;

		if (opens || !strcmp(word, "}")) {
			if (opens == inside)
				return fail_braces(err, "the braces do not pair up");
			*n_groups += opens;
			inside = opens && !word[1];
			continue;
		}
		if (word[0] == '{' && strchr(word, ':'))
			return fail_braces(err, "a brace must be a word of its own");
		if ((inside ? *n_groups : 0) != wanted)
			continue;
		if (!find_tag(word, &tag, err) || !pp_spec_add(spec, word, err))
			return false;
		if (tag != PP_TAG_NONE && op_strings_contain(&seen, word))
			return op_fail(err, OP_ERR_INVALID, "%s is given twice", word);
		if (!op_strings_add(&seen, word))
			return op_fail_memory(err);
	}
	return !inside || fail_braces(err, "a closing brace is missing");
}

static bool differ_only_in_time(const struct pp_spec *a, const struct pp_spec *b)
{
	for (size_t tag = 0; tag < PP_N_TAGS; tag++) {
		if (tags[tag].kind == ONE_TIME)
			continue;
		if (a->items[tag].count != b->items[tag].count)
			return false;
		for (size_t i = 0; i < a->items[tag].count; i++)
			if (!op_strings_contain(&b->items[tag], a->items[tag].items[i]))
				return false;
	}
	return true;
}

bool pp_spec_parse(const struct op_strings *words, struct pp_spec *spec, struct pp_spec *old,
		   bool *differential, struct op_error *err)
{
	unsigned n_groups;

	spec->now_ns = old->now_ns = op_clock_ns(CLOCK_REALTIME);
	if (!add_group(words, 0, spec, &n_groups, err))
		return false;
	*differential = n_groups;
	if (!n_groups)
		return pp_range_check(&spec->range, err);
	if (n_groups != 2)
		return fail_braces(err, "there must be two pairs of braces");
	if (!add_group(words, 2, spec, &n_groups, err) ||
	    !add_group(words, 0, old, &n_groups, err) || !add_group(words, 1, old, &n_groups, err))
		return false;
	if (differ_only_in_time(old, spec))
		pp_range_separate(&old->range, &spec->range);
	return pp_range_check(&old->range, err) && pp_range_check(&spec->range, err);
}

/* A name such as "[vdso]" or "[NET 0]" is itself before it is a pattern. */
static bool takes_name(const struct op_strings *patterns, const char *name)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (op_matches(patterns->items[i], name))
			return true;
	return !patterns->count;
}

/* The kernel keeps only the start of a long name. */
static bool takes_comm(const struct op_strings *patterns, const char *comm)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (strlen(comm) == COMM_BYTES && op_after_prefix(patterns->items[i], comm))
			return true;
	return takes_name(patterns, comm);
}

static bool takes_number(const struct op_strings *numbers, bool is_known, uint64_t number)
{
	char text[24];

	if (!numbers->count)
		return true;
	snprintf(text, sizeof(text), "%" PRIu64, number);
	return is_known && op_strings_contain(numbers, text);
}

/* A cgroup comes with those below it. Without a leading slash it may start at any level. */
static bool takes_cgroup(const struct op_strings *patterns, const char *cgroup)
{
	for (size_t i = 0; i < patterns->count; i++) {
		const char *mounted = op_after_prefix(patterns->items[i], "/sys/fs/cgroup/");
		const char *item = mounted ? mounted - 1 : patterns->items[i];
		size_t len = strlen(item);

		len -= item[len - 1] == '/';
		for (const char *at = cgroup; at && *at; at = strchr(at + 1, '/')) {
			const char *from = at + (*at == '/' && *item != '/');

			if (!strncmp(item, from, len) && (!from[len] || from[len] == '/'))
				return true;
			if (!fnmatch(item, from, FNM_LEADING_DIR))
				return true;
			if (*item == '/')
				break;
		}
	}
	return !patterns->count;
}

static bool takes_state(const struct op_strings *states, const char *state)
{
	for (size_t i = 0; i < states->count; i++)
		if (!strcasecmp(states->items[i], state))
			return true;
	return !states->count;
}

bool pp_spec_takes_origin(const struct pp_spec *spec, const struct odb_origin *origin)
{
	return takes_name(&spec->items[PP_TAG_HOST], origin->host);
}

/* A key alone stands for any value. */
static bool has_label(const struct op_strings *labels, const char *pattern)
{
	const size_t len = strcspn(pattern, "=");

	for (size_t i = 0; i < labels->count; i++) {
		const char *label = labels->items[i];

		if (!strncmp(label, pattern, len) && label[len] == '=' &&
		    (!pattern[len] || op_matches(pattern + len + 1, label + len + 1)))
			return true;
	}
	return false;
}

bool pp_spec_takes_labels(const struct pp_spec *spec, const struct op_strings *labels)
{
	const struct op_strings *patterns = &spec->items[PP_TAG_LABEL];

	for (size_t i = 0; i < patterns->count; i++) {
		const size_t len = strcspn(patterns->items[i], "=");
		bool is_met = false;

		for (size_t k = 0; k < patterns->count; k++)
			is_met |= strcspn(patterns->items[k], "=") == len &&
				  !strncmp(patterns->items[k], patterns->items[i], len) &&
				  has_label(labels, patterns->items[k]);
		if (!is_met)
			return false;
	}
	return true;
}

bool pp_spec_takes_metric(const struct pp_spec *spec, const struct odb_metric *metric)
{
	const struct op_strings *events = &spec->items[PP_TAG_EVENT];
	bool named = !events->count;

	for (size_t i = 0; i < events->count; i++)
		named |= !strcasecmp(events->items[i], metric->name) ||
			 !op_edit_distance(events->items[i], metric->name);
	return named && takes_number(&spec->items[PP_TAG_COUNT], true, metric->count) &&
	       takes_number(&spec->items[PP_TAG_UNIT_MASK], true, metric->unit_mask);
}

bool pp_spec_takes_context(const struct pp_spec *spec, const struct odb_context *context)
{
	const struct op_strings *items = spec->items;

	return takes_number(&items[PP_TAG_CPU], context->labels & ODB_LABEL_CPU, context->cpu) &&
	       takes_number(&items[PP_TAG_TGID], context->labels & ODB_LABEL_TGID, context->tgid) &&
	       takes_number(&items[PP_TAG_TID], context->labels & ODB_LABEL_TID, context->tid) &&
	       takes_comm(&items[PP_TAG_COMM], context->comm) &&
	       takes_cgroup(&items[PP_TAG_CGROUP], context->cgroup) &&
	       takes_state(&items[PP_TAG_STATE], context->state);
}

unsigned pp_spec_compare_path(const struct pp_spec *spec, const char *path)
{
	unsigned found = 0;

	for (enum pp_tag tag = 0; tag < PP_N_TAGS; tag++) {
		if (tags[tag].kind != IMAGES && tags[tag].kind != ONE_IMAGE)
			continue;
		for (size_t i = 0; i < spec->items[tag].count; i++) {
			const char *item = spec->items[tag].items[i];

			if (op_matches(item, path) || op_matches(item, op_base_name(path)))
				found |= 1U << tag;
		}
	}
	return found;
}

static bool holds(const struct pp_spec *spec, enum pp_tag tag, unsigned found)
{
	return !spec->items[tag].count || (found & 1U << tag);
}

bool pp_spec_takes_images(const struct pp_spec *spec, unsigned program, unsigned code)
{
	return holds(spec, PP_TAG_IMAGE, program) && holds(spec, PP_TAG_LIB_IMAGE, code) &&
	       holds(spec, PP_TAG_NONE, program | code) &&
	       !((program | code) & 1U << PP_TAG_IMAGE_EXCLUDE) &&
	       !(code & 1U << PP_TAG_LIB_IMAGE_EXCLUDE);
}
