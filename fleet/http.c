// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/http.h"

#ifdef HAVE_LIBCURL

#define CURL_DISABLE_TYPECHECK /* Its macros would replace the members of struct fleet_http. */
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>

#include "libutil/clock.h"

#define LIBRARY "libcurl.so.4"
#define LIBRARY_WITH_GNUTLS "libcurl-gnutls.so.4"
#define CONNECT_TIMEOUT_MS 10000L

/* clang-format off */
#define FUNCTIONS(F) \
	F(easy_cleanup) F(easy_getinfo) F(easy_init) F(easy_perform) F(easy_setopt) \
	F(easy_strerror) F(slist_append) F(slist_free_all) \
	F(mime_addpart) F(mime_data) F(mime_filename) F(mime_free) F(mime_init) F(mime_name)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): @name is declared here. */
#define DECLARE(name) __typeof__(curl_##name) *name;
#define LOAD(name) &&(http->name = dlsym(library, "curl_" #name))
#define SET(http, option, value) ((http)->easy_setopt((http)->curl, option, value) == CURLE_OK)

struct fleet_http {
	FUNCTIONS(DECLARE)
	const struct fleet_endpoint *endpoint;
	CURL *curl;
	struct curl_slist *headers;
	char reason[CURL_ERROR_SIZE];
};

static size_t receive(char *bytes, OP_UNUSED size_t one, size_t len, void *context)
{
	struct op_buffer *reply = context;

	op_buffer_add(reply, bytes, len);
	return reply->failed ? 0 : len;
}

/* libcurl verifies the certificate and the host's name, and follows no redirection, by default. */
static bool configure(struct fleet_http *http)
{
	const char *const *settings = http->endpoint->settings;
	const long timeout_ms = (long)OP_MIN(http->endpoint->timeout_ns / OP_NS_PER_MS, INT32_MAX);

	/* "Expect: 100-continue" would cost a round trip. */
	http->headers = http->slist_append(NULL, "Expect:");
	if (settings[FLEET_CA_FILE] && !SET(http, CURLOPT_CAINFO, settings[FLEET_CA_FILE]))
		return false;
	if ((settings[FLEET_USER] || settings[FLEET_PASSWORD]) &&
	    !(SET(http, CURLOPT_USERNAME, settings[FLEET_USER] ?: "default") &&
	      SET(http, CURLOPT_PASSWORD, settings[FLEET_PASSWORD] ?: "")))
		return false;
	return http->headers && SET(http, CURLOPT_HTTPHEADER, http->headers) &&
	       SET(http, CURLOPT_SSLCERT, settings[FLEET_CERT_FILE]) &&
	       SET(http, CURLOPT_SSLKEY, settings[FLEET_KEY_FILE]) &&
	       SET(http, CURLOPT_TIMEOUT_MS, timeout_ms) &&
	       SET(http, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
	       SET(http, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION) &&
	       SET(http, CURLOPT_ERRORBUFFER, http->reason) &&
	       SET(http, CURLOPT_WRITEFUNCTION, receive);
}

/* The library stays loaded, because some of those that it needs cannot be unloaded cleanly. */
static bool start(struct fleet_http *http, struct op_error *err)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY) ?: dlopen(LIBRARY_WITH_GNUTLS, RTLD_LAZY);

	if (!(library FUNCTIONS(LOAD)))
		return op_fail(err, OP_ERR_UNSUPPORTED, "%s; a fleet needs libcurl 7.56 or later",
			       dlerror());
	http->curl = http->easy_init();
	return (http->curl && configure(http)) ||
	       op_fail(err, OP_ERR_UNSUPPORTED, "cannot set up libcurl");
}

bool fleet_http_create(const struct fleet_endpoint *endpoint, struct fleet_http **ret,
		       struct op_error *err)
{
	struct fleet_http *http = calloc(1, sizeof(*http));

	if (!http)
		return op_fail_memory(err);
	http->endpoint = endpoint;
	if (!start(http, err)) {
		fleet_http_destroy(http);
		return false;
	}
	*ret = http;
	return true;
}

void fleet_http_destroy(struct fleet_http *http)
{
	if (http && http->curl) {
		http->easy_cleanup(http->curl);
		http->slist_free_all(http->headers);
	}
	free(http);
}

static const char *bytes_of(const struct op_buffer *buffer)
{
	return buffer->len ? (const char *)buffer->bytes : "";
}

static bool set_body(struct fleet_http *http, const struct fleet_request *request, curl_mime *form)
{
	const struct fleet_upload *upload = request->uploads;

	if (!request->n_uploads || !upload->name) {
		const struct op_buffer body =
			request->n_uploads ? *upload->bytes : (struct op_buffer){ 0 };

		return SET(http, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len) &&
		       SET(http, CURLOPT_POSTFIELDS, bytes_of(&body));
	}
	for (; upload < request->uploads + request->n_uploads; upload++) {
		curl_mimepart *part = http->mime_addpart(form);

		if (!part || http->mime_name(part, upload->name) ||
		    http->mime_filename(part, upload->name) ||
		    http->mime_data(part, bytes_of(upload->bytes), upload->bytes->len))
			return false;
	}
	return SET(http, CURLOPT_MIMEPOST, form);
}

static bool fail_transfer(const struct fleet_http *http, CURLcode code, struct op_error *err)
{
	op_error_set(err, OP_ERR_BUSY, "cannot reach %s: %s", http->endpoint->base,
		     *http->reason ? http->reason : http->easy_strerror(code));
	if (code == CURLE_PEER_FAILED_VERIFICATION)
		op_error_advise(err, "use the name in the server's certificate, and give a private "
				     "authority's in OPFLEET_CA_FILE");
	if (code == CURLE_OPERATION_TIMEDOUT)
		op_error_advise(err, "if the server is only slow, raise OPFLEET_TIMEOUT");
	return false;
}

bool fleet_http_post(struct fleet_http *http, struct fleet_request *request,
		     struct op_buffer *reply, struct op_error *err)
{
	curl_mime *form = http->mime_init(http->curl);
	CURLcode code = CURLE_OUT_OF_MEMORY;

	*http->reason = '\0';
	if (form && SET(http, CURLOPT_URL, request->url) && SET(http, CURLOPT_WRITEDATA, reply) &&
	    set_body(http, request, form))
		code = http->easy_perform(http->curl);
	http->easy_setopt(http->curl, CURLOPT_MIMEPOST, NULL);
	http->mime_free(form);
	if (code == CURLE_OK)
		code = http->easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &request->status);
	if (code == CURLE_OUT_OF_MEMORY || reply->failed)
		return op_fail_memory(err);
	return code == CURLE_OK || fail_transfer(http, code, err);
}

#else

static bool fail_unsupported(struct op_error *err)
{
	return op_fail(err, OP_ERR_UNSUPPORTED,
		       "this build has no libcurl, which a fleet needs; install "
		       "libcurl4-openssl-dev and build again");
}

bool fleet_http_create(OP_UNUSED const struct fleet_endpoint *endpoint,
		       OP_UNUSED struct fleet_http **ret, struct op_error *err)
{
	return fail_unsupported(err);
}

void fleet_http_destroy(OP_UNUSED struct fleet_http *http)
{
}

bool fleet_http_post(OP_UNUSED struct fleet_http *http, OP_UNUSED struct fleet_request *request,
		     OP_UNUSED struct op_buffer *reply, struct op_error *err)
{
	return fail_unsupported(err);
}

#endif
