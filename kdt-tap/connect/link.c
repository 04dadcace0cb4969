#include "kdt-tap/connect/link.h"

#include <string.h>

#define RELAY "com.apple.mobile.diagnostics_relay"
#define TRIES_AFTER_MOUNT 5
#define PAUSE_AFTER_MOUNT 0.5
#define LOOK_SECONDS 0.1
#define LEAVE_SECONDS 60

/* Over Wi-Fi: our ends of the connections to the service just started, and to the heartbeat. */
static json_t *carrier_json(const struct phone *phone)
{
	json_t *heartbeat = phone->heartbeat ? json_integer(phone->heartbeat->self.port) : NULL;
	return json_pack("{so s[io*]}", "carrierAddress", address_json(&phone->last_end),
	                 "carrierPorts", phone->last_end.port, heartbeat);
}

static struct stream *through_lockdown(struct phone_link *link, struct fault *fault)
{
	static const char *const names[] = { PLAIN_INSTRUMENTS,
		                             PLAIN_INSTRUMENTS ".DVTSecureSocketProxy" };
	bool secure = device_at_least(&link->device, 14, 0);
	log_step("image");
	struct stream *stream = phone_service(link->phone, names[secure], fault);
	if (stream == NULL && fault->kind == FAULT_NO_IMAGE) {
		secure = !secure;
		stream = phone_service(link->phone, names[secure], fault);
	}
	if (stream == NULL)
		return NULL;
	log_passed("%s started", names[secure]);
	if (!link->phone->attachment.usb)
		link->fields = json_pack("{so}", "wifi", carrier_json(link->phone));
	return stream;
}

static struct stream *open_instruments(struct phone_link *link, struct fault *fault)
{
	struct tunnel *tunnel = &link->tunnel;
	if (link->phone && !device_at_least(&link->device, 17, 0))
		return through_lockdown(link, fault);
	/* RSD lists its services once, so after a mount it takes a new connection. */
	if (!tunnel_open(tunnel, link->route, link->phone, &link->device, fault))
		return NULL;
	log_step("image");
	struct stream *stream = tunnel_instruments(tunnel, fault);
	if (stream == NULL)
		return NULL;
	json_t *ends = json_pack("{so so}", "hostAddress", address_json(&tunnel->host_end),
	                         "deviceAddress", address_json(&tunnel->phone_end));
	if (link->phone && strcmp(link->device.transport, "network") == 0)
		json_object_update_new(ends, carrier_json(link->phone));
	link->fields = json_pack("{so}", "tunnel", ends);
	return stream;
}

/* The image's services take a moment to appear. */
static struct stream *open_after_mount(struct phone_link *link, struct fault *fault)
{
	for (int tries = 0; tries < TRIES_AFTER_MOUNT; tries++) {
		if (tries > 0 && !deadline_pause(PAUSE_AFTER_MOUNT, fault))
			return NULL;
		struct stream *stream = open_instruments(link, fault);
		if (stream || fault->kind != FAULT_NO_IMAGE)
			return stream;
	}
	fault_set(fault, FAULT_NO_IMAGE,
	          "a developer disk image is mounted, but gives no Instruments service; restart "
	          "the phone, and give --image the image for iOS %s",
	          link->device.ios);
	return NULL;
}

struct stream *link_open(struct phone_link *link, const struct route *route, struct fault *fault)
{
	struct phone *phone = route->rsd.host[0] ? NULL : phone_open(route, fault);
	*link = (struct phone_link){ .route = route, .phone = phone };
	if (link->phone) {
		link->device = link->phone->device;
	} else if (!route->rsd.host[0]) {
		/* A tunnel daemon may hold phones that usbmuxd does not show, or one of several. */
		if (!route->tunneld.host[0] || route->address.host[0] ||
		    fault->kind == FAULT_STOPPED || fault->kind == FAULT_DEVELOPER_MODE)
			return NULL;
		log_detail("left to the tunnel daemon: %s", fault->message);
	}
	struct stream *stream = open_instruments(link, fault);
	if (stream == NULL && fault->kind == FAULT_NO_IMAGE && mount_image(link, fault))
		stream = open_after_mount(link, fault);
	if (stream)
		*fault = (struct fault){ 0 };
	return stream;
}

struct stream *link_service(struct phone_link *link, const char *name, struct fault *fault)
{
	if (link->phone == NULL)
		return tunnel_service(&link->tunnel, name, fault);
	/* Over Wi-Fi the tunnel comes first, since its bytes are known to be our own. */
	bool tunnelled = link->tunnel.rsd.services != NULL;
	struct fault unlisted;
	struct stream *stream = NULL;
	if (tunnelled && !link->phone->attachment.usb)
		stream = tunnel_service(&link->tunnel, name, &unlisted);
	if (stream)
		return stream;
	stream = phone_service(link->phone, name, fault);
	json_t *carrier = json_object_get(link->fields, tunnelled ? "tunnel" : "wifi");
	json_t *ports = json_object_get(carrier, "carrierPorts");
	if (stream && ports)
		json_array_append_new(ports, json_integer(link->phone->last_end.port));
	return stream;
}

void link_explain(const struct phone_link *link, struct fault *fault)
{
	if (link->phone && link->phone->slept &&
	    (fault->kind == FAULT_DISCONNECTED || fault->kind == FAULT_TIMEOUT))
		fault_set(fault, FAULT_DISCONNECTED,
		          "the phone went to sleep, which ends its Wi-Fi connections; keep it on "
		          "power, and set Auto-Lock to Never");
}

void link_close(struct phone_link *link)
{
	tunnel_close(&link->tunnel);
	phone_close(link->phone);
	json_decref(link->fields);
	*link = (struct phone_link){ .device = link->device };
}

static bool ask_to_restart(struct stream *relay, struct fault *fault)
{
	plist_t request = message_new("Request", "Restart", NULL);
	plist_dict_set_item(request, "WaitForDisconnect", plist_new_bool(true));
	message_auto_t reply = message_ask(relay, request, ANSWER_SECONDS, fault);
	const char *status = message_text(reply, "Status");
	if (!message_is(reply, "Status", "Success"))
		return message_answered(reply, fault) &&
		       fault_set(fault, FAULT_PROTOCOL,
		                 "the phone refused (%s); unlock it, or measure without --cold",
		                 status ? status : "with no status");
	struct fault ignored;
	plist_free(message_ask(relay, message_new("Request", "Goodbye", NULL), ANSWER_SECONDS,
	                       &ignored));
	return true;
}

static bool has_left(struct phone_link *link)
{
	if (link->phone)
		return phone_has_left(link->phone);
	struct fault fault;
	struct stream *relay = link_service(link, RELAY, &fault);
	bool answers = relay != NULL;
	stream_close(relay);
	return !answers;
}

bool restart_phone(struct phone_link *link, struct fault *fault)
{
	struct stream *relay = link_service(link, RELAY, fault);
	bool agreed = relay && ask_to_restart(relay, fault);
	stream_close(relay);
	if (!agreed)
		return fault_within(fault, "cannot restart the phone");
	for (struct deadline deadline = deadline_in(LEAVE_SECONDS); !has_left(link);) {
		if (!deadline_pause(LOOK_SECONDS, fault))
			return false;
		if (deadline_over(deadline))
			return fault_set(
				fault, FAULT_TIMEOUT,
				"the phone agreed to restart, but is still there after %d s; "
				"restart it by hand",
				LEAVE_SECONDS);
	}
	return true;
}
