/*
 * The live view: a block that is redrawn below the lines that stay. It changes no mode of the
 * terminal, so there is nothing to restore, however the program ends.
 */
#ifndef KDT_REPORT_LIVE_H
#define KDT_REPORT_LIVE_H

#include "extras/kdt-report/model/activity.h"
#include "extras/kdt-report/page/page.h"

/* { 0 } has drawn nothing yet. */
struct live {
	char *note;
	bool drawn;
	double drawn_at;
	double stream_time, stream_time_at; /* the capture's latest time, and when it came */
};

/* Draws the block, unless that was done a moment ago. `look` gives its colour and characters. */
void live_draw(struct live *live, const struct page *look, const struct activity *activity);

/* Sets the line for the latest launch, while the report waits for its verdict; NULL frees it. */
void live_note(struct live *live, const char *text);

/* Call before anything else is written. */
void live_erase(struct live *live);

/* The terminal's width as it is now. */
size_t live_columns(void);

#endif
