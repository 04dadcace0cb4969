/* Where records go. */
#ifndef KDT_SINK_H
#define KDT_SINK_H

#include "common/schema/event.h"
#include "common/schema/record.h"

/* Arguments are borrowed. */
struct sink {
	void *context;
	void (*event)(void *context, const struct event_line *line);
	void (*record)(void *context, const struct record *record);
	const bool *as_text; /* by type, the results that need no `json`; or NULL */
};

#endif
