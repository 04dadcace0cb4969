#include "kdt-tap/link/http.h"

#include <openssl/err.h>
#include <openssl/http.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define VERSION "HTTP/1."

enum {
	/* OpenSSL's own timeout is this much longer than ours: it only ends an abandoned call. */
	LIBRARY_SLACK = 5,
	/* With any other timeout OpenSSL tries a refused connection again and again. */
	CONNECT_ONCE = -1,
	PIECE = 16 * 1024,
};

bool http_url_valid(const char *url)
{
	return strlen(url) < HTTP_MAX_URL &&
	       strncmp(url, OSSL_HTTP_PREFIX, strlen(OSSL_HTTP_PREFIX)) == 0 &&
	       url[strlen(OSSL_HTTP_PREFIX)] != '\0' && url[strcspn(url, " \t\r\n")] == '\0' &&
	       OSSL_HTTP_parse_url(url, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) == 1;
}

/* OpenSSL has no call that gives the status, and newer ones return an error page as the body. */
static long note_head(BIO *bio, int operation, const char *bytes, size_t capacity, int argi,
                      long argl, int result, size_t *size)
{
	struct http_call *call = (void *)BIO_get_callback_arg(bio);
	(void)capacity, (void)argi, (void)argl;
	bool has_read = operation == (BIO_CB_READ | BIO_CB_RETURN) ||
	                operation == (BIO_CB_GETS | BIO_CB_RETURN);
	if (!has_read) /* -1 would cancel the operation, even the closing of the socket */
		return result;
	for (size_t i = 0; result > 0 && i < *size && call->head_size < sizeof call->head - 1; i++)
		call->head[call->head_size++] = bytes[i];
	/* Another protocol may never send the line end that OpenSSL waits for. */
	return strncmp(call->head, VERSION, MIN(call->head_size, strlen(VERSION))) == 0 ? result
	                                                                                : -1;
}

/* OpenSSL's timeouts work only on a socket that does not block. */
static BIO *on_socket(BIO *bio, void *call, int connecting, int detail)
{
	(void)detail;
	if (connecting) {
		BIO_socket_nbio((int)BIO_get_fd(bio, NULL), 1);
		BIO_set_callback_arg(bio, call);
		BIO_set_callback_ex(bio, note_head);
	}
	return bio;
}

/* OpenSSL leaves the body to its caller. With no stated length, the close ends it. */
static void read_body(struct http_call *call, BIO *body, size_t length)
{
	time_t end = time(NULL) + call->seconds + LIBRARY_SLACK;
	size_t wanted = length && length <= call->max_reply ? length : call->max_reply + 1;
	for (size_t left; (left = wanted - call->body.size) > 0;) {
		int size = BIO_read(body, buf_reserve(&call->body, PIECE), (int)MIN(left, PIECE));
		if (size > 0)
			call->body.size += (size_t)size;
		else if (!BIO_should_retry(body) || BIO_wait(body, end, 100) <= 0)
			break;
	}
}

static void transfer(struct http_call *call, OSSL_HTTP_REQ_CTX *http, const char *path)
{
	STACK_OF(CONF_VALUE) *headers = NULL;
	BIO *post = call->post_size ? BIO_new_mem_buf(call->post, (int)call->post_size) : NULL;
	BIO *body = NULL;
	if (X509V3_add_value("User-Agent", "InetURL/1.0", &headers) &&
	    OSSL_HTTP_set1_request(http, strcmp(path, "/") == 0 ? call->path : path, headers,
	                           post ? "text/xml; charset=\"utf-8\"" : NULL, post, NULL, false,
	                           INT32_MAX, call->seconds + LIBRARY_SLACK, false))
		body = OSSL_HTTP_exchange(http, NULL);
	long status = strtol(call->head + strlen(VERSION "x"), NULL, 10);
	if (strncmp(call->head, VERSION, strlen(VERSION)) == 0 && status >= 100 &&
	    (body || status != 200))
		call->status = (int)status;
	if (call->status == 200)
		read_body(call, body, OSSL_HTTP_REQ_CTX_get_resp_len(http));
	BIO_free(body);
	BIO_free(post);
	sk_CONF_VALUE_pop_free(headers, X509V3_conf_free);
}

/* The first error is the cause. */
static void note_trouble(enum fault_kind kind, struct fault *fault)
{
	const char *detail = "";
	unsigned long error = ERR_peek_error_data(&detail, NULL);
	const char *reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
	                                             : ERR_reason_error_string(error);
	if (ERR_SYSTEM_ERROR(error))
		detail = "";
	fault_set(fault, kind, "%s%s%.200s", reason ? reason : "no reason given",
	          *detail ? ": " : "", detail);
	ERR_clear_error();
}

static void work(void *state)
{
	struct http_call *call = state;
	char *host = NULL, *port = NULL, *path = NULL;
	OSSL_HTTP_REQ_CTX *http = NULL;
	if (OSSL_HTTP_parse_url(call->url, NULL, NULL, &host, &port, NULL, &path, NULL, NULL))
		http = OSSL_HTTP_open(host, port, call->by_proxy ? NULL : "", NULL, false, NULL,
		                      NULL, on_socket, call, 0, CONNECT_ONCE);
	call->status = -1;
	if (http)
		transfer(call, http, path);
	note_trouble(http ? FAULT_PROTOCOL : FAULT_DISCONNECTED, &call->fault);
	OSSL_HTTP_close(http, true);
	OPENSSL_free(host);
	OPENSSL_free(port);
	OPENSSL_free(path);
}

static void discard(void *state)
{
	buf_free(&((struct http_call *)state)->body);
}

int http_exchange(struct http_call *call, struct buf *body, struct fault *fault)
{
	if (!blocking_call(work, discard, call, sizeof *call, deadline_in(call->seconds), fault)) {
		if (fault->kind == FAULT_TIMEOUT) /* without its advice about the phone */
			fault_set(fault, FAULT_TIMEOUT, "no answer in time");
		return -1;
	}
	buf_add(body, call->body.data, call->body.size);
	discard(call);
	if (call->status < 0)
		*fault = call->fault;
	return call->status;
}
