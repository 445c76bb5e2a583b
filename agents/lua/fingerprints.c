// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Tells whether a function was compiled from a certain definition. Its fingerprint is a hash of
 * what lua_dump() writes: instructions, constants, lines and the names of variables.
 */
#include <stdlib.h>
#include <string.h>

#include "agents/lua/vm.h"
#include "libutil/text.h"

struct digest {
	uint64_t hash;
	const char *chunk_name; /* Left out, since it may be the whole source. */
};

static int digest_bytes(OP_UNUSED lua_State *L, const void *bytes, size_t len, void *context)
{
	struct digest *digest = context;

	if (len && bytes != digest->chunk_name)
		digest->hash = op_hash_bytes(digest->hash, bytes, len);
	return 0;
}

uint64_t oplua_fingerprint(lua_State *L)
{
	struct digest digest = { 0 };
	lua_Debug ar;

	lua_pushvalue(L, -1);
	lua_getinfo(L, ">S", &ar);
	digest.chunk_name = ar.source;
#if LUA_VERSION_NUM >= 503
	lua_dump(L, digest_bytes, &digest, false);
#else
	lua_dump(L, digest_bytes, &digest);
#endif
	return digest.hash;
}

static void *allocate(OP_UNUSED void *context, void *old, OP_UNUSED size_t old_bytes, size_t bytes)
{
	if (bytes)
		return realloc(old, bytes);
	free(old);
	return NULL;
}

/* The collector's list is newest first, and the compiler makes prototypes in the source's order. */
static bool take_fingerprints(lua_State *L, uint64_t *prints, size_t count)
{
	const struct oplua_object *newest;
	void *closure;

	if (luaL_loadbuffer(L, "", 0, ""))
		return false;
	newest = oplua_proto_of(L);
	closure = (void *)lua_topointer(L, -1);
	for (struct oplua_object *object = newest->next; object; object = object->next) {
		if (object->tag != OPLUA_PROTO_TAG)
			continue;
		if (!count)
			return false;
		/* Only a closure can be dumped. This one never runs. */
		OPLUA_FIELD(const void *, closure, oplua_layout.proto) = object;
		prints[--count] = oplua_fingerprint(L);
		OPLUA_FIELD(const void *, closure, oplua_layout.proto) = newest;
	}
	return !count;
}

bool oplua_fingerprint_source(const char *text, const char *chunk_name, uint64_t *prints,
			      size_t count)
{
	lua_State *L;
	bool ok;

	/* As luaL_loadfile() does. */
	text = op_after_prefix(text, "\xef\xbb\xbf") ?: text;
	if (*text == '#')
		text += strcspn(text, "\n");
	L = *text == *LUA_SIGNATURE ? NULL : lua_newstate(allocate, NULL);
	if (!L)
		return false;
	lua_gc(L, LUA_GCSTOP, 0);
	ok = !luaL_loadbuffer(L, text, strlen(text), chunk_name) &&
	     take_fingerprints(L, prints, count);
	lua_close(L);
	return ok;
}
