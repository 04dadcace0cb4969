/* A phone as usbmuxd and lockdownd show it. Each call is bounded by ANSWER_SECONDS a step. */
#ifndef KDT_TAP_PHONE_H
#define KDT_TAP_PHONE_H

#include <stdatomic.h>

#include "common/schema/record.h"
#include "kdt-tap/link/message.h"

#define LOCKDOWN_LABEL "kdt-tap"
#define PLAIN_INSTRUMENTS "com.apple.instruments.remoteserver"

/* The user's choice of a phone, and of the way to it. { 0 } leaves all to usbmuxd. */
struct route {
	const char *udid;
	bool network;           /* Wi-Fi, even if it is on USB too */
	struct address address; /* its port is unused */
	plist_t pair_record;    /* for the phone at that address */
	struct address rsd, tunneld;
	const char *image_folder; /* without it, an image that is lacking is FAULT_NO_IMAGE */
	const char *sign_url;     /* NULL for Apple's */
};

/* The `device` of a capture. A text that is unknown is "". */
struct device {
	char udid[64], model[64], ios[32], build[32];
	const char *transport; /* "usb" or "network"; "rsd" or "tunneld" for an external tunnel */
};

struct version {
	long major, minor;
};

struct version device_version(const struct device *device);
bool device_at_least(const struct device *device, int major, int minor);

/* A new object, with null for what is unknown. */
json_t *device_json(const struct device *device);

/* Whether two UDIDs are one, in any case and with or without the hyphen. */
bool udid_same(const char *a, const char *b);

/* One phone of usbmuxd's, however often it is listed; or the phone at an address. */
struct attachment {
	char udid[44];
	bool usb, network;
	struct address address;      /* on Wi-Fi; its port is unused */
	uint32_t usb_id, network_id; /* usbmuxd gives new ones each time the phone appears */
};

struct phone {
	struct attachment attachment; /* `usb` is false if it is reached by Wi-Fi */
	struct device device;
	plist_t pair_record;
	struct address last_end; /* ours, of the connection to the service that was started last */

	/* Over Wi-Fi a phone closes every service unless a thread answers its heartbeat. */
	struct socket *heartbeat; /* NULL if there is none */
	uint64_t interval;
	atomic_bool ended, slept; /* the phone has said that it goes to sleep */
	pthread_t thread;
};

/* --list: writes a record for each phone. One that does not answer has the reason in it. */
void phones_list(const struct route *route);

/* Finds the phone, and checks pairing and Developer Mode. */
struct phone *phone_open(const struct route *route, struct fault *fault);
void phone_close(struct phone *phone);

/*
 * Starts a lockdown service and connects to it, with TLS if the phone asks for that. A service that
 * the phone does not have is FAULT_NO_IMAGE.
 */
struct stream *phone_service(struct phone *phone, const char *name, struct fault *fault);

/* Whether it has been away since it was opened, however briefly. */
bool phone_has_left(const struct phone *phone);

/* Developer Mode is off. Returns false. */
bool fault_developer_mode(struct fault *fault);

#endif
