#include "kdt-tap/link/phone.h"

#include <ctype.h>
#include <libimobiledevice/lockdown.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <usbmuxd.h>

#include "common/base/out.h"
#include "common/base/stop.h"

#define PAIR_ADVICE "unlock it, run `idevicepair pair` and tap Trust"

enum {
	MAX_PHONES = 256,
	LOCKDOWN_PORT = 62078,
	USUAL_INTERVAL = 10, /* seconds between heartbeats, until the phone tells */
	GRACE_SECONDS = 5,

	/* Address families, as usbmuxd's host numbers them. */
	IPV4 = 2,
	IPV6_LINUX = 10,
	IPV6_BSD = 30,
};

struct version device_version(const struct device *device)
{
	char *rest;
	long major = strtol(device->ios, &rest, 10);
	return (struct version){ major, *rest == '.' ? strtol(rest + 1, NULL, 10) : 0 };
}

bool device_at_least(const struct device *device, int major, int minor)
{
	struct version version = device_version(device);
	return version.major > major || (version.major == major && version.minor >= minor);
}

static json_t *json_known(const char *text)
{
	return record_text(text && *text ? text : NULL);
}

json_t *device_json(const struct device *device)
{
	return json_pack("{so so so so so}", "udid", json_known(device->udid), "model",
	                 json_known(device->model), "ios", json_known(device->ios), "build",
	                 json_known(device->build), "transport", json_known(device->transport));
}

bool udid_same(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += *a == '-';
		b += *b == '-';
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (*a == '\0')
			return true;
	}
}

bool fault_developer_mode(struct fault *fault)
{
	return fault_set(fault, FAULT_DEVELOPER_MODE,
	                 "Developer Mode is off; turn it on in Settings > Privacy & Security > "
	                 "Developer Mode (`idevicedevmodectl reveal` shows a hidden switch)");
}

static bool fault_not_paired(const char *said, struct fault *fault)
{
	return fault_set(fault, FAULT_NOT_PAIRED,
	                 "the phone does not trust this computer (%s); " PAIR_ADVICE, said);
}

/* A question to usbmuxd: for the pair record of `udid`, or without one for its phones. */
struct usbmux_call {
	char udid[64];
	int result; /* negative for a failure; else the count of devices */
	usbmuxd_device_info_t *devices;
	char *record;
	uint32_t record_size;
};

static void usbmux_work(void *state)
{
	struct usbmux_call *call = state;
	if (call->udid[0])
		call->result =
			usbmuxd_read_pair_record(call->udid, &call->record, &call->record_size);
	else
		call->result = usbmuxd_get_device_list(&call->devices);
}

static void usbmux_discard(void *state)
{
	struct usbmux_call *call = state;
	if (call->devices)
		usbmuxd_device_list_free(&call->devices);
	free(call->record);
}

static bool usbmux_ask(struct usbmux_call *call, struct fault *fault)
{
	/* For a value that it cannot read, libusbmuxd would silently take the default socket. */
	const char *text = getenv("USBMUXD_SOCKET_ADDRESS");
	struct address address;
	if (text && *text && !(strncmp(text, "UNIX:", 5) == 0 && text[5]) &&
	    !address_parse(&address, text))
		return fault_set(fault, FAULT_NO_USBMUXD,
		                 "USBMUXD_SOCKET_ADDRESS is %s; write it as UNIX:PATH or HOST:PORT",
		                 text);
	return blocking_call(usbmux_work, usbmux_discard, call, sizeof *call,
	                     deadline_in(ANSWER_SECONDS), fault) ||
	       fault_within(fault, "usbmuxd");
}

static bool read_pair_record(struct phone *phone, const char *udid, struct fault *fault)
{
	struct usbmux_call call = { 0 };
	snprintf(call.udid, sizeof call.udid, "%s", udid);
	if (!usbmux_ask(&call, fault))
		return false;
	phone->pair_record = message_parse(call.record, call.result < 0 ? 0 : call.record_size);
	usbmux_discard(&call);
	return phone->pair_record ||
	       fault_set(fault, FAULT_NOT_PAIRED,
	                 "the phone is not paired with this computer; " PAIR_ADVICE);
}

/* A sockaddr, laid out as by BSD (a length, then a family) or as by Linux (a 16-bit family). */
static struct address network_address(const uint8_t *raw)
{
	uint8_t family = raw[1] ? raw[1] : raw[0];
	struct sockaddr_in v4 = { .sin_family = AF_INET };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6 };
	memcpy(&v4.sin_addr, raw + 4, sizeof v4.sin_addr);
	memcpy(&v6.sin6_addr, raw + 8, sizeof v6.sin6_addr);
	memcpy(&v6.sin6_scope_id, raw + 24, sizeof v6.sin6_scope_id);
	if (family == IPV4)
		return address_of(&v4, sizeof v4);
	if (family == IPV6_LINUX || family == IPV6_BSD)
		return address_of(&v6, sizeof v6);
	return (struct address){ 0 };
}

struct attachments {
	struct attachment at[MAX_PHONES];
	size_t count;
};

static void attach(struct attachments *list, const usbmuxd_device_info_t *device, const char *udid)
{
	struct attachment next = { 0 };
	memcpy(next.udid, device->udid, sizeof next.udid - 1);
	size_t i = 0;
	while (i < list->count && strcmp(list->at[i].udid, next.udid) != 0)
		i++;
	if (i == MAX_PHONES || (udid && strcasecmp(udid, next.udid) != 0))
		return;
	if (i == list->count)
		list->at[list->count++] = next;
	struct attachment *phone = &list->at[i];
	if (device->conn_type == CONNECTION_TYPE_USB) {
		phone->usb = true;
		phone->usb_id = device->handle;
	} else if (device->conn_type == CONNECTION_TYPE_NETWORK) {
		phone->network = true;
		phone->network_id = device->handle;
		phone->address = network_address((const uint8_t *)device->conn_data);
	}
}

/* Lists all phones, or only that with `udid` unless it is NULL. It contacts none of them. */
static bool usbmux_list(struct attachments *list, const char *udid, struct fault *fault)
{
	const char *address = getenv("USBMUXD_SOCKET_ADDRESS");
	struct usbmux_call call = { 0 };
	list->count = 0;
	if (!usbmux_ask(&call, fault))
		return false;
	for (int i = 0; i < call.result; i++)
		attach(list, &call.devices[i], udid);
	usbmux_discard(&call);
	return call.result >= 0 ||
	       fault_set(fault, FAULT_NO_USBMUXD,
	                 "usbmuxd gives no list of phones at %s; plug a phone in, or start it with "
	                 "`sudo systemctl restart usbmuxd`",
	                 address && *address ? address : "/var/run/usbmuxd");
}

/*
 * One conversation with lockdownd. By USB it goes through libimobiledevice. Over Wi-Fi it does not,
 * since that library takes no address and does not check the phone's certificate.
 */
struct lockdown {
	struct attachment attachment; /* its UDID may be unknown, at an address */
	plist_t pair_record;          /* borrowed; NULL to ask only what needs no pairing */
	char service[128];            /* to start; or "", to read the facts */

	/* The connection, while it lasts: by USB the first two. */
	idevice_t usb;
	lockdownd_client_t client;
	struct socket *wifi;

	/* What was found. */
	struct device device;
	char name[256];
	bool developer_mode_off, wants_tls;
	struct socket *socket; /* the caller's: connected to the service */
	struct fault fault;
};

static bool usb_check(lockdownd_error_t error, struct fault *fault)
{
	char said[32];
	switch (error) {
	case LOCKDOWN_E_SUCCESS:
		return true;
	case LOCKDOWN_E_PASSWORD_PROTECTED:
		return fault_locked(fault, "PasswordProtected");
	case LOCKDOWN_E_INVALID_CONF:
	case LOCKDOWN_E_INVALID_HOST_ID:
	case LOCKDOWN_E_USER_DENIED_PAIRING:
	case LOCKDOWN_E_PAIRING_DIALOG_RESPONSE_PENDING:
		snprintf(said, sizeof said, "error %d", error);
		return fault_not_paired(said, fault);
	case LOCKDOWN_E_RECEIVE_TIMEOUT:
		fault_timeout(fault);
		return fault_within(fault, "lockdownd");
	case LOCKDOWN_E_MUX_ERROR:
		return fault_set(
			fault, FAULT_DISCONNECTED,
			"lockdownd cannot be reached, or hung up; wake the phone or replug it");
	default:
		return fault_set(
			fault, FAULT_PROTOCOL,
			"lockdownd gave no usable answer (libimobiledevice error %d); replug "
			"the phone, or pair it again with `idevicepair pair`",
			error);
	}
}

/* Sends the request of that name, with more members unless they are NULL. Returns the reply. */
static plist_t ask(struct lockdown *job, const char *name, plist_t stolen_members)
{
	message_auto_t members = stolen_members;
	plist_t request = message_new("Label", LOCKDOWN_LABEL, "Request", name, NULL), reply = NULL;
	plist_dict_merge(&request, members);
	if (job->wifi) {
		reply = message_ask(&job->wifi->stream, request, ANSWER_SECONDS, &job->fault);
		if (reply == NULL)
			fault_within(&job->fault, "lockdownd over Wi-Fi");
		return reply;
	}
	if (usb_check(lockdownd_send(job->client, request), &job->fault))
		usb_check(lockdownd_receive(job->client, &reply), &job->fault);
	plist_free(request);
	return reply;
}

static struct socket *wifi_connect(const char *host, uint16_t port, struct fault *fault)
{
	struct socket *socket = socket_dial(host, port, deadline_in(ANSWER_SECONDS), fault);
	if (socket)
		return socket;
	if (fault->kind == FAULT_TIMEOUT)
		fault_set(fault, FAULT_TIMEOUT, "%s does not answer at port %u", host, port);
	fault_add(fault, "; wake the phone, and check its address and that Wi-Fi connections are "
	                 "on (`pymobiledevice3 lockdown wifi-connections on`, by USB)");
	return NULL;
}

static struct socket *usb_connect(idevice_t device, uint16_t port, struct fault *fault)
{
	idevice_connection_t connection = NULL;
	int fd = -1, theirs;
	if (idevice_connect(device, port, &connection) == IDEVICE_E_SUCCESS) {
		if (idevice_connection_get_fd(connection, &theirs) == IDEVICE_E_SUCCESS)
			fd = dup(theirs);
		idevice_disconnect(connection);
	}
	if (fd >= 0)
		return socket_new(fd);
	stream_lost("the service's port is closed", fault);
	return NULL;
}

/* By hand, since lockdownd_start_service discards the name of an error that it does not know. */
static void start_service(struct lockdown *job)
{
	struct fault *fault = &job->fault;
	message_auto_t reply = ask(job, "StartService", message_new("Service", job->service, NULL));
	const char *error = message_text(reply, "Error");
	uint64_t port = 0;
	message_u64(reply, "Port", &port);
	job->wants_tls = plist_bool_val_is_true(plist_dict_get_item(reply, "EnableServiceSSL"));
	/* Over Wi-Fi to the peer's number, since a name may lead elsewhere the next time. */
	if (!error && port > 0 && port <= UINT16_MAX)
		job->socket = job->wifi ? wifi_connect(job->wifi->peer.host, (uint16_t)port, fault)
		                        : usb_connect(job->usb, (uint16_t)port, fault);
	else if (message_answered(reply, fault))
		fault_set(fault,
		          message_is(reply, "Error", "InvalidService") ? FAULT_NO_IMAGE
		                                                       : FAULT_PROTOCOL,
		          "lockdownd did not start %s: %s", job->service,
		          error ? error : "it named no port");
}

/* A value that the phone withholds stays "". */
static bool read_text(struct lockdown *job, const char *key, char *to, size_t capacity)
{
	message_auto_t reply = ask(job, "GetValue", message_new("Key", key, NULL));
	const char *text = message_text(reply, "Value");
	snprintf(to, capacity, "%s", text ? text : "");
	return message_answered(reply, &job->fault);
}

static void read_facts(struct lockdown *job)
{
	struct device *device = &job->device;
	if ((!device->udid[0] &&
	     !read_text(job, "UniqueDeviceID", device->udid, sizeof device->udid)) ||
	    !read_text(job, "ProductVersion", device->ios, sizeof device->ios) ||
	    !read_text(job, "BuildVersion", device->build, sizeof device->build) ||
	    !read_text(job, "ProductType", device->model, sizeof device->model) ||
	    !read_text(job, "DeviceName", job->name, sizeof job->name) || !job->pair_record)
		return;
	plist_t members = message_new("Domain", "com.apple.security.mac.amfi", "Key",
	                              "DeveloperModeStatus", NULL);
	message_auto_t reply = ask(job, "GetValue", members);
	plist_t value = plist_dict_get_item(reply, "Value");
	job->developer_mode_off =
		plist_get_node_type(value) == PLIST_BOOLEAN && !plist_bool_val_is_true(value);
	job->fault.kind = FAULT_NONE; /* before iOS 16 there is no such switch */
}

/* The handshake raises a dialog on the phone unless usbmuxd has its pair record. */
static void usb_work(void *state)
{
	struct lockdown *job = state;
	if (idevice_new(&job->usb, job->attachment.udid) != IDEVICE_E_SUCCESS) {
		stream_lost("usbmuxd no longer lists the phone", &job->fault);
		return;
	}
	lockdownd_error_t error =
		job->pair_record ? lockdownd_client_new_with_handshake(job->usb, &job->client,
	                                                               LOCKDOWN_LABEL)
				 : lockdownd_client_new(job->usb, &job->client, LOCKDOWN_LABEL);
	if (usb_check(error, &job->fault)) {
		(job->service[0] ? start_service : read_facts)(job);
		lockdownd_client_free(job->client);
	}
	idevice_free(job->usb);
}

static void usb_discard(void *state)
{
	stream_close((struct stream *)((struct lockdown *)state)->socket);
}

/* TLS begins whatever the reply says of it, since only that proves which phone this is. */
static bool start_session(struct lockdown *job)
{
	struct fault *fault = &job->fault;
	plist_t members =
		message_new("HostID", message_text(job->pair_record, "HostID"), "SystemBUID",
	                    message_text(job->pair_record, "SystemBUID"), NULL);
	message_auto_t reply = ask(job, "StartSession", members);
	if (!message_answered(reply, fault))
		return false;
	if (message_text(reply, "Error") == NULL)
		return socket_start_tls(job->wifi, job->pair_record, TLS_CHECK_PHONE, fault);
	fault_not_paired(message_text(reply, "Error"), fault);
	return fault_add(fault, ". Or has another phone taken the address %s?",
	                 job->wifi->peer.host);
}

static void wifi_work(struct lockdown *job)
{
	job->wifi = wifi_connect(job->attachment.address.host, LOCKDOWN_PORT, &job->fault);
	if (job->wifi == NULL)
		return;
	message_auto_t reply = ask(job, "QueryType", NULL);
	if (reply && !message_is(reply, "Type", "com.apple.mobile.lockdown"))
		fault_set(&job->fault, FAULT_PROTOCOL,
		          "what answers is not lockdownd; check the address");
	if (!job->fault.kind && (!job->pair_record || start_session(job)))
		(job->service[0] ? start_service : read_facts)(job);
	stream_close(&job->wifi->stream);
}

static bool lockdown_perform(struct lockdown *job, struct fault *fault)
{
	const struct attachment *phone = &job->attachment;
	job->device.transport = phone->usb ? "usb" : "network";
	snprintf(job->device.udid, sizeof job->device.udid, "%s", phone->udid);
	if (!phone->usb && !phone->address.host[0])
		return fault_set(fault, FAULT_PROTOCOL,
		                 "usbmuxd gives the phone's address in an unknown form; use "
		                 "--address HOST");
	if (!phone->usb)
		wifi_work(job);
	else if (!blocking_call(usb_work, usb_discard, job, sizeof *job,
	                        deadline_in(ANSWER_SECONDS), fault))
		return fault_within(fault, "lockdownd");
	if (job->fault.kind)
		*fault = job->fault;
	return job->fault.kind == FAULT_NONE;
}

void phones_list(const struct route *route)
{
	struct attachments list = { { { .network = true, .address = route->address } }, 1 };
	struct fault fault;
	if (!route->address.host[0] && !usbmux_list(&list, route->udid, &fault))
		fault_report(&fault);
	else if (list.count == 0)
		complain(STATUS_DONE, "no phone is attached; plug one in, and unlock it");
	for (size_t i = 0; i < list.count && !stop_requested(); i++) {
		const struct attachment *phone = &list.at[i];
		struct lockdown job = { .attachment = *phone };
		job.attachment.usb &= !(route->network && phone->network);
		json_t *error = lockdown_perform(&job, &fault) ? NULL : fault_json(&fault);
		json_t *record = device_json(&job.device);
		record_add(record, "{ss so sb sb so?}", "type", record_name(RECORD_DEVICE), "name",
		           json_known(job.name), "usb", phone->usb, "network", phone->network,
		           "error", error);
		record_emit(record);
		out_flush();
	}
}

/* The one phone that fits. With --network it must be on Wi-Fi; otherwise USB wins. */
static bool choose(const struct attachments *list, const struct route *route,
                   struct attachment *chosen, struct fault *fault)
{
	AUTO_FREE struct buf names = { 0 };
	size_t count = 0;
	/* A Mac also lists every paired device that is near it on Wi-Fi. */
	bool by_usb = false;
	for (size_t i = 0; i < list->count; i++)
		by_usb |= !route->network && list->at[i].usb;
	for (size_t i = 0; i < list->count; i++) {
		if ((route->network && !list->at[i].network) || (by_usb && !list->at[i].usb))
			continue;
		*chosen = list->at[i];
		chosen->usb = by_usb;
		buf_printf(&names, "%s%s", count++ ? ", " : "", chosen->udid);
	}
	if (count > 1)
		fault_set(fault, FAULT_SEVERAL_DEVICES,
		          "there are %zu phones: %s; choose one with -u", count, names.data);
	if (count == 0)
		fault_set(fault, FAULT_NO_DEVICE, "no phone%s%s is %s, and see `kdt-tap --list`",
		          route->udid ? " " : "", route->udid ? route->udid : "",
		          route->network ? "on Wi-Fi; on Linux that needs netmuxd, usbmuxd2 or "
		                           "--address HOST. Wake the phone"
		                         : "attached; plug it in, unlock it");
	return count == 1;
}

static bool find_listed(struct phone *phone, const struct route *route, struct fault *fault)
{
	struct attachment *chosen = &phone->attachment;
	struct attachments list;
	log_step("usbmuxd");
	if (!usbmux_list(&list, route->udid, fault))
		return false;
	log_passed("it answers");
	log_step("device");
	if (!choose(&list, route, chosen, fault))
		return false;
	log_passed("%s on %s", chosen->udid, chosen->usb ? "USB" : "Wi-Fi");
	log_step("pairing");
	return read_pair_record(phone, chosen->udid, fault);
}

static bool find_at_address(struct phone *phone, const struct route *route, struct fault *fault)
{
	phone->attachment = (struct attachment){ .network = true, .address = route->address };
	log_step("pairing");
	if (route->pair_record) {
		phone->pair_record = plist_copy(route->pair_record);
		return true;
	}
	/* A name that a phone gives itself proves nothing, but picks the certificate that will. */
	struct lockdown unpaired = { .attachment = phone->attachment };
	if (!route->udid && !lockdown_perform(&unpaired, fault))
		return false;
	if (!route->udid && !unpaired.device.udid[0])
		return fault_set(fault, FAULT_NOT_PAIRED,
		                 "the phone does not tell its UDID, by which its pair record is "
		                 "found; add -u UDID or --pair-record FILE");
	return read_pair_record(phone, route->udid ? route->udid : unpaired.device.udid, fault) ||
	       fault_add(fault, ". Where usbmuxd is not running, add --pair-record "
	                        "/var/lib/lockdown/UDID.plist");
}

static bool check_trust(struct phone *phone, const char *udid, struct fault *fault)
{
	struct lockdown job = { phone->attachment, .pair_record = phone->pair_record };
	if (!lockdown_perform(&job, fault))
		return false;
	if (udid && !udid_same(udid, job.device.udid))
		return fault_set(fault, FAULT_WRONG_PHONE,
		                 "the phone at that address is %s, not %s; check the address",
		                 job.device.udid, udid);
	phone->device = job.device;
	log_passed("%s, iOS %s (%s), trusts this computer", job.device.model, job.device.ios,
	           job.device.build);
	log_step("developer-mode");
	if (job.developer_mode_off)
		return fault_developer_mode(fault);
	log_passed(device_at_least(&job.device, 16, 0) ? "not off" : "not needed before iOS 16");
	return true;
}

struct stream *phone_service(struct phone *phone, const char *name, struct fault *fault)
{
	struct lockdown job = { phone->attachment, .pair_record = phone->pair_record };
	snprintf(job.service, sizeof job.service, "%s", name);
	log_detail("starting %s", name);
	if (!lockdown_perform(&job, fault))
		return NULL;
	phone->last_end = job.socket->self;
	unsigned flags = (strcmp(name, PLAIN_INSTRUMENTS) == 0 ? TLS_THEN_PLAIN : 0u) |
	                 (phone->attachment.usb ? 0u : TLS_CHECK_PHONE);
	if (!job.wants_tls || socket_start_tls(job.socket, phone->pair_record, flags, fault))
		return &job.socket->stream;
	stream_close(&job.socket->stream);
	return NULL;
}

static bool answer_beat(struct phone *phone, bool firm, struct fault *fault)
{
	struct stream *stream = &phone->heartbeat->stream;
	struct deadline deadline = deadline_in((double)phone->interval + GRACE_SECONDS);
	deadline.firm = firm;
	message_auto_t beat = message_receive(stream, deadline, fault);
	if (beat)
		phone->slept = message_is(beat, "Command", "SleepyTime");
	if (!message_is(beat, "Command", "Marco"))
		return beat != NULL;
	message_u64(beat, "Interval", &phone->interval);
	return message_send(stream, message_new("Command", "Polo", NULL), deadline, fault);
}

/* It goes on after a signal, since the sources still have to be stopped. */
static void *answer_beats(void *context)
{
	struct phone *phone = context;
	struct fault ignored;
	while (answer_beat(phone, true, &ignored))
		continue;
	phone->ended = true;
	return NULL;
}

/* A usbmuxd that lists a phone on Wi-Fi answers a heartbeat too, so there ours may fail. */
static bool keep_alive(struct phone *phone, bool listed, struct fault *fault)
{
	struct fault trouble;
	struct stream *stream = phone_service(phone, "com.apple.mobile.heartbeat", &trouble);
	phone->heartbeat = (struct socket *)stream;
	phone->interval = USUAL_INTERVAL;
	if (stream && answer_beat(phone, false, &trouble)) {
		phone->thread = thread_start(answer_beats, phone);
		return true;
	}
	if (stream)
		fault_within(&trouble, "the Wi-Fi heartbeat");
	stream_close(stream);
	phone->heartbeat = NULL;
	log_detail("no heartbeat: %s", trouble.message);
	return listed ||
	       fault_set(fault, trouble.kind == FAULT_NO_IMAGE ? FAULT_PROTOCOL : trouble.kind,
	                 "%s", trouble.message);
}

struct phone *phone_open(const struct route *route, struct fault *fault)
{
	struct phone *phone = xcalloc(1, sizeof *phone);
	bool listed = route->address.host[0] == '\0';
	if ((listed ? find_listed : find_at_address)(phone, route, fault) &&
	    check_trust(phone, route->udid, fault) &&
	    (phone->attachment.usb || keep_alive(phone, listed, fault)))
		return phone;
	phone_close(phone);
	return NULL;
}

void phone_close(struct phone *phone)
{
	if (phone == NULL)
		return;
	if (phone->heartbeat) {
		shutdown(phone->heartbeat->fd, SHUT_RDWR);
		pthread_join(phone->thread, NULL);
		stream_close(&phone->heartbeat->stream);
	}
	plist_free(phone->pair_record);
	free(phone);
}

bool phone_has_left(const struct phone *phone)
{
	if (phone->heartbeat)
		return phone->ended;
	struct attachments list;
	const struct attachment *then = &phone->attachment, *now = list.at;
	struct fault fault;
	/* On Linux usbmuxd exits when its last phone goes. */
	if (!usbmux_list(&list, then->udid, &fault))
		return fault.kind == FAULT_NO_USBMUXD;
	return list.count == 0 ||
	       (then->usb ? !now->usb || now->usb_id != then->usb_id
	                  : !now->network || now->network_id != then->network_id);
}
