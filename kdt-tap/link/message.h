/* Property lists: the messages of lockdownd and its services, and the keyed archives of DTX. */
#ifndef KDT_TAP_MESSAGE_H
#define KDT_TAP_MESSAGE_H

#include "kdt-tap/link/stream.h"

#define MESSAGE_MAX_BYTES (256 * 1024)

/* A plist_t that is freed at the end of its block, as a json_auto_t is. */
#define message_auto_t plist_t __attribute__((cleanup(message_free)))
void message_free(plist_t *message);

/* Bytes that belong to something else. Where there are none, `data` is NULL. */
struct byte_range {
	const void *data;
	size_t size;
};

/* A new dictionary of keys and texts in turn, up to a NULL key. A NULL text is left out. */
plist_t message_new(const char *key, ...) __attribute__((sentinel));

/* A member, borrowed. The message may be NULL, and the member absent or of another type. */
const char *message_text(plist_t message, const char *key);
struct byte_range message_data(plist_t message, const char *key);
bool message_u64(plist_t message, const char *key, uint64_t *result);
bool message_is(plist_t message, const char *key, const char *text);

/* The phone is locked, by the word that it `said`. Returns false. */
bool fault_locked(struct fault *fault, const char *said);

/* False if there is no reply, or with that fault if its Error says that the phone is locked. */
bool message_answered(plist_t reply, struct fault *fault);

/* A new dictionary; NULL if the bytes hold none, or one beyond a keyed archive's limits. */
plist_t message_parse(const void *bytes, size_t size);
void message_add_xml(struct buf *to, plist_t message);

/* On the wire a message is a 32-bit length, then XML or binary. message_ask does both in turn. */
bool message_send(struct stream *stream, plist_t stolen, struct deadline deadline,
                  struct fault *fault);
plist_t message_receive(struct stream *stream, struct deadline deadline, struct fault *fault);
plist_t message_ask(struct stream *stream, plist_t stolen, double seconds, struct fault *fault);

/* Adds the value as a keyed archive. */
void encode_keyed_archive(struct buf *to, const json_t *value);

/* A new value that is encoded as an NSSet of the array's items, for JSON has no sets. */
json_t *encode_set(json_t *stolen_array);

/* A new node that keeps its sign with every release of libplist. */
plist_t encode_integer(json_int_t value);

#endif
