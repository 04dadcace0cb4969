#include "kdt-tap/tunnel/tunnel.h"

#include <arpa/inet.h>
#include <openssl/rand.h>

#include "common/base/bytes.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/link/http.h"

#define PROXY "com.apple.internal.devicecompute.CoreDeviceProxy"
#define INSTRUMENTS "com.apple.instruments.dtservicehub"
#define REMEDY \
	"`sudo pymobiledevice3 remote tunneld` or `sudo ios tunnel start` (go-ios) starts one"

#define TEND_SECONDS 0.5
#define MIN_PAUSE 0.03
#define RSD_TRIES 6
#define TUNNELD_MAX_BYTES (1 << 20)

static struct stream *connect_port(struct tunnel *tunnel, uint16_t port, struct deadline deadline,
                                   struct fault *fault)
{
	if (tunnel->stack)
		return stack_connect(tunnel->stack, port, deadline, fault);
	const struct address *relay = &tunnel->relay;
	uint8_t preamble[20]; /* tells go-ios's relay the address and port that are meant */
	if (relay->port && inet_pton(AF_INET6, tunnel->target.host, preamble) != 1) {
		fault_set(fault, FAULT_PROTOCOL, "the tunnel's address is not IPv6");
		return NULL;
	}
	struct socket *socket = relay->port
	                                ? socket_dial(relay->host, relay->port, deadline, fault)
	                                : socket_dial(tunnel->target.host, port, deadline, fault);
	if (socket == NULL) {
		if (fault->kind == FAULT_DISCONNECTED)
			fault_set(fault, FAULT_NO_TUNNEL,
			          "%s; is that tunnel still up? Each new one has another address",
			          fault->message);
		return NULL;
	}
	struct stream *stream = &socket->stream;
	if (relay->port == 0) {
		tunnel->host_end = socket->self;
		tunnel->phone_end = socket->peer;
		return stream;
	}
	inet_ntop(AF_INET6, preamble, tunnel->phone_end.host, sizeof tunnel->phone_end.host);
	put_le(preamble + 16, 4, port);
	if (stream->write(stream, preamble, sizeof preamble, deadline, fault))
		return stream;
	stream_close(stream);
	return NULL;
}

static bool send_output(struct tunnel *tunnel, struct deadline deadline, struct fault *fault)
{
	struct buf *output = &tunnel->rsd.output;
	size_t size = output->size;
	output->size = 0;
	return size == 0 ||
	       tunnel->discovery->write(tunnel->discovery, output->data, size, deadline, fault);
}

/* Takes what RSD has sent by the deadline, if anything, and answers it. */
static bool converse(struct tunnel *tunnel, struct deadline deadline, struct fault *fault)
{
	uint8_t bytes[16 << 10];
	ssize_t size =
		tunnel->discovery->read(tunnel->discovery, bytes, sizeof bytes, deadline, fault);
	if (size <= 0)
		return size == 0;
	log_detail("RSD: received %zd bytes", size);
	if (rsd_feed(&tunnel->rsd, bytes, (size_t)size))
		return send_output(tunnel, deadline, fault);
	*fault = tunnel->rsd.fault;
	return false;
}

static void fill_in(char *to, size_t capacity, const json_t *properties, const char *key)
{
	const char *text = field_text(properties, key);
	if (!to[0] && text && json_string_length(json_object_get(properties, key)) < capacity)
		snprintf(to, capacity, "%s", text);
}

/* Learns the phone's services, and fills in what the device lacks. */
static bool shake_hands(struct tunnel *tunnel, struct fault *fault)
{
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	tunnel->discovery = connect_port(tunnel, tunnel->target.port, deadline, fault);
	if (!tunnel->discovery)
		return false;
	log_detail("RSD: connected through %s", tunnel->name);

	uint8_t uuid[UUID_BYTES];
	uuid_fill(uuid);
	rsd_begin(&tunnel->rsd, tunnel->stack ? uuid : NULL);
	if (!send_output(tunnel, deadline, fault))
		return false;
	while (!tunnel->rsd.handshake) {
		if (deadline_over(deadline))
			return deadline_fault(deadline, fault);
		if (!converse(tunnel, deadline, fault))
			return false;
	}

	const json_t *properties = json_object_get(tunnel->rsd.handshake, "Properties");
	const char *found = field_text(properties, "UniqueDeviceID");
	if (!tunnel->stack && tunnel->udid && found && !udid_same(tunnel->udid, found))
		return fault_set(fault, FAULT_NO_DEVICE, "it leads to the phone %s, not to %s",
		                 found, tunnel->udid);
	struct device *device = tunnel->device;
	fill_in(device->udid, sizeof device->udid, properties, "UniqueDeviceID");
	fill_in(device->model, sizeof device->model, properties, "ProductType");
	fill_in(device->ios, sizeof device->ios, properties, "OSVersion");
	fill_in(device->build, sizeof device->build, properties, "BuildVersion");
	return true;
}

/* A failure closes the tunnel. */
static bool discover(struct tunnel *tunnel, struct fault *fault)
{
	if (shake_hands(tunnel, fault)) {
		log_passed("%s; RSD lists %zu services", tunnel->name,
		           json_object_size(tunnel->rsd.services));
		return true;
	}
	fault_set(fault, fault->kind, "RSD through %s: %s", tunnel->name, fault->message);
	tunnel_close(tunnel);
	return false;
}

/* A relay is at the host of the daemon that listed the endpoint. */
static bool by_endpoint(struct tunnel *tunnel, struct tunnel_endpoint endpoint,
                        struct address daemon, struct fault *fault)
{
	for (int tries = 1;; tries++) {
		tunnel->target = endpoint.rsd;
		tunnel->relay = daemon;
		tunnel->relay.port = endpoint.relay_port;
		snprintf(tunnel->name, sizeof tunnel->name, "%s tunnel to [%s]:%u",
		         endpoint.relay_port ? "go-ios's userspace" : "the outside",
		         endpoint.rsd.host, endpoint.rsd.port);
		if (discover(tunnel, fault))
			break;
		if (fault->kind != FAULT_DISCONNECTED)
			return false;
		if (tries == RSD_TRIES)
			return fault_add(
				fault,
				". That happened %d times: is another program opening RSD there?",
				tries);
		log_detail("%s; trying again", fault->message);
		/* RSD resets its one client when another arrives. A random pause breaks the tie. */
		uint8_t chance = 0;
		RAND_bytes(&chance, 1);
		if (!deadline_pause(tries * MIN_PAUSE * (1 + chance / 64.0), fault))
			return false;
	}
	tunnel->device->transport = daemon.port ? "tunneld" : "rsd";
	return true;
}

static void add_endpoint(struct tunnel_list *tunnels, const char *wanted, const char *udid,
                         const char *host, uint16_t port, uint16_t relay_port)
{
	struct tunnel_endpoint endpoint = { { .port = port }, relay_port };
	if (!udid || !host || !port || strlen(host) >= sizeof endpoint.rsd.host ||
	    strlen(udid) >= sizeof tunnels->udid || (wanted && !udid_same(wanted, udid)))
		return;
	if (tunnels->count > 0 && !udid_same(tunnels->udid, udid)) {
		tunnels->several = true;
	} else if (tunnels->count < COUNT_OF(tunnels->endpoints)) {
		snprintf(tunnels->udid, sizeof tunnels->udid, "%s", udid);
		snprintf(endpoint.rsd.host, sizeof endpoint.rsd.host, "%s", host);
		tunnels->endpoints[tunnels->count++] = endpoint;
	}
}

/* tunneld's list is an object of arrays, and go-ios's an array. */
void tunneld_select(struct tunnel_list *tunnels, json_t *body, const char *udid)
{
	const char *key;
	json_t *entries, *entry;
	size_t i;
	*tunnels = (struct tunnel_list){ 0 };
	json_object_foreach(body, key, entries)
		json_array_foreach(entries, i, entry)
			add_endpoint(tunnels, udid, key, field_text(entry, "tunnel-address"),
			             field_u16(entry, "tunnel-port"), 0);
	json_array_foreach(body, i, entry)
		add_endpoint(tunnels, udid, field_text(entry, "udid"), field_text(entry, "address"),
		             field_u16(entry, "rsdPort"),
		             field_true(entry, "userspaceTun")
		                     ? field_u16(entry, "userspaceTunPort")
		                     : 0);
}

/* Returns as http_exchange does. */
static int get(const struct address *daemon, const char *path, struct buf *body,
               struct fault *fault)
{
	struct http_call call = { path, TUNNELD_MAX_BYTES, ANSWER_SECONDS, .by_proxy = false };
	snprintf(call.url, sizeof call.url,
	         strchr(daemon->host, ':') ? "http://[%s]:%u" : "http://%s:%u", daemon->host,
	         daemon->port);
	int status = http_exchange(&call, body, fault);
	log_detail("GET %s at %s port %u: %d", path, daemon->host, daemon->port, status);
	if (status < 0 && fault->kind == FAULT_DISCONNECTED)
		fault->kind = FAULT_NO_TUNNEL;
	else if (status < 0 && fault->kind == FAULT_PROTOCOL)
		fault_within(fault, "the answer is not HTTP");
	return status;
}

/* False unless the daemon has tunnels to just one phone that fits. */
static bool list_tunnels(const struct address *daemon, const char *udid,
                         struct tunnel_list *tunnels, struct fault *fault)
{
	/* tunneld's path, then go-ios's. Try no others: on both, a GET can stop the daemon. */
	AUTO_FREE struct buf text = { 0 };
	int status = get(daemon, "/", &text, fault);
	if (status > 0 && status != 200)
		status = get(daemon, "/tunnels", &text, fault);
	bool fits = text.size <= TUNNELD_MAX_BYTES;
	json_auto_t *body = json_loadb(text.data, fits ? text.size : 0, JSON_DECODE_ANY, NULL);
	if (status < 0)
		return false;
	if (status != 200)
		return fault_set(fault, FAULT_PROTOCOL, "HTTP status %d for its list of tunnels",
		                 status);
	if (body == NULL)
		return fault_set(fault, FAULT_PROTOCOL, "the answer is %s",
		                 fits ? "not JSON" : "over 1 MiB");
	tunneld_select(tunnels, body, udid);
	if (tunnels->several)
		return fault_set(
			fault, FAULT_SEVERAL_DEVICES,
			"it has tunnels to %s and to other phones; choose one with -u UDID",
			tunnels->udid);
	return tunnels->count > 0 ||
	       fault_set(fault, FAULT_NO_TUNNEL, "it has no tunnel to %s", udid ? udid : "a phone");
}

static bool by_daemon(struct tunnel *tunnel, const struct address *daemon, struct fault *fault)
{
	struct tunnel_list tunnels = { 0 };
	size_t count = list_tunnels(daemon, tunnel->udid, &tunnels, fault) ? tunnels.count : 0;
	/* A daemon may still list a tunnel that has died. */
	for (size_t i = 0; i < count && fault->kind != FAULT_STOPPED; i++) {
		if (by_endpoint(tunnel, tunnels.endpoints[i], *daemon, fault))
			return true;
		log_detail("%s", fault->message);
	}
	return fault_set(fault, fault->kind, "the tunnel daemon at %s port %u: %s", daemon->host,
	                 daemon->port, fault->message);
}

/* The fault says, on entry, why our own tunnel will not do. */
static bool by_usual_daemons(struct tunnel *tunnel, struct fault *fault)
{
	static const struct address usual[] = { { "127.0.0.1", 49151 }, { "127.0.0.1", 60105 } };
	struct fault all = *fault;
	log_detail("%s", all.message);
	fault_add(&all, "; it needs an outside tunnel: " REMEDY
	                ", and --tunneld or --rsd names one elsewhere (tried ");
	for (size_t i = 0; i < COUNT_OF(usual); i++) {
		bool open = by_daemon(tunnel, &usual[i], fault);
		if (open || fault->kind == FAULT_STOPPED)
			return open;
		fault_add(&all, "%s%s", i ? "; " : "", fault->message);
	}
	return fault_set(fault, FAULT_NO_TUNNEL, "%s)", all.message);
}

static bool by_phone(struct tunnel *tunnel, struct phone *phone, struct fault *fault)
{
	const struct device *device = tunnel->device;
	if (!device_at_least(device, 17, 4)) {
		fault_set(fault, FAULT_NO_TUNNEL, "iOS %s offers no tunnel through usbmuxd",
		          device->ios);
		return by_usual_daemons(tunnel, fault);
	}
	struct grant grant;
	struct stream *carrier = phone_service(phone, PROXY, fault);
	tunnel->stack = carrier ? stack_open(carrier, &grant, fault) : NULL;
	if (tunnel->stack == NULL) {
		enum fault_kind kind = fault->kind;
		if (kind == FAULT_NO_IMAGE)
			fault_set(fault, FAULT_NO_TUNNEL,
			          "this phone (iOS %s) does not offer " PROXY, device->ios);
		/* Phones are known to refuse a tunnel over Wi-Fi, in no one way. */
		bool refused = strcmp(device->transport, "network") == 0 &&
		               (kind == FAULT_DISCONNECTED || kind == FAULT_TIMEOUT ||
		                kind == FAULT_PROTOCOL);
		return (kind == FAULT_NO_IMAGE || refused) && by_usual_daemons(tunnel, fault);
	}
	tunnel->target.port = grant.rsd_port;
	inet_ntop(AF_INET6, grant.ends.host, tunnel->host_end.host, INET6_ADDRSTRLEN);
	inet_ntop(AF_INET6, grant.ends.phone, tunnel->phone_end.host, INET6_ADDRSTRLEN);
	snprintf(tunnel->name, sizeof tunnel->name, "our own tunnel to [%s]:%u with MTU %u",
	         tunnel->phone_end.host, grant.rsd_port, grant.mtu);
	log_detail("opened %s", tunnel->name);
	return discover(tunnel, fault);
}

bool tunnel_open(struct tunnel *tunnel, const struct route *route, struct phone *phone,
                 struct device *device, struct fault *fault)
{
	tunnel_close(tunnel);
	tunnel->udid = device->udid[0] ? device->udid : route->udid;
	tunnel->device = device;
	log_step("tunnel");
	if (route->rsd.host[0])
		return by_endpoint(tunnel, (struct tunnel_endpoint){ .rsd = route->rsd },
		                   (struct address){ 0 }, fault);
	if (route->tunneld.host[0])
		return by_daemon(tunnel, &route->tunneld, fault) ||
		       (fault->kind == FAULT_NO_TUNNEL && fault_add(fault, "; " REMEDY));
	return by_phone(tunnel, phone, fault);
}

void tunnel_close(struct tunnel *tunnel)
{
	stream_close(tunnel->discovery);
	if (tunnel->stack)
		stack_close(tunnel->stack);
	rsd_free(&tunnel->rsd);
	*tunnel = (struct tunnel){ .udid = tunnel->udid, .device = tunnel->device };
}

static struct stream *connect_service(struct tunnel *tunnel, const char *name, struct fault *fault)
{
	struct stream *stream = NULL;
	const json_t *entry = json_object_get(tunnel->rsd.services, name);
	uint16_t port = field_u16(entry, "Port");
	if (port)
		stream = connect_port(tunnel, port, deadline_in(ANSWER_SECONDS), fault);
	else if (entry)
		fault_set(fault, FAULT_PROTOCOL, "RSD gives no valid port for it");
	else
		fault_set(fault, FAULT_NO_IMAGE, "RSD does not list it");
	if (stream == NULL)
		fault_within(fault, name);
	return stream;
}

/* Instruments works on without RSD, which a newcomer to the tunnel may displace. */
void tunnel_tend(struct tunnel *tunnel)
{
	if (!tunnel->discovery || monotonic_seconds() < tunnel->tend_at)
		return;
	tunnel->tend_at = monotonic_seconds() + TEND_SECONDS;
	struct fault fault;
	if (converse(tunnel, deadline_in(0), &fault))
		return;
	log_detail("RSD is gone: %s", fault.message);
	stream_close(tunnel->discovery);
	tunnel->discovery = NULL;
}

struct stream *tunnel_instruments(struct tunnel *tunnel, struct fault *fault)
{
	struct stream *stream = connect_service(tunnel, INSTRUMENTS, fault);
	if (stream)
		log_passed(INSTRUMENTS " is on port %u",
		           field_u16(json_object_get(tunnel->rsd.services, INSTRUMENTS), "Port"));
	return stream;
}

static bool expect(struct stream *stream, const char *request, struct fault *fault)
{
	message_auto_t reply = message_receive(stream, deadline_in(ANSWER_SECONDS), fault);
	const char *error = message_text(reply, "Error");
	if (!error && message_is(reply, "Request", request))
		return true;
	return message_answered(reply, fault) &&
	       fault_set(fault, FAULT_PROTOCOL, "%s failed: %s; restart the phone", request,
	                 error ? error : "another answer came");
}

struct stream *tunnel_service(struct tunnel *tunnel, const char *name, struct fault *fault)
{
	char shim[256];
	snprintf(shim, sizeof shim, "%s.shim.remote", name);
	log_detail("starting %s", shim);
	struct stream *stream = connect_service(tunnel, shim, fault);
	if (stream == NULL)
		return NULL;
	plist_t request = message_new("Label", LOCKDOWN_LABEL, "ProtocolVersion", "2", "Request",
	                              "RSDCheckin", NULL);
	if (message_send(stream, request, deadline_in(ANSWER_SECONDS), fault) &&
	    expect(stream, "RSDCheckin", fault) && expect(stream, "StartService", fault))
		return stream;
	stream_close(stream);
	return NULL;
}
