// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A profile specification: where samples and binaries are, and which samples to take. Different
 * tags must all hold; the items of one are alternatives. A zeroed one takes all of "current".
 */
#pragma once

#include "libpp/range.h"
#include "libutil/strings.h"

enum pp_tag {
	PP_TAG_ARCHIVE,
	PP_TAG_SESSION_DIR,
	PP_TAG_FLEET,
	PP_TAG_ROOT,
	PP_TAG_IMAGE_PATH,
	PP_TAG_SESSION,
	PP_TAG_SESSION_EXCLUDE,
	PP_TAG_IMAGE,
	PP_TAG_LIB_IMAGE,
	PP_TAG_IMAGE_EXCLUDE,
	PP_TAG_LIB_IMAGE_EXCLUDE,
	PP_TAG_EVENT,
	PP_TAG_COUNT,
	PP_TAG_UNIT_MASK,
	PP_TAG_CPU,
	PP_TAG_TGID,
	PP_TAG_TID,
	PP_TAG_COMM,
	PP_TAG_CGROUP,
	PP_TAG_STATE,
	PP_TAG_HOST,
	PP_TAG_LABEL,
	PP_TAG_SINCE,
	PP_TAG_UNTIL,
	PP_TAG_NONE, /* Words without a tag: an application or an image. */
	PP_N_TAGS,
};

struct pp_spec {
	/*
	 * Empty for a tag that was not given, or was "all". "~" is expanded; numbers are decimal.
	 */
	struct op_strings items[PP_N_TAGS];
	struct op_strings words; /* As they were added. */
	struct pp_range range;	 /* What since: and until: say. */
	uint64_t now_ns;	 /* The present for those two; 0 until it is needed. */
};

/* Leaves the specification empty and usable. Suits OP_SCOPED. */
void pp_spec_release(struct pp_spec *spec);

/* Adds one word. A tag that is given again replaces its earlier value. */
OP_MUST_USE bool pp_spec_add(struct pp_spec *spec, const char *word, struct op_error *err);
/* The same for an option that stands for a tag, which is not listed in @words. */
OP_MUST_USE bool pp_spec_set(struct pp_spec *spec, enum pp_tag tag, const char *value,
			     struct op_error *err);

/*
 * Adds a command line's @words to @spec. If they have the form COMMON { OLD } { NEW }, sets
 * @differential, and adds COMMON and OLD to @old, and COMMON and NEW to @spec.
 */
OP_MUST_USE bool pp_spec_parse(const struct op_strings *words, struct pp_spec *spec,
			       struct pp_spec *old, bool *differential, struct op_error *err);

const char *pp_tag_name(enum pp_tag tag); /* Without the colon. */
/* The first item of a tag, or NULL. */
const char *pp_spec_value(const struct pp_spec *spec, enum pp_tag tag);

/* A sample is selected if each pp_spec_takes function agrees. */
bool pp_spec_takes_origin(const struct pp_spec *spec, const struct odb_origin *origin);
/*
 * Of a host in a fleet, each KEY=VALUE. Items of label: are alternatives if their keys are equal.
 */
bool pp_spec_takes_labels(const struct pp_spec *spec, const struct op_strings *labels);
bool pp_spec_takes_metric(const struct pp_spec *spec, const struct odb_metric *metric);
bool pp_spec_takes_context(const struct pp_spec *spec, const struct odb_context *context);
/* Compare each path once, and pass the results for a sample's program and for its code. */
unsigned pp_spec_compare_path(const struct pp_spec *spec, const char *path);
bool pp_spec_takes_images(const struct pp_spec *spec, unsigned program, unsigned code);
