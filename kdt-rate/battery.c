/* The battery's figures: one of each for every update that the phone makes. */
#include <math.h>

#include "kdt-rate/rate.h"

struct battery {
	struct rate *rate;
	bool has_update;
	double update_time; /* the latest, in Unix seconds on the phone */
};

#define INSTANT_CURRENT "InstantAmperage"

/* No phone's battery lies outside these, so what does is no reading. */
static const struct gauge_range {
	double min, max;
} capacities = { 0, 100000 }, centidegrees = { -10000, 20000 }, millivolts = { 1, 20000 },
  milliamperes = { -30000, 30000 };

static struct reading read_key(const json_t *entry, const char *key, struct gauge_range range)
{
	const json_t *value = json_object_get(entry, key);
	struct reading reading = reading_of(0);
	uint64_t bits;
	if (value == NULL || json_is_null(value))
		return reading_none(METRIC_NOT_REPORTED);
	/* A negative number may come as its two's complement. */
	if (json_is_object(value) && value_u64(value, &bits) && bits > INT64_MAX)
		reading.value = -(double)(0 - bits);
	else if (!sample_number(value, &reading.value))
		return reading_none(METRIC_BAD_GAUGE);
	if (reading.value < range.min || reading.value > range.max)
		return reading_none(METRIC_BAD_GAUGE);
	return reading;
}

/* The two capacities are percent on most phones, and mAh on some. */
static struct reading level_of(const json_t *entry)
{
	struct reading now = read_key(entry, "CurrentCapacity", capacities);
	struct reading full = read_key(entry, "MaxCapacity", capacities);
	if (now.reason || full.reason)
		return now.reason ? now : full;
	if (full.value < 1 || now.value > full.value)
		return reading_none(METRIC_BAD_GAUGE);
	return reading_of(100 * now.value / full.value);
}

/* On a cable, the battery's current is not what the phone uses. */
static struct reading power_of(const json_t *entry, struct reading voltage, struct reading current)
{
	const json_t *external = json_object_get(entry, "ExternalConnected");
	if (!json_is_false(external))
		return reading_none(json_is_true(external) ? METRIC_EXTERNAL_POWER
		                                           : METRIC_NOT_REPORTED);
	if (voltage.reason || current.reason)
		return voltage.reason ? voltage : current;
	return reading_of(0 - current.value * voltage.value / 1000);
}

static void publish(struct battery *battery, const json_t *sample, const json_t *entry, double time)
{
	const char *amperage =
		json_object_get(entry, INSTANT_CURRENT) ? INSTANT_CURRENT : "Amperage";
	struct reading temperature = read_key(entry, "Temperature", centidegrees);
	struct reading voltage = read_key(entry, "Voltage", millivolts);
	struct reading current = read_key(entry, amperage, milliamperes);
	bool has_window = battery->has_update && time > battery->update_time;
	temperature.value /= 100;
	const struct {
		struct metric metric;
		const char *formula;
		struct reading reading;
	} figures[] = {
		{ { "battery.level", "CurrentCapacity", true }, "source-gauge", level_of(entry) },
		{ { "battery.temperature", "Temperature", true }, "source-gauge", temperature },
		{ { "battery.voltage", "Voltage", true }, "source-gauge", voltage },
		{ { "battery.current", amperage, true }, "source-gauge", current },
		{ { "battery.power", NULL, true },
		  "current-times-voltage",
		  power_of(entry, voltage, current) },
	};
	for (size_t i = 0; i < COUNT_OF(figures); i++) {
		const struct metric *kind = &figures[i].metric;
		json_t *metric = metric_new(kind, SOURCE_BATTERY, "device", figures[i].formula,
		                            figures[i].reading);
		if (figures[i].reading.quality == QUALITY_SOURCE_SENTINEL && kind->field)
			json_object_set_new(metric, "raw", field_ref(entry, kind->field));
		record_add(metric, "{sf so}", "sourceTimestampUnixSeconds", time, "windowSeconds",
		           record_real(has_window ? time - battery->update_time : NAN));
		rate_emit(battery->rate, sample, NULL, metric);
	}
	battery->has_update = true;
	battery->update_time = time;
}

static void battery_step(void *state, enum sequence_step step, const struct record *record)
{
	struct battery *battery = state;
	if (step == SEQUENCE_OTHER)
		return;
	json_auto_t *entry = sequence_has_sample(step) ? sample_value(record) : NULL;
	double time;
	/* Updates may have been missed, so the next covers no known time. */
	if (step != SEQUENCE_NEXT)
		battery->has_update = false;
	if (entry && !field_real(entry, "UpdateTime", &time))
		sample_reject(battery->rate->capture, record->json,
		              "the battery's entry has no UpdateTime", entry);
	else if (entry && time != battery->update_time)
		publish(battery, record->json, entry, time);
}

const struct rate_reader reader_BATTERY = { sizeof(struct battery), .step = battery_step };
