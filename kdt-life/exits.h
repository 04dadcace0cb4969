/* Why a process exited, from the lines that SpringBoard logs. */
#ifndef KDT_LIFE_EXITS_H
#define KDT_LIFE_EXITS_H

#include <jansson.h>
#include <stdbool.h>

/* { 0 } has none. */
struct exits {
	json_t *lines; /* `sample` records of the log that no event has taken, oldest first */
};

/* Takes any sample of the log. */
void exits_note(struct exits *exits, json_t *sample);

/* Gives a `life` event its `exit` if a line is about its `previousPid`. Returns whether one is. */
bool exits_explain(struct exits *exits, json_t *event);

/* After that: true for a crash or a kill for memory or by the watchdog, false, or null if unknown.
 */
json_t *exits_died(const json_t *event);

void exits_clear(struct exits *exits);

#endif
