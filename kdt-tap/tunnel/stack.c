/* Our own tunnel: the CDTunnel handshake, and then TCP connections as streams. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <math.h>
#include <openssl/rand.h>

#include "common/base/bytes.h"
#include "common/ndjson/field.h"
#include "kdt-tap/tunnel/rsd.h"
#include "kdt-tap/tunnel/tunnel.h"

#define MAGIC "CDTunnel"
#define REQUEST "{\"type\":\"clientHandshakeRequest\",\"mtu\":16000}"

enum {
	MAGIC_SIZE = sizeof MAGIC - 1,
	HEADER = MAGIC_SIZE + 2, /* the magic, and the size of the JSON */
	SMALLEST_MTU = 1280,
	FIRST_PORT = 49152,
	IGNORED_TO_LOG = 10,
	MAX_BACKLOG = 256 << 10, /* a write waits while more than this is unacknowledged */
};

struct connection {
	struct stream stream;
	struct stack *stack;
	struct connection *next;
	struct tcp tcp;
};

struct stack {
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

static bool read_address(const json_t *object, const char *key, uint8_t address[16])
{
	const char *text = field_text(object, key);
	return text && inet_pton(AF_INET6, text, address) == 1;
}

const char *grant_parse(const void *bytes, size_t size, struct grant *grant)
{
	json_auto_t *reply = json_loadb(bytes, size, 0, NULL);
	const json_t *client = json_object_get(reply, "clientParameters");
	grant->rsd_port = field_u16(reply, "serverRSDPort");
	grant->mtu = field_u16(client, "mtu");
	if (!json_is_object(reply))
		return "the reply is not a JSON object";
	if (!read_address(reply, "serverAddress", grant->ends.phone))
		return "the reply has no valid serverAddress";
	if (grant->rsd_port == 0)
		return "the reply has no valid serverRSDPort";
	if (!read_address(client, "address", grant->ends.host))
		return "the reply has no valid clientParameters.address";
	if (grant->mtu < SMALLEST_MTU)
		return "the reply has no valid clientParameters.mtu";
	return NULL;
}

static bool shake_hands(struct stack *stack, struct fault *fault)
{
	struct stream *carrier = stack->carrier;
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	char request[] = MAGIC "\0\0" REQUEST;
	uint8_t header[HEADER];
	put_be(request + MAGIC_SIZE, 2, strlen(REQUEST));
	if (!carrier->write(carrier, request, sizeof request - 1, deadline, fault) ||
	    !stream_read_all(carrier, header, sizeof header, deadline, fault))
		return false;
	const char *problem = "the reply does not begin with " MAGIC;
	if (memcmp(header, MAGIC, MAGIC_SIZE) == 0) {
		size_t size = (size_t)get_be(header + MAGIC_SIZE, 2);
		if (!stream_read_all(carrier, stack->input, size, deadline, fault))
			return false;
		problem = grant_parse(stack->input, size, &stack->grant);
	}
	return !problem || fault_set(fault, FAULT_PROTOCOL, "%s; replug the phone", problem);
}

struct stack *stack_open(struct stream *carrier, struct grant *grant, struct fault *fault)
{
	struct stack *stack = xcalloc(1, sizeof *stack);
	stack->carrier = carrier;
	stack->next_port = FIRST_PORT;
	stack->write_seconds = ANSWER_SECONDS;
	if (shake_hands(stack, fault)) {
		*grant = stack->grant;
		return stack;
	}
	fault_within(fault, "tunnel handshake");
	stack_close(stack);
	return NULL;
}

/* One write for each packet: iOS 26 closes a tunnel that joins them. Nor may one be abandoned. */
static void emit(void *context, const uint8_t *packet, size_t size)
{
	struct stack *stack = context;
	struct deadline deadline = deadline_firm(stack->write_seconds);
	if (!stack->broken.kind &&
	    stack->carrier->write(stack->carrier, packet, size, deadline, &stack->broken))
		stack->sent++;
}

/* Returns when the next flush is due. */
static double flush(struct stack *stack)
{
	double now = monotonic_seconds(), due = INFINITY;
	for (struct connection *each = stack->connections; each; each = each->next)
		due = fmin(due, tcp_flush(&each->tcp, now));
	return due;
}

static bool deliver(struct stack *stack, const uint8_t *packet, size_t size)
{
	struct segment segment;
	if (!packet_parse(&stack->grant.ends, packet, size, &segment))
		return false;
	for (struct connection *each = stack->connections; each; each = each->next)
		if (tcp_input(&each->tcp, &segment))
			return true;
	return false;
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
	stack->held -= used;
	memmove(stack->input, stack->input + used, stack->held);
}

/* Waits for packets or a timer. Those that are already there share one acknowledgement. */
static void pump(struct stack *stack, struct deadline deadline)
{
	deadline = deadline_by(deadline, flush(stack));
	while (!stack->broken.kind && stack->held < PACKET_MAX_BYTES) {
		ssize_t size = stack->carrier->read(stack->carrier, stack->input + stack->held,
		                                    sizeof stack->input - stack->held, deadline,
		                                    &stack->broken);
		if (size <= 0)
			break;
		stack->held += (size_t)size;
		deadline.time = 0;
	}
	deliver_all(stack);
	flush(stack);
}

static bool is_alive(const struct connection *self, struct fault *fault)
{
	uint16_t port = self->tcp.phone_port;
	switch (self->tcp.state) {
	case TCP_REFUSED:
		return fault_set(fault, FAULT_NO_TUNNEL,
		                 "the phone refused port %u of the tunnel; restart the phone",
		                 port);
	case TCP_SILENT:
		return fault_set(fault, FAULT_TIMEOUT,
		                 "port %u of the tunnel acknowledged nothing for %.0f s; "
		                 "replug the phone",
		                 port, TCP_USER_SECONDS);
	case TCP_ENDED:
	case TCP_RESET:
		return fault_set(fault, FAULT_DISCONNECTED,
		                 "the phone %s the connection to port %u of the tunnel",
		                 self->tcp.state == TCP_RESET ? "reset" : "closed", port);
	default:
		if (self->stack->broken.kind)
			*fault = self->stack->broken;
		return !self->stack->broken.kind;
	}
}

/* Waits once. False, with a fault, if the connection or the deadline is over. */
static bool advance(struct connection *self, struct deadline deadline, struct fault *fault)
{
	if (!is_alive(self, fault))
		return false;
	if (deadline_over(deadline))
		return deadline_fault(deadline, fault);
	pump(self->stack, deadline);
	return true;
}

static ssize_t connection_read(struct stream *stream, void *to, size_t capacity,
                               struct deadline deadline, struct fault *fault)
{
	struct connection *self = (struct connection *)stream;
	for (bool tried = false; tcp_readable(&self->tcp) == 0; tried = true) {
		if (!is_alive(self, fault))
			return -1;
		if (tried && deadline_over(deadline))
			return 0;
		pump(self->stack, deadline);
	}
	size_t size = tcp_read(&self->tcp, to, capacity);
	flush(self->stack);
	return (ssize_t)size;
}

/* As with a socket, the reader learns of a break, after all that came before it. */
static bool connection_write(struct stream *stream, const void *bytes, size_t size,
                             struct deadline deadline, struct fault *fault)
{
	struct connection *self = (struct connection *)stream;
	buf_add(&self->tcp.unacked, bytes, size);
	flush(self->stack);
	while (self->tcp.unacked.size > MAX_BACKLOG)
		if (!advance(self, deadline, fault))
			return false;
	return true;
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
	tcp_close(&self->tcp);
	stack->write_seconds = ANSWER_SECONDS;
	free(self);
}

struct stream *stack_connect(struct stack *stack, uint16_t port, struct deadline deadline,
                             struct fault *fault)
{
	struct connection *self = xmalloc(sizeof *self);
	*self = (struct connection){
		.stream = { connection_read, connection_write, connection_close },
		.stack = stack,
		.next = stack->connections,
		.tcp = { stack->grant.ends, stack->next_port++, port, stack->grant.mtu, emit,
		         .context = stack },
	};
	stack->connections = self;
	uint32_t first_seq = 0;
	RAND_bytes((unsigned char *)&first_seq, sizeof first_seq);
	tcp_open(&self->tcp, first_seq);
	while (self->tcp.state != TCP_OPEN && advance(self, deadline, fault))
		continue;
	if (self->tcp.state == TCP_OPEN)
		return &self->stream;
	if (fault->kind == FAULT_TIMEOUT)
		fault_set(fault, FAULT_TIMEOUT,
		          "TCP port %u did not answer in time (%" PRIu64 " packets sent, %" PRIu64
		          " received, %" PRIu64 " of those ignored); replug the phone",
		          port, stack->sent, stack->received, stack->ignored);
	connection_close(&self->stream);
	return NULL;
}

void stack_close(struct stack *stack)
{
	log_detail("tunnel closed: %" PRIu64 " packets sent, %" PRIu64 " received, %" PRIu64
	           " of those ignored",
	           stack->sent, stack->received, stack->ignored);
	stream_close(stack->carrier);
	free(stack);
}
