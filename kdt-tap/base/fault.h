/* What went wrong between us and the phone: the `error` of an `end` record. */
#ifndef KDT_TAP_FAULT_H
#define KDT_TAP_FAULT_H

#include <jansson.h>
#include <stdbool.h>

#include "common/base/status.h"

/* STOPPED is no error: the user asked to stop while we waited. */
#define FAULT_KINDS(ROW) \
	ROW(NONE, "none") \
	ROW(STOPPED, "stopped") \
	ROW(NO_USBMUXD, "no-usbmuxd") \
	ROW(NO_DEVICE, "no-device") \
	ROW(SEVERAL_DEVICES, "several-devices") \
	ROW(NOT_PAIRED, "not-paired") \
	ROW(LOCKED, "locked") \
	ROW(DEVELOPER_MODE, "developer-mode") \
	ROW(NO_IMAGE, "no-image") \
	ROW(WRONG_IMAGE, "wrong-image") \
	ROW(SIGNING, "signing") \
	ROW(WRONG_PHONE, "wrong-phone") \
	ROW(NO_TUNNEL, "no-tunnel") \
	ROW(KPERF_BUSY, "kperf-busy") \
	ROW(SEVERAL_APPS, "several-apps") \
	ROW(LAUNCH_REFUSED, "launch-refused") \
	ROW(NOT_DEBUGGABLE, "not-debuggable") \
	ROW(DISCONNECTED, "disconnected") \
	ROW(TIMEOUT, "timeout") \
	ROW(PROTOCOL, "protocol")

enum fault_kind {
#define ROW(symbol, name) FAULT_##symbol,
	FAULT_KINDS(ROW)
#undef ROW
};

/* { 0 } is no fault. */
struct fault {
	enum fault_kind kind;
	char message[2048]; /* one line: the diagnosis, then what mends it */
};

/* Replaces the fault, whose old message may be among the arguments. Returns false. */
bool fault_set(struct fault *fault, enum fault_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* A peer has not answered in time. Returns false. */
bool fault_timeout(struct fault *fault);

/* The phone is locked, by the word that it `said`; or its Developer Mode is off. Return false. */
bool fault_locked(struct fault *fault, const char *said);
bool fault_developer_mode(struct fault *fault);

/* Puts "WHERE: " before the message, and keeps the kind. Returns false. */
bool fault_within(struct fault *fault, const char *where);

/* A new object: kind and message. */
json_t *fault_json(const struct fault *fault);

/* A message and exit 4, unless it is no error. */
void fault_report(const struct fault *fault);

#endif
