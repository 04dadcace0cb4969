/* Turns a capture's events into spans: the handlers of kdt-spans's struct filter. */
#ifndef KDT_SPANS_SPANS_H
#define KDT_SPANS_SPANS_H

#include "common/kdebug/order.h"
#include "extras/kdt-spans/cores.h"
#include "extras/kdt-spans/files.h"
#include "extras/kdt-spans/names.h"
#include "extras/kdt-spans/open.h"
#include "extras/kdt-spans/queue.h"

struct spans {
	unsigned kinds; /* a bit for each that is wanted */
	struct selection selection;

	/* The rest is set by spans_start(). */
	struct loss loss;
	struct order order;
	struct queue queue;
	struct names names;
	struct open_spans by_thread, by_buffer;
	struct joiner lookups;
	struct files files;
	struct cores cores;
};

void spans_start(struct spans *self, const struct capture *capture, struct threads *threads);

/* The context of each is a struct spans. */
void spans_event(void *spans, const struct event_line *line, struct owner *owner);
void spans_loss(void *spans, const struct record *record);
void spans_signpost(void *spans, const struct record *record);
void spans_tick(void *spans, const struct record *record);
void spans_finish(void *spans);

#endif
