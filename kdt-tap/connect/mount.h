/* Mounting the developer image, which a phone loses at each restart: its mounter, and the signer.
 */
#ifndef KDT_TAP_MOUNT_H
#define KDT_TAP_MOUNT_H

#include "kdt-tap/link/device.h"
#include "kdt-tap/link/message.h"

#define MOUNTER_SERVICE "com.apple.mobile.mobile_image_mounter"

/* Each call starts the service anew: a phone hangs up after some answers. */
struct mounter {
	struct stream *(*start)(void *context, struct fault *);
	void *context;
};

enum mount_result {
	MOUNT_FAILED,
	MOUNT_DONE,
	MOUNT_WAS_THERE,
};

/*
 * Uploads and mounts. With a trust cache the image is a personalised one, and the signature its
 * ticket. An image that the phone does not accept is FAULT_WRONG_IMAGE, in its own words.
 */
enum mount_result mounter_mount(const struct mounter *mounter, struct byte_range image,
                                struct byte_range signature, struct byte_range trust_cache,
                                struct fault *fault);

struct mount_options {
	const char *folder;   /* NULL: an image that is lacking is FAULT_NO_IMAGE */
	const char *sign_url; /* NULL for Apple's */
};

/* The signer is asked only from iOS 17, and only if the phone has no ticket that works. */
enum mount_result mount_image(const struct mounter *mounter, const struct device *device,
                              const struct mount_options *options, struct fault *fault);

#endif
