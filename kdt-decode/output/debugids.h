/* Which debugids are written, and with which names. */
#ifndef KDT_DECODE_OUTPUT_DEBUGIDS_H
#define KDT_DECODE_OUTPUT_DEBUGIDS_H

#include <stdbool.h>

#include "common/base/buf.h"
#include "common/base/map.h"
#include "common/kdebug/ids.h"
#include "common/schema/event.h"

/* --class: a bit for each class and subclass, as in the kernel's own filter. */

struct classes {
	uint8_t bits[65536 / 8];
};

/* A list such as 0x1f,0x2b87,49. False if it is none. */
bool classes_add(struct classes *classes, const char *list);

/* Takes away those of samples and their frames, from all classes or from those that it has. */
void classes_drop_stacks(struct classes *classes, bool from_all);

/* What attribution and gaps need is always kept. */
static inline bool classes_keep(const struct classes *classes, uint32_t id)
{
	return (classes->bits[id >> 19] >> (id >> 16 & 7) & 1) || id_class(id) == CLASS_TRACE ||
	       id == ID_CONTEXT_SWITCH || id == ID_SAMPLE_THREAD;
}

/* Names for debugids: a few built in, and any number from a trace.codes file. */

/* Lines of `0xID NAME`. Faults are reported; false if the file cannot be opened. */
bool names_load(struct map *names, const char *path);

/* The JSON member that goes into a line, which is what the table holds. An unknown name is null. */
const char *names_member(struct map *names, uint32_t id);

#endif
