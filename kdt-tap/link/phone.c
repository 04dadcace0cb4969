#include "kdt-tap/link/phone.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/alloc.h"
#include "kdt-tap/base/deadline.h"
#include "kdt-tap/base/log.h"
#include "kdt-tap/link/lockdown.h"
#include "kdt-tap/link/message.h"
#include "kdt-tap/link/tls.h"

#define HEARTBEAT_SERVICE "com.apple.mobile.heartbeat"

enum {
	USUAL_INTERVAL = 10,
	GRACE_SECONDS = 5,
};

static bool answer(struct heartbeat *heartbeat, bool firm, struct fault *fault)
{
	struct deadline deadline = deadline_in((double)heartbeat->interval + GRACE_SECONDS);
	deadline.firm = firm;
	plist_t beat = message_receive(heartbeat->stream, deadline, fault);
	bool alive = beat != NULL;
	heartbeat->slept = alive ? message_is(beat, "Command", "SleepyTime") : heartbeat->slept;
	if (message_is(beat, "Command", "Marco")) {
		message_u64(beat, "Interval", &heartbeat->interval);
		alive = message_send(heartbeat->stream, message_new("Command", "Polo", NULL),
		                     deadline, fault);
	}
	plist_free(beat);
	return alive;
}

/* It goes on after a signal, since the sources still have to be stopped. */
static void *answer_all(void *context)
{
	struct heartbeat *heartbeat = context;
	struct fault fault;
	while (answer(heartbeat, true, &fault))
		continue;
	heartbeat->ended = true;
	return NULL;
}

static bool find(struct phone *phone, const char *udid, bool network, struct fault *fault)
{
	struct attachment *chosen = &phone->attachment;
	struct attachments list;
	log_step("usbmuxd");
	if (!usbmux_list(&list, udid, fault))
		return false;
	log_passed("it answers");
	log_step("device");
	if (!usbmux_choose(&list, udid, network, chosen, fault))
		return false;
	log_passed("%s on %s", chosen->udid, chosen->usb ? "USB" : "Wi-Fi");
	log_step("pairing");
	phone->pair_record = usbmux_pair_record(chosen->udid, fault);
	return phone->pair_record != NULL;
}

/* A name that a phone gives itself proves nothing, but picks the certificate that will. */
static plist_t record_from_usbmuxd(const struct phone *phone, const char *udid, struct fault *fault)
{
	struct lockdown_job unpaired = { .attachment = phone->attachment,
		                         .goal = LOCKDOWN_UNPAIRED };
	if (udid == NULL && !lockdown_perform(&unpaired, fault))
		return NULL;
	if (udid == NULL && unpaired.device.udid[0] == '\0') {
		fault_set(
			fault, FAULT_NOT_PAIRED,
			"the phone does not tell its UDID, by which its pair record is found; add "
			"-u UDID or --pair-record FILE");
		return NULL;
	}
	plist_t record = usbmux_pair_record(udid ? udid : unpaired.device.udid, fault);
	if (record == NULL)
		fault_set(fault, fault->kind,
		          "%s. Where usbmuxd is not running, add --pair-record "
		          "/var/lib/lockdown/UDID.plist",
		          fault->message);
	return record;
}

static bool find_at(struct phone *phone, const char *udid, const struct phone_options *options,
                    struct fault *fault)
{
	phone->attachment = (struct attachment){ .network = true, .address = options->address };
	log_step("pairing");
	phone->pair_record = options->pair_record ? plist_copy(options->pair_record)
	                                          : record_from_usbmuxd(phone, udid, fault);
	return phone->pair_record != NULL;
}

static bool check_trust(struct phone *phone, const char *udid, struct fault *fault)
{
	struct lockdown_job job = { .attachment = phone->attachment,
		                    .pair_record = phone->pair_record,
		                    .goal = LOCKDOWN_SESSION };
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
	struct lockdown_job job = { .attachment = phone->attachment,
		                    .pair_record = phone->pair_record,
		                    .goal = LOCKDOWN_SERVICE };
	snprintf(job.service, sizeof job.service, "%s", name);
	log_detail("starting %s", name);
	if (!lockdown_perform(&job, fault))
		return NULL;
	phone->last_fd = job.fd;
	phone->last_end = socket_self(job.fd);
	unsigned flags = (strcmp(name, PLAIN_INSTRUMENTS) == 0 ? TLS_THEN_PLAIN : 0u) |
	                 (phone_on_wifi(phone) ? TLS_CHECK_PHONE : 0u);
	return job.wants_tls ? tls_stream(job.fd, phone->pair_record, flags, fault)
	                     : socket_stream(job.fd);
}

/* A usbmuxd that lists a phone on Wi-Fi answers a heartbeat too, so there ours may fail. */
static bool keep_alive(struct phone *phone, bool listed, struct fault *fault)
{
	struct fault trouble;
	struct heartbeat *heartbeat = &phone->heartbeat;
	heartbeat->stream = phone_service(phone, HEARTBEAT_SERVICE, &trouble);
	heartbeat->fd = phone->last_fd;
	heartbeat->interval = USUAL_INTERVAL;
	if (heartbeat->stream && answer(heartbeat, false, &trouble)) {
		heartbeat->port = phone->last_end.port;
		heartbeat->thread = thread_start(answer_all, heartbeat);
		return true;
	}
	if (heartbeat->stream)
		fault_within(&trouble, "the Wi-Fi heartbeat");
	stream_close(heartbeat->stream);
	heartbeat->stream = NULL;
	log_detail("no heartbeat: %s", trouble.message);
	return listed ||
	       fault_set(fault, trouble.kind == FAULT_NO_IMAGE ? FAULT_PROTOCOL : trouble.kind,
	                 "%s", trouble.message);
}

struct phone *phone_open(const char *udid, const struct phone_options *options, struct fault *fault)
{
	struct phone *phone = xcalloc(1, sizeof *phone);
	bool listed = options->address.host[0] == '\0';
	if ((listed ? find(phone, udid, options->network, fault)
	            : find_at(phone, udid, options, fault)) &&
	    check_trust(phone, udid, fault) &&
	    (!phone_on_wifi(phone) || keep_alive(phone, listed, fault)))
		return phone;
	phone_close(phone);
	return NULL;
}

void phone_close(struct phone *phone)
{
	if (phone == NULL)
		return;
	if (phone->heartbeat.stream) {
		shutdown(phone->heartbeat.fd, SHUT_RDWR);
		pthread_join(phone->heartbeat.thread, NULL);
		stream_close(phone->heartbeat.stream);
	}
	plist_free(phone->pair_record);
	free(phone);
}

bool phone_on_wifi(const struct phone *phone)
{
	return !phone->attachment.usb;
}

json_t *phone_carrier_json(const struct phone *phone)
{
	json_t *ports = json_pack("[i]", phone->last_end.port);
	if (phone->heartbeat.stream)
		json_array_append_new(ports, json_integer(phone->heartbeat.port));
	return json_pack("{so so}", "carrierAddress", address_json(&phone->last_end),
	                 "carrierPorts", ports);
}

bool phone_has_left(const struct phone *phone)
{
	return phone->heartbeat.stream ? phone->heartbeat.ended
	                               : usbmux_has_dropped(&phone->attachment);
}
