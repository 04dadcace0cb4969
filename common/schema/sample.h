/* The records of one source, for the filters that turn samples into results. */
#ifndef KDT_SAMPLE_H
#define KDT_SAMPLE_H

#include "common/schema/capture.h"

/* What is known of one source's samples so far. { 0 } is nothing. */
struct sequence {
	bool has_seq, stalled;
	bool in_doubt; /* a damaged line may have been a sample, and nothing has told yet */
	uint64_t seq;  /* of the latest sample */
	double mono;   /* its hostMono, or NaN */
};

/* What a record means for the samples of one source. */
enum sequence_step {
	SEQUENCE_OTHER,      /* nothing */
	SEQUENCE_NEXT,       /* it is the next sample */
	SEQUENCE_AFTER_LOSS, /* it is a sample, and some before it are absent */
	SEQUENCE_LOSS,       /* samples are lost here */
	SEQUENCE_START,      /* the source begins anew */
	SEQUENCE_RETURN,     /* it is back from a stall, and has not restarted */
	SEQUENCE_STOP,
};

/*
 * Takes every record, and rejects a sample that has come before, unless `capture` is NULL. It
 * depends on the stream alone, whichever stage met the loss.
 */
enum sequence_step sequence_note(struct sequence *sequence, enum source_id source,
                                 const struct capture *capture, const struct record *record);

static inline bool sequence_has_sample(enum sequence_step step)
{
	return step == SEQUENCE_NEXT || step == SEQUENCE_AFTER_LOSS;
}

/* A new reference to the sample's value; NULL for an empty reply. */
json_t *sample_value(const struct record *sample);

/* A finite number in a decoded archive: a JSON number, or {"integer":"DECIMAL"}. */
bool sample_number(const json_t *value, double *result);

/* A date in a decoded archive, in seconds since 2001. */
bool sample_date(const json_t *value, double *result);

/* The difference of two times in seconds, less the noise below a nanosecond. */
double sample_window(double from, double to);

/* Adds the sample's seq and host times to a result, and returns it. */
json_t *sample_stamp(const json_t *sample, json_t *result);

/* Writes a `rejected` record for `raw`: a borrowed part of the sample's value, or NULL. */
void sample_reject(const struct capture *capture, const json_t *sample, const char *reason,
                   json_t *raw);

#endif
