/*
 * TLS by OpenSSL itself, on the socket that libimobiledevice connected. The library's own reads
 * can lose bytes at a timeout, and hide others from poll(2).
 */
#ifndef KDT_TAP_TLS_H
#define KDT_TAP_TLS_H

#include <plist/plist.h>

#include "kdt-tap/link/stream.h"

/* Sets OpenSSL up, before any thread uses it. */
void tls_prepare(void);

/*
 * Shakes hands as the host of the pair record, and owns fd whatever the result. With `then_plain`
 * the stream goes on in the clear, as Instruments does up to iOS 13.
 */
struct stream *tls_stream(int fd, plist_t pair_record, bool then_plain, struct fault *fault);

#endif
