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

struct heartbeat;

enum {
	USUAL_INTERVAL = 10,
	GRACE_SECONDS = 5,
};

struct heartbeat {
	struct stream *stream;
	int fd;
	uint64_t interval;
	atomic_bool ended, slept;
	pthread_t thread;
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

/* Returns once the first beat is answered. It owns the stream, whose socket is `fd`. */
static struct heartbeat *heartbeat_start(struct stream *stream, int fd, struct fault *fault)
{
	struct heartbeat *heartbeat = xmalloc(sizeof *heartbeat);
	*heartbeat = (struct heartbeat){ .stream = stream, .fd = fd, .interval = USUAL_INTERVAL };
	if (!answer(heartbeat, false, fault)) {
		fault_within(fault, "the Wi-Fi heartbeat");
		stream_close(stream);
		free(heartbeat);
		return NULL;
	}
	heartbeat->thread = thread_start(answer_all, heartbeat);
	return heartbeat;
}

static bool heartbeat_ended(const struct heartbeat *heartbeat)
{
	return heartbeat->ended;
}

/* Whether the phone has said that it goes to sleep. */
static bool heartbeat_slept(const struct heartbeat *heartbeat)
{
	return heartbeat->slept;
}

/* Takes NULL too. */
static void heartbeat_stop(struct heartbeat *heartbeat)
{
	if (heartbeat == NULL)
		return;
	shutdown(heartbeat->fd, SHUT_RDWR);
	pthread_join(heartbeat->thread, NULL);
	stream_close(heartbeat->stream);
	free(heartbeat);
}

struct phone {
	struct attachment attachment;
	struct device device;
	plist_t pair_record;
	struct heartbeat *heartbeat;
	struct address last_end, heartbeat_end;
};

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

static struct stream *start_service(struct phone *phone, const char *name, int *fd,
                                    struct fault *fault)
{
	struct lockdown_job job = { .attachment = phone->attachment,
		                    .pair_record = phone->pair_record,
		                    .goal = LOCKDOWN_SERVICE };
	snprintf(job.service, sizeof job.service, "%s", name);
	log_detail("starting %s", name);
	if (!lockdown_perform(&job, fault))
		return NULL;
	*fd = job.fd;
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
	int fd;
	struct stream *stream = start_service(phone, HEARTBEAT_SERVICE, &fd, &trouble);
	phone->heartbeat = stream ? heartbeat_start(stream, fd, &trouble) : NULL;
	if (phone->heartbeat) {
		phone->heartbeat_end = phone->last_end;
		return true;
	}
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
	heartbeat_stop(phone->heartbeat);
	plist_free(phone->pair_record);
	free(phone);
}

const struct device *phone_device(const struct phone *phone)
{
	return &phone->device;
}

bool phone_on_wifi(const struct phone *phone)
{
	return !phone->attachment.usb;
}

struct stream *phone_service(struct phone *phone, const char *name, struct fault *fault)
{
	int fd;
	return start_service(phone, name, &fd, fault);
}

int phone_last_port(const struct phone *phone)
{
	return phone->last_end.port;
}

json_t *phone_carrier_json(const struct phone *phone)
{
	json_t *ports = json_pack("[i]", phone->last_end.port);
	if (phone->heartbeat)
		json_array_append_new(ports, json_integer(phone->heartbeat_end.port));
	return json_pack("{so so}", "carrierAddress", address_json(&phone->last_end),
	                 "carrierPorts", ports);
}

bool phone_has_left(const struct phone *phone)
{
	return phone->heartbeat ? heartbeat_ended(phone->heartbeat)
	                        : usbmux_has_dropped(&phone->attachment);
}

bool phone_slept(const struct phone *phone)
{
	return phone->heartbeat && heartbeat_slept(phone->heartbeat);
}
