/* One HTTP exchange, through OpenSSL's client. No redirect is followed. */
#ifndef KDT_TAP_HTTP_H
#define KDT_TAP_HTTP_H

#include "kdt-tap/base/deadline.h"

#define HTTP_MAX_URL 1024
#define HTTP_MAX_POST (32 * 1024)

/* It borrows nothing but a literal, since its thread may outlive the caller. */
struct http_call {
	const char *path; /* a literal, for a URL that has none */
	size_t max_reply; /* of a longer body, one byte more is read */
	int seconds;
	bool by_proxy; /* honour http_proxy and no_proxy */
	char url[HTTP_MAX_URL], post[HTTP_MAX_POST];
	size_t post_size; /* of XML; 0 for a GET */

	/* The answer. The caller leaves these 0. */
	char head[sizeof "HTTP/1.x 200"];
	size_t head_size;
	int status;
	struct buf body;
	struct fault fault;
};

/* Whether it is an http:// URL that http_exchange can take. */
bool http_url_valid(const char *url);

/*
 * Returns the status, and for 200 adds the body. Or -1 with a fault that has only the cause:
 * FAULT_DISCONNECTED if there was no connection, FAULT_PROTOCOL, or the deadline's.
 */
int http_exchange(struct http_call *call, struct buf *body, struct fault *fault);

#endif
