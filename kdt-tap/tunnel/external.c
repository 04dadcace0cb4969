#include "kdt-tap/tunnel/external.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"
#include "common/base/bytes.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/device.h"
#include "kdt-tap/link/http.h"

static uint16_t read_port(const json_t *entry, const char *key)
{
	uint64_t port;
	return field_u64(entry, key, &port) && port <= UINT16_MAX ? (uint16_t)port : 0;
}

static void add_endpoint(struct tunnel_list *tunnels, const char *wanted, const char *udid,
                         const char *host, struct tunnel_endpoint endpoint)
{
	if (!udid || !host || !endpoint.rsd.port || strlen(host) >= sizeof endpoint.rsd.host ||
	    strlen(udid) >= sizeof tunnels->udid || (wanted && !udid_same(wanted, udid)))
		return;
	if (tunnels->count > 0 && !udid_same(tunnels->udid, udid)) {
		tunnels->several = true;
	} else if (tunnels->count < TUNNELD_MAX_ENDPOINTS) {
		snprintf(tunnels->udid, sizeof tunnels->udid, "%s", udid);
		snprintf(endpoint.rsd.host, sizeof endpoint.rsd.host, "%s", host);
		tunnels->endpoints[tunnels->count++] = endpoint;
	}
}

void tunneld_select(struct tunnel_list *tunnels, json_t *body, const char *udid)
{
	const char *key;
	json_t *entries, *entry;
	size_t i;
	*tunnels = (struct tunnel_list){ 0 };
	json_object_foreach(body, key, entries) {
		json_array_foreach(entries, i, entry)
			add_endpoint(tunnels, udid, key, field_text(entry, "tunnel-address"),
			             (struct tunnel_endpoint){
					     .rsd.port = read_port(entry, "tunnel-port") });
	}
	json_array_foreach(body, i, entry) {
		struct tunnel_endpoint endpoint = { .rsd.port = read_port(entry, "rsdPort") };
		if (field_true(entry, "userspaceTun"))
			endpoint.relay_port = read_port(entry, "userspaceTunPort");
		add_endpoint(tunnels, udid, field_text(entry, "udid"), field_text(entry, "address"),
		             endpoint);
	}
}

struct external {
	struct network network;
	struct address phone;
	struct address relay; /* its port is 0 if there is none */
};

/* The connection's two ends go to `tunnel`, unless that is NULL. */
static struct stream *dial(const struct address *address, struct network *tunnel,
                           struct deadline deadline, struct fault *fault)
{
	int fd = socket_dial(address, deadline, fault);
	if (fd < 0) {
		fault->kind = fault->kind == FAULT_DISCONNECTED ? FAULT_NO_TUNNEL : fault->kind;
		return NULL;
	}
	if (tunnel) {
		tunnel->host = socket_self(fd);
		tunnel->phone = socket_peer(fd);
	}
	return socket_stream(fd);
}

/* Returns the HTTP status, with *body for 200; or -1 with a fault. */
static int get(const struct address *daemon, const char *path, json_t **body, struct fault *fault)
{
	char url[HTTP_MAX_URL];
	struct buf text = { 0 };
	snprintf(url, sizeof url, strchr(daemon->host, ':') ? "http://[%s]:%u" : "http://%s:%u",
	         daemon->host, daemon->port);
	int status = http_exchange(
		&(struct http_request){ url, path, NULL, false, TUNNELD_MAX_BYTES, ANSWER_SECONDS },
		&text, fault);
	log_detail("GET %s at %s port %u: %d", path, daemon->host, daemon->port, status);
	if (status < 0 && fault->kind == FAULT_DISCONNECTED)
		fault->kind = FAULT_NO_TUNNEL;
	else if (status < 0 && fault->kind == FAULT_PROTOCOL)
		fault_within(fault, "the answer is not HTTP");
	bool fits = text.size <= TUNNELD_MAX_BYTES;
	if (status == 200 &&
	    (!fits || !(*body = json_loadb(text.data, text.size, JSON_DECODE_ANY, NULL)))) {
		fault_set(fault, FAULT_PROTOCOL,
		          fits ? "the answer is not JSON" : "the answer is over 1 MiB");
		status = -1;
	}
	buf_free(&text);
	return status;
}

bool external_list(const struct address *daemon, const char *udid, struct tunnel_list *tunnels,
                   struct fault *fault)
{
	/* tunneld's path, then go-ios's. Try no others: on both, a GET can stop the daemon. */
	json_t *body = NULL;
	int status = get(daemon, "/", &body, fault);
	if (status > 0 && status != 200)
		status = get(daemon, "/tunnels", &body, fault);
	if (status < 0)
		return false;
	if (status != 200)
		return fault_set(fault, FAULT_PROTOCOL, "HTTP status %d for its list of tunnels",
		                 status);
	tunneld_select(tunnels, body, udid);
	json_decref(body);
	if (tunnels->several)
		return fault_set(
			fault, FAULT_SEVERAL_DEVICES,
			"it has tunnels to %s and to other phones; choose one with -u UDID",
			tunnels->udid);
	return tunnels->count > 0 ||
	       fault_set(fault, FAULT_NO_TUNNEL, "it has no tunnel to %s", udid ? udid : "a phone");
}

static struct stream *connect_by_relay(struct external *self, uint16_t port,
                                       struct deadline deadline, struct fault *fault)
{
	uint8_t preamble[20];
	if (inet_pton(AF_INET6, self->phone.host, preamble) != 1) {
		fault_set(fault, FAULT_PROTOCOL, "the tunnel's address is not IPv6");
		return NULL;
	}
	inet_ntop(AF_INET6, preamble, self->network.phone.host, sizeof self->network.phone.host);
	put_le(preamble + 16, 4, port);
	struct stream *stream = dial(&self->relay, NULL, deadline, fault);
	if (stream && stream->write(stream, preamble, sizeof preamble, deadline, fault))
		return stream;
	stream_close(stream);
	return NULL;
}

static struct stream *external_connect(struct network *network, uint16_t port,
                                       struct deadline deadline, struct fault *fault)
{
	struct external *self = (struct external *)network;
	struct address address = self->phone;
	address.port = port;
	struct stream *stream = self->relay.port ? connect_by_relay(self, port, deadline, fault)
	                                         : dial(&address, network, deadline, fault);
	if (!stream && fault->kind == FAULT_NO_TUNNEL)
		fault_set(fault, FAULT_NO_TUNNEL,
		          "%s; is that tunnel still up? Each new one has another address",
		          fault->message);
	return stream;
}

static void external_close(struct network *network)
{
	free(network);
}

struct network *external_network(const struct tunnel_endpoint *endpoint,
                                 const struct address *daemon)
{
	struct external *self = xmalloc(sizeof *self);
	*self = (struct external){ .network = { .connect = external_connect,
		                                .close = external_close,
		                                .rsd_port = endpoint->rsd.port,
		                                .shared = true },
		                   .phone = endpoint->rsd };
	if (daemon) {
		self->relay = *daemon;
		self->relay.port = endpoint->relay_port;
	}
	snprintf(self->network.name, sizeof self->network.name, "%s tunnel to [%s]:%u",
	         self->relay.port ? "go-ios's userspace" : "the outside", endpoint->rsd.host,
	         endpoint->rsd.port);
	return &self->network;
}
