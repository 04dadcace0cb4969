#include "kdt-tap/connect/link.h"

#include <string.h>

#include "kdt-tap/base/log.h"
#include "kdt-tap/link/message.h"

#define PAUSE_AFTER_MOUNT 0.5

enum {
	TRIES_AFTER_MOUNT = 5
};

static struct stream *through_lockdown(struct link *link, struct fault *fault)
{
	static const char *const names[] = { SECURE_INSTRUMENTS, PLAIN_INSTRUMENTS };
	size_t first = device_at_least(&link->device, 14, 0) ? 0 : 1;
	log_step("image");
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *name = names[(first + i) % COUNT_OF(names)];
		struct stream *stream = phone_service(link->phone, name, fault);
		if (stream)
			log_passed("%s started", name);
		if (stream && phone_on_wifi(link->phone))
			link->fields = json_pack("{so}", "wifi", phone_carrier_json(link->phone));
		if (stream || fault->kind != FAULT_NO_IMAGE)
			return stream;
	}
	return NULL;
}

/* RSD lists its services once, so after a mount it takes a new connection. */
static struct stream *through_tunnel(struct link *link, const struct route *route,
                                     struct fault *fault)
{
	rsd_connection_close(link->rsd);
	link->rsd = tunnel_open(&route->tunnel, link->phone, &link->device, fault);
	if (link->rsd == NULL)
		return NULL;
	log_step("image");
	struct stream *stream = rsd_connection_instruments(link->rsd, fault);
	if (stream == NULL)
		return NULL;
	json_t *tunnel = rsd_connection_json(link->rsd);
	if (strcmp(link->device.transport, "network") == 0)
		json_object_update_new(tunnel, phone_carrier_json(link->phone));
	link->fields = json_pack("{so}", "tunnel", tunnel);
	return stream;
}

static struct stream *open_instruments(struct link *link, const struct route *route,
                                       struct fault *fault)
{
	return link->phone && !device_at_least(&link->device, 17, 0)
	               ? through_lockdown(link, fault)
	               : through_tunnel(link, route, fault);
}

static struct stream *start_mounter(void *link, struct fault *fault)
{
	return link_service(link, MOUNTER_SERVICE, fault);
}

/* The image's services take a moment to appear. */
static struct stream *mount_and_open(struct link *link, const struct route *route,
                                     struct fault *fault)
{
	struct mounter mounter = { .start = start_mounter, .context = link };
	enum mount_result result = mount_image(&mounter, &link->device, &route->image, fault);
	link->mounted = result == MOUNT_DONE;
	if (result == MOUNT_FAILED)
		return NULL;
	for (int tries = 1;; tries++) {
		struct stream *stream = open_instruments(link, route, fault);
		if (stream || fault->kind != FAULT_NO_IMAGE)
			return stream;
		if (tries == TRIES_AFTER_MOUNT)
			break;
		if (!deadline_pause(PAUSE_AFTER_MOUNT, fault))
			return NULL;
	}
	fault_set(
		fault, FAULT_NO_IMAGE,
		"a developer disk image is mounted, but gives no Instruments service; restart the "
		"phone, and give --image the image for iOS %s",
		link->device.ios);
	return NULL;
}

/* A tunnel daemon may hold phones that usbmuxd does not show, or only one of several. */
static bool daemon_may_know(const struct route *route, enum fault_kind kind)
{
	return route->tunnel.tunneld.host[0] && !route->phone.address.host[0] &&
	       kind != FAULT_STOPPED && kind != FAULT_DEVELOPER_MODE;
}

struct stream *link_open(struct link *link, const struct route *route, struct fault *fault)
{
	*link = (struct link){ 0 };
	if (route->tunnel.rsd.host[0] == '\0') {
		link->phone = phone_open(route->tunnel.udid, &route->phone, fault);
		if (link->phone)
			link->device = link->phone->device;
		else if (daemon_may_know(route, fault->kind))
			log_detail("left to the tunnel daemon: %s", fault->message);
		else
			return NULL;
	}
	struct stream *stream = open_instruments(link, route, fault);
	if (stream == NULL && fault->kind == FAULT_NO_IMAGE)
		stream = mount_and_open(link, route, fault);
	if (stream)
		*fault = (struct fault){ 0 };
	return stream;
}

/* Over Wi-Fi the tunnel comes first, since its bytes are known to be our own. */
struct stream *link_service(struct link *link, const char *name, struct fault *fault)
{
	if (link->phone == NULL)
		return rsd_connection_service(link->rsd, name, fault);
	struct fault unlisted;
	struct stream *stream = link->rsd && phone_on_wifi(link->phone)
	                                ? rsd_connection_service(link->rsd, name, &unlisted)
	                                : NULL;
	if (stream)
		return stream;
	stream = phone_service(link->phone, name, fault);
	json_t *carrier = json_object_get(link->fields, link->rsd ? "tunnel" : "wifi");
	if (stream && json_object_get(carrier, "carrierPorts"))
		json_array_append_new(json_object_get(carrier, "carrierPorts"),
		                      json_integer(link->phone->last_end.port));
	return stream;
}

void link_explain(const struct link *link, struct fault *fault)
{
	if (link->phone && link->phone->heartbeat.slept &&
	    (fault->kind == FAULT_DISCONNECTED || fault->kind == FAULT_TIMEOUT))
		fault_set(fault, FAULT_DISCONNECTED,
		          "the phone went to sleep, which ends its Wi-Fi connections; keep it on "
		          "power, and set Auto-Lock to Never");
}

void link_close(struct link *link)
{
	rsd_connection_close(link->rsd);
	phone_close(link->phone);
	json_decref(link->fields);
	*link = (struct link){ .device = link->device };
}

#define RELAY "com.apple.mobile.diagnostics_relay"
#define LOOK_SECONDS 0.1

enum {
	LEAVE_SECONDS = 60
};

static bool ask_to_restart(struct link *link, struct fault *fault)
{
	struct stream *relay = link_service(link, RELAY, fault);
	if (relay == NULL)
		return false;
	plist_t request = message_new("Request", "Restart", NULL);
	plist_dict_set_item(request, "WaitForDisconnect", plist_new_bool(true));
	plist_t reply = message_ask(relay, request, fault);
	const char *status = message_text(reply, "Status");
	bool agreed = message_is(reply, "Status", "Success");
	struct fault ignored;
	if (agreed)
		plist_free(message_ask(relay, message_new("Request", "Goodbye", NULL), &ignored));
	else if (reply && !message_says_locked(reply, fault))
		fault_set(fault, FAULT_PROTOCOL,
		          "the phone refused (%s); unlock it, or measure without --cold",
		          status ? status : "with no status");
	plist_free(reply);
	stream_close(relay);
	return agreed;
}

static bool has_left(struct link *link)
{
	if (link->phone)
		return phone_has_left(link->phone);
	struct fault fault;
	struct stream *relay = link_service(link, RELAY, &fault);
	bool answers = relay != NULL;
	stream_close(relay);
	return !answers;
}

bool restart_phone(struct link *link, struct fault *fault)
{
	if (!ask_to_restart(link, fault))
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
