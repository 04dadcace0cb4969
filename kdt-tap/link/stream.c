#include "kdt-tap/link/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "kdt-tap/link/device.h"

bool stream_read_all(struct stream *stream, void *to, size_t size, struct deadline deadline,
                     struct fault *fault)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = stream->read(stream, (char *)to + done, size - done, deadline, fault);
		if (n <= 0)
			return n == 0 && deadline_fault(deadline, fault);
		done += (size_t)n;
	}
	return true;
}

bool stream_lost(const char *why, struct fault *fault)
{
	return fault_set(fault, FAULT_DISCONNECTED,
	                 "the connection was lost (%s); check the cable and the phone",
	                 why ? why : "closed by the other side");
}

void stream_close(struct stream *stream)
{
	if (stream)
		stream->close(stream);
}

struct socket {
	struct stream stream;
	int fd;
};

struct host_lookup {
	struct address address;
	struct addrinfo *found;
	int error;
};

static bool must_wait(void)
{
	return errno == EAGAIN || errno == EINTR;
}

static ssize_t socket_read(struct stream *stream, void *to, size_t capacity,
                           struct deadline deadline, struct fault *fault)
{
	int fd = ((struct socket *)stream)->fd;
	do {
		ssize_t n = read(fd, to, capacity);
		if (n > 0)
			return n;
		if (n == 0 || !must_wait()) {
			stream_lost(n ? strerror(errno) : NULL, fault);
			return -1;
		}
	} while (deadline_wait(deadline, fd, POLLIN));
	return 0;
}

static bool socket_write(struct stream *stream, const void *bytes, size_t size,
                         struct deadline deadline, struct fault *fault)
{
	int fd = ((struct socket *)stream)->fd;
	for (size_t done = 0; done < size;) {
		ssize_t n = write(fd, (const char *)bytes + done, size - done);
		if (n >= 0)
			done += (size_t)n;
		else if (!must_wait())
			return stream_lost(strerror(errno), fault);
		else if (!deadline_wait(deadline, fd, POLLOUT))
			return deadline_fault(deadline, fault);
	}
	return true;
}

static void socket_close(struct stream *stream)
{
	close(((struct socket *)stream)->fd);
	free(stream);
}

static int never_block(int fd)
{
	return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

struct stream *socket_stream(int fd)
{
	never_block(fd);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	struct socket *self = xmalloc(sizeof *self);
	*self = (struct socket){ { socket_read, socket_write, socket_close }, fd };
	return &self->stream;
}

bool address_parse(struct address *address, const char *text)
{
	const char *colon = strrchr(text, ':');
	uint64_t port;
	if (colon == NULL || !parse_u64(colon + 1, 10, &port) || port == 0 || port > UINT16_MAX)
		return false;
	size_t size = (size_t)(colon - text);
	if (size > 2 && text[0] == '[' && text[size - 1] == ']') {
		text++;
		size -= 2;
	} else if (memchr(text, ':', size) || text[0] == '[') {
		return false;
	}
	if (size == 0 || size >= sizeof address->host)
		return false;
	*address = (struct address){ .port = (uint16_t)port };
	memcpy(address->host, text, size);
	return true;
}

static void look_up(void *state)
{
	struct host_lookup *lookup = state;
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	char port[8];
	snprintf(port, sizeof port, "%u", lookup->address.port);
	lookup->error = getaddrinfo(lookup->address.host, port, &hints, &lookup->found);
}

static void forget(void *state)
{
	struct host_lookup *lookup = state;
	if (lookup->error == 0)
		freeaddrinfo(lookup->found);
}

static int connect_to(const struct addrinfo *peer, struct deadline deadline, struct fault *fault)
{
	int fd = socket(peer->ai_family, peer->ai_socktype, peer->ai_protocol);
	bool at_once = fd >= 0 && never_block(fd) == 0 &&
	               connect(fd, peer->ai_addr, peer->ai_addrlen) == 0;
	int error = at_once ? 0 : errno;
	if (error == EINPROGRESS && deadline_wait(deadline, fd, POLLOUT))
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
	if (error == 0)
		return fd;
	if (fd >= 0)
		close(fd);
	if (error == EINPROGRESS)
		deadline_fault(deadline, fault);
	else
		fault_set(fault, FAULT_DISCONNECTED, "%s", strerror(error));
	return -1;
}

int socket_dial(const struct address *address, struct deadline deadline, struct fault *fault)
{
	struct host_lookup lookup = { .address = *address };
	struct fault last = { 0 };
	int fd = -1;
	if (!blocking_call(look_up, forget, &lookup, sizeof lookup, deadline, fault))
		return -1;
	if (lookup.error)
		fault_set(&last, FAULT_DISCONNECTED, "%s", gai_strerror(lookup.error));
	for (const struct addrinfo *peer = lookup.found; peer && fd < 0; peer = peer->ai_next)
		fd = connect_to(peer, deadline, &last);
	forget(&lookup);
	if (fd < 0)
		fault_set(fault, last.kind, "cannot connect to %s port %u: %s", address->host,
		          address->port, last.message);
	return fd;
}

struct address address_of(const struct sockaddr *raw, socklen_t size)
{
	struct address address = { 0 };
	char port[8];
	if ((raw->sa_family != AF_INET && raw->sa_family != AF_INET6) ||
	    getnameinfo(raw, size, address.host, sizeof address.host, port, sizeof port,
	                NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return (struct address){ 0 };
	address.port = (uint16_t)strtoul(port, NULL, 10);
	return address;
}

static struct address end_of(int fd, bool peer)
{
	struct sockaddr_storage storage = { 0 };
	struct sockaddr *raw = (struct sockaddr *)&storage;
	socklen_t size = sizeof storage;
	int failed = peer ? getpeername(fd, raw, &size) : getsockname(fd, raw, &size);
	return failed ? (struct address){ 0 } : address_of(raw, size);
}

struct address socket_self(int fd)
{
	return end_of(fd, false);
}

struct address socket_peer(int fd)
{
	return end_of(fd, true);
}

json_t *address_json(const struct address *address)
{
	static const char mapped[] = "::ffff:";
	struct address bare = *address;
	bare.host[strcspn(bare.host, "%")] = '\0';
	bool is_mapped = strncmp(bare.host, mapped, strlen(mapped)) == 0 && strchr(bare.host, '.');
	return json_known(bare.host + (is_mapped ? strlen(mapped) : 0));
}
