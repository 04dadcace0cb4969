/* Numbers that stand for JSON values and for texts. */
#ifndef KDT_ENGINE_FINGERPRINT_H
#define KDT_ENGINE_FINGERPRINT_H

#include <jansson.h>
#include <stdbool.h>

#include "common/base/buf.h"
#include "common/base/map.h"

/* Key order and the spelling of numbers play no part. NULL is null, and so is an absent member. */
uint64_t fingerprint_of(const json_t *value);
uint64_t fingerprint_field(const json_t *object, const char *key);

/* The same of compact text, which it steps over as scan.h does. */
uint64_t fingerprint_scan(const char **at, struct buf *scratch);

/* That of a string. */
uint64_t fingerprint_text(const char *text, size_t size);

/* What a member adds to the fingerprint of its object, given those of its key and its value. */
uint64_t fingerprint_member(uint64_t key, uint64_t value);

/* One for the two together, in that order. */
uint64_t fingerprint_join(uint64_t first, uint64_t second);

/* Adds one to a map that serves as a set. False if it was there. */
bool fingerprint_add(struct map *set, uint64_t fingerprint);

/* Small numbers for texts that recur. { 0 } has none. */
struct intern {
	json_t *ids, *texts;
};

/* From 1, in the order of first use. NULL is 0, both ways. */
uint32_t intern_add(struct intern *intern, const char *text);
const char *intern_text(const struct intern *intern, uint32_t id);

/* Adds it, and returns the copy that lasts. */
const char *intern_keep(struct intern *intern, const char *text);

/* 0 if the text has not been added. */
uint32_t intern_find(const struct intern *intern, const char *text);
void intern_free(struct intern *intern);

#endif
