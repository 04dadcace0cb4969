/* What a recording or a trace file is and holds, and which phones and apps there are. */
#ifndef KDT_REPORT_INVENTORY_H
#define KDT_REPORT_INVENTORY_H

#include "common/schema/capture.h"
#include "extras/kdt-report/page/page.h"

/* { 0 } has seen nothing. */
struct inventory {
	json_t *runs; /* for each capture: what its records say of it */
	json_t *run;  /* the last of those, while it goes on */
	json_t *rows; /* the `period` records that are no phase */
	size_t row_count, files, taps;
	double counts[RECORD_TYPE_COUNT], samples, signposts;
	uint64_t events, first_ticks, last_ticks; /* of `run` */
	bool in_copy;                             /* of a file that was read before */
};

/* Takes any record but a repeat. */
void inventory_add(struct inventory *inventory, const struct record *record);
void inventory_add_event(struct inventory *inventory, uint64_t ticks);

/* For the end of each capture. */
void inventory_close(struct inventory *inventory, const struct capture *capture);

/* "Instruments recording of NAME". */
const char *inventory_title(const struct inventory *inventory);
void inventory_show(struct page *page, const struct inventory *inventory);

/* An array of the `check`, `app` and `device` records of kdt-tap. A phone has its UDID, which -u
 * takes. */
void inventory_show_listed(struct page *page, const json_t *listed);

void inventory_free(struct inventory *inventory);

#endif
