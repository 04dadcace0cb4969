/* Byte streams, and their implementation over a socket, with TLS or without. */
#ifndef KDT_TAP_STREAM_H
#define KDT_TAP_STREAM_H

#include <plist/plist.h>
#include <sys/socket.h>

#include "kdt-tap/base/deadline.h"

/* An implementation has this as its first member. One thread uses a stream. */
struct stream {
	/*
	 * Gives what has arrived, even if the deadline is over; otherwise waits. Returns the count
	 * of bytes; 0, which is no fault, once the deadline is over; or -1 with a fault. The end
	 * of the stream is FAULT_DISCONNECTED.
	 */
	ssize_t (*read)(struct stream *, void *to, size_t capacity, struct deadline,
	                struct fault *);
	/* Writes it all, or fails. Over TLS, up to 16 KiB make one record. */
	bool (*write)(struct stream *, const void *bytes, size_t size, struct deadline,
	              struct fault *);
	/* Frees the stream and all beneath it, without waiting. */
	void (*close)(struct stream *);
};

/* Reads exactly `size` bytes. A deadline that is over is a fault here. */
bool stream_read_all(struct stream *stream, void *to, size_t size, struct deadline deadline,
                     struct fault *fault);

/* For implementations: FAULT_DISCONNECTED. `why` is NULL for a plain end. Returns false. */
bool stream_lost(const char *why, struct fault *fault);

/* Takes NULL too. */
void stream_close(struct stream *stream);

struct address {
	char host[256]; /* a name or a number, without brackets; "" if none was given */
	uint16_t port;
};

/* Reads HOST:PORT or [IPV6]:PORT. */
bool address_parse(struct address *address, const char *text);

/* An IP address as a number, with its port; the host is "" for any other kind. */
struct address address_of(const void *sockaddr, socklen_t size);

/* A new string, as records spell the host: with no zone, and IPv4 never mapped. Null for "". */
json_t *address_json(const struct address *address);

struct socket {
	struct stream stream;
	int fd;
	struct ssl_st *ssl;        /* NULL in the clear */
	struct address self, peer; /* as numbers */
};

/* Owns the connected descriptor, and makes it non-blocking. */
struct socket *socket_new(int fd);

/* TCP; or NULL, with FAULT_DISCONNECTED if it is refused, or with the deadline's fault. */
struct socket *socket_dial(const char *host, uint16_t port, struct deadline deadline,
                           struct fault *fault);

enum {
	TLS_THEN_PLAIN = 1,  /* the stream goes on in the clear, as Instruments does up to iOS 13 */
	TLS_CHECK_PHONE = 2, /* the other side must hold the key of the paired phone */
};

/*
 * Shakes hands as the host of the pair record. By OpenSSL itself: libimobiledevice's reads can lose
 * bytes at a timeout, and hide others from poll(2).
 */
bool socket_start_tls(struct socket *self, plist_t pair_record, unsigned flags,
                      struct fault *fault);

#endif
