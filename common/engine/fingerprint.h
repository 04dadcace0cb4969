/* 64 bits that stand for a JSON value, whatever its key order or spelling of numbers. */
#ifndef KDT_ENGINE_FINGERPRINT_H
#define KDT_ENGINE_FINGERPRINT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/buf.h"
#include "common/base/map.h"

/* NULL is null, and a member that is null is as one that is absent. */
uint64_t fingerprint_of(const json_t *value);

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

struct intern {
	json_t *ids, *texts;
};

/* From 1, in the order of first use. NULL is 0, both ways. */
uint32_t intern_add(struct intern *intern, const char *text);
const char *intern_text(const struct intern *intern, uint32_t id);

/* 0 if the text has not been added. */
uint32_t intern_find(const struct intern *intern, const char *text);

/* The highest number so far. */
uint32_t intern_count(const struct intern *intern);

void intern_free(struct intern *intern);

#endif
