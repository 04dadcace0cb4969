/* One conversation with lockdownd. By USB it goes through libimobiledevice. Over Wi-Fi it does not,
 * since that library takes no address and does not check the phone's certificate. */
#ifndef KDT_TAP_LOCKDOWN_H
#define KDT_TAP_LOCKDOWN_H

#include "kdt-tap/link/device.h"
#include "kdt-tap/link/message.h"
#include "kdt-tap/link/usbmux.h"

#define LOCKDOWN_LABEL "kdt-tap"

enum lockdown_goal {
	LOCKDOWN_UNPAIRED, /* the facts that need no pairing */
	LOCKDOWN_SESSION,  /* those, and Developer Mode */
	LOCKDOWN_SERVICE,
};

struct lockdown_job {
	struct attachment attachment; /* its UDID may be unknown, at an address */
	plist_t pair_record;          /* borrowed; for a session over Wi-Fi */
	enum lockdown_goal goal;
	char service[128];

	/* What was found. */
	struct device device;
	char name[256];
	bool developer_mode_off;
	int fd; /* the caller's: connected to the service after success, and else -1 */
	bool wants_tls;
	struct fault fault;
};

/* Each step takes at most ANSWER_SECONDS. */
bool lockdown_perform(struct lockdown_job *job, struct fault *fault);

#endif
