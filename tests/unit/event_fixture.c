// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/event_fixture.h"

#include "libutil/draft.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

struct event_catalog *catalog;
struct event_list list;
struct op_error err;
char last_notice[512];

void put(const char *path, const char *text)
{
	char dir[PATH_MAX];

	op_copy_text(dir, (size_t)(op_base_name(path) - path), path);
	assert_ok(op_make_dirs(dir, 0755, &err));
	assert_ok(op_write_file(AT_FDCWD, path, 0644, text, strlen(text), &err));
}

void put_pmu(const char *pmu, const char *files)
{
	OP_SCOPED(op_drop_memory) char *copy = strdup(files);
	struct op_lines lines = { .at = copy };
	char path[PATH_MAX], text[256];

	for (char *line; (line = op_lines_next(&lines));) {
		snprintf(path, sizeof(path), DEVICES "%s/%s", pmu, strsep(&line, " "));
		snprintf(text, sizeof(text), "%s\n", line);
		put(path, text);
	}
}

void put_intel(void)
{
	put_pmu("cpu", "type 4\ncaps/max_precise 3\n" INTEL_FORMAT
		       "events/mem-loads event=0xcd,umask=0x1,ldlat=3\n");
}

static void keep_notice(OP_UNUSED void *context, OP_UNUSED enum op_notice_level level,
			const char *text)
{
	op_copy_text(last_notice, sizeof(last_notice), text);
}

void use_model(const char *cpu_type)
{
	static const struct op_notices notices = { .emit = keep_notice };
	struct event_catalog_options options = { .cpu_type = cpu_type,
						 .sysfs = "sys",
						 .notices = &notices };

	/* libpfm4 has only its own architecture's tables. */
#if !defined(HAVE_LIBPFM) || !defined(__x86_64__)
	if (cpu_type)
		skip();
#endif
	event_catalog_destroy(op_take(catalog));
	assert_ok(event_catalog_create(&options, &catalog, &err));
}

int set_up(void **state)
{
	const char *prefix = getenv("OPSCOPE_PREFIX");
	char dir[PATH_MAX];

	if (!prefix || unit_enter_scratch(state))
		return -1;
	snprintf(dir, sizeof(dir), "%s/share/opscope/events", prefix);
	last_notice[0] = '\0';
	return setenv("HOME", *state, 1) || setenv("OPROFILE_EVENTS_DIR", dir, 1);
}

int tear_down(void **state)
{
	event_catalog_destroy(op_take(catalog));
	return unit_leave_scratch(state);
}

bool parse(const char *specs, enum event_syntax syntax)
{
	memset(&list, 0, sizeof(list));
	return event_list_add(&list, catalog, specs, syntax, &err);
}

void check_valid(const struct valid *cases, size_t count, enum event_syntax syntax)
{
	const struct event *event = list.events;
	const struct perf_event_attr *attr = &event->variants[0].attr;

	for (const struct valid *want = cases; want < cases + count; want++) {
		assert_ok(parse(want->spec, syntax));
		if (list.n_events != 1 || event->n_variants != 1 || attr->size != sizeof(*attr) ||
		    strcmp(event->name, want->name ? want->name : want->spec) != 0 ||
		    attr->type != want->type || attr->config != want->config ||
		    attr->config1 != want->config1 || event->count != want->count ||
		    event->unit_mask != want->unit_mask ||
		    attr->exclude_kernel != want->no_kernel || attr->exclude_user != want->no_user)
			fail_msg("%s gave %s: type %u config %#llx %#llx count %" PRIu64
				 " mask %#" PRIx64 " without kernel %d user %d",
				 want->spec, event->name, attr->type, attr->config, attr->config1,
				 event->count, event->unit_mask, attr->exclude_kernel,
				 attr->exclude_user);
	}
}

void check_invalid(const struct invalid *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (parse(cases[i].spec, EVENT_SAMPLING))
			fail_msg("%s was accepted", cases[i].spec);
		if (!strstr(err.text, cases[i].message))
			fail_msg("expected \"%s\" in: %s", cases[i].message, err.text);
	}
}
