/* The service that knows which disk images are mounted. It only helps to explain a fault. */
#ifndef KDT_TAP_MOUNTER_H
#define KDT_TAP_MOUNTER_H

#include "kdt-tap/link/stream.h"

#define MOUNTER_SERVICE "com.apple.mobile.mobile_image_mounter"

/* Whether it lists a developer image. False too if it gives no answer. */
bool mounter_has_image(struct stream *stream);

#endif
