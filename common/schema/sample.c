#include "common/schema/sample.h"

#include <math.h>
#include <string.h>

#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

/* No other record that a capture holds begins so. */
#define DROP_START "{\"type\":\"d"

static bool follows_loss(const struct sequence *sequence, const struct record *sample, uint64_t seq)
{
	const json_t *given = json_object_get(sample->json, "previousSeq");
	uint64_t previous;
	if (json_is_null(given))
		return sequence->has_seq;
	if (given)
		return !value_u64(given, &previous) || !sequence->has_seq ||
		       previous != sequence->seq;
	/* Stored records may lack it. A network sample is one line, so a hole in seq is a loss. */
	return (sample->source == SOURCE_PROCESS_NET || sample->source == SOURCE_DEVICE_NET) &&
	       seq != sequence->seq + 1;
}

static enum sequence_step note_sample(struct sequence *sequence, const struct capture *capture,
                                      const struct record *sample)
{
	double mono = field_number(sample->json, "hostMono");
	uint64_t seq;
	if (!field_u64(sample->json, "seq", &seq))
		return SEQUENCE_NEXT;
	/* Nothing that repeats can be later than the latest sample. */
	if (sequence->has_seq && seq <= sequence->seq && !(mono > sequence->mono)) {
		if (capture)
			sample_reject(capture, sample->json,
			              "this sample repeats an earlier one, and is used once", NULL);
		return SEQUENCE_OTHER;
	}
	bool lost = follows_loss(sequence, sample, seq);
	sequence->has_seq = true;
	sequence->in_doubt = false;
	sequence->seq = seq;
	sequence->mono = mono;
	return lost ? SEQUENCE_AFTER_LOSS : SEQUENCE_NEXT;
}

static enum sequence_step note_state(struct sequence *sequence, const json_t *json)
{
	bool was_stalled = sequence->stalled;
	if (sequence->has_seq && field_number(json, "hostMono") < sequence->mono)
		return SEQUENCE_OTHER;
	sequence->stalled = field_is(json, "state", "stalled");
	if (field_is(json, "state", "started"))
		return was_stalled ? SEQUENCE_RETURN : SEQUENCE_START;
	return sequence->stalled ? SEQUENCE_OTHER : SEQUENCE_STOP;
}

/* One with the seq of a sample that came is about that sample, and takes nothing away. */
static bool rejects_sample(const struct sequence *sequence, const json_t *rejected)
{
	uint64_t seq;
	return !sequence->has_seq || !field_u64(rejected, "seq", &seq) || seq > sequence->seq;
}

/* A `tick` or an `end` shows absence that no later sample has shown yet. */
static enum sequence_step note_last_seq(struct sequence *sequence, enum source_id source,
                                        const json_t *json)
{
	uint64_t last;
	if (!field_u64(json_object_get(json, "lastSeq"), source_name(source), &last))
		return SEQUENCE_OTHER;
	sequence->in_doubt = false;
	return last > sequence->seq ? SEQUENCE_LOSS : SEQUENCE_OTHER;
}

/* What the tap drops leaves no hole in seq, so the `drop` line may be the only sign of it. */
static bool was_drop(const json_t *damage)
{
	const char *text = field_text(damage, "raw");
	return text && strncmp(text, DROP_START, strlen(DROP_START)) == 0;
}

enum sequence_step sequence_note(struct sequence *sequence, enum source_id source,
                                 const struct capture *capture, const struct record *record)
{
	if (record->type == RECORD_TICK || record->type == RECORD_END)
		return note_last_seq(sequence, source, record->json);
	if (record_is_damage(record)) {
		sequence->in_doubt = true;
		if (was_drop(record->json))
			return SEQUENCE_LOSS;
	}
	if (record->source != source)
		return SEQUENCE_OTHER;
	if (record->type == RECORD_SAMPLE)
		return note_sample(sequence, capture, record);
	if (record->type == RECORD_SOURCE)
		return note_state(sequence, record->json);
	if (record->type == RECORD_DROP ||
	    (record->type == RECORD_REJECTED && rejects_sample(sequence, record->json)))
		return SEQUENCE_LOSS;
	return SEQUENCE_OTHER;
}

json_t *sample_value(const struct record *sample)
{
	const char *text = sample->value;
	json_t *value = text ? scan_build(&text) : field_ref(sample->json, "value");
	return json_is_null(value) ? NULL : value;
}

bool sample_number(const json_t *value, double *result)
{
	const char *digits = field_text(value, "integer");
	uint64_t size;
	if (digits == NULL)
		return value_real(value, result);
	if (!parse_u64(digits + (*digits == '-'), 10, &size))
		return false;
	*result = *digits == '-' ? -(double)size : (double)size;
	return true;
}

bool sample_date(const json_t *value, double *result)
{
	return field_real(value, "cocoaSeconds", result);
}

double sample_window(double from, double to)
{
	double window = to - from;
	return fabs(window) < 1e6 ? round(window * 1e9) / 1e9 + 0.0 : window;
}

json_t *sample_stamp(const json_t *sample, json_t *result)
{
	static const char *const keys[] = { "seq", "hostTime", "hostMono" };
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set_new(result, keys[i], field_ref(sample, keys[i]));
	return result;
}

void sample_reject(const struct capture *capture, const json_t *sample, const char *reason,
                   json_t *raw)
{
	json_t *rejected = record_rejected(field_text(sample, "source"), reason, json_incref(raw));
	record_emit(capture_stamp(capture, sample_stamp(sample, rejected)));
}
