/* Keyed archives and plain binary plists, written straight out as JSON. No I/O. */
#ifndef KDT_KEYED_ARCHIVE_H
#define KDT_KEYED_ARCHIVE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"

/* These count a shared object each time it is used. A cycle ends at the limit of depth. */
enum {
	KEYED_ARCHIVE_MAX_DEPTH = 90,
	KEYED_ARCHIVE_MAX_VALUES = 500000,
	KEYED_ARCHIVE_MAX_BYTES = 10 * 1024 * 1024, /* of text and data */
};

/* What has been used up of the limits, which several archives may share. { 0 } is nothing. */
struct keyed_archive_budget {
	uint64_t values, bytes;
};

/* False, with *why, once a limit is passed. */
bool keyed_archive_spend(struct keyed_archive_budget *budget, uint64_t values, uint64_t bytes,
                         const char **why);

/*
 * Adds one JSON value. Sets become arrays, keys become strings, tap messages are unwrapped, and an
 * object of another class is its fields plus "class". What JSON lacks is an object with one key:
 * cocoaSeconds, base64, integer or float. An archive with no root gives an object of its top-level
 * keys. False, with nothing added and a static text in *why, if the bytes are damaged or beyond
 * the limits.
 */
bool keyed_archive_write(struct buf *to, struct keyed_archive_budget *budget, const void *bytes,
                         size_t size, const char **why);

/* Single numbers in those forms. A real is given by its bits. */
void keyed_archive_integer(struct buf *to, uint64_t bits, bool is_signed);
void keyed_archive_real(struct buf *to, uint64_t bits);

/* As keyed_archive_write(), but a new tree, or NULL. A real with no fraction becomes an integer. */
json_t *keyed_archive_decode(const void *bytes, size_t size, const char **why);

/* The tree of what keyed_archive_write() has written. */
json_t *keyed_archive_parse(const char *text, size_t size);

/*
 * Whether libplist can take a plain plist safely. It copies each shared object and recurses without
 * a limit, so a few hundred bytes could use up the memory or the stack.
 */
bool keyed_archive_bounded(const uint8_t *bytes, size_t size, const char **why);

#endif
