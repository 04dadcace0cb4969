/* Property lists, as lockdownd and its services send them: a 32-bit length, then XML or binary. */
#ifndef KDT_TAP_MESSAGE_H
#define KDT_TAP_MESSAGE_H

#include <plist/plist.h>

#include "common/base/buf.h"
#include "kdt-tap/link/stream.h"

enum {
	MESSAGE_MAX_BYTES = 256 * 1024
};

/* Bytes that belong to something else. Where there are none, `data` is NULL. */
struct byte_range {
	const void *data;
	size_t size;
};

/* A new dictionary of keys and texts, which take turns until a NULL. */
plist_t message_new(const char *key, ...) __attribute__((sentinel));
void message_set_data(plist_t message, const char *key, struct byte_range bytes);

/* A member, borrowed. The message may be NULL, and the member absent or of another type. */
const char *message_text(plist_t message, const char *key);
struct byte_range message_data(plist_t message, const char *key);
bool message_u64(plist_t message, const char *key, uint64_t *result);
bool message_is(plist_t message, const char *key, const char *text);

/* A new dictionary; NULL if the bytes hold none, or one beyond a keyed archive's limits. */
plist_t message_parse(const void *bytes, size_t size);
void message_add_xml(struct buf *to, plist_t message);

bool message_send(struct stream *stream, plist_t stolen, struct deadline deadline,
                  struct fault *fault);
plist_t message_receive(struct stream *stream, struct deadline deadline, struct fault *fault);

/* Sends, and gives the reply within ANSWER_SECONDS; or NULL. */
plist_t message_ask(struct stream *stream, plist_t stolen, struct fault *fault);

/* FAULT_LOCKED and true, if the reply's Error says that the phone is locked. */
bool message_says_locked(plist_t reply, struct fault *fault);

#endif
