/* A phone as lockdownd shows it. Each call is bounded by ANSWER_SECONDS a step. */
#ifndef KDT_TAP_PHONE_H
#define KDT_TAP_PHONE_H

#include <plist/plist.h>

#include "kdt-tap/link/device.h"
#include "kdt-tap/link/stream.h"

#define PLAIN_INSTRUMENTS "com.apple.instruments.remoteserver"
#define SECURE_INSTRUMENTS PLAIN_INSTRUMENTS ".DVTSecureSocketProxy"

/* { 0 } leaves all to usbmuxd. */
struct phone_options {
	bool network;           /* Wi-Fi, even if it is on USB too */
	struct address address; /* its port is unused */
	plist_t pair_record;    /* for the phone at that address */
};

struct phone;

/* Finds the one phone, or that with `udid`, and checks pairing and Developer Mode. */
struct phone *phone_open(const char *udid, const struct phone_options *options,
                         struct fault *fault);
void phone_close(struct phone *phone);
const struct device *phone_device(const struct phone *phone);
bool phone_on_wifi(const struct phone *phone);

/*
 * Starts a lockdown service and connects to it, with TLS if the phone asks for that. A service that
 * the phone does not have is FAULT_NO_IMAGE.
 */
struct stream *phone_service(struct phone *phone, const char *name, struct fault *fault);

/*
 * Over Wi-Fi, a new object: carrierAddress and carrierPorts, our ends of the connections to the
 * service that was started last and to the heartbeat.
 */
json_t *phone_carrier_json(const struct phone *phone);
int phone_last_port(const struct phone *phone);

/* Whether it has been away since it was opened, however briefly. */
bool phone_has_left(const struct phone *phone);
bool phone_slept(const struct phone *phone);

#endif
