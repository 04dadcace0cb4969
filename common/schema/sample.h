/* The records of one source, for the filters that turn samples into results. */
#ifndef KDT_SAMPLE_H
#define KDT_SAMPLE_H

#include "common/schema/capture.h"
#include "common/schema/sequence.h"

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

/* A stamped `rejected` record for `raw`: a borrowed part of the sample's value, or NULL. */
json_t *sample_rejected(const json_t *sample, const char *reason, json_t *raw);

/* Writes that record, with the capture's stamp. */
void sample_reject(const struct capture *capture, const json_t *sample, const char *reason,
                   json_t *raw);

/* The same, for SEQUENCE_REPEAT. */
void sample_reject_repeat(const struct capture *capture, const json_t *sample);

#endif
