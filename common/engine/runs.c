#include "common/engine/runs.h"

#include <math.h>
#include <string.h>

#include "common/engine/fingerprint.h"
#include "common/ndjson/field.h"
#include "common/schema/capture.h"
#include "common/schema/phase.h"

enum {
	MAX_CONDITIONS = 16,
	MAX_LISTED = 5000,  /* keeps a record far below the size that a reader accepts */
	MIN_CORRELATED = 5, /* with fewer, even a perfect order could be chance */
};

const char *name_of_mark(const char *name)
{
	size_t size = strlen(NAME_MARK_PREFIX);
	return strncmp(name, NAME_MARK_PREFIX, size) == 0 ? name + size : NULL;
}

json_t *stamp_from(const json_t *origin, json_t *result)
{
	return capture_stamp(&(struct capture){ .record = (json_t *)origin }, result);
}

double launch_duration(const json_t *value)
{
	double ms;
	return value_real(value, &ms) && ms >= 0 && ms <= LAUNCH_MAX_MS ? ms + 0.0 : NAN;
}

static double ms_of(const json_t *figure)
{
	return launch_duration(json_object_get(figure, "ms"));
}

static bool lacks_total(const json_t *launch)
{
	return isnan(ms_of(json_object_get(launch, "total")));
}

static const json_t *phase_of(const json_t *launch, int phase)
{
	return json_object_get(json_object_get(launch, "phases"), phase_info[phase].key);
}

static bool is_usable(const json_t *figure)
{
	return quality_of(figure) == QUALITY_CANDIDATE;
}

static bool is_usable_total(const json_t *total, const struct launch_rules *rules)
{
	return rules->strict ? is_usable(total) : launch_total_is_usable(total);
}

const char *launch_damage(const json_t *launch, const struct launch_rules *rules)
{
	if (is_usable_total(json_object_get(launch, "total"), rules) && lacks_total(launch))
		return NAME_TOTAL;
	for (int i = PHASE_COUNT; i-- > 0;)
		if (is_usable(phase_of(launch, i)) && isnan(ms_of(phase_of(launch, i))))
			return phase_info[i].key;
	return NULL;
}

bool launch_failed(const json_t *launch)
{
	const json_t *failed = json_object_get(launch, "failed");
	if (json_is_boolean(failed))
		return json_is_true(failed);
	/* Release 1.0 did not write the field. */
	return field_is(launch, "closeReason", "timeout") && lacks_total(launch);
}

bool launch_exited(const json_t *launch)
{
	return launch_failed(launch) && !field_is(launch, "closeReason", "timeout");
}

bool launch_is_bystander(const json_t *launch)
{
	return (field_is(launch, "mode", "controlled-launch") || field_true(launch, "bystander")) &&
	       json_is_null(json_object_get(launch, "run")) && !field_true(launch, "damagedWindow");
}

bool launch_is_cut(const json_t *launch)
{
	return (field_is(launch, "closeReason", "error") ||
	        field_is(launch, "closeReason", "stopped")) &&
	       !launch_failed(launch) && lacks_total(launch);
}

bool launch_is_of_instruments(const json_t *launch)
{
	return field_text(launch, "measuredBy") || field_is(launch, "closeReason", "recorded");
}

bool launch_is_run(const json_t *launch)
{
	return (!field_true(launch, "warmup") || launch_failed(launch)) &&
	       !field_true(launch, "damagedWindow");
}

struct column *columns_find(const struct columns *table, const char *name)
{
	list_foreach(struct column, column, table)
		if (strcmp(column->name, name) == 0)
			return column;
	return NULL;
}

struct column *columns_add(struct columns *table, const char *name)
{
	struct column *column = columns_find(table, name);
	if (column)
		return column;
	list_add(table, (struct column){ .name = xstrdup(name) });
	return list_last(table);
}

void column_set(struct column *column, size_t run, double value)
{
	while (column->values.count <= run && !isnan(value))
		list_add(&column->values, NAN);
	if (run < column->values.count)
		column->values.items[run] = value;
}

double column_at(const struct column *column, size_t run)
{
	return column && run < column->values.count ? column->values.items[run] : NAN;
}

static void columns_remove(struct columns *table, const bool *goes)
{
	list_foreach(struct column, column, table) {
		size_t kept = 0;
		for (size_t i = 0; i < column->values.count; i++)
			if (!goes[i])
				column->values.items[kept++] = column->values.items[i];
		column->values.count = kept;
	}
}

static void columns_free(struct columns *table)
{
	list_foreach(struct column, column, table) {
		free(column->name);
		free(column->values.items);
	}
	free(table->items);
}

const char *const condition_words[CONDITION_COUNT] = {
	[CONDITION_MODEL] = "model",     [CONDITION_PHONE] = "phone",
	[CONDITION_OS] = "os",           [CONDITION_PRESET] = "preset",
	[CONDITION_THERMAL] = "thermal", [CONDITION_VERSION] = "version",
};

const struct conditions *conditions_of(const json_t *origin)
{
	static struct map known;
	static struct intern texts;
	const json_t *device = json_object_get(origin, "device");
	struct conditions read = { {
		[CONDITION_MODEL] = field_text(device, "model"),
		[CONDITION_PHONE] = field_text(device, "udid"),
		[CONDITION_OS] = field_text(device, "build"),
		[CONDITION_PRESET] = field_text(json_object_get(origin, "sourceQuality"), "preset"),
		[CONDITION_THERMAL] = field_text(origin, "thermal"),
		[CONDITION_VERSION] = field_text(origin, "version"),
	} };
	for (int i = 0; i < CONDITION_COUNT; i++)
		read.of[i] = intern_keep(&texts, read.of[i]);
	uint64_t key = hash_bytes(HASH_START, &read, sizeof read);
	return memcpy(map_obtain(&known, key, sizeof read), &read, sizeof read);
}

json_t *runs_conditions(const struct runs *runs, enum condition condition, json_t *seen)
{
	for (size_t i = 0; runs && i < runs->count; i++) {
		const char *value = runs->items[i].conditions->of[condition];
		if (value && json_object_size(seen) < MAX_CONDITIONS)
			json_object_set_new(seen, value, json_true());
	}
	return seen;
}

size_t runs_remove(struct runs *runs, bool (*test)(const struct run *run, const void *context),
                   const void *context)
{
	size_t kept = 0, before = runs->count;
	AUTO_FREE bool *goes = xcalloc(before, sizeof *goes);
	for (size_t i = 0; i < before; i++) {
		goes[i] = test(&runs->items[i], context);
		if (!goes[i])
			runs->items[kept++] = runs->items[i];
	}
	columns_remove(&runs->usable, goes);
	columns_remove(&runs->partial, goes);
	runs->count = kept;
	return before - kept;
}

struct column *runs_column(const struct runs *runs, const char *name)
{
	return runs ? columns_find(&runs->usable, name) : NULL;
}

void run_count(struct run_counts *counts, const struct run *run, const char *name, double value)
{
	counts->runs++;
	counts->usable += isnan(value) ? 0 : 1;
	counts->failed += run->failed || run->lacks_until ||
	                  (run->timed_out && isnan(value) && name_of_mark(name));
}

struct run_counts runs_count(const struct runs *runs, const char *name)
{
	const struct column *column = runs_column(runs, name);
	struct run_counts counts = { 0 };
	for (size_t i = 0; runs && i < runs->count; i++)
		run_count(&counts, &runs->items[i], name, column_at(column, i));
	return counts;
}

double *runs_values(const struct runs *runs, const char *name, bool with_partial)
{
	const struct column *usable = runs_column(runs, name);
	const struct column *other =
		runs && with_partial ? columns_find(&runs->partial, name) : NULL;
	double *values = xcalloc(runs ? runs->count : 0, sizeof *values);
	for (size_t i = 0; runs && i < runs->count; i++)
		values[i] = column_at(isnan(column_at(other, i)) ? usable : other, i);
	return values;
}

json_t *runs_distribution(const struct runs *runs, const char *name, bool in_ms)
{
	const struct column *column = runs_column(runs, name);
	AUTO_FREE double *by_run = runs_values(runs, name, false);
	size_t count = runs ? runs->count : 0, outlier_count = 0;
	AUTO_FREE struct sorted sorted = quantile_sorted(by_run, count);
	struct spread spread = spread_of(sorted);
	struct estimate median = spread.median;
	size_t n = sorted.count;
	json_t *values = count <= MAX_LISTED ? json_array() : NULL, *outliers = json_array();
	for (size_t i = 0; i < count; i++) {
		double value = by_run[i];
		if (values)
			json_array_append_new(values, figure_json(value));
		if (fabs(value - median.value) > spread.fence && outlier_count++ < MAX_LISTED)
			json_array_append_new(
				outliers, json_pack("{so so so}", "index", record_u64(i), "run",
			                            figure_json(runs->items[i].number),
			                            in_ms ? "ms" : "value", figure_json(value)));
	}
	bool applies = column == NULL || !column->not_applicable || column->seen;
	enum quality if_none = applies ? QUALITY_MISSING : QUALITY_NOT_APPLICABLE;
	const double *all = sorted.values;
	return json_pack("{ss so so so so so so so so? so so}", "quality",
	                 quality_name(n ? QUALITY_CANDIDATE : if_none), "n", record_u64(n),
	                 "median", figure_json(median.value), "mad", figure_json(spread.mad), "min",
	                 figure_json(quantile(all, n, 0)), "max", figure_json(quantile(all, n, 1)),
	                 "ci95", figure_pair(median.low, median.high), "quartiles",
	                 figure_pair(quantile(all, n, 0.25), quantile(all, n, 0.75)), "values",
	                 values, "outlierCount", record_u64(outlier_count), "outliers", outliers);
}

/* These three fill in the last of the runs. */
static void read_figure(struct runs *runs, const char *name, const json_t *figure, bool usable)
{
	if (figure == NULL)
		return;
	struct column *column = columns_add(&runs->usable, name);
	enum launch_reason reason = launch_reason_of(figure);
	double ms = ms_of(figure);
	column->seen |= !isnan(ms) || reason == LAUNCH_NO_BEGIN || reason == LAUNCH_NO_END;
	column->not_applicable |= quality_of(figure) == QUALITY_NOT_APPLICABLE;
	if (isnan(ms))
		return;
	column_set(usable ? column : columns_add(&runs->partial, name), runs->count - 1, ms);
	list_last(runs)->usable += usable;
}

static void read_phases(struct runs *runs, const json_t *launch)
{
	struct run *run = list_last(runs);
	const json_t *stated =
		json_object_get(json_object_get(launch, "coverage"), "requiredComplete");
	bool complete = true;
	for (int i = 0; i < PHASE_COUNT; i++) {
		const json_t *figure = phase_of(launch, i);
		read_figure(runs, phase_info[i].key, figure, is_usable(figure));
		if (isnan(ms_of(figure)))
			complete &= !phase_info[i].required;
		else
			run->measured |= (uint16_t)(1u << i);
	}
	run->required_complete = json_is_boolean(stated) ? json_is_true(stated) : complete;
}

static void read_marks(struct run_set *set, json_t *marks, const struct launch_rules *rules)
{
	struct runs *runs = &set->launches;
	key_foreach(key, marks) {
		AUTO_FREE char *name = xprintf(NAME_MARK_PREFIX "%s", key);
		if (runs->usable.count <= PHASE_COUNT + LAUNCH_MAX_MARKS ||
		    runs_column(runs, name) || json_object_get(rules->wanted, name))
			column_set(columns_add(&runs->usable, name), runs->count - 1,
			           launch_duration(json_object_get(marks, key)));
		else
			set->too_many_marks = true;
	}
}

/* Removes from `kept` whatever `other` does not have too. */
static void narrow(json_t *kept, const json_t *other)
{
	const char *key;
	json_t *value;
	void *next;
	json_object_foreach_safe(kept, next, key, value) {
		const json_t *theirs = json_object_get(other, key);
		if (json_is_object(value) && json_is_object(theirs))
			narrow(value, theirs);
		else if (json_is_number(value)
		                 ? json_number_value(value) != field_number(other, key)
		                 : !json_equal(value, theirs))
			json_object_del(kept, key);
	}
}

void run_set_name(struct run_set *set, const json_t *launch)
{
	static const char *const keys[] = { "app",       "process",    "version",
		                            "captureId", "device",     "labels",
		                            "framework", "measuredBy", "bystander" };
	if (set->shared)
		return;
	set->shared = json_object();
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set_new(set->shared, keys[i],
		                    json_deep_copy(json_object_get(launch, keys[i])));
}

static struct run *add_run(struct run_set *set, struct runs *runs, const json_t *origin)
{
	const char *process = field_text(origin, "process");
	if (set->launches.count + set->passes.count == 0) {
		json_decrefp(&set->shared);
		run_set_name(set, origin);
	} else if (runs == &set->launches || set->launches.count == 0) {
		narrow(set->shared, origin);
	}
	/* A run that lost everything has no process, and does not contradict the others. */
	if (set->processes == NULL)
		set->processes = json_object();
	if (process && json_object_size(set->processes) < 2)
		json_object_set_new(set->processes, process, json_string(process));
	if (json_object_size(set->processes) == 1)
		json_object_set(set->shared, "process",
		                json_object_iter_value(json_object_iter(set->processes)));
	list_add(runs, (struct run){ .number = NAN,
	                             .host_time = field_number(origin, "hostTime"),
	                             .seconds = NAN,
	                             .conditions = conditions_of(origin) });
	return list_last(runs);
}

/* NaN if it is negative. */
static double amount_of(const json_t *object, const char *key)
{
	double number = field_number(object, key);
	return number >= 0 ? number : NAN;
}

struct run *run_set_add(struct run_set *set, const json_t *launch, const struct launch_rules *rules)
{
	if (!launch_is_run(launch)) {
		run_set_name(set, launch);
		set->damaged_windows += field_true(launch, "damagedWindow");
		set->warmups += !field_true(launch, "damagedWindow");
		return NULL;
	}
	struct run *run = add_run(set, &set->launches, launch);
	const json_t *source = json_object_get(launch, "sourceQuality");
	const json_t *total = json_object_get(launch, "total");
	json_t *marks = json_object_get(launch, "marks");
	const char *until = field_text(launch, "until");
	run->number = amount_of(launch, "run");
	run->timed_out = field_is(launch, "closeReason", "timeout");
	run->failed = launch_failed(launch);
	run->exited = launch_exited(launch);
	run->lacks_until = run->timed_out && until && !json_object_get(marks, until);
	run->loss_markers = amount_of(source, "deviceLostEventMarkerCount");
	run->records_per_second = amount_of(source, "recordsPerSecond");
	run->unmarked_gap = field_number(source, "unmarkedGapCount") > 0;
	run->host_checked = json_is_boolean(json_object_get(source, "lossFree"));
	run->host_dropped = json_is_false(json_object_get(source, "lossFree"));
	if (field_text(launch, "captureId"))
		fingerprint_add(&set->captures, fingerprint_field(launch, "captureId"));
	/* A warm-up that failed counts as a failure, and its times do not count. */
	if (!field_true(launch, "warmup")) {
		read_figure(&set->launches, NAME_TOTAL, total, is_usable_total(total, rules));
		read_phases(&set->launches, launch);
		read_marks(set, marks, rules);
	}
	return run;
}

struct run *run_set_add_pass(struct run_set *set, const json_t *origin)
{
	return add_run(set, &set->passes, origin);
}

void run_set_settle(struct run_set *set, const struct run_set *beside)
{
	struct runs *runs = &set->launches;
	struct column *scene = runs_column(runs, phase_info[PHASE_SCENE_CREATION].key);
	unsigned callbacks = 0; /* a bit for each optional one that some run has measured */
	for (size_t i = 0; i < runs->count; i++)
		callbacks |= runs->items[i].measured;
	for (size_t i = 0; beside && i < beside->launches.count; i++)
		callbacks |= beside->launches.items[i].measured;
	for (int i = 0; i < PHASE_COUNT; i++)
		callbacks &= phase_info[i].required ? ~(1u << i) : ~0u;
	for (size_t i = 0; i < runs->count; i++) {
		unsigned lacking = callbacks & ~(unsigned)runs->items[i].measured;
		if (lacking && !isnan(column_at(scene, i))) {
			column_set(scene, i, NAN);
			set->absorbed |= lacking;
		}
	}
}

json_t *run_set_agreement(const struct run_set *a, const struct run_set *b)
{
	json_t *shared = a || b ? json_deep_copy((a ? a : b)->shared) : json_object();
	if (a && b)
		narrow(shared, b->shared);
	return shared;
}

static json_t *share(size_t part, size_t whole)
{
	return whole ? json_real((double)part / (double)whole) : json_null();
}

/* Whether the runs that trace more records a second also have more loss markers. */
static json_t *loss_versus_load(const struct runs *launches)
{
	AUTO_FREE double *loads = xcalloc(2 * launches->count, sizeof *loads);
	double *losses = loads + launches->count;
	size_t n = 0;
	bool varies = false;
	list_foreach(struct run, run, launches) {
		if (isnan(run->records_per_second) || isnan(run->loss_markers))
			continue;
		loads[n] = run->records_per_second;
		losses[n++] = run->loss_markers;
		varies |= run->records_per_second != loads[0];
	}
	struct correlation trend = rank_correlation(loads, losses, n);
	json_t *rises = json_boolean(trend.rho > 0 && trend.p < RANK_ALPHA);
	return json_pack("{so so so so so?}", "n", record_u64(n), "medianRecordsPerSecond",
	                 figure_json(quantile_median(loads, n)), "spearman", figure_json(trend.rho),
	                 "p", figure_chance(trend.p), "rises",
	                 n >= MIN_CORRELATED && varies ? rises : NULL);
}

static json_t *trust_of(const struct runs *launches)
{
	size_t complete = 0, checked = 0, marked = 0, unmarked = 0, host_checked = 0, dropped = 0;
	list_foreach(struct run, run, launches) {
		complete += run->required_complete;
		checked += run->loss_markers >= 0;
		marked += run->loss_markers > 0;
		unmarked += run->unmarked_gap;
		host_checked += run->host_checked;
		dropped += run->host_dropped;
	}
	return json_pack("{so so so so so so}", "requiredCompleteRate",
	                 share(complete, launches->count), "lossMarkerRate", share(marked, checked),
	                 "lossCheckedRuns", record_u64(checked), "unmarkedGapRuns",
	                 record_u64(unmarked), "hostDropRate", share(dropped, host_checked),
	                 "lossVersusLoad", loss_versus_load(launches));
}

json_t *run_set_describe(const struct run_set *set, json_t *summary)
{
	const struct runs *launches = &set->launches;
	const json_t *shared = set->shared;
	json_t *phases = json_object(), *marks = json_object();
	json_auto_t *thermal = runs_conditions(launches, CONDITION_THERMAL, json_object());
	for (int i = 0; i < PHASE_COUNT; i++)
		json_object_set_new(phases, phase_info[i].key,
		                    runs_distribution(launches, phase_info[i].key, true));
	list_foreach(struct column, column, &launches->usable)
		if (name_of_mark(column->name))
			json_object_set_new(marks, name_of_mark(column->name),
			                    runs_distribution(launches, column->name, true));
	record_add(summary, "{so so so so so so so? so so so so so sO*}", "app",
	           field_ref(shared, "app"), "process", field_ref(shared, "process"), "version",
	           field_ref(shared, "version"), "runs", record_u64(launches->count), "failed",
	           record_u64(runs_count(launches, NAME_TOTAL).failed), "warmups",
	           record_u64(set->warmups), "captures",
	           set->captures.count ? record_u64(set->captures.count) : NULL, "thermal",
	           figure_keys(thermal), "total", runs_distribution(launches, NAME_TOTAL, true),
	           "phases", phases, "marks", marks, "framework", field_ref(shared, "framework"),
	           "measuredBy", json_object_get(shared, "measuredBy"));
	json_object_update_new(summary, trust_of(launches));
	json_object_set(summary, "bystander", json_object_get(shared, "bystander"));
	return stamp_from(shared, summary);
}

static void runs_free(struct runs *runs)
{
	free(runs->items);
	columns_free(&runs->usable);
	columns_free(&runs->partial);
}

void run_set_free(struct run_set *set)
{
	json_decref(set->shared);
	json_decref(set->processes);
	map_clear(&set->captures, NULL);
	runs_free(&set->launches);
	runs_free(&set->passes);
}
