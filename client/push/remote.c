/* Remote write 1.0 over HTTP, with libcurl and Snappy. */
#include "client/push/remote.h"

#include "base/host.h"
#include "base/log.h"
#include "base/token.h"
#include "client/fetch/url.h"
#include "client/lazy/curl.h"
#include "client/lazy/snappy.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define CONNECT_LIMIT_S 5L
#define STALL_LIMIT_S 15L /* so that a dead engine is tried again within 30 s */
#define WRITE_LIMIT_S 120L
#define MAX_REPLY 300 /* bytes that are kept for a message */

const struct option_spec option_write_token_file = { "write-token-file", "FILE",
						     "the engine's bearer token" };
const struct option_spec option_write_password_file = { "write-password-file", "FILE",
							"the password of the URL's user" };
const struct option_spec option_write_header = { "write-header", "HEADER",
						 "a further 'Name: value'; may be repeated" };
const struct option_spec option_write_ca_file = { "write-ca-file", "FILE",
						  "trust only these authorities for the engine" };
const struct option_spec option_write_cert_file = { "write-cert-file", "FILE",
						    "this node's certificate, as PEM" };
const struct option_spec option_write_key_file = { "write-key-file", "FILE",
						   "its key, if that file does not hold it" };

struct remote {
	const struct args *args;
	CURL *curl;
	struct curl_slist *headers;
	char *name;
	char problem[CURL_ERROR_SIZE];
	struct text reply;
	int64_t date_ms, dated_ns; /* the second is CLOCK_BOOTTIME */
};

static int check_credentials(const struct args *args, CURLU *url, struct error *err)
{
	bool user = url_has(url, CURLUPART_USER, NULL);

	if (args_value(args, &option_write_password_file) && !user)
		return error_mistake(err, "usage",
				     "--write-password-file needs a user in the URL, as in "
				     "https://USER@HOST/api/v1/write");
	if (args_value(args, &option_write_token_file) && user)
		return error_mistake(
			err, "usage",
			"give either --write-token-file or a user in the URL, not both");
	if (args_value(args, &option_write_key_file) && !args_value(args, &option_write_cert_file))
		return error_mistake(err, "usage", "--write-key-file needs --write-cert-file");
	return 0;
}

static int take_url(struct remote *remote, CURLU *url, const char *text, struct error *err)
{
	if (curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK ||
	    !(url_has(url, CURLUPART_SCHEME, "http") || url_has(url, CURLUPART_SCHEME, "https")))
		return error_mistake(err, "usage",
				     "WRITE_URL must be like https://HOST:PORT/api/v1/write");
	if (url_has(url, CURLUPART_PATH, "/"))
		return error_mistake(
			err, "usage",
			"WRITE_URL needs the engine's path, which is /api/v1/write for "
			"Prometheus and VictoriaMetrics");
	if (check_credentials(remote->args, url, err) < 0)
		return -EINVAL;
	bool local = url_is_loopback(url);
	bool secret = url_has(url, CURLUPART_USER, NULL) ||
		      args_value(remote->args, &option_write_token_file);
	char *user = NULL;

	curl_easy_setopt(remote->curl, CURLOPT_URL, text);
	if (local)
		curl_easy_setopt(remote->curl, CURLOPT_PROXY, "");
	/* libcurl takes the URL's user only together with the URL's password. */
	if (args_value(remote->args, &option_write_password_file) &&
	    curl_url_get(url, CURLUPART_USER, &user, CURLU_URLDECODE) == CURLUE_OK)
		curl_easy_setopt(remote->curl, CURLOPT_USERNAME, user);
	curl_free(user);
	curl_url_set(url, CURLUPART_USER, NULL, 0);
	curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
	curl_url_set(url, CURLUPART_QUERY, NULL, 0);
	remote->name = url_part(url, CURLUPART_URL);
	if (secret && !local && url_has(url, CURLUPART_SCHEME, "http"))
		log_warning("the credentials go to %s unencrypted; use https://", remote->name);
	return 0;
}

static bool is_header(const char *text)
{
	size_t length = strcspn(text, ": ");

	for (const char *c = text; *c; c++)
		if (iscntrl((unsigned char)*c))
			return false;
	return length && text[length] == ':' && text[length + 1];
}

/* Remote write forbids a sender to let its user set these. */
static bool is_reserved(const char *header)
{
	static const char *const reserved[] = { "Content-Encoding:", "Content-Type:", "User-Agent:",
						"X-Prometheus-Remote-Write-Version:" };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (strncasecmp(header, reserved[i], strlen(reserved[i])) == 0)
			return true;
	return false;
}

static int take_headers(struct remote *remote, struct error *err)
{
	static const char *const always[] = { "Content-Encoding: snappy",
					      "Content-Type: application/x-protobuf",
					      "X-Prometheus-Remote-Write-Version: 0.1.0",
					      "Expect:" };
	const struct args *args = remote->args;

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		remote->headers = curl_slist_append(remote->headers, always[i]);
	for (size_t i = 0; i < args->n_given; i++) {
		const char *header = args->given[i].value;

		if (args->given[i].spec != &option_write_header)
			continue;
		if (!is_header(header))
			return error_mistake(err, "usage",
					     "--write-header takes one line like 'Name: value'");
		if (is_reserved(header))
			return error_mistake(err, "usage",
					     "--write-header cannot set %.*s, which remote write "
					     "reserves",
					     (int)strcspn(header, ":"), header);
		remote->headers = curl_slist_append(remote->headers, header);
	}
	curl_easy_setopt(remote->curl, CURLOPT_HTTPHEADER, remote->headers);
	return 0;
}

static int take_tls_files(struct remote *remote, struct error *err)
{
	static const struct {
		const struct option_spec *option;
		CURLoption setting;
	} files[] = {
		{ &option_write_ca_file, CURLOPT_CAINFO },
		{ &option_write_cert_file, CURLOPT_SSLCERT },
		{ &option_write_key_file, CURLOPT_SSLKEY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const char *path = args_value(remote->args, files[i].option);

		if (path && access(path, R_OK) < 0)
			return error_set(err, -errno, "--%s: cannot read %s", files[i].option->name,
					 path);
		if (path)
			curl_easy_setopt(remote->curl, files[i].setting, path);
	}
	if (args_value(remote->args, &option_write_ca_file))
		curl_easy_setopt(remote->curl, CURLOPT_CAPATH, NULL);
	return 0;
}

/* Unlike a token, a password may hold spaces. */
static int read_password(const char *path, char **password, struct error *err)
{
	struct text text = { 0 };
	int status = host_read_file(host_linux(), path, &text, err);

	if (status == 0) {
		const char *line = string_skip_bom(text.data);
		size_t length = strcspn(line, "\r\n");

		if (length && !line[length + strspn(line + length, "\r\n")])
			*password = xstrndup(line, length);
		else
			status = error_mistake(err, "bad_file",
					       "%s must hold just the password, on one line", path);
	}
	text_free(&text);
	return status;
}

static int take_secret(struct remote *remote, struct error *err)
{
	const char *token_file = args_value(remote->args, &option_write_token_file);
	const char *password_file = args_value(remote->args, &option_write_password_file);
	char *secret = NULL;
	int status = 0;

	if (token_file && (status = token_read(token_file, &secret, err)) == 0) {
		curl_easy_setopt(remote->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(remote->curl, CURLOPT_XOAUTH2_BEARER, secret);
	} else if (password_file && (status = read_password(password_file, &secret, err)) == 0) {
		curl_easy_setopt(remote->curl, CURLOPT_PASSWORD, secret);
	}
	free(secret);
	return status;
}

static size_t take_body(char *bytes, size_t one, size_t n, void *context)
{
	struct text *reply = context;

	text_add_bytes(reply, bytes, MIN(n, MAX_REPLY - reply->length));
	return n;
}

static size_t take_header(char *bytes, size_t one, size_t n, void *context)
{
	struct remote *remote = context;
	char *line = xstrndup(bytes, n);
	time_t date = strncasecmp(line, "Date:", 5) == 0 ? curl_getdate(line + 5, NULL) : -1;

	if (date > 0 && date < INT64_MAX / SECOND_NS) {
		remote->date_ms = (int64_t)date * 1000;
		remote->dated_ns = host_now(host_linux(), CLOCK_BOOTTIME);
	}
	free(line);
	return n;
}

int remote_open(const char *text, const struct args *args, struct remote **out, struct error *err)
{
	struct remote *remote = xzalloc(sizeof(*remote));
	CURL *curl = remote->curl = curl_easy_init();
	CURLU *url = curl_url();

	remote->args = args;
	bool good = take_url(remote, url, text, err) == 0 && take_headers(remote, err) == 0 &&
		    take_tls_files(remote, err) == 0 && take_secret(remote, err) == 0;

	curl_url_cleanup(url);
	if (!good) {
		remote_close(remote);
		err->code = "usage";
		return -EINVAL;
	}
	curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE "/" VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_LIMIT_S);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_LIMIT_S);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, WRITE_LIMIT_S);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, remote->problem);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &remote->reply);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, remote);
	*out = remote;
	return 0;
}

void remote_close(struct remote *remote)
{
	if (!remote)
		return;
	curl_easy_cleanup(remote->curl);
	curl_slist_free_all(remote->headers);
	text_free(&remote->reply);
	free(remote->name);
	free(remote);
}

const char *remote_name(const struct remote *remote)
{
	return remote->name;
}

static int check_reply(struct remote *remote, struct error *err)
{
	const char *type = NULL, *hint = "";
	long http = 0;
	int status = -EIO;

	curl_easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &http);
	curl_easy_getinfo(remote->curl, CURLINFO_CONTENT_TYPE, &type);
	bool web_page = type && string_after(type, "text/html") && remote->reply.length;

	/* A proxy's login page comes with 200, and stores nothing. */
	if (http / 100 == 2 && !web_page)
		return 0;
	if (http == 400 || http == 409 || http == 422)
		status = REMOTE_REJECTED;
	else if (http == 413)
		status = REMOTE_TOO_LARGE;
	else if (http == 401 || http == 403)
		hint = "; see --write-token-file and --write-password-file";
	else if (http / 100 == 3)
		hint = "; give the URL that it leads to";
	return error_say(err, status, "%s answered %ld (%s)%s", remote->name, http,
			 web_page		? "a web page"
			 : remote->reply.length ? string_trim(remote->reply.data)
						: "no reason given",
			 hint);
}

int remote_write(struct remote *remote, const struct text *request, struct error *err)
{
	if (take_secret(remote, err) < 0)
		return -EIO;
	size_t size = snappy_max_compressed_length(request->length);
	char *body = xzalloc(size);

	snappy_compress(request->length ? request->data : "", request->length, body, &size);
	curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDS, body);
	text_clear(&remote->reply);
	CURLcode result = curl_easy_perform(remote->curl);
	const char *problem = *remote->problem ? remote->problem : curl_easy_strerror(result);

	free(body);
	if (result == CURLE_PEER_FAILED_VERIFICATION)
		return error_say(err, -EIO, "cannot trust %s (%s); see --write-ca-file",
				 remote->name, problem);
	if (result != CURLE_OK)
		return error_say(err, -EIO, "cannot write to %s: %s", remote->name, problem);
	return check_reply(remote, err);
}

int64_t remote_clock_ms(const struct remote *remote)
{
	if (!remote->date_ms)
		return 0;
	return remote->date_ms +
	       (host_now(host_linux(), CLOCK_BOOTTIME) - remote->dated_ns) / MS_NS;
}
