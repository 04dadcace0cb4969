/* What the two taps, CoreProfile and sysmon, have in common. */
#ifndef KDT_TAP_TAP_H
#define KDT_TAP_TAP_H

#include "kdt-tap/session/source.h"

/* Sends the stolen configuration, and starts the tap. */
void tap_start(struct source *source, json_t *config);

/* The tap then sends what it has left, and a message that says so. */
void tap_stop(struct source *source);

enum tap_news {
	TAP_NO_NEWS,
	TAP_HEARTBEAT, /* it is running, and has nothing to send */
	TAP_BATCH_END, /* of rows, or of the pieces of a stackshot */
	TAP_FAILURE,   /* a tap reports one only this way */
};

/* Writes a control message, and acts on all but the news. A failure puts its words in *fault. */
enum tap_news tap_control(struct source *source, struct dtx_message *message, struct fault *fault);

#endif
