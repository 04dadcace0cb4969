/* The phones that usbmuxd knows. */
#ifndef KDT_TAP_USBMUX_H
#define KDT_TAP_USBMUX_H

#include <plist/plist.h>

#include "kdt-tap/link/stream.h"

#define PAIR_ADVICE "unlock it, run `idevicepair pair` and tap Trust"

enum {
	USBMUX_MAX_PHONES = 256
};

/* One phone, however often it is listed. */
struct attachment {
	char udid[44];
	bool usb, network;
	struct address address;      /* on Wi-Fi; its port is unused */
	uint32_t usb_id, network_id; /* usbmuxd gives new ones each time the phone appears */
};

struct attachments {
	struct attachment at[USBMUX_MAX_PHONES];
	size_t count;
};

/* Lists all phones, or only that with `udid` unless it is NULL. It contacts none of them. */
bool usbmux_list(struct attachments *list, const char *udid, struct fault *fault);

/* The one phone of the list. With `network` it must be on Wi-Fi; otherwise USB wins. */
bool usbmux_choose(const struct attachments *list, const char *udid, bool network,
                   struct attachment *chosen, struct fault *fault);

/* Whether usbmuxd no longer has the phone under the id that it had. */
bool usbmux_has_dropped(const struct attachment *attachment);

/* A new dictionary, or NULL. */
plist_t usbmux_pair_record(const char *udid, struct fault *fault);

#endif
