#include "kdt-tap/link/lockdown.h"

#include <libimobiledevice/libimobiledevice.h>
#include <libimobiledevice/lockdown.h>
#include <stdio.h>
#include <unistd.h>

#include "kdt-tap/base/deadline.h"
#include "kdt-tap/link/tls.h"

/* A transport has this as its first member. */
struct lockdown_client {
	/* The reply, or NULL. */
	plist_t (*ask)(struct lockdown_client *, plist_t stolen, struct fault *);
	/* A socket connected to that port of the phone, or -1. */
	int (*connect)(struct lockdown_client *, uint16_t port, struct fault *);
};

static plist_t lockdown_request(const char *name)
{
	return message_new("Label", LOCKDOWN_LABEL, "Request", name, NULL);
}

/* FAULT_NOT_PAIRED. Returns false. */
static bool fault_not_paired(const char *said, struct fault *fault)
{
	return fault_set(fault, FAULT_NOT_PAIRED,
	                 "the phone does not trust this computer (%s); " PAIR_ADVICE, said);
}

static plist_t get_value(struct lockdown_client *client, const char *domain, const char *key,
                         struct fault *fault)
{
	plist_t request = lockdown_request("GetValue");
	if (domain)
		plist_dict_set_item(request, "Domain", plist_new_string(domain));
	plist_dict_set_item(request, "Key", plist_new_string(key));
	return client->ask(client, request, fault);
}

/* A value that the phone withholds stays "". */
static bool read_text(struct lockdown_client *client, const char *key, char *to, size_t capacity,
                      struct fault *fault)
{
	plist_t reply = get_value(client, NULL, key, fault);
	const char *text = message_text(reply, "Value");
	bool answered = reply && !message_says_locked(reply, fault);
	snprintf(to, capacity, "%s", text ? text : "");
	plist_free(reply);
	return answered;
}

static bool read_facts(struct lockdown_client *client, struct lockdown_job *job)
{
	struct device *device = &job->device;
	struct fault *fault = &job->fault;
	return (device->udid[0] ||
	        read_text(client, "UniqueDeviceID", device->udid, sizeof device->udid, fault)) &&
	       read_text(client, "ProductVersion", device->ios, sizeof device->ios, fault) &&
	       read_text(client, "BuildVersion", device->build, sizeof device->build, fault) &&
	       read_text(client, "ProductType", device->model, sizeof device->model, fault) &&
	       read_text(client, "DeviceName", job->name, sizeof job->name, fault);
}

/* Before iOS 16 there is no such switch, and the answer is an error. */
static void read_developer_mode(struct lockdown_client *client, struct lockdown_job *job)
{
	struct fault ignored;
	plist_t reply =
		get_value(client, "com.apple.security.mac.amfi", "DeveloperModeStatus", &ignored);
	plist_t value = plist_dict_get_item(reply, "Value");
	job->developer_mode_off =
		plist_get_node_type(value) == PLIST_BOOLEAN && !plist_bool_val_is_true(value);
	plist_free(reply);
}

static void connect_port(struct lockdown_client *client, plist_t reply, struct lockdown_job *job)
{
	const char *error = message_text(reply, "Error");
	uint64_t port = 0;
	message_u64(reply, "Port", &port);
	job->wants_tls = plist_bool_val_is_true(plist_dict_get_item(reply, "EnableServiceSSL"));
	if (error || port == 0 || port > UINT16_MAX)
		fault_set(&job->fault,
		          message_is(reply, "Error", "InvalidService") ? FAULT_NO_IMAGE
		                                                       : FAULT_PROTOCOL,
		          "lockdownd did not start %s: %s", job->service,
		          error ? error : "it named no port");
	else
		job->fd = client->connect(client, (uint16_t)port, &job->fault);
}

/* By hand, since lockdownd_start_service discards the name of an error that it does not know. */
static void start_service(struct lockdown_client *client, struct lockdown_job *job)
{
	plist_t request = lockdown_request("StartService");
	plist_dict_set_item(request, "Service", plist_new_string(job->service));
	plist_t reply = client->ask(client, request, &job->fault);
	if (reply && !message_says_locked(reply, &job->fault))
		connect_port(client, reply, job);
	plist_free(reply);
}

/* Reaches the job's goal on a client that is ready for it, or sets the job's fault. */
static void lockdown_run(struct lockdown_client *client, struct lockdown_job *job)
{
	if (job->goal == LOCKDOWN_SERVICE)
		start_service(client, job);
	else if (read_facts(client, job) && job->goal == LOCKDOWN_SESSION)
		read_developer_mode(client, job);
}

struct usb {
	struct lockdown_client client;
	idevice_t device;
	lockdownd_client_t lockdownd;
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

static plist_t usb_ask(struct lockdown_client *client, plist_t stolen, struct fault *fault)
{
	lockdownd_client_t lockdownd = ((struct usb *)client)->lockdownd;
	plist_t reply = NULL;
	if (usb_check(lockdownd_send(lockdownd, stolen), fault))
		usb_check(lockdownd_receive(lockdownd, &reply), fault);
	plist_free(stolen);
	return reply;
}

static int usb_connect(struct lockdown_client *client, uint16_t port, struct fault *fault)
{
	idevice_connection_t connection = NULL;
	int fd = -1, theirs;
	if (idevice_connect(((struct usb *)client)->device, port, &connection) ==
	    IDEVICE_E_SUCCESS) {
		if (idevice_connection_get_fd(connection, &theirs) == IDEVICE_E_SUCCESS)
			fd = dup(theirs);
		idevice_disconnect(connection);
	}
	if (fd < 0)
		stream_lost("the service's port is closed", fault);
	return fd;
}

static void usb_work(void *state)
{
	struct lockdown_job *job = state;
	struct usb usb = { .client = { usb_ask, usb_connect } };
	if (idevice_new(&usb.device, job->attachment.udid) != IDEVICE_E_SUCCESS) {
		stream_lost("usbmuxd no longer lists the phone", &job->fault);
		return;
	}
	if (usb_check((job->goal == LOCKDOWN_UNPAIRED ? lockdownd_client_new
	                                              : lockdownd_client_new_with_handshake)(
			      usb.device, &usb.lockdownd, LOCKDOWN_LABEL),
	              &job->fault)) {
		lockdown_run(&usb.client, job);
		lockdownd_client_free(usb.lockdownd);
	}
	idevice_free(usb.device);
}

static void usb_discard(void *state)
{
	struct lockdown_job *job = state;
	if (job->fd >= 0)
		close(job->fd);
}

/* A failure is the job's fault. Check for a pair record first, or this raises a dialog. */
static void lockdown_by_usb(struct lockdown_job *job)
{
	if (!blocking_call(usb_work, usb_discard, job, sizeof *job, deadline_in(ANSWER_SECONDS),
	                   &job->fault))
		fault_within(&job->fault, "lockdownd");
}

enum {
	LOCKDOWN_PORT = 62078
};

struct wifi {
	struct lockdown_client client;
	struct stream *stream;
	struct address peer; /* as a number, since a name may lead elsewhere the next time */
};

static int dial(struct address address, uint16_t port, struct fault *fault)
{
	address.port = port;
	int fd = socket_dial(&address, deadline_in(ANSWER_SECONDS), fault);
	if (fd < 0 && fault->kind == FAULT_TIMEOUT)
		fault_set(fault, FAULT_TIMEOUT, "%s does not answer at port %u", address.host,
		          port);
	if (fd < 0)
		fault_set(
			fault, fault->kind,
			"%s; wake the phone, and check its address and that Wi-Fi connections are "
			"on (`pymobiledevice3 lockdown wifi-connections on`, by USB)",
			fault->message);
	return fd;
}

static plist_t wifi_ask(struct lockdown_client *client, plist_t stolen, struct fault *fault)
{
	plist_t reply = message_ask(((struct wifi *)client)->stream, stolen, fault);
	if (reply == NULL)
		fault_within(fault, "lockdownd over Wi-Fi");
	return reply;
}

static int wifi_connect(struct lockdown_client *client, uint16_t port, struct fault *fault)
{
	return dial(((struct wifi *)client)->peer, port, fault);
}

static bool greet(struct wifi *wifi, struct fault *fault)
{
	plist_t reply = wifi_ask(&wifi->client, lockdown_request("QueryType"), fault);
	if (reply && !message_is(reply, "Type", "com.apple.mobile.lockdown"))
		fault_set(fault, FAULT_PROTOCOL,
		          "what answers is not lockdownd; check the address");
	plist_free(reply);
	return fault->kind == FAULT_NONE;
}

/* TLS begins whatever the reply says of it, since only that proves which phone this is. */
static bool start_session(struct wifi *wifi, int fd, plist_t pair_record, struct fault *fault)
{
	static const char *const keys[] = { "HostID", "SystemBUID" };
	plist_t request = lockdown_request("StartSession");
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (message_text(pair_record, keys[i]))
			plist_dict_set_item(request, keys[i],
			                    plist_new_string(message_text(pair_record, keys[i])));
	plist_t reply = wifi_ask(&wifi->client, request, fault);
	if (message_text(reply, "Error") && !message_says_locked(reply, fault)) {
		fault_not_paired(message_text(reply, "Error"), fault);
		fault_set(fault, fault->kind, "%s. Or has another phone taken the address %s?",
		          fault->message, wifi->peer.host);
	}
	plist_free(reply);
	if (fault->kind)
		return false;
	struct stream *plain = wifi->stream;
	wifi->stream = tls_stream(dup(fd), pair_record, TLS_CHECK_PHONE, fault);
	stream_close(plain);
	return wifi->stream != NULL;
}

/* A failure is the job's fault. */
static void lockdown_by_wifi(struct lockdown_job *job)
{
	struct fault *fault = &job->fault;
	if (job->attachment.address.host[0] == '\0') {
		fault_set(
			fault, FAULT_PROTOCOL,
			"usbmuxd gives the phone's address in an unknown form; use --address HOST");
		return;
	}
	int fd = dial(job->attachment.address, LOCKDOWN_PORT, fault);
	if (fd < 0)
		return;
	struct wifi wifi = { { wifi_ask, wifi_connect }, socket_stream(fd), socket_peer(fd) };
	if (greet(&wifi, fault) &&
	    (job->goal == LOCKDOWN_UNPAIRED || start_session(&wifi, fd, job->pair_record, fault)))
		lockdown_run(&wifi.client, job);
	stream_close(wifi.stream);
}

bool lockdown_perform(struct lockdown_job *job, struct fault *fault)
{
	job->fd = -1;
	job->device.transport = job->attachment.usb ? "usb" : "network";
	snprintf(job->device.udid, sizeof job->device.udid, "%s", job->attachment.udid);
	tls_prepare();
	(job->attachment.usb ? lockdown_by_usb : lockdown_by_wifi)(job);
	if (job->fault.kind)
		*fault = job->fault;
	return job->fault.kind == FAULT_NONE;
}
