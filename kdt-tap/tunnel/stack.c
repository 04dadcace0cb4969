#include "kdt-tap/tunnel/stack.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <math.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/alloc.h"
#include "common/base/bytes.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/tunnel/tcp.h"

#define MAGIC "CDTunnel"

enum {
	MAGIC_SIZE = sizeof MAGIC - 1,
	HEADER = MAGIC_SIZE + 2,
	SMALLEST_MTU = 1280,
};

static void cdtunnel_add_request(struct buf *to)
{
	static const char request[] = "{\"type\":\"clientHandshakeRequest\",\"mtu\":16000}";
	uint8_t size[2];
	put_be(size, sizeof size, strlen(request));
	buf_add_text(to, MAGIC);
	buf_add(to, size, sizeof size);
	buf_add_text(to, request);
}

static bool read_address(const json_t *object, const char *key, uint8_t address[16])
{
	const char *text = field_text(object, key);
	return text && inet_pton(AF_INET6, text, address) == 1;
}

static bool read_u16(const json_t *object, const char *key, uint16_t least, uint16_t *result)
{
	uint64_t value;
	if (!field_u64(object, key, &value) || value < least || value > UINT16_MAX)
		return false;
	*result = (uint16_t)value;
	return true;
}

/* Returns what is wrong, or NULL. */
static const char *read_grant(const json_t *reply, struct grant *grant)
{
	const json_t *client = json_object_get(reply, "clientParameters");
	if (!json_is_object(reply))
		return "the reply is not a JSON object";
	if (!read_address(reply, "serverAddress", grant->ends.phone))
		return "the reply has no valid serverAddress";
	if (!read_u16(reply, "serverRSDPort", 1, &grant->rsd_port))
		return "the reply has no valid serverRSDPort";
	if (!read_address(client, "address", grant->ends.host))
		return "the reply has no valid clientParameters.address";
	if (!read_u16(client, "mtu", SMALLEST_MTU, &grant->mtu))
		return "the reply has no valid clientParameters.mtu";
	return NULL;
}

long cdtunnel_parse(const void *bytes, size_t size, struct grant *grant, const char **problem)
{
	const char *text = bytes;
	if (size < HEADER)
		return 0;
	if (memcmp(text, MAGIC, MAGIC_SIZE) != 0) {
		*problem = "the reply does not begin with " MAGIC;
		return -1;
	}
	size_t length = (size_t)get_be(text + MAGIC_SIZE, 2);
	if (size - HEADER < length)
		return 0;
	json_t *reply = json_loadb(text + HEADER, length, 0, NULL);
	*problem = read_grant(reply, grant);
	json_decref(reply);
	return *problem ? -1 : (long)(HEADER + length);
}

enum {
	FIRST_PORT = 49152,
	IGNORED_TO_LOG = 10,
	MAX_BACKLOG = 256 << 10, /* a write waits while more than this is unacknowledged */
};

struct connection {
	struct stream stream;
	struct stack *stack;
	struct tcp *tcp;
	uint16_t port;
	struct connection *next;
};

struct stack {
	struct network network;
	struct stream *carrier;
	struct fault broken; /* once the carrier has failed */
	struct grant grant;
	struct connection *connections;
	uint16_t next_port;
	double write_seconds;
	uint64_t received, ignored, sent;
	size_t held;
	uint8_t input[2 * PACKET_MAX_BYTES];
};

/* One write for each packet: iOS 26 closes a tunnel that joins them. Nor may one be abandoned. */
static void emit(void *context, const uint8_t *packet, size_t size)
{
	struct stack *stack = context;
	struct deadline deadline = deadline_in(stack->write_seconds);
	deadline.firm = true;
	if (!stack->broken.kind &&
	    stack->carrier->write(stack->carrier, packet, size, deadline, &stack->broken))
		stack->sent++;
}

/* Returns when the next flush is due. */
static double flush(struct stack *stack)
{
	double now = monotonic_seconds(), due = INFINITY;
	for (struct connection *each = stack->connections; each; each = each->next)
		due = fmin(due, tcp_flush(each->tcp, now));
	return due;
}

static bool deliver(struct stack *stack, const uint8_t *packet, size_t size)
{
	struct segment segment;
	if (!packet_parse(&stack->grant.ends, packet, size, &segment))
		return false;
	for (struct connection *each = stack->connections; each; each = each->next)
		if (tcp_input(each->tcp, &segment))
			return true;
	return false;
}

static void discard(struct stack *stack, size_t size)
{
	stack->held -= size;
	memmove(stack->input, stack->input + size, stack->held);
}

static void deliver_all(struct stack *stack)
{
	size_t used = 0;
	long size;
	while ((size = packet_size(stack->input + used, stack->held - used)) > 0) {
		const uint8_t *packet = stack->input + used;
		stack->received++;
		if (!deliver(stack, packet, (size_t)size) && stack->ignored++ < IGNORED_TO_LOG)
			log_detail("tunnel: ignored a packet of %ld bytes, IP protocol %u", size,
			           packet[6]);
		used += (size_t)size;
	}
	if (size < 0)
		fault_set(&stack->broken, FAULT_PROTOCOL,
		          "packet %" PRIu64 " in the tunnel is not IPv6 (first byte 0x%02x); "
		          "replug the phone",
		          stack->received + 1, stack->input[used]);
	discard(stack, used);
}

static bool fill(struct stack *stack, struct deadline deadline)
{
	if (stack->broken.kind)
		return false;
	ssize_t size =
		stack->carrier->read(stack->carrier, stack->input + stack->held,
	                             sizeof stack->input - stack->held, deadline, &stack->broken);
	stack->held += size > 0 ? (size_t)size : 0;
	return size > 0;
}

/* Waits for packets or a timer. Those that are already there share one acknowledgement. */
static void pump(struct stack *stack, struct deadline deadline)
{
	deadline = deadline_by(deadline, flush(stack));
	while (fill(stack, deadline) && stack->held < PACKET_MAX_BYTES)
		deadline.time = 0;
	deliver_all(stack);
	flush(stack);
}

static bool is_alive(const struct connection *self, struct fault *fault)
{
	switch (tcp_state(self->tcp)) {
	case TCP_REFUSED:
		return fault_set(fault, FAULT_NO_TUNNEL,
		                 "the phone refused port %u of the tunnel; restart the phone",
		                 self->port);
	case TCP_SILENT:
		return fault_set(fault, FAULT_TIMEOUT,
		                 "port %u of the tunnel acknowledged nothing for %.0f s; "
		                 "replug the phone",
		                 self->port, TCP_USER_TIMEOUT);
	case TCP_ENDED:
	case TCP_RESET:
		return fault_set(fault, FAULT_DISCONNECTED,
		                 "the phone %s the connection to port %u of the tunnel",
		                 tcp_state(self->tcp) == TCP_RESET ? "reset" : "closed",
		                 self->port);
	default:
		if (self->stack->broken.kind)
			*fault = self->stack->broken;
		return !self->stack->broken.kind;
	}
}

static bool wait_until(bool (*done)(const struct tcp *), struct connection *self,
                       struct deadline deadline, struct fault *fault)
{
	while (!done(self->tcp)) {
		if (!is_alive(self, fault))
			return false;
		if (deadline_over(deadline))
			return deadline_fault(deadline, fault);
		pump(self->stack, deadline);
	}
	return true;
}

static bool is_connected(const struct tcp *tcp)
{
	return tcp_state(tcp) == TCP_OPEN;
}

static bool has_caught_up(const struct tcp *tcp)
{
	return tcp_unacknowledged(tcp) <= MAX_BACKLOG;
}

static ssize_t connection_read(struct stream *stream, void *to, size_t capacity,
                               struct deadline deadline, struct fault *fault)
{
	struct connection *self = (struct connection *)stream;
	for (bool tried = false; tcp_readable(self->tcp) == 0; tried = true) {
		if (!is_alive(self, fault))
			return -1;
		if (tried && deadline_over(deadline))
			return 0;
		pump(self->stack, deadline);
	}
	size_t size = tcp_read(self->tcp, to, capacity);
	flush(self->stack);
	return (ssize_t)size;
}

/* As with a socket, the reader learns of a break, after all that came before it. */
static bool connection_write(struct stream *stream, const void *bytes, size_t size,
                             struct deadline deadline, struct fault *fault)
{
	struct connection *self = (struct connection *)stream;
	tcp_write(self->tcp, bytes, size);
	flush(self->stack);
	return wait_until(has_caught_up, self, deadline, fault);
}

static void connection_close(struct stream *stream)
{
	struct connection *self = (struct connection *)stream;
	struct stack *stack = self->stack;
	struct connection **link = &stack->connections;
	while (*link != self)
		link = &(*link)->next;
	*link = self->next;
	stack->write_seconds = 0;
	tcp_close(self->tcp);
	stack->write_seconds = ANSWER_SECONDS;
	free(self);
}

static struct stream *stack_connect(struct network *network, uint16_t port,
                                    struct deadline deadline, struct fault *fault)
{
	struct stack *stack = (struct stack *)network;
	struct tcp_setup setup = { .ends = stack->grant.ends,
		                   .host_port = stack->next_port++,
		                   .phone_port = port,
		                   .mtu = stack->grant.mtu,
		                   .emit = emit,
		                   .context = stack };
	RAND_bytes((unsigned char *)&setup.first_seq, sizeof setup.first_seq);
	struct connection *self = xmalloc(sizeof *self);
	*self = (struct connection){ .stream = { connection_read, connection_write,
		                                 connection_close },
		                     .stack = stack,
		                     .tcp = tcp_new(&setup),
		                     .port = port,
		                     .next = stack->connections };
	stack->connections = self;
	if (wait_until(is_connected, self, deadline, fault))
		return &self->stream;
	if (fault->kind == FAULT_TIMEOUT)
		fault_set(fault, FAULT_TIMEOUT,
		          "TCP port %u did not answer in time (%" PRIu64 " packets sent, %" PRIu64
		          " received, %" PRIu64 " of those ignored); replug the phone",
		          port, stack->sent, stack->received, stack->ignored);
	connection_close(&self->stream);
	return NULL;
}

static void stack_close(struct network *network)
{
	struct stack *stack = (struct stack *)network;
	log_detail("tunnel closed: %" PRIu64 " packets sent, %" PRIu64 " received, %" PRIu64
	           " of those ignored",
	           stack->sent, stack->received, stack->ignored);
	stream_close(stack->carrier);
	free(stack);
}

static bool shake_hands(struct stack *stack, struct deadline deadline, struct fault *fault)
{
	struct buf request = { 0 };
	cdtunnel_add_request(&request);
	bool sent =
		stack->carrier->write(stack->carrier, request.data, request.size, deadline, fault);
	buf_free(&request);
	if (!sent)
		return false;

	const char *problem;
	long size;
	while ((size = cdtunnel_parse(stack->input, stack->held, &stack->grant, &problem)) == 0) {
		if (fill(stack, deadline))
			continue;
		*fault = stack->broken;
		return !fault->kind && deadline_fault(deadline, fault);
	}
	if (size < 0)
		return fault_set(fault, FAULT_PROTOCOL, "%s; replug the phone", problem);
	discard(stack, (size_t)size);
	return true;
}

struct network *stack_open(struct stream *carrier, struct deadline deadline, struct fault *fault)
{
	struct stack *stack = xcalloc(1, sizeof *stack);
	stack->network = (struct network){ .connect = stack_connect, .close = stack_close };
	stack->carrier = carrier;
	stack->next_port = FIRST_PORT;
	stack->write_seconds = ANSWER_SECONDS;
	if (!shake_hands(stack, deadline, fault)) {
		fault_within(fault, "tunnel handshake");
		stack_close(&stack->network);
		return NULL;
	}
	struct address *host = &stack->network.host, *phone = &stack->network.phone;
	inet_ntop(AF_INET6, stack->grant.ends.host, host->host, sizeof host->host);
	inet_ntop(AF_INET6, stack->grant.ends.phone, phone->host, sizeof phone->host);
	stack->network.rsd_port = stack->grant.rsd_port;
	snprintf(stack->network.name, sizeof stack->network.name,
	         "our own tunnel to [%s]:%u with MTU %u", phone->host, stack->grant.rsd_port,
	         stack->grant.mtu);
	log_detail("opened %s", stack->network.name);
	return &stack->network;
}
