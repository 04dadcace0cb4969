/* A phone as lockdownd shows it. Each call is bounded by ANSWER_SECONDS a step. */
#ifndef KDT_TAP_PHONE_H
#define KDT_TAP_PHONE_H

#include <plist/plist.h>
#include <stdatomic.h>

#include "kdt-tap/link/device.h"
#include "kdt-tap/link/usbmux.h"

#define PLAIN_INSTRUMENTS "com.apple.instruments.remoteserver"
#define SECURE_INSTRUMENTS PLAIN_INSTRUMENTS ".DVTSecureSocketProxy"

/* { 0 } leaves all to usbmuxd. */
struct phone_options {
	bool network;           /* Wi-Fi, even if it is on USB too */
	struct address address; /* its port is unused */
	plist_t pair_record;    /* for the phone at that address */
};

/* Over Wi-Fi a phone closes every service unless a thread answers its heartbeat. */
struct heartbeat {
	struct stream *stream; /* NULL if there is none */
	int fd, port;
	uint64_t interval;
	atomic_bool ended, slept; /* the phone has said that it goes to sleep */
	pthread_t thread;
};

struct phone {
	struct attachment attachment;
	struct device device;
	plist_t pair_record;
	struct heartbeat heartbeat;
	int last_fd;             /* the socket of the service that was started last */
	struct address last_end; /* our end of it */
};

/* Finds the one phone, or that with `udid`, and checks pairing and Developer Mode. */
struct phone *phone_open(const char *udid, const struct phone_options *options,
                         struct fault *fault);
void phone_close(struct phone *phone);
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

/* Whether it has been away since it was opened, however briefly. */
bool phone_has_left(const struct phone *phone);

#endif
