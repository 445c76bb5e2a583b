// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/watch.h"

#include <string.h>

#include "libdb/session.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_WARNINGS 100

static bool differ_only_in_figures(const char *a, const char *b)
{
	static const char figures[] = "0123456789.";

	for (;; a++, b++) {
		a += strspn(a, figures);
		b += strspn(b, figures);
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* Each load tells of the same losses again, with higher counts. */
static void note(void *context, enum op_notice_level level, const char *text)
{
	struct watch *watch = context;
	struct op_strings *warnings = &watch->warnings;
	size_t at = 0;
	char *copy;

	if (level != OP_NOTICE_WARNING)
		return;
	pthread_mutex_lock(&watch->lock);
	while (at < warnings->count && !differ_only_in_figures(warnings->items[at], text))
		at++;
	if (at < warnings->count || at == MAX_WARNINGS || !op_strings_add(warnings, text)) {
		at = OP_MIN(at, warnings->count - 1);
		copy = warnings->count ? strdup(text) : NULL;
		if (copy) {
			free(warnings->items[at]);
			warnings->items[at] = copy;
		}
	}
	pthread_mutex_unlock(&watch->lock);
}

static bool can_be_written(const struct pp_spec *spec)
{
	const struct op_strings *sessions = &spec->items[PP_TAG_SESSION];

	return !pp_spec_value(spec, PP_TAG_ARCHIVE) &&
	       (!sessions->count ||
		(sessions->count == 1 && !strcmp(sessions->items[0], ODB_CURRENT)));
}

bool watch_open(struct watch *watch, const struct pp_spec *spec, uint64_t window_ns,
		struct op_error *err)
{
	watch->spec = spec;
	watch->notices = (struct op_notices){ note, watch };
	watch->is_stale = true;
	pthread_mutex_init(&watch->lock, NULL);
	if (can_be_written(spec)) {
		watch->session = op_path_join(pp_spec_value(spec, PP_TAG_SESSION_DIR),
					      ODB_SAMPLES_DIR "/" ODB_CURRENT);
		if (!watch->session)
			return op_fail_memory(err);
	}
	watch->window = (struct pp_window){ watch->session, .length_ns = window_ns };
	return pp_demangler_create(true, &watch->demangler, err);
}

void watch_close(struct watch *watch)
{
	pp_profile_destroy(op_take(watch->profile));
	pp_shelf_release(&watch->shelf);
	pp_window_release(&watch->window);
	pp_demangler_destroy(watch->demangler);
	op_strings_release(&watch->warnings);
	free(watch->session);
}

bool watch_step(struct watch *watch)
{
	struct op_error err;
	bool has_news = false;

	/* Loading meets the same error, and has the remedy. */
	if (watch->session && !pp_window_step(&watch->window, &has_news, &err))
		has_news = true;
	watch->is_stale |= has_news;
	return has_news;
}

bool watch_is_recent(const struct watch *watch)
{
	return watch->window.has_writer && !watch->wants_whole;
}

bool watch_lacks(const struct watch *watch, unsigned wants)
{
	return watch->is_stale || (wants & ~watch->wants) ||
	       watch->window.is_wide_open == watch_is_recent(watch);
}

void watch_load(struct watch *watch, unsigned wants)
{
	struct pp_load_options options = {
		.merge = PP_AXIS_CPU | PP_AXIS_TGID | PP_AXIS_TID | PP_AXIS_UNIT_MASK,
		.merge_libraries = true,
		.pool_jit = true,
		.source = &watch->source,
		.demangler = watch->demangler,
		.notices = &watch->notices,
	};

	if (!watch_lacks(watch, wants))
		return;
	/* What does not change is loaded as seldom as can be; what does, with as little. */
	options.wants = watch->wants = watch->is_stale ? wants : wants | watch->wants;
	options.shelf = watch->window.has_writer ? &watch->shelf : NULL;
	watch->source.window = watch->session ? &watch->window : NULL;
	watch->window.is_wide_open = !watch_is_recent(watch);
	watch->is_stale = false;
	pp_profile_destroy(op_take(watch->profile));
	if (pp_profile_load(watch->spec, &options, &watch->profile, &watch->error))
		watch->error.code = 0;
}
