// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/settings.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "control/approach.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

enum kind {
	SWITCH,
	NUMBER,
	BYTES,
	DURATION,
	PATH,
	PLACE, /* A directory that is written to. */
	TEXT,
	IMAGES,
	POLICY,
	IGNORED
};

struct setting {
	const char *key;
	const char *option;
	enum kind kind;
	bool may_be_none; /* Which is 0. */
	size_t offset;
	uint64_t min, max;
	const char *obsolete; /* What to use in its place. */
};

#define AT(member) .offset = offsetof(struct settings, member)
#define USE_RING_SIZE .obsolete = "--ring-size sets the size of the buffers"
#define NO_XEN .obsolete = "a hypervisor's own code cannot be sampled"

static const struct setting table[] = {
	{ "FREQUENCY", "frequency", NUMBER, AT(frequency_hz), .max = 100000 },
	{ "CALLGRAPH", "callgraph", NUMBER, AT(depth), .max = INT32_MAX },
	{ "SEPARATE_LIB", NULL, SWITCH, AT(separate_library) },
	{ "SEPARATE_KERNEL", NULL, SWITCH, AT(separate_kernel) },
	{ "SEPARATE_THREAD", NULL, SWITCH, AT(separate_thread) },
	{ "SEPARATE_CPU", NULL, SWITCH, AT(separate_cpu) },
	{ "WALL", "wall", SWITCH, AT(wall) },
	{ "IMAGE_FILTER", "image", IMAGES, AT(images) },
	{ "VMLINUX", "vmlinux", PATH, AT(vmlinux) },
	{ "CGROUP", "cgroup", TEXT, AT(cgroup) },
	{ "SESSION_DIR", "session-dir", PLACE, AT(session_dir) },
	{ "RING_SIZE", "ring-size", BYTES, AT(ring_bytes), .max = OP_GIB },
	{ "STACK_SIZE", "stack-size", BYTES, AT(stack_bytes), .min = 64,
	  .max = SETTINGS_MAX_STACK_BYTES },
	{ "KEEP_IMAGES", "keep-images", POLICY, AT(keep) },
	{ "KEEP_LIMIT", "keep-limit", BYTES, AT(keep_limit_bytes), .max = INT64_MAX },
	{ "EPOCH", "epoch", DURATION, AT(epochs.length_ns), .min = OP_NS_PER_S,
	  .max = OP_NS_PER_DAY, .may_be_none = true },
	{ "KEEP", "keep", DURATION, AT(epochs.keep_ns), .min = OP_NS_PER_S,
	  .max = 36500 * OP_NS_PER_DAY, .may_be_none = true },
	{ "MAX_SIZE", "max-size", BYTES, AT(epochs.max_bytes), .min = 64 * OP_KIB,
	  .max = OP_GIB << 20, .may_be_none = true },
	{ "GROUP", "group", TEXT, AT(group) },
	{ "BUF_SIZE", "buffer-size", NUMBER, AT(buffer_size), .max = UINT32_MAX, USE_RING_SIZE },
	{ "BUF_WATERSHED", "buffer-watershed", NUMBER, AT(buffer_watershed), .max = UINT32_MAX,
	  USE_RING_SIZE },
	{ "CPU_BUF_SIZE", "cpu-buffer-size", NUMBER, AT(cpu_buffer_size), .max = UINT32_MAX,
	  USE_RING_SIZE },
	{ "S390_HW_SAMPLER_BUFSIZE", "s390hwsampbufsize", IGNORED, USE_RING_SIZE },
	{ "KERNEL_RANGE", "kernel-range", IGNORED, .obsolete = "/proc/kallsyms gives the range" },
	{ "XENIMAGE", "xen", IGNORED, NO_XEN },
	{ NULL, "active-domains", IGNORED, NO_XEN },
	{ .key = "XEN_RANGE", .kind = IGNORED },
	{ .key = "NOTE_SIZE", .kind = IGNORED },
};

_Static_assert(OP_COUNT(table) < 32, "each has a bit below SETTINGS_EVENTS_GIVEN");

static const char *const policies[] = { "auto", "whole", "names", "none" };

void settings_init(struct settings *settings)
{
	*settings = (struct settings){ .depth = SETTINGS_MAX_DEPTH,
				       .separate_library = true,
				       .separate_kernel = true,
				       .stack_bytes = 32 * OP_KIB,
				       .keep_limit_bytes = OP_GIB,
				       .epochs = { .keep_ns = 7 * OP_NS_PER_DAY,
						   .max_bytes = OP_GIB } };
}

void settings_release(struct settings *settings)
{
	op_strings_release(&settings->events);
	op_strings_release(&settings->images);
	free(settings->vmlinux);
	free(settings->cgroup);
	free(settings->group);
	free(settings->session_dir);
	*settings = (struct settings){ 0 };
}

uint64_t settings_kept_bytes(const struct settings *settings)
{
	const struct epoch_settings *epochs = &settings->epochs;

	return OP_MIN(settings->keep_limit_bytes,
		      epochs->length_ns && epochs->max_bytes ? epochs->max_bytes / 2 : UINT64_MAX);
}

size_t settings_count(void)
{
	return OP_COUNT(table);
}

const char *settings_key(size_t index)
{
	return table[index].key;
}

static bool choose_word(const char *what, const char *typed, const char *const *words, size_t count,
			size_t *ret, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer all = { 0 };

	for (*ret = 0; *ret < count; ++*ret) {
		if (!strcasecmp(typed, words[*ret]))
			return true;
		op_buffer_printf(&all, "%s%s", *ret ? ", " : "", words[*ret]);
	}
	return op_fail(err, OP_ERR_INVALID, "%s cannot be \"%.200s\"; choose from %s", what, typed,
		       op_buffer_text(&all));
}

static bool set_images(struct op_strings *images, const char *value, struct op_error *err)
{
	op_strings_release(images);
	if (strcasecmp(value, "all") != 0 && !op_strings_split_paths(images, value))
		return op_fail_memory(err);
	for (size_t i = 0; i < images->count; i++) {
		char *path = images->items[i];

		if (!strchr(path, '/') && access(path, F_OK) < 0)
			continue;
		path = op_absolute_path(path);
		if (!path)
			return op_fail_memory(err);
		free(images->items[i]);
		images->items[i] = path;
	}
	return true;
}

static bool set_text(char **text, const char *value, enum kind kind, struct op_error *err)
{
	free(op_take(*text));
	if (!*value || !strcasecmp(value, "none"))
		return true;
	*text = kind == PLACE  ? approach_resolve(value, err)
		: kind == PATH ? op_absolute_path(value)
			       : strdup(value);
	return *text || (kind != PLACE && op_fail_memory(err));
}

static bool set_amount(const struct setting *setting, const char *what, const char *value,
		       uint64_t *ret, struct op_error *err)
{
	const bool is_time = setting->kind == DURATION;
	char min[OP_TIME_TEXT_BYTES], max[OP_TIME_TEXT_BYTES];

	if (setting->may_be_none && !strcasecmp(value, "none"))
		value = "0";
	/* To systemd it is months, and a mistake here would remove the history at once. */
	if (is_time && !strcmp(setting->key, "KEEP") && op_ends_with(value, "M"))
		return op_fail(err, OP_ERR_INVALID,
			       "%s: %.200s could be minutes or months; write min, or d for days",
			       what, value);
	if (!(is_time ? op_parse_interval : op_parse_bytes)(what, value, ret, err))
		return false;
	if ((*ret >= setting->min && *ret <= setting->max) || (!*ret && setting->may_be_none))
		return true;
	return op_fail(err, OP_ERR_INVALID, "%s must be from %s to %s%s, not %.200s", what,
		       is_time ? op_format_interval(setting->min, min)
			       : op_format_bytes(setting->min, min),
		       is_time ? op_format_interval(setting->max, max)
			       : op_format_bytes(setting->max, max),
		       setting->may_be_none ? ", or none" : "", value);
}

static bool set(struct settings *settings, const struct setting *setting, const char *what,
		const char *value, struct op_error *err)
{
	static const char *const switches[] = {
		"0", "1", "no", "yes", "false", "true", "off", "on"
	};
	void *member = (char *)settings + setting->offset;
	size_t word;

	settings->given |= 1U << (setting - table);
	switch (setting->kind) {
	case SWITCH:
		if (!choose_word(what, value, switches, OP_COUNT(switches), &word, err))
			return false;
		*(bool *)member = word % 2;
		return true;
	case POLICY:
		if (!choose_word(what, value, policies, OP_COUNT(policies), &word, err))
			return false;
		settings->keep = word;
		return true;
	case NUMBER:
		return op_parse_number(what, value, setting->min, setting->max, member, err);
	case BYTES:
	case DURATION:
		return set_amount(setting, what, value, member, err);
	case PATH:
	case PLACE:
	case TEXT:
		return set_text(member, value, setting->kind, err);
	case IMAGES:
		return set_images(member, value, err);
	default:
		return true;
	}
}

bool settings_set(struct settings *settings, size_t index, const char *value, struct op_error *err)
{
	/* "KEY=" says nothing about a number or a choice. */
	if (!*value && table[index].kind != IMAGES && table[index].kind != PATH &&
	    table[index].kind != PLACE && table[index].kind != TEXT)
		return true;
	return set(settings, &table[index], table[index].key, value, err);
}

bool settings_get(const struct settings *settings, size_t index, struct op_buffer *out)
{
	const struct setting *setting = &table[index];
	const void *member = (const char *)settings + setting->offset;
	char text[OP_TIME_TEXT_BYTES];

	if (!(settings->given >> index & 1) || setting->kind == IGNORED ||
	    member == &settings->session_dir)
		return false;
	if (setting->kind == SWITCH)
		op_buffer_printf(out, "%d", *(const bool *)member);
	else if (setting->kind == POLICY)
		op_buffer_add_text(out, policies[settings->keep]);
	else if (setting->kind == NUMBER || setting->kind == BYTES)
		op_buffer_printf(out, "%" PRIu64, *(const uint64_t *)member);
	else if (setting->kind == DURATION)
		op_buffer_add_text(out, op_format_interval(*(const uint64_t *)member, text));
	else if (setting->kind == IMAGES)
		op_strings_join(member, out);
	else
		op_buffer_add_text(out, *(char *const *)member ? *(char *const *)member : "none");
	return true;
}

static bool set_separation(struct settings *settings, const char *value, struct op_error *err)
{
	static const char *const words[] = { "none",   "lib", "library", "kernel",
					     "thread", "cpu", "all" };
	static const unsigned masks[] = { 0, 1, 1, 3, 4, 8, 15 };
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };
	unsigned mask = 0;
	size_t word;

	if (!op_strings_split(&items, value) || (!items.count && !op_strings_add(&items, "")))
		return op_fail_memory(err);
	for (size_t i = 0; i < items.count; i++) {
		if (!choose_word("--separate", items.items[i], words, OP_COUNT(words), &word, err))
			return false;
		mask |= masks[word];
	}
	/*
	 * Its switches have no option of their own, and stand in the table in the order of the
	 * mask's bits.
	 */
	for (size_t i = 0; i < OP_COUNT(table); i++) {
		if (table[i].kind != SWITCH || table[i].option)
			continue;
		if (!settings_set(settings, i, mask & 1 ? "1" : "0", err))
			return false;
		mask >>= 1;
	}
	return true;
}

static bool check_option(const struct settings *settings, const char *option,
			 const struct op_notices *notices, struct op_error *err)
{
	if (!strcmp(option, "vmlinux") && settings->vmlinux &&
	    access(settings->vmlinux, R_OK) < 0) {
		op_error_set_os(err, "cannot read --vmlinux %s", settings->vmlinux);
		return op_fail_advising(err, "leave it out to name the kernel from /proc/kallsyms");
	}
	if (!strcmp(option, "callgraph") && settings->depth > SETTINGS_MAX_DEPTH)
		op_warn(notices, "stacks are cut at the limit of %d frames", SETTINGS_MAX_DEPTH);
	for (size_t i = 0; !strcmp(option, "image") && i < settings->images.count; i++)
		if (settings->images.items[i][0] == '/' &&
		    access(settings->images.items[i], F_OK) < 0)
			op_warn(notices,
				"--image %s does not exist here; it counts if it runs later",
				settings->images.items[i]);
	return true;
}

bool settings_set_option(struct settings *settings, const char *name, const char *value,
			 const struct op_notices *notices, struct op_error *err)
{
	char what[64];

	snprintf(what, sizeof(what), "--%s", name);
	if (!strcmp(name, "separate"))
		return set_separation(settings, value, err);
	if (!strcmp(name, "event")) {
		settings->given |= SETTINGS_EVENTS_GIVEN;
		return op_strings_add(&settings->events, value) || op_fail_memory(err);
	}
	if (!strcmp(name, "no-vmlinux"))
		return settings_set_option(settings, "vmlinux", "none", notices, err);
	if (!strcmp(name, "no-callgraph"))
		return settings_set_option(settings, "callgraph", "0", notices, err);
	if (!strcmp(name, "no-wall"))
		return settings_set_option(settings, "wall", "0", notices, err);
	for (const struct setting *setting = table; setting < table + OP_COUNT(table); setting++) {
		if (!setting->option || strcmp(setting->option, name) != 0)
			continue;
		if (setting->kind == SWITCH && (!value || !*value))
			value = "1";
		if (setting->obsolete)
			op_inform(notices, "%s has no effect without the old kernel driver: %s",
				  what, setting->obsolete);
		return set(settings, setting, what, value, err) &&
		       check_option(settings, name, notices, err);
	}
	return op_fail(err, OP_ERR_INVALID, "%s is not a setting", what);
}

bool settings_check_topics(const char *list, const char *topics, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings typed = { 0 };
	OP_SCOPED(op_strings_release) struct op_strings known = { 0 };
	size_t word;

	if (!op_strings_split(&typed, list) || !op_strings_split(&known, topics))
		return op_fail_memory(err);
	for (size_t i = 0; i < typed.count; i++)
		if (!choose_word("--verbose", typed.items[i], (const char *const *)known.items,
				 known.count, &word, err))
			return false;
	return true;
}
