// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/server.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#ifdef HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>
#endif

#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* The library's own default is 90 s for each file. */
#define DEFAULT_PATIENCE_S 5
#define NOTICE_INTERVAL_NS (100 * OP_NS_PER_MS)

#ifdef HAVE_DEBUGINFOD
/* The library is loaded on first use: through libcurl, linking it would slow every start. */
struct library {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_find_executable) *find_executable;
	__typeof__(debuginfod_find_source) *find_source;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_get_url) *get_url;
	__typeof__(debuginfod_set_user_data) *set_user_data;
};

struct transfer {
	const char *name;
	long bytes;
	uint64_t advanced_ns;
	uint64_t noticed_ns;
	bool timed_out;
};
#endif

struct server {
	const struct op_notices *notices;
	pthread_mutex_t lock;
	bool given_up;
#ifdef HAVE_DEBUGINFOD
	struct library library;
	debuginfod_client *client;
	uint64_t patience_s; /* 0 for no limit. */
	struct transfer transfer;
#endif
};

bool server_create(const struct op_notices *notices, struct server **ret)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	*ret = NULL;
	if (!urls || !urls[strspn(urls, " \t")])
		return true;
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return false;
	(*ret)->notices = notices;
	pthread_mutex_init(&(*ret)->lock, NULL);
	return true;
}

void server_destroy(struct server *server)
{
	if (!server)
		return;
#ifdef HAVE_DEBUGINFOD
	if (server->client)
		server->library.end(server->client);
#endif
	pthread_mutex_destroy(&server->lock);
	free(server);
}

#ifdef HAVE_DEBUGINFOD
static int on_progress(debuginfod_client *client, long done, long total)
{
	__typeof__(debuginfod_get_user_data) *get_user_data =
		dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
	struct server *server = get_user_data(client);
	struct transfer *transfer = &server->transfer;
	const uint64_t now = op_now_ns();
	char so_far[16], in_all[16];

	/* Until a server has answered, @done counts rounds of waiting. */
	if (server->library.get_url(client) && done != transfer->bytes) {
		transfer->bytes = done;
		transfer->advanced_ns = now;
	}
	if (now - transfer->noticed_ns >= NOTICE_INTERVAL_NS) {
		transfer->noticed_ns = now;
		op_notify(server->notices, OP_NOTICE_PROGRESS, "debuginfod: %s: %s%s%s",
			  op_base_name(transfer->name),
			  op_format_bytes((uint64_t)transfer->bytes, so_far),
			  total > 0 ? " of " : "",
			  total > 0 ? op_format_bytes((uint64_t)total, in_all) : "");
	}
	transfer->timed_out = server->patience_s &&
			      now - transfer->advanced_ns >= server->patience_s * OP_NS_PER_S;
	return transfer->timed_out;
}

#define load(library, handle, name) ((library)->name = dlsym(handle, "debuginfod_" #name))

static bool start_client(struct server *server, struct op_error *err)
{
	const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
	struct library *library = &server->library;
	void *handle;

	server->patience_s = timeout && *timeout == '-' ? 0 : DEFAULT_PATIENCE_S;
	if (timeout && *timeout && server->patience_s &&
	    !op_parse_number("DEBUGINFOD_TIMEOUT", timeout, 0, UINT32_MAX, &server->patience_s,
			     err))
		return false;
	/* It stays loaded, since the libraries that it brings in cannot all be unloaded safely. */
	handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_GLOBAL);
	if (!handle || !load(library, handle, begin) || !load(library, handle, end) ||
	    !load(library, handle, find_debuginfo) || !load(library, handle, find_executable) ||
	    !load(library, handle, find_source) || !load(library, handle, set_progressfn) ||
	    !load(library, handle, get_url) || !load(library, handle, set_user_data))
		return op_fail(err, OP_ERR_NOT_FOUND, "%s; install libdebuginfod1", dlerror());
	server->client = library->begin();
	if (!server->client)
		return op_fail_memory(err);
	library->set_user_data(server->client, server);
	library->set_progressfn(server->client, on_progress);
	return true;
}

static int call_library(struct server *server, struct server_request request, char **path)
{
	const struct library *library = &server->library;
	const struct op_id *id = request.id;

	if (request.kind == SERVER_SOURCE)
		return library->find_source(server->client, id->bytes, id->len, request.name, path);
	if (request.kind == SERVER_BINARY)
		return library->find_executable(server->client, id->bytes, id->len, path);
	return library->find_debuginfo(server->client, id->bytes, id->len, path);
}

/*
 * Version 0.188 notes a cancelled request in its cache as an empty file, which for ten minutes
 * would tell every client, and our user's second try, that the server has no such file.
 */
static void forget_miss(struct server_request request)
{
	static const char *const caches[][2] = {
		{ "DEBUGINFOD_CACHE_PATH", "." },
		{ "HOME", ".debuginfod_client_cache" },
		{ "XDG_CACHE_HOME", "debuginfod_client" },
		{ "HOME", ".cache/debuginfod_client" },
	};
	char hex[OP_ID_TEXT_BYTES], path[PATH_MAX];
	struct stat st;

	for (size_t i = 0; request.kind != SERVER_SOURCE && i < OP_COUNT(caches); i++) {
		const char *base = getenv(caches[i][0]);

		if (!base)
			continue;
		snprintf(path, sizeof(path), "%s/%s/%s/%s", base, caches[i][1],
			 op_id_format(request.id, hex),
			 request.kind == SERVER_BINARY ? "executable" : "debuginfo");
		if (!lstat(path, &st)) {
			if (S_ISREG(st.st_mode) && !st.st_size)
				unlink(path);
			return;
		}
	}
}

static bool ask(struct server *server, struct server_request request, struct op_strings *found,
		struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = NULL;
	int result;

	if (!server->client && !start_client(server, err))
		return false;
	server->transfer = (struct transfer){ .name = request.name, .advanced_ns = op_now_ns() };
	result = call_library(server, request, &path);
	if (server->transfer.noticed_ns)
		op_notify(server->notices, OP_NOTICE_PROGRESS, "%s", "");
	if (result >= 0) {
		close(result);
		return op_strings_add(found, path) || op_fail_memory(err);
	}
	if (server->transfer.timed_out)
		forget_miss(request);
	if (server->transfer.timed_out || result == -ETIME)
		return op_fail(
			err, OP_ERR_BUSY,
			"it timed out after %" PRIu64
			" s; set DEBUGINFOD_TIMEOUT to wait longer, or unset DEBUGINFOD_URLS",
			server->patience_s);
	errno = -result;
	/* The last is for a file over $DEBUGINFOD_MAXSIZE. */
	return errno == ENOENT || errno == EFBIG ||
	       op_fail_os(err, "cannot fetch %s", request.name);
}
#else
static bool ask(OP_UNUSED struct server *server, OP_UNUSED struct server_request request,
		OP_UNUSED struct op_strings *found, struct op_error *err)
{
	return op_fail(err, OP_ERR_UNSUPPORTED, "opscope was built without libdebuginfod");
}
#endif

void server_fetch(struct server *server, struct server_request request, struct op_strings *found)
{
	struct op_error err;

	if (!server || request.id->kind != OP_ID_BUILD || !request.id->len)
		return;
	pthread_mutex_lock(&server->lock);
	if (!server->given_up && !ask(server, request, found, &err)) {
		server->given_up = true;
		op_warn(server->notices, "going on without the debuginfod server: %s", err.text);
	}
	pthread_mutex_unlock(&server->lock);
}
