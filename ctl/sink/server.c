// SPDX-License-Identifier: GPL-2.0-only
#include "sink/server.h"
#include "util/alloc.h"
#include "util/log.h"

#ifdef HAVE_CURL

#include <curl/curl.h>
#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sink/protocol.h"

#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define MAX_RETRY_AFTER_S 600
#define MAX_REPLY	  (4U << 20)
#define GRPC_PORT	  4317
#define GRPC_CURE \
	"; if that port is for gRPC, use the one for HTTP, usually 4318, with --push-protocol otlp"

static struct {
	__typeof__(&curl_easy_cleanup) easy_cleanup;
	__typeof__(&curl_easy_getinfo) easy_getinfo;
	__typeof__(&curl_easy_init) easy_init;
	__typeof__(&curl_easy_perform) easy_perform;
	__typeof__(&curl_easy_setopt) easy_setopt;
	__typeof__(&curl_easy_strerror) easy_strerror;
	__typeof__(&curl_free) free;
	__typeof__(&curl_global_init) global_init;
	__typeof__(&curl_slist_append) slist_append;
	__typeof__(&curl_slist_free_all) slist_free_all;
	__typeof__(&curl_url) url;
	__typeof__(&curl_url_cleanup) url_cleanup;
	__typeof__(&curl_url_dup) url_dup;
	__typeof__(&curl_url_get) url_get;
	__typeof__(&curl_url_set) url_set;
} curl;

#define RESOLVE(library, name) (curl.name = dlsym(library, "curl_" #name))

struct server {
	const struct push_options *opts;
	bool (*cancelled)(void *ctx);
	void *ctx;

	CURL *easy;
	CURLU *url; /* without a request's series and times */
	struct curl_slist *headers;
	char *name;
	char error[CURL_ERROR_SIZE];

	ARRAY(char) reply; /* the answer's body, up to MAX_REPLY */
};

static bool resolve_curl(void *lib)
{
	return RESOLVE(lib, easy_cleanup) && RESOLVE(lib, easy_getinfo) &&
	       RESOLVE(lib, easy_init) && RESOLVE(lib, easy_perform) && RESOLVE(lib, easy_setopt) &&
	       RESOLVE(lib, easy_strerror) && RESOLVE(lib, free) && RESOLVE(lib, global_init) &&
	       RESOLVE(lib, slist_append) && RESOLVE(lib, slist_free_all) && RESOLVE(lib, url) &&
	       RESOLVE(lib, url_cleanup) && RESOLVE(lib, url_dup) && RESOLVE(lib, url_get) &&
	       RESOLVE(lib, url_set);
}

/* Loaded here because linking it, and all that it needs, would slow the start of every command. */
static int load_curl(void)
{
	void *lib = dlopen("libcurl-gnutls.so.4", RTLD_NOW) ?: dlopen("libcurl.so.4", RTLD_NOW);

	if (!lib)
		return log_error("--push needs libcurl: %s; install it", dlerror());
	if (!resolve_curl(lib) || curl.global_init(CURL_GLOBAL_DEFAULT))
		return log_error("--push cannot use this libcurl; install version 7.66 or later");
	return 0;
}

static char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL, *copy;

	curl.url_get(url, which, &part, 0);
	copy = xstrdup(part ?: "");
	curl.free(part);
	return copy;
}

static void url_add_query(CURLU *url, char *pair)
{
	curl.url_set(url, CURLUPART_QUERY, pair, CURLU_APPENDQUERY | CURLU_URLENCODE);
	free(pair);
}

static bool ends_in(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* URLs get copied from the settings of other programs. */
static int check_path(const struct push_protocol *protocol, const char *path)
{
	static const char *const signals[] = { "/v1/traces", "/v1/metrics", "/v1/logs",
					       "/v1/profiles" };
	const struct push_protocol *other;

	for (size_t i = 0; (other = push_protocol_at(i)); i++)
		if (other != protocol && ends_in(path, other->path))
			return log_error("--push: a URL that ends in %s needs --push-protocol %s",
					 other->path, other->name);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (ends_in(path, signals[i]))
			return log_error(
				"--push: OTLP's profiles do not go to %s; leave that out%s",
				signals[i],
				protocol == &otlp_protocol ? "" : ", and add --push-protocol otlp");
	return 0;
}

static int complete_path(CURLU *url, const struct push_protocol *protocol)
{
	char *path = url_part(url, CURLUPART_PATH), *whole;
	int ret;

	for (size_t len = strlen(path); len && path[len - 1] == '/'; len--)
		path[len - 1] = '\0';
	ret = check_path(protocol, path);
	whole = xasprintf("%s%s", path, ends_in(path, protocol->path) ? "" : protocol->path);
	curl.url_set(url, CURLUPART_PATH, whole, 0);
	free(whole);
	free(path);
	return ret;
}

static int parse_url(struct server *server)
{
	const char *text = server->opts->url;
	CURLU *shown;

	server->url = curl.url();
	/* The text is not repeated, as it may hold a password. */
	if ((strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0) ||
	    curl.url_set(server->url, CURLUPART_URL, text, 0))
		return log_error(
			"--push takes a URL that starts with http:// or https://, such as http://localhost:%d",
			server->opts->protocol->port);
	if (complete_path(server->url, server->opts->protocol))
		return -1;

	shown = curl.url_dup(server->url);
	curl.url_set(shown, CURLUPART_USER, NULL, 0);
	curl.url_set(shown, CURLUPART_PASSWORD, NULL, 0);
	curl.url_set(shown, CURLUPART_QUERY, NULL, 0);
	server->name = url_part(shown, CURLUPART_URL);
	curl.url_cleanup(shown);
	return 0;
}

/* Returns NULL, or what is wrong with the file. */
static const char *load_token(struct server *server)
{
	const char *why = NULL;
	char *token = identity_read_token(server->opts->token_file, &why);

	if (!token)
		return why;
	curl.easy_setopt(server->easy,
			 server->opts->user ? CURLOPT_PASSWORD : CURLOPT_XOAUTH2_BEARER, token);
	free(token);
	return NULL;
}

/* Tokens get rotated. A pipe can be read only once, and a bad file leaves the last good token. */
static void reload_token(struct server *server)
{
	struct stat st;

	if (server->opts->token_file && !stat(server->opts->token_file, &st) && S_ISREG(st.st_mode))
		load_token(server);
}

static int load_credentials(struct server *server)
{
	const struct push_options *opts = server->opts;
	const char *why;

	if (opts->ca_file) {
		if (access(opts->ca_file, R_OK))
			return log_error("--push-ca-file %s: %m", opts->ca_file);
		curl.easy_setopt(server->easy, CURLOPT_CAINFO, opts->ca_file);
		curl.easy_setopt(server->easy, CURLOPT_CAPATH, NULL);
	}
	if (!opts->token_file)
		return 0;
	why = load_token(server);
	if (why)
		return log_error("--push-token-file %s: %s", opts->token_file, why);
	if (opts->user)
		curl.easy_setopt(server->easy, CURLOPT_USERNAME, opts->user);
	else
		curl.easy_setopt(server->easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	return 0;
}

static size_t keep_reply(char *data, size_t size, size_t count, void *ctx)
{
	struct server *server = ctx;

	array_append(&server->reply, data, MIN(size * count, MAX_REPLY - server->reply.n));
	return size * count;
}

static int ask_cancelled(void *ctx, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
			 curl_off_t up)
{
	struct server *server = ctx;

	return server->cancelled(server->ctx);
}

static void set_up_requests(struct server *server)
{
	CURL *easy = server->easy;

	for (const char *const *header = server->opts->protocol->headers; *header; header++)
		server->headers = curl.slist_append(server->headers, *header);
	if (server->opts->tenant) {
		char *header = xasprintf("X-Scope-OrgID: %s", server->opts->tenant);

		server->headers = curl.slist_append(server->headers, header);
		free(header);
	}
	curl.easy_setopt(easy, CURLOPT_HTTPHEADER, server->headers);
	curl.easy_setopt(easy, CURLOPT_USERAGENT, "kprof/" KPROF_VERSION);
	curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl.easy_setopt(easy, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
	curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, server->error);
	curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_reply);
	curl.easy_setopt(easy, CURLOPT_WRITEDATA, server);
	curl.easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, ask_cancelled);
	curl.easy_setopt(easy, CURLOPT_XFERINFODATA, server);
	curl.easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Otherwise a cancelled request still waits for a DNS lookup that hangs. */
	curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

struct server *server_open(const struct push_options *opts, bool (*cancelled)(void *ctx), void *ctx,
			   int *status)
{
	struct server *server = xcalloc(1, sizeof(*server));

	*server = (struct server){ .opts = opts, .cancelled = cancelled, .ctx = ctx };
	*status = EXIT_USAGE;
	if (opts->tenant && identity_check_tenant(opts->tenant))
		goto fail;
	if (opts->user && !opts->token_file) {
		log_error(
			"--push-user needs a password; put it in a file, and add --push-token-file");
		goto fail;
	}
	if (load_curl())
		goto fail_to_run;
	if (parse_url(server))
		goto fail;
	server->easy = curl.easy_init();
	if (!server->easy)
		die("out of memory");
	if (load_credentials(server))
		goto fail_to_run;
	set_up_requests(server);
	return server;

fail_to_run:
	*status = EXIT_FAILURE;
fail:
	server_close(server);
	return NULL;
}

void server_close(struct server *server)
{
	if (server->url) {
		curl.easy_cleanup(server->easy);
		curl.slist_free_all(server->headers);
		curl.url_cleanup(server->url);
	}
	array_free(&server->reply);
	free(server->name);
	free(server);
}

const char *server_name(const struct server *server)
{
	return server->name;
}

static void add_cure(const struct server *server, long code, struct server_answer *answer)
{
	size_t used = strlen(answer->text), room = sizeof(answer->text) - used;

	if (code == 401 || code == 403)
		snprintf(answer->text + used, room,
			 "; check --push-token-file, --push-user and --push-tenant");
	else if (code / 100 == 3 || code == 404 || code == 405)
		snprintf(answer->text + used, room, "; check the URL%s",
			 code == 404 ? server->opts->protocol->not_found : "");
	else if (code == 415)
		snprintf(answer->text + used, room, GRPC_CURE);
}

static void read_answer(struct server *server, struct server_answer *answer)
{
	struct server_reply reply = { .size = server->reply.n };
	struct server_answer words = { 0 };
	curl_off_t retry_after = 0;
	const char *type = NULL;

	array_add(&server->reply, '\0');
	reply.body = server->reply.v;
	curl.easy_getinfo(server->easy, CURLINFO_RESPONSE_CODE, &reply.code);
	curl.easy_getinfo(server->easy, CURLINFO_CONTENT_TYPE, &type);
	reply.is_protobuf = type && strstr(type, "protobuf");
	server->opts->protocol->judge(&reply, &words);
	words.text[strcspn(words.text, "\r\n")] = '\0';

	answer->verdict = words.verdict;
	curl.easy_getinfo(server->easy, CURLINFO_RETRY_AFTER, &retry_after);
	if (retry_after > 0)
		answer->retry_after_ns = MIN(retry_after, MAX_RETRY_AFTER_S) * NSEC_PER_SEC;
	if (reply.code / 100 == 2)
		snprintf(answer->text, sizeof(answer->text), "%.300s", words.text);
	else
		snprintf(answer->text, sizeof(answer->text), "HTTP %ld%s%.300s", reply.code,
			 *words.text ? ": " : "", words.text);
	add_cure(server, reply.code, answer);
}

/* A gRPC server answers with a frame of HTTP/2, or hangs up. */
static const char *cure_of(struct server *server, CURLcode result)
{
	long port = 0;

	if (result == CURLE_PEER_FAILED_VERIFICATION)
		return "; if its authority is your own, name that with --push-ca-file";
	curl.easy_getinfo(server->easy, CURLINFO_PRIMARY_PORT, &port);
	return result == CURLE_UNSUPPORTED_PROTOCOL || port == GRPC_PORT ? GRPC_CURE : "";
}

static void add_series(CURLU *url, const struct server_request *request)
{
	url_add_query(url, xasprintf("name=%s", request->series));
	url_add_query(url, xstrdup("format=pprof"));
	url_add_query(url, xstrdup("spyName=kprof"));
	url_add_query(url, xasprintf("from=%llu", request->from / NSEC_PER_SEC));
	url_add_query(url, xasprintf("until=%llu", request->until / NSEC_PER_SEC + 1));
}

void server_post(struct server *server, const struct server_request *request,
		 struct server_answer *answer)
{
	CURLU *url = curl.url_dup(server->url);
	CURLcode result;

	if (request->series)
		add_series(url, request);
	reload_token(server);
	curl.easy_setopt(server->easy, CURLOPT_CURLU, url);
	curl.easy_setopt(server->easy, CURLOPT_POSTFIELDS, request->body);
	curl.easy_setopt(server->easy, CURLOPT_POSTFIELDSIZE, (long)request->size);
	server->reply.n = 0;
	server->error[0] = '\0';
	result = curl.easy_perform(server->easy);
	curl.easy_setopt(server->easy, CURLOPT_CURLU, NULL);
	curl.url_cleanup(url);

	*answer = (struct server_answer){ .verdict = SERVER_LATER };
	if (result == CURLE_OK)
		read_answer(server, answer);
	else if (result == CURLE_ABORTED_BY_CALLBACK)
		answer->verdict = SERVER_CANCELLED;
	else
		snprintf(answer->text, sizeof(answer->text), "%s%s",
			 *server->error ? server->error : curl.easy_strerror(result),
			 cure_of(server, result));
}

#else /* !HAVE_CURL */

struct server *server_open(const struct push_options *opts, bool (*cancelled)(void *ctx), void *ctx,
			   int *status)
{
	log_error(
		"this profctl was built with WITH_CURL=0 and cannot --push; build it with libcurl");
	*status = EXIT_FAILURE;
	return NULL;
}

void server_close(struct server *server)
{
}

const char *server_name(const struct server *server)
{
	return "";
}

void server_post(struct server *server, const struct server_request *request,
		 struct server_answer *answer)
{
	*answer = (struct server_answer){ .verdict = SERVER_NEVER };
}

#endif
