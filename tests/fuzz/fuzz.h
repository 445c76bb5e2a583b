// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A target gives any bytes to a parser, and aborts if the result breaks a promise of its header.
 * libfuzzer.c and replay.c drive them. Each runs in an empty directory that fuzz_start() has made.
 */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <string.h>

#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* clang-format off */
#define FUZZ_TARGETS(F) \
	F(archive) F(cfi) F(control) F(daemonrc) F(events) F(image) F(jit) F(names) F(oprofile) \
	F(report) F(ring) F(spec) F(store) F(trace) F(unwind)
/* clang-format on */

/* A target may change @data, which is aligned to 8 bytes and has no room after it. */
typedef void fuzz_fn(uint8_t *data, size_t len);

#define FUZZ_DECLARE(name) fuzz_fn fuzz_##name;
FUZZ_TARGETS(FUZZ_DECLARE)

/* Unlike assert(), it is never compiled out. */
#define expect(condition)                                                                          \
	((condition) ? (void)0                                                                     \
		     : (warnx("%s:%d: expected %s", __FILE__, __LINE__, #condition), abort()))

/* Chooses the target, or exits with a list of them. Changes the working directory. */
void fuzz_start(const char *name);
void fuzz_run(const uint8_t *data, size_t len);

/* These read what they are given, for the sanitizers to see. */
extern const struct op_notices fuzz_notices;
void fuzz_touch(const void *bytes, size_t len);
void fuzz_touch_text(const char *text); /* Accepts NULL. */

/* Returns @ok. A failure must have a code and a text. */
bool fuzz_result(bool ok, const struct op_error *err);

/* A copy on the heap, with a NUL after it. */
char *fuzz_text(const void *bytes, size_t len);
/* The same as another editor saves it: with a BOM, CRLF, comments, blank lines and stray spaces. */
char *fuzz_retype(const char *text);

/* Replaces the file @path, and returns a descriptor to read and write it. */
int fuzz_open(const char *path, const void *bytes, size_t len);
void fuzz_write(const char *path, const void *bytes, size_t len);
void fuzz_remove(const char *path);

/* Makes a segment's checks right, but for those that are 0, as after a power loss. */
void fuzz_mend_segment(uint8_t *data, size_t len);
