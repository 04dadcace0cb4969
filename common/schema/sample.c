#include "common/schema/sample.h"

#include <math.h>
#include <string.h>

#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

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

json_t *sample_rejected(const json_t *sample, const char *reason, json_t *raw)
{
	return sample_stamp(
		sample, record_rejected(field_text(sample, "source"), reason, json_incref(raw)));
}

void sample_reject(const struct capture *capture, const json_t *sample, const char *reason,
                   json_t *raw)
{
	record_emit(capture_stamp(capture, sample_rejected(sample, reason, raw)));
}

void sample_reject_repeat(const struct capture *capture, const json_t *sample)
{
	sample_reject(capture, sample, "this sample repeats an earlier one, and is used once",
	              NULL);
}
