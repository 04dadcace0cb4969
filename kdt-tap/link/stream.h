/* The byte stream under DTX, and its implementation over a socket. One thread uses a stream. */
#ifndef KDT_TAP_STREAM_H
#define KDT_TAP_STREAM_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "kdt-tap/base/deadline.h"

/* An implementation has this as its first member. */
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

/* A TCP socket; or -1, with FAULT_DISCONNECTED if it is refused, or with the deadline's fault. */
int socket_dial(const struct address *address, struct deadline deadline, struct fault *fault);

/* An IP address as a number, with its port; the host is "" for any other kind. */
struct address address_of(const struct sockaddr *raw, socklen_t size);

/* The same for our end of a socket, and for the other. */
struct address socket_self(int fd);
struct address socket_peer(int fd);

/* A new string, as records spell the host: with no zone, and IPv4 never mapped. Null for "". */
json_t *address_json(const struct address *address);

/* A stream that owns the connected socket, and makes it non-blocking. */
struct stream *socket_stream(int fd);

#endif
