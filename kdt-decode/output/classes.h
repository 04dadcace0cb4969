/* --class: a bit for each class and subclass, as in the kernel's own filter. */
#ifndef KDT_DECODE_CLASSES_H
#define KDT_DECODE_CLASSES_H

#include "common/kdebug/ids.h"
#include "common/schema/event.h"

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

#endif
