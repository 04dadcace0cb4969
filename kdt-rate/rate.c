#include "kdt-rate/rate.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	RECENT_KEPT = 16384, /* an entry outlives the use of this many others */
	MAX_TARGETS = 256,
};

int64_t count_read(const json_t *value)
{
	double number;
	int64_t whole;
	if (value == NULL || json_is_null(value))
		return COUNT_ABSENT;
	if (!sample_number(value, &number))
		return field_text(value, "float") ? COUNT_SENTINEL : COUNT_WRONG;
	return value_i64(value, &whole) && whole >= 0 ? whole : COUNT_SENTINEL;
}

json_t *count_json(int64_t value)
{
	bool exact = value < (int64_t)EXACT_LIMIT && value > -(int64_t)EXACT_LIMIT;
	return exact ? json_integer(value) : json_sprintf("%" PRId64, value);
}

json_t *count_raw(json_t *value)
{
	int64_t whole;
	if (field_text(value, "integer"))
		return field_ref(value, "integer");
	if (value_i64(value, &whole))
		return count_json(whole);
	return value ? json_incref(value) : json_null();
}

static void make_room(struct recent *recent)
{
	if (recent->young.count < RECENT_KEPT)
		return;
	map_clear(&recent->old, free);
	*recent = (struct recent){ .old = recent->young };
}

void *recent_get(struct recent *recent, uint64_t key)
{
	void *value = map_get(&recent->young, key);
	if (value == NULL && (value = map_remove(&recent->old, key)) != NULL) {
		make_room(recent);
		map_put(&recent->young, key, value);
	}
	return value;
}

void *recent_obtain(struct recent *recent, uint64_t key, size_t size)
{
	if (recent_get(recent, key) == NULL)
		make_room(recent);
	return map_obtain(&recent->young, key, size);
}

void recent_forget(struct recent *recent, uint64_t key)
{
	free(map_remove(&recent->young, key));
	free(map_remove(&recent->old, key));
}

void recent_clear(struct recent *recent)
{
	map_clear(&recent->young, free);
	map_clear(&recent->old, free);
}

static bool same_number(const json_t *a, const json_t *b, const char *key)
{
	uint64_t left = 0, right = 0;
	return field_u64(a, key, &left) == field_u64(b, key, &right) && left == right;
}

static void forget_rows(struct rate *rate, const json_t *target)
{
	uint64_t pid;
	for (size_t i = 0; i < SOURCE_COUNT && field_u64(target, "pid", &pid); i++)
		recent_forget(&rate->rows[i], pid);
}

void rate_note_target(struct rate *rate, json_t *target)
{
	const char *app = field_text(target, "app") ? field_text(target, "app") : "";
	const json_t *old = json_object_get(rate->targets, app);
	uint64_t pid;
	if (!same_number(old, target, "pid") || !same_number(old, target, "generation")) {
		forget_rows(rate, old);
		forget_rows(rate, target);
	}
	json_object_del(rate->targets, app);
	if (json_object_size(rate->targets) == MAX_TARGETS)
		json_object_del(rate->targets,
		                json_object_iter_key(json_object_iter(rate->targets)));
	json_object_set(rate->targets, app, target);
	map_clear(&rate->by_pid, NULL);
	json_object_foreach(rate->targets, app, target)
		if (field_u64(target, "pid", &pid))
			map_put(&rate->by_pid, pid, target);
}

void rate_emit(struct rate *rate, const json_t *sample, const uint64_t *pid, json_t *stolen)
{
	const json_t *target = pid ? map_get(&rate->by_pid, *pid) : NULL;
	if (pid)
		record_add(stolen, "{so so so so*}", "app", field_ref(target, "app"), "pid",
		           record_u64(*pid), "generation", field_ref(target, "generation"),
		           "version",
		           field_text(target, "version") ? field_ref(target, "version") : NULL);
	metric_emit(rate->capture, sample_stamp(sample, stolen));
}
