/* One HTTP exchange, through OpenSSL's client. No redirect is followed. */
#ifndef KDT_TAP_HTTP_H
#define KDT_TAP_HTTP_H

#include "common/base/buf.h"
#include "kdt-tap/base/deadline.h"

enum {
	HTTP_MAX_URL = 1024,
	HTTP_MAX_POST = 32 * 1024,
};

struct http_request {
	const char *url;
	const char *path;      /* a literal, for a URL that has none */
	const struct buf *xml; /* to POST, of HTTP_MAX_POST at most; NULL for a GET */
	bool by_proxy;         /* honour http_proxy and no_proxy */
	size_t max_reply;      /* of a longer body, one byte more is read */
	int seconds;
};

/* Whether it is an http:// URL that http_exchange can take. */
bool http_url_valid(const char *url);

/*
 * Returns the status, and for 200 adds the body. Or -1 with a fault that has only the cause:
 * FAULT_DISCONNECTED if there was no connection, FAULT_PROTOCOL, or the deadline's.
 */
int http_exchange(const struct http_request *request, struct buf *body, struct fault *fault);

#endif
