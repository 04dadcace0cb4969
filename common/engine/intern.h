/* Small numbers for texts that recur. { 0 } has none. */
#ifndef KDT_ENGINE_INTERN_H
#define KDT_ENGINE_INTERN_H

#include <jansson.h>
#include <stdint.h>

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
