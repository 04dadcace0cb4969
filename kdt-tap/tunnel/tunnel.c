#include "kdt-tap/tunnel/tunnel.h"

#include <arpa/inet.h>
#include <openssl/rand.h>

#include "common/base/alloc.h"
#include "common/base/bytes.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/link/http.h"
#include "kdt-tap/tunnel/rsd.h"

#define PROXY "com.apple.internal.devicecompute.CoreDeviceProxy"
#define INSTRUMENTS "com.apple.instruments.dtservicehub"
#define REMEDY \
	"`sudo pymobiledevice3 remote tunneld` or `sudo ios tunnel start` (go-ios) starts one"

#define TEND_SECONDS 0.5
#define MIN_PAUSE 0.03
#define RSD_TRIES 6
#define TUNNELD_MAX_BYTES (1 << 20)

struct tunnel {
	struct stream stream;               /* Instruments, whose reads also tend RSD */
	struct stack *stack;                /* NULL if another program holds the tunnel */
	struct address target;              /* the phone's end, and RSD's port */
	struct address relay;               /* its port is 0 if there is none */
	struct address host_end, phone_end; /* as numbers, as far as a connection has shown them */
	char name[400];                     /* for messages */
	struct stream *discovery, *instruments;
	struct rsd rsd;
	double tend_at;
};

/* What is sought, and where its description goes. */
struct search {
	const char *udid; /* or NULL for any one phone */
	struct device *device;
	struct fault fault; /* of the last way that failed, which a later one may make good */
};

/* go-ios's relay reads the address and port that are meant, and then passes bytes on. */
static struct stream *connect_external(struct tunnel *tunnel, uint16_t port,
                                       struct deadline deadline, struct fault *fault)
{
	const struct address *relay = &tunnel->relay;
	uint8_t preamble[20];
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

static struct stream *connect_port(struct tunnel *tunnel, uint16_t port, struct deadline deadline,
                                   struct fault *fault)
{
	return tunnel->stack ? stack_connect(tunnel->stack, port, deadline, fault)
	                     : connect_external(tunnel, port, deadline, fault);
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
static bool shake_hands(struct tunnel *tunnel, struct search *search)
{
	struct fault *fault = &search->fault;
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
	if (!tunnel->stack && search->udid && found && !udid_same(search->udid, found))
		return fault_set(fault, FAULT_NO_DEVICE, "it leads to the phone %s, not to %s",
		                 found, search->udid);
	struct device *device = search->device;
	fill_in(device->udid, sizeof device->udid, properties, "UniqueDeviceID");
	fill_in(device->model, sizeof device->model, properties, "ProductType");
	fill_in(device->ios, sizeof device->ios, properties, "OSVersion");
	fill_in(device->build, sizeof device->build, properties, "BuildVersion");
	return true;
}

/* Returns the tunnel, or closes it. */
static struct tunnel *discover(struct tunnel *tunnel, struct search *search)
{
	struct fault *fault = &search->fault;
	if (shake_hands(tunnel, search)) {
		log_passed("%s; RSD lists %zu services", tunnel->name,
		           json_object_size(tunnel->rsd.services));
		return tunnel;
	}
	fault_set(fault, fault->kind, "RSD through %s: %s", tunnel->name, fault->message);
	tunnel_close(tunnel);
	return NULL;
}

/* `daemon` is the one that listed the endpoint, or NULL. */
static struct tunnel *by_endpoint(struct search *search, struct tunnel_endpoint endpoint,
                                  const struct address *daemon)
{
	struct fault *fault = &search->fault;
	for (int tries = 1;; tries++) {
		struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);
		tunnel->target = endpoint.rsd;
		if (daemon)
			tunnel->relay = *daemon;
		tunnel->relay.port = endpoint.relay_port;
		snprintf(tunnel->name, sizeof tunnel->name, "%s tunnel to [%s]:%u",
		         endpoint.relay_port ? "go-ios's userspace" : "the outside",
		         endpoint.rsd.host, endpoint.rsd.port);
		tunnel = discover(tunnel, search);
		if (tunnel)
			search->device->transport = daemon ? "tunneld" : "rsd";
		if (tunnel || fault->kind != FAULT_DISCONNECTED)
			return tunnel;
		if (tries == RSD_TRIES)
			break;
		log_detail("%s; trying again", fault->message);
		/* RSD resets its one client when another arrives. A random pause breaks the tie. */
		uint8_t chance = 0;
		RAND_bytes(&chance, 1);
		if (!deadline_pause(tries * MIN_PAUSE * (1 + chance / 64.0), fault))
			return NULL;
	}
	fault_add(fault, ". That happened %d times: is another program opening RSD there?",
	          RSD_TRIES);
	return NULL;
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
	char url[HTTP_MAX_URL];
	snprintf(url, sizeof url, strchr(daemon->host, ':') ? "http://[%s]:%u" : "http://%s:%u",
	         daemon->host, daemon->port);
	struct http_request request = { url, path, NULL, false, TUNNELD_MAX_BYTES, ANSWER_SECONDS };
	int status = http_exchange(&request, body, fault);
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
	struct buf text = { 0 };
	int status = get(daemon, "/", &text, fault);
	if (status > 0 && status != 200)
		status = get(daemon, "/tunnels", &text, fault);
	bool fits = text.size <= TUNNELD_MAX_BYTES;
	json_auto_t *body = json_loadb(text.data, fits ? text.size : 0, JSON_DECODE_ANY, NULL);
	buf_free(&text);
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

static struct tunnel *by_daemon(struct search *search, const struct address *daemon)
{
	struct fault *fault = &search->fault;
	struct tunnel_list tunnels;
	if (!list_tunnels(daemon, search->udid, &tunnels, fault))
		tunnels.count = 0;
	/* A daemon may still list a tunnel that has died. */
	for (size_t i = 0; i < tunnels.count && fault->kind != FAULT_STOPPED; i++) {
		struct tunnel *tunnel = by_endpoint(search, tunnels.endpoints[i], daemon);
		if (tunnel)
			return tunnel;
		log_detail("%s", fault->message);
	}
	fault_set(fault, fault->kind, "the tunnel daemon at %s port %u: %s", daemon->host,
	          daemon->port, fault->message);
	return NULL;
}

/* The fault says, on entry, why our own tunnel will not do. */
static struct tunnel *by_usual_daemons(struct search *search)
{
	static const struct address usual[] = { { "127.0.0.1", 49151 }, { "127.0.0.1", 60105 } };
	struct fault all = search->fault;
	log_detail("%s", all.message);
	fault_add(&all, "; it needs an outside tunnel: " REMEDY
	                ", and --tunneld or --rsd names one elsewhere (tried ");
	for (size_t i = 0; i < COUNT_OF(usual); i++) {
		struct tunnel *tunnel = by_daemon(search, &usual[i]);
		if (tunnel || search->fault.kind == FAULT_STOPPED)
			return tunnel;
		fault_add(&all, "%s%s", i ? "; " : "", search->fault.message);
	}
	fault_set(&search->fault, FAULT_NO_TUNNEL, "%s)", all.message);
	return NULL;
}

static struct tunnel *by_phone(struct search *search, struct phone *phone)
{
	const struct device *device = search->device;
	struct fault *fault = &search->fault;
	if (!device_at_least(device, 17, 4)) {
		fault_set(fault, FAULT_NO_TUNNEL, "iOS %s offers no tunnel through usbmuxd",
		          device->ios);
		return by_usual_daemons(search);
	}
	struct grant grant;
	struct stream *carrier = phone_service(phone, PROXY, fault);
	struct stack *stack = carrier ? stack_open(carrier, &grant, fault) : NULL;
	if (stack == NULL) {
		enum fault_kind kind = fault->kind;
		if (kind == FAULT_NO_IMAGE)
			fault_set(fault, FAULT_NO_TUNNEL,
			          "this phone (iOS %s) does not offer " PROXY, device->ios);
		/* Phones are known to refuse a tunnel over Wi-Fi, in no one way. */
		bool refused = strcmp(device->transport, "network") == 0 &&
		               (kind == FAULT_DISCONNECTED || kind == FAULT_TIMEOUT ||
		                kind == FAULT_PROTOCOL);
		return kind == FAULT_NO_IMAGE || refused ? by_usual_daemons(search) : NULL;
	}
	struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);
	tunnel->stack = stack;
	tunnel->target.port = grant.rsd_port;
	inet_ntop(AF_INET6, grant.ends.host, tunnel->host_end.host, sizeof tunnel->host_end.host);
	inet_ntop(AF_INET6, grant.ends.phone, tunnel->phone_end.host,
	          sizeof tunnel->phone_end.host);
	snprintf(tunnel->name, sizeof tunnel->name, "our own tunnel to [%s]:%u with MTU %u",
	         tunnel->phone_end.host, grant.rsd_port, grant.mtu);
	log_detail("opened %s", tunnel->name);
	return discover(tunnel, search);
}

struct tunnel *tunnel_open(const struct route *route, struct phone *phone, struct device *device,
                           struct fault *fault)
{
	struct search search = { .udid = device->udid[0] ? device->udid : route->udid,
		                 .device = device };
	struct tunnel *tunnel;
	log_step("tunnel");
	if (route->rsd.host[0]) {
		tunnel = by_endpoint(&search, (struct tunnel_endpoint){ .rsd = route->rsd }, NULL);
	} else if (route->tunneld.host[0]) {
		tunnel = by_daemon(&search, &route->tunneld);
		if (search.fault.kind == FAULT_NO_TUNNEL)
			fault_add(&search.fault, "; " REMEDY);
	} else {
		tunnel = by_phone(&search, phone);
	}
	if (!tunnel)
		*fault = search.fault;
	return tunnel;
}

void tunnel_close(struct tunnel *tunnel)
{
	if (tunnel == NULL)
		return;
	stream_close(tunnel->discovery);
	if (tunnel->stack)
		stack_close(tunnel->stack);
	rsd_free(&tunnel->rsd);
	free(tunnel);
}

json_t *tunnel_json(const struct tunnel *tunnel)
{
	return json_pack("{so so}", "hostAddress", address_json(&tunnel->host_end), "deviceAddress",
	                 address_json(&tunnel->phone_end));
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

/* Answers pings. Instruments works on without RSD, which a newcomer to the tunnel may displace. */
static void tend(struct tunnel *tunnel)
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

static ssize_t instruments_read(struct stream *stream, void *to, size_t capacity,
                                struct deadline deadline, struct fault *fault)
{
	struct tunnel *tunnel = (struct tunnel *)stream;
	tend(tunnel);
	return tunnel->instruments->read(tunnel->instruments, to, capacity, deadline, fault);
}

static bool instruments_write(struct stream *stream, const void *bytes, size_t size,
                              struct deadline deadline, struct fault *fault)
{
	struct stream *instruments = ((struct tunnel *)stream)->instruments;
	return instruments->write(instruments, bytes, size, deadline, fault);
}

static void instruments_close(struct stream *stream)
{
	stream_close(((struct tunnel *)stream)->instruments);
}

struct stream *tunnel_instruments(struct tunnel *tunnel, struct fault *fault)
{
	tunnel->instruments = connect_service(tunnel, INSTRUMENTS, fault);
	if (tunnel->instruments == NULL)
		return NULL;
	log_passed(INSTRUMENTS " is on port %u",
	           field_u16(json_object_get(tunnel->rsd.services, INSTRUMENTS), "Port"));
	tunnel->stream = (struct stream){ instruments_read, instruments_write, instruments_close };
	return &tunnel->stream;
}

static bool expect(struct stream *stream, const char *request, struct fault *fault)
{
	plist_t reply = message_receive(stream, deadline_in(ANSWER_SECONDS), fault);
	const char *error = message_text(reply, "Error");
	bool well = !error && message_is(reply, "Request", request);
	if (reply && !well && !message_says_locked(reply, fault))
		fault_set(fault, FAULT_PROTOCOL, "%s failed: %s; restart the phone", request,
		          error ? error : "another answer came");
	plist_free(reply);
	return well;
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
