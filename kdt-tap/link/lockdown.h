/* One conversation with lockdownd, through libimobiledevice. */
#ifndef KDT_TAP_LOCKDOWN_H
#define KDT_TAP_LOCKDOWN_H

#include <plist/plist.h>

#include "kdt-tap/link/phone.h"
#include "kdt-tap/link/usbmux.h"

enum lockdown_goal {
	LOCKDOWN_GLANCE,  /* the facts that need no pairing */
	LOCKDOWN_SESSION, /* those, and Developer Mode */
	LOCKDOWN_SERVICE,
};

struct lockdown_visit {
	struct attachment attachment;
	enum lockdown_goal goal;
	char service[128];

	/* What was found. */
	struct device device;
	char name[256];
	bool developer_mode_off;
	plist_t pair_record;
	int fd; /* connected to the service, or -1 */
	bool wants_tls;
	struct fault fault;
};

/* Takes at most ANSWER_SECONDS. Whatever the result, end with lockdown_release. */
bool lockdown_visit(struct lockdown_visit *visit, struct fault *fault);
void lockdown_release(void *visit);

#endif
