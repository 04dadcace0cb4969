/* From iOS 17 an image needs a ticket, signed for one phone: the request and the reply. No I/O. */
#ifndef KDT_TAP_TICKET_H
#define KDT_TAP_TICKET_H

#include "kdt-tap/link/message.h"

/* The two files that a ticket covers, as a manifest names them. */
#define TICKET_IMAGE "PersonalizedDMG"
#define TICKET_TRUST_CACHE "LoadableTrustCache"

#define TICKET_MAX_REPLY (64 * 1024)

/* The entry of a BuildManifest.plist for the phone with those identifiers, borrowed; or NULL. */
plist_t ticket_identity(plist_t manifest, plist_t identifiers);

/* What that entry says of one of the two files: its SHA-384, and its path or NULL. */
struct byte_range ticket_digest(plist_t identity, const char *file);
const char *ticket_path(plist_t identity, const char *file);

/* Adds the XML of a signing request. The nonce is the phone's, a node of data. */
void ticket_add_request(struct buf *to, plist_t identity, plist_t identifiers, plist_t nonce);

/* Adds the ticket in the body of a signer's reply; or FAULT_SIGNING, with what is wrong with it. */
bool ticket_from_reply(const struct buf *reply, struct buf *ticket, struct fault *fault);

#endif
