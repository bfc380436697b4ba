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

#include "sink/identity.h"

#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define MAX_RETRY_AFTER_S 600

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
	CURLU *url; /* all but a request's times */
	struct curl_slist *headers;
	char *name;
	char error[CURL_ERROR_SIZE];
	char reply[1024]; /* the start of the answer's body */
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

static void url_end_in_ingest(CURLU *url)
{
	char *path = url_part(url, CURLUPART_PATH), *last, *whole;

	for (size_t len = strlen(path); len && path[len - 1] == '/'; len--)
		path[len - 1] = '\0';
	last = strrchr(path, '/');
	if (last && !strcmp(last, "/ingest"))
		*last = '\0';
	whole = xasprintf("%s/ingest", path);
	curl.url_set(url, CURLUPART_PATH, whole, 0);
	free(whole);
	free(path);
}

static int parse_url(struct server *server, const char *series)
{
	const char *text = server->opts->url;
	CURLU *shown;

	server->url = curl.url();
	/* The text is not repeated, as it may hold a password. */
	if ((strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0) ||
	    curl.url_set(server->url, CURLUPART_URL, text, 0))
		return log_error(
			"--push takes a URL that starts with http:// or https://, such as http://localhost:4040");
	url_end_in_ingest(server->url);

	shown = curl.url_dup(server->url);
	curl.url_set(shown, CURLUPART_USER, NULL, 0);
	curl.url_set(shown, CURLUPART_PASSWORD, NULL, 0);
	curl.url_set(shown, CURLUPART_QUERY, NULL, 0);
	server->name = url_part(shown, CURLUPART_URL);
	curl.url_cleanup(shown);

	url_add_query(server->url, xasprintf("name=%s", series));
	url_add_query(server->url, xstrdup("format=pprof"));
	url_add_query(server->url, xstrdup("spyName=kprof"));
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

	strncat(server->reply, data,
		MIN(size * count, sizeof(server->reply) - 1 - strlen(server->reply)));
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

	server->headers = curl.slist_append(NULL, "Content-Type: application/octet-stream");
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
	char *series = identity_series(opts);

	*server = (struct server){ .opts = opts, .cancelled = cancelled, .ctx = ctx };
	*status = EXIT_USAGE;
	if (!series || (opts->tenant && identity_check_tenant(opts->tenant)))
		goto fail;
	if (opts->user && !opts->token_file) {
		log_error(
			"--push-user needs a password; put it in a file, and add --push-token-file");
		goto fail;
	}
	if (load_curl())
		goto fail_to_run;
	if (parse_url(server, series))
		goto fail;
	server->easy = curl.easy_init();
	if (!server->easy)
		die("out of memory");
	if (load_credentials(server))
		goto fail_to_run;
	set_up_requests(server);
	free(series);
	return server;

fail_to_run:
	*status = EXIT_FAILURE;
fail:
	free(series);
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
	free(server->name);
	free(server);
}

const char *server_name(const struct server *server)
{
	return server->name;
}

static enum server_verdict judge(long code, const char *reply)
{
	if (code / 100 == 2)
		return SERVER_STORED;
	/* Retry 401 and 403 too, since the token file may be corrected meanwhile. */
	if (code >= 500 || code == 429 || code == 408 || code == 401 || code == 403)
		return SERVER_LATER;
	/* Pyroscope answers 422 to a bad profile, but also when it is overloaded or restarting. */
	if (code == 422 && strstr(reply, "pushing ") && !strstr(reply, "invalid_argument"))
		return SERVER_LATER;
	return SERVER_NEVER;
}

static const char *cure_of(long code)
{
	if (code == 401 || code == 403)
		return "; check --push-token-file, --push-user and --push-tenant";
	if (code / 100 == 3 || code == 404 || code == 405)
		return "; check the URL";
	return "";
}

static void read_answer(struct server *server, struct server_answer *answer)
{
	char *reply = server->reply;
	curl_off_t retry_after = 0;
	long code = 0;

	curl.easy_getinfo(server->easy, CURLINFO_RESPONSE_CODE, &code);
	curl.easy_getinfo(server->easy, CURLINFO_RETRY_AFTER, &retry_after);
	answer->verdict = judge(code, reply);
	if (retry_after > 0)
		answer->retry_after_ns = MIN(retry_after, MAX_RETRY_AFTER_S) * NSEC_PER_SEC;
	reply[strcspn(reply, "\r\n")] = '\0';
	snprintf(answer->text, sizeof(answer->text), "HTTP %ld%s%.300s%s", code, *reply ? ": " : "",
		 reply, cure_of(code));
}

void server_post(struct server *server, const struct server_request *request,
		 struct server_answer *answer)
{
	CURLU *url = curl.url_dup(server->url);
	CURLcode result;

	url_add_query(url, xasprintf("from=%llu", request->from / NSEC_PER_SEC));
	url_add_query(url, xasprintf("until=%llu", request->until / NSEC_PER_SEC + 1));
	reload_token(server);
	curl.easy_setopt(server->easy, CURLOPT_CURLU, url);
	curl.easy_setopt(server->easy, CURLOPT_POSTFIELDS, request->body);
	curl.easy_setopt(server->easy, CURLOPT_POSTFIELDSIZE, (long)request->size);
	server->reply[0] = '\0';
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
			 result == CURLE_PEER_FAILED_VERIFICATION ?
				 "; if its authority is your own, name that with --push-ca-file" :
				 "");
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
