// SPDX-License-Identifier: GPL-2.0-or-later
/* Fills a page from a profile. */
#pragma once

#include "libpp/source_files.h"
#include "tools/optop/page.h"

enum view_kind {
	VIEW_SYMBOLS,
	VIEW_PROCESSES,
	VIEW_IMAGES,
	VIEW_CALLS,
	VIEW_SOURCE,
	/* These are about optop itself, and are not made here. */
	VIEW_EVENTS,
	VIEW_WARNINGS,
	VIEW_OUTPUT,
	VIEW_HELP,
};

/* Its subjects are rows' keys, or 0. Percentages are always of the whole profile. */
struct view {
	enum view_kind kind;
	uint64_t process;
	uint64_t image;
	uint64_t symbol;
};

struct view_context {
	struct pp_profile *profile;
	size_t class_index;
	bool inclusive;
	const struct pp_source_dirs *dirs;
};

/* The pp_wants that a view needs. */
unsigned view_wants(const struct view *view, bool inclusive);
/* What goes wrong becomes the page's remark. */
void view_fill(const struct view *view, const struct view_context *context, struct page *page);

/* For the views' own files. The profile holds only the view's samples meanwhile. */
uint64_t view_symbol_key(const struct pp_symbol *symbol);
/* A value of the class's first column, as the text report counts it. */
const char *view_figure(struct page *page, const struct pp_class *class, uint64_t value);
/* A percentage under @title, its bar, and the figure. */
void view_add_share_columns(struct page *page, const struct pp_class *class, const char *title);
void view_fill_source(const struct view *view, const struct view_context *context,
		      struct page *page);
