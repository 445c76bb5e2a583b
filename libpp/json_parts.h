// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: writing JSON. Each function adds the comma that is due before it. */
#pragma once

#include "libpp/profile.h"

/* These start or add a member of an object or, if @key is NULL, an element of an array. */
void pp_json_key(struct op_buffer *out, const char *key);
void pp_json_open(struct op_buffer *out, const char *key, const char *bracket);
void pp_json_text(struct op_buffer *out, const char *key, const char *text);
void pp_json_count(struct op_buffer *out, const char *key, uint64_t count);
void pp_json_real(struct op_buffer *out, const char *key, double number);
void pp_json_moment(struct op_buffer *out, const char *key, uint64_t real_ns); /* In seconds. */

/* The members "recording" and "classes", as doc/reports.md describes them. */
void pp_json_profile(struct op_buffer *out, const struct pp_profile *profile);
/* Opens a whole report of that @view, up to and with those two. */
void pp_json_begin(struct op_buffer *out, const char *view, const struct pp_profile *profile);
