/* The `metric` record, and the `extent` that tells how long its capture went on. */
#ifndef KDT_METRIC_H
#define KDT_METRIC_H

#include "common/schema/capture.h"
#include "common/schema/metric_reason.h"

struct metric {
	const char *name;  /* of its row in the catalog */
	const char *field; /* the source's name for what it is made from */
	bool experimental; /* no real bytes have confirmed that */
};

/* A reading has a value or a reason, never both. */
struct reading {
	enum quality quality;
	const char *reason;
	double value;
};

static inline struct reading reading_of(double value)
{
	return (struct reading){ QUALITY_CANDIDATE, NULL, value };
}

static inline struct reading reading_none(enum metric_reason reason)
{
	return (struct reading){ metric_reason_quality(reason), metric_reason_name(reason), 0 };
}

/* The fields that every metric has. The caller adds the evidence, and the host's times. */
json_t *metric_new(const struct metric *metric, enum source_id source, const char *scope,
                   const char *formula, struct reading reading);

/* Writes it with the capture's stamp and the scene in force, and releases it. */
void metric_emit(struct capture *capture, json_t *stolen);

/* The same for a metric that is written late: `scene` is what capture_scene gave at its time. */
void metric_emit_in(struct capture *capture, json_t *scene, json_t *stolen);

/* Says that one of the filter's sources was asked for, so that to give no metric is silence too. */
static inline void metric_expect(struct capture *capture)
{
	capture->has_metric = true;
}

/* For the end of a capture: writes `extent` if the metrics stopped early, or the app exited since.
 */
void metric_finish(struct capture *capture);

#endif
