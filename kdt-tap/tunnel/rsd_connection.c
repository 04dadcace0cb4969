#include "kdt-tap/tunnel/rsd_connection.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "kdt-tap/base/host.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/lockdown.h"
#include "kdt-tap/tunnel/rsd.h"

#define SERVICE "com.apple.instruments.dtservicehub"
#define TEND_SECONDS 0.5

struct rsd_connection {
	struct stream stream; /* Instruments, whose reads also tend RSD */
	struct network *network;
	struct stream *discovery, *instruments;
	struct rsd rsd;
	double tend_at;
};

static bool send_output(struct rsd_connection *connection, struct deadline deadline,
                        struct fault *fault)
{
	struct buf *output = &connection->rsd.output;
	bool sent = output->size == 0 ||
	            connection->discovery->write(connection->discovery, output->data, output->size,
	                                         deadline, fault);
	buf_consume(output, output->size);
	return sent;
}

/* Takes what RSD has sent by the deadline, if anything, and answers it. */
static bool converse(struct rsd_connection *connection, struct deadline deadline,
                     struct fault *fault)
{
	uint8_t bytes[16 << 10];
	ssize_t size = connection->discovery->read(connection->discovery, bytes, sizeof bytes,
	                                           deadline, fault);
	if (size <= 0)
		return size == 0;
	log_detail("RSD: received %zd bytes", size);
	if (!rsd_feed(&connection->rsd, bytes, (size_t)size))
		return fault_set(fault, FAULT_PROTOCOL, "%s", connection->rsd.problem);
	return send_output(connection, deadline, fault);
}

/* Answers pings. Instruments works on without RSD, which a newcomer to the tunnel may displace. */
static void tend(struct rsd_connection *connection)
{
	if (!connection->discovery || monotonic_seconds() < connection->tend_at)
		return;
	connection->tend_at = monotonic_seconds() + TEND_SECONDS;
	struct fault fault = { 0 };
	if (converse(connection, deadline_in(0), &fault))
		return;
	log_detail("RSD is gone: %s", fault.message);
	stream_close(connection->discovery);
	connection->discovery = NULL;
}

static ssize_t instruments_read(struct stream *stream, void *to, size_t capacity,
                                struct deadline deadline, struct fault *fault)
{
	struct rsd_connection *connection = (struct rsd_connection *)stream;
	tend(connection);
	return connection->instruments->read(connection->instruments, to, capacity, deadline,
	                                     fault);
}

static bool instruments_write(struct stream *stream, const void *bytes, size_t size,
                              struct deadline deadline, struct fault *fault)
{
	struct stream *instruments = ((struct rsd_connection *)stream)->instruments;
	return instruments->write(instruments, bytes, size, deadline, fault);
}

static void instruments_close(struct stream *stream)
{
	stream_close(((struct rsd_connection *)stream)->instruments);
}

void rsd_connection_close(struct rsd_connection *connection)
{
	if (connection == NULL)
		return;
	stream_close(connection->discovery);
	connection->network->close(connection->network);
	rsd_free(&connection->rsd);
	free(connection);
}

static bool shake_hands(struct rsd_connection *connection, struct fault *fault)
{
	struct network *network = connection->network;
	struct deadline deadline = deadline_in(ANSWER_SECONDS);
	connection->discovery = network->connect(network, network->rsd_port, deadline, fault);
	if (!connection->discovery)
		return false;
	log_detail("RSD: connected through %s", network->name);

	uint8_t uuid[UUID_BYTES];
	uuid_fill(uuid);
	rsd_begin(&connection->rsd, network->shared ? NULL : uuid);
	if (!send_output(connection, deadline, fault))
		return false;
	while (!connection->rsd.handshake) {
		if (deadline_over(deadline))
			return deadline_fault(deadline, fault);
		if (!converse(connection, deadline, fault))
			return false;
	}
	return true;
}

static void fill_in(char *to, size_t capacity, const json_t *properties, const char *key)
{
	const char *text = field_text(properties, key);
	if (!to[0] && text && json_string_length(json_object_get(properties, key)) < capacity)
		snprintf(to, capacity, "%s", text);
}

static bool identify(const struct rsd_connection *connection, const char *udid,
                     struct device *device, struct fault *fault)
{
	const json_t *properties = json_object_get(connection->rsd.handshake, "Properties");
	const char *found = field_text(properties, "UniqueDeviceID");
	if (udid && found && !udid_same(udid, found))
		return fault_set(fault, FAULT_NO_DEVICE, "it leads to the phone %s, not to %s",
		                 found, udid);
	fill_in(device->udid, sizeof device->udid, properties, "UniqueDeviceID");
	fill_in(device->model, sizeof device->model, properties, "ProductType");
	fill_in(device->ios, sizeof device->ios, properties, "OSVersion");
	fill_in(device->build, sizeof device->build, properties, "BuildVersion");
	return true;
}

struct rsd_connection *rsd_connection_discover(struct network *network, const char *udid,
                                               struct device *device, struct fault *fault)
{
	struct rsd_connection *connection = xmalloc(sizeof *connection);
	*connection = (struct rsd_connection){ .stream = { instruments_read, instruments_write,
		                                           instruments_close },
		                               .network = network };
	if (!shake_hands(connection, fault) || !identify(connection, udid, device, fault)) {
		fault_set(fault, fault->kind, "RSD through %s: %s", network->name, fault->message);
		rsd_connection_close(connection);
		return NULL;
	}
	log_passed("%s; RSD lists %zu services", network->name,
	           json_object_size(json_object_get(connection->rsd.handshake, "Services")));
	return connection;
}

static struct stream *connect_to(struct rsd_connection *connection, const char *name,
                                 struct fault *fault)
{
	struct network *network = connection->network;
	struct stream *stream = NULL;
	uint16_t port = rsd_port(&connection->rsd, name);
	if (port)
		stream = network->connect(network, port, deadline_in(ANSWER_SECONDS), fault);
	else if (json_object_get(json_object_get(connection->rsd.handshake, "Services"), name))
		fault_set(fault, FAULT_PROTOCOL, "RSD gives no valid port for it");
	else
		fault_set(fault, FAULT_NO_IMAGE, "RSD does not list it");
	if (stream == NULL)
		fault_within(fault, name);
	return stream;
}

struct stream *rsd_connection_instruments(struct rsd_connection *connection, struct fault *fault)
{
	connection->instruments = connect_to(connection, SERVICE, fault);
	if (connection->instruments == NULL)
		return NULL;
	log_passed(SERVICE " is on port %u", rsd_port(&connection->rsd, SERVICE));
	return &connection->stream;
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

struct stream *rsd_connection_service(struct rsd_connection *connection, const char *name,
                                      struct fault *fault)
{
	char shim[256];
	snprintf(shim, sizeof shim, "%s.shim.remote", name);
	log_detail("starting %s", shim);
	struct stream *stream = connect_to(connection, shim, fault);
	if (stream == NULL)
		return NULL;
	if (message_send(stream,
	                 message_new("Label", LOCKDOWN_LABEL, "ProtocolVersion", "2", "Request",
	                             "RSDCheckin", NULL),
	                 deadline_in(ANSWER_SECONDS), fault) &&
	    expect(stream, "RSDCheckin", fault) && expect(stream, "StartService", fault))
		return stream;
	stream_close(stream);
	return NULL;
}

json_t *rsd_connection_json(const struct rsd_connection *connection)
{
	return json_pack("{so so}", "hostAddress", address_json(&connection->network->host),
	                 "deviceAddress", address_json(&connection->network->phone));
}
