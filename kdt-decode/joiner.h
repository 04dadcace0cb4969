/* Joins each source's raw lines into payloads, and finds the holes among them. */
#ifndef KDT_DECODE_JOINER_H
#define KDT_DECODE_JOINER_H

#include "kdt-decode/decoder.h"

enum {
	MAX_SOURCES = 32
};

struct raw_source {
	char *name;
	enum source_id id;
	uint64_t last_seq;
	bool has_previous;
	uint64_t previous_seq; /* of its last sample, or of what was lost in place of one */
	json_t *origin;        /* of the payload in progress; NULL between payloads */
	int type;
	struct buf bytes, aux;
	bool streaming; /* it is trace data, which is never held whole */
	bool skipping;  /* it has been rejected */
};

struct raw_joiner {
	struct decoder *decoder;
	struct raw_source sources[MAX_SOURCES];
	size_t count;
	uint64_t device_net_seq; /* of its latest line; 0 if damage may hide a later one */
};

void joiner_raw(struct raw_joiner *joiner, const struct record *record);

/* The tap let some messages of that source go. `name` may be NULL. */
void joiner_drop(struct raw_joiner *joiner, const char *name);

/* A line of the capture was damaged, and nothing tells what it was. */
void joiner_damage(struct raw_joiner *joiner);

/* The capture ends: rejects what is unfinished, and forgets the sources. */
void joiner_finish(struct raw_joiner *joiner);

#endif
