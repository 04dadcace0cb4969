/* A developer image, found in a folder as Xcode, pymobiledevice3 or go-ios keeps it. */
#ifndef KDT_TAP_IMAGE_H
#define KDT_TAP_IMAGE_H

#include "kdt-tap/link/device.h"
#include "kdt-tap/link/message.h"

/* { 0 } before the search. Whatever its result, end with image_free. */
struct disk_image {
	struct buf path, bytes;
	struct buf signature;       /* from iOS 17 it is not among the files */
	struct buf trust_cache;     /* from iOS 17, as are the next two */
	plist_t manifest, identity; /* the second is the phone's entry in the first */
};

/* Up to iOS 16: that of the phone's release, or else of the nearest earlier one of its major. */
bool image_find_signed(struct disk_image *image, const char *folder, const struct device *device,
                       struct fault *fault);

/* Whether the phone holds a ticket for the image with that digest. */
typedef bool ticket_check(const void *context, struct byte_range digest);

/*
 * From iOS 17: one whose manifest lists the phone, and whose files have the manifest's digests. Of
 * several it is one with a ticket, or else the newest.
 */
bool image_find_personalized(struct disk_image *image, const char *folder, plist_t identifiers,
                             ticket_check *has_ticket, const void *context, struct fault *fault);

void image_free(struct disk_image *image);

#endif
