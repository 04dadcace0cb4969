/* The one writer of JSON lines, and the forms that values take in them. */
#ifndef KDT_FORMAT_H
#define KDT_FORMAT_H

#include <jansson.h>
#include <stdint.h>

#include "common/base/buf.h"

enum {
	NUMBER_CAPACITY = 32
};

/* Each writes fewer than NUMBER_CAPACITY bytes, and returns their end. No NUL is promised. */
char *number_unsigned(char *to, uint64_t value);
char *number_signed(char *to, int64_t value);

/* As record_u64() has it: in quotes from 2^53 up. */
char *number_count(char *to, uint64_t value);

/* A finite number, as %g gives it with the fewest of 15 to 17 digits that read back the same. */
char *number_real(char *to, double value);

/*
 * Adds compact JSON: an object's `type` first if it is at the top, and each real in the fewest
 * digits that read back as the same number. NULL is null.
 */
void record_format(struct buf *to, const json_t *value);

/* Writes the object as one line of stdout, and releases it. */
void record_emit(json_t *stolen);

/* Adds the members of an object, given as to json_pack. Returns `record`. */
json_t *record_add(json_t *record, const char *format, ...);

/* A number; null if it is not finite. */
json_t *record_real(double value);

/* A number; from 2^53 up a decimal string, which jq cannot round. */
json_t *record_u64(uint64_t value);

/* A number rounded to that many decimal places; null if it is not finite. */
json_t *record_rounded(double value, int places);

/* A string, or null for NULL. */
json_t *record_text(const char *text);

#endif
