// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of allocations.h that knows which functions only pass a request on. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libpp/allocations.h"

/* By name in the binary. */
static const char *const default_wrappers[] = {
	/* The C library's, and the loader's. */
	"malloc",
	"calloc",
	"realloc",
	"reallocarray",
	"strdup",
	"strndup",
	"wcsdup",
	"__strdup",
	"__strndup",
	"asprintf",
	"vasprintf",
	"__asprintf",
	"___asprintf",
	"__asprintf_chk",
	"___asprintf_chk",
	"__vasprintf",
	"__vasprintf_chk",
	"__vasprintf_internal",
	"open",
	"open64",
	"openat",
	"openat64",
	"opmem_pool_*",
	/* operator new, and the standard library on its way there. */
	"_Zn[wa][mj]*",
	"_ZSt*",
	"_ZNS[tabsiod]*",
	"_ZNKS[tabsiod]*",
	"_ZN9__gnu_cxx*",
	/* gnulib, libiberty and their many copies. */
	"x[mc]alloc",
	"xrealloc",
	"xreallocarray",
	"xzalloc",
	"xnmalloc",
	"xnrealloc",
	"x2realloc",
	"x2nrealloc",
	"xpalloc",
	"xi[mcz]alloc",
	"xirealloc",
	"xcharalloc",
	"xstrdup",
	"xstrndup",
	"xmemdup",
	"xasprintf",
	"xvasprintf",
	"rpl_[mc]alloc",
	"rpl_realloc",
	/* GLib. */
	"g_malloc",
	"g_malloc0",
	"g_malloc_n",
	"g_malloc0_n",
	"g_realloc",
	"g_realloc_n",
	"g_try_malloc*",
	"g_try_realloc*",
	"g_aligned_alloc*",
	"g_slice_alloc",
	"g_slice_alloc0",
	"g_slice_copy",
	"g_strdup",
	"g_strdup_inline",
	"g_strndup",
	"g_memdup",
	"g_memdup2",
	"g_strdup_printf",
	"g_strdup_vprintf",
	"g_vasprintf",
	/* CPython. */
	"PyMem_*[aA]lloc",
	"_PyMem_*[aA]lloc",
	"PyObject_[MC]alloc",
	"PyObject_Realloc",
	"_PyObject_[MC]alloc",
	"_PyObject_Realloc",
	/* Rust. */
	"__rust_*alloc*",
	"__rdl_*alloc*",
	"_ZN5alloc5alloc*",
	"_ZN5alloc7raw_vec*",
	"_ZN*_$LT$alloc..alloc..Global*",
	"_ZN3std3sys*5alloc*",
	/* Others. */
	"CRYPTO_[mz]alloc",
	"CRYPTO_realloc",
	"CRYPTO_clear_realloc",
	"CRYPTO_secure_[mz]alloc",
	"CRYPTO_strdup",
	"CRYPTO_strndup",
	"CRYPTO_memdup",
	"av_malloc",
	"av_mallocz",
	"av_calloc",
	"av_realloc",
	"av_strdup",
	"sqlite3Malloc",
	"sqlite3MemMalloc",
	"sqlite3_malloc*",
	"uv__[mc]alloc",
	"uv__realloc",
	"uv__strdup",
	"zmalloc",
	"zcalloc",
	"zrealloc",
};

/* The compiler's copies of a function have names such as "xmalloc.constprop.0". */
static bool is_default_wrapper(const char *name)
{
	char plain[64];

	snprintf(plain, sizeof(plain), "%.*s", (int)strcspn(name, "@"), name);
	if (strncmp(plain, "_Z", 2) != 0)
		plain[strcspn(plain, ".")] = '\0';
	for (size_t i = 0; i < OP_COUNT(default_wrappers); i++)
		if (*default_wrappers[i] == *plain && !fnmatch(default_wrappers[i], plain, 0))
			return true;
	return false;
}

bool *pp_find_wrappers(struct pp_profile *profile, const struct pp_wrappers *wrappers)
{
	bool *is_wrapper = calloc(profile->n_symbols, sizeof(*is_wrapper));

	for (size_t i = 0; is_wrapper && i < profile->n_symbols; i++) {
		struct pp_symbol *symbol = profile->symbols[i];

		/* A descriptor's path is a frame too. */
		is_wrapper[i] = symbol->kind == PP_SYMBOL_NAMED ||
				(!wrappers->without_defaults && is_default_wrapper(symbol->name)) ||
				(wrappers->globs.count &&
				 pp_globs_have_function(&wrappers->globs, symbol->name,
							pp_symbol_name(profile, symbol)));
	}
	return is_wrapper;
}

const struct pp_frame *pp_allocator_frame(const struct pp_profile *profile, const bool *is_wrapper,
					  uint32_t place, uint32_t caller)
{
	struct pp_frame_walk walk = { place, caller, 0 };
	const struct pp_frame *frame = pp_next_frame(profile, &walk), *outer;

	while (is_wrapper[frame->symbol->index] && (outer = pp_next_frame(profile, &walk)))
		frame = outer;
	return frame;
}
