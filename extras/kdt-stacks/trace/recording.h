/* The samples of Instruments, whose stacks come whole and named: `site` and `backtrace` records. */
#ifndef KDT_STACKS_RECORDING_H
#define KDT_STACKS_RECORDING_H

#include "common/schema/record.h"
#include "extras/kdt-stacks/symbols/symbols.h"
#include "extras/kdt-stacks/trace/sample.h"

struct recorded_site {
	uint64_t address;
	bool is_return;
	struct image image;        /* its address is 0 if there is none */
	struct location *location; /* NULL if the recording has no name for it */
};

/* One capture's. { 0 } is empty. */
struct recorded_samples {
	struct map sites; /* by number */
};

void recording_site(struct recorded_samples *recording, const json_t *record,
                    struct name_table *names);

/* Gives the sample to the handler. Its words are the numbers of its sites. */
void recording_backtrace(const struct recorded_samples *recording, const json_t *record,
                         sample_handler *handler, void *context);

void recording_clear(struct recorded_samples *recording);

#endif
