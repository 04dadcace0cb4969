/* What the tap tells about its own work: faults, the steps of --check, and -v on stderr. */
#ifndef KDT_TAP_LOG_H
#define KDT_TAP_LOG_H

#include <jansson.h>
#include <stdbool.h>

#include "common/base/alloc.h"
#include "common/base/buf.h"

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

/* What went wrong between us and the phone: the `error` of an `end` record. { 0 } is no fault. */
struct fault {
	enum fault_kind kind;
	char message[2048]; /* one line: the diagnosis, then what mends it */
};

/*
 * These return false. The first replaces the fault, whose old message may be among the arguments.
 * The others keep its kind, and put "WHERE: " before the message, or a text after it.
 */
bool fault_set(struct fault *fault, enum fault_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);
bool fault_within(struct fault *fault, const char *where);
bool fault_add(struct fault *fault, const char *format, ...) PRINTF_LIKE(2, 3);

/* A peer has not answered in time. Returns false. */
bool fault_timeout(struct fault *fault);

/* A new object: kind and message. */
json_t *fault_json(const struct fault *fault);

/* A message and exit 4, unless it is no error. */
void fault_report(const struct fault *fault);

/* `on_step` is told of each step that has passed, and may be NULL. */
void log_start(bool verbose, void (*on_step)(const char *detail));

/* A line for -v. Never give it a key or a pair record. */
void log_detail(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same for a value, over as many lines as it takes; nothing for NULL. */
void log_value(const json_t *value);

/* Names the step now under way, with a literal. A fault is put down to the last one named. */
void log_step(const char *step);
const char *log_current_step(void);

/* The step under way works; the text says what was found. */
void log_passed(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
