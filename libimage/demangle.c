// SPDX-License-Identifier: LGPL-2.1-or-later
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "libimage/image.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/*
 * libiberty works on the stack, and by default refuses C++ names of over 1 KB, which templates
 * often exceed. Names up to this length need at most half of the usual stack.
 */
#define MAX_MANGLED_BYTES (16 * OP_KIB)
/* Back references let a short name stand for an enormous one. */
#define MAX_DEMANGLED_BYTES (256 * OP_KIB)

struct output {
	struct op_buffer text;
	jmp_buf too_long;
};

static void collect(const char *piece, size_t len, void *context)
{
	struct output *out = context;

	op_buffer_add(&out->text, piece, len);
	if (out->text.len > MAX_DEMANGLED_BYTES || out->text.failed)
		longjmp(out->too_long, 1);
}

static bool demangle(const char *name, struct output *out)
{
	if (setjmp(out->too_long))
		return false;
	/* Rust's older scheme is valid as C++ too, and would keep its hash and escapes. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, collect, out))
		return true;
	out->text.len = 0;
	return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
					  collect, out);
}

char *image_demangle(const char *name)
{
	OP_SCOPED(op_drop_memory) char *mangled = NULL;
	struct output out = { 0 };
	const char *suffix;
	char *result = NULL, *unique;

	if (!op_after_prefix(name, "_Z") && !op_after_prefix(name, "_R"))
		return NULL;
	suffix = strchrnul(name, '@');
	if ((size_t)(suffix - name) > MAX_MANGLED_BYTES)
		return NULL;
	mangled = strndup(name, (size_t)(suffix - name));
	if (!mangled)
		return NULL;
	/* ThinLTO adds a number that changes with every build. */
	unique = strstr(mangled, ".llvm.");
	if (unique)
		*unique = '\0';
	if (demangle(mangled, &out)) {
		op_buffer_add(&out.text, suffix, strlen(suffix) + 1);
		if (!out.text.failed)
			result = strdup((const char *)out.text.bytes);
	}
	op_buffer_release(&out.text);
	return result;
}
