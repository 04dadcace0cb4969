#include "common/engine/runs.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/engine/fingerprint.h"
#include "common/ndjson/field.h"
#include "common/schema/capture.h"
#include "common/schema/phase.h"
#include "common/schema/quality.h"

enum {
	MIN_CORRELATED = 5 /* with fewer, even a perfect order could be chance */
};

double launch_duration(const json_t *value)
{
	double ms;
	return value_real(value, &ms) && ms >= 0 && ms <= LAUNCH_MAX_MS ? ms + 0.0 : NAN;
}

static double ms_of(const json_t *figure)
{
	return launch_duration(json_object_get(figure, "ms"));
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
	return rules && rules->strict ? is_usable(total) : launch_total_is_usable(total);
}

const char *launch_damage(const json_t *launch, const struct launch_rules *rules)
{
	const json_t *total = json_object_get(launch, "total");
	if (is_usable_total(total, rules) && isnan(ms_of(total)))
		return NAME_TOTAL;
	for (int i = PHASE_COUNT; i-- > 0;)
		if (is_usable(phase_of(launch, i)) && isnan(ms_of(phase_of(launch, i))))
			return phase_info[i].key;
	return NULL;
}

static void read_figure(struct runs *runs, const char *name, const json_t *figure, bool usable)
{
	if (figure == NULL)
		return;
	struct column *column = columns_add(&runs->usable, name);
	enum launch_reason reason = launch_reason_of(figure);
	double ms = ms_of(figure);
	column_set(column, runs->count - 1, usable ? ms : NAN);
	column->seen |= !isnan(ms) || reason == LAUNCH_NO_BEGIN || reason == LAUNCH_NO_END;
	column->not_applicable |= quality_of(figure) == QUALITY_NOT_APPLICABLE;
	if (usable && !isnan(ms))
		runs->all[runs->count - 1].usable++;
	else if (!isnan(ms))
		column_set(columns_add(&runs->partial, name), runs->count - 1, ms);
}

static void read_phases(struct runs *runs, const json_t *launch)
{
	struct run *run = &runs->all[runs->count - 1];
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

static bool read_marks(struct runs *runs, json_t *marks, const struct launch_rules *rules)
{
	struct buf name = { 0 };
	const char *key;
	json_t *value;
	bool all_kept = true;
	json_object_foreach(marks, key, value) {
		name.size = 0;
		buf_printf(&name, NAME_MARK_PREFIX "%s", key);
		if (runs->usable.count <= PHASE_COUNT + LAUNCH_MAX_MARKS ||
		    runs_column(runs, name.data) ||
		    (rules && json_object_get(rules->wanted, name.data)))
			column_set(columns_add(&runs->usable, name.data), runs->count - 1,
			           launch_duration(value));
		else
			all_kept = false;
	}
	buf_free(&name);
	return all_kept;
}

static double number_or_nan(const json_t *object, const char *key)
{
	double number;
	return field_real(object, key, &number) && number >= 0 ? number : NAN;
}

bool launch_failed(const json_t *launch)
{
	const json_t *failed = json_object_get(launch, "failed");
	/* Release 1.0 did not write the field. */
	return json_is_boolean(failed) ? json_is_true(failed)
	                               : field_is(launch, "closeReason", "timeout") &&
	                                         isnan(ms_of(json_object_get(launch, "total")));
}

uint64_t launch_fingerprint(const json_t *launch)
{
	static const char *const keys[] = { "captureId", "startTicks", "hostTime", "pid",
		                            "run",       "app",        "version",  "labels" };
	uint64_t ticks,
		print = fingerprint_of(json_object_get(json_object_get(launch, "total"), "ms"));
	if (!field_u64(launch, "startTicks", &ticks))
		return fingerprint_of(launch);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		print = fingerprint_join(print, fingerprint_of(json_object_get(launch, keys[i])));
	return print;
}

bool launch_is_of_instruments(const json_t *launch)
{
	return field_text(launch, "measuredBy") || field_is(launch, "closeReason", "recorded");
}

/* A recording and its export are two captures of one launch, whose figures may differ by 1 ns. */
static bool came_in_other_form(struct map *seen, const json_t *launch)
{
	uint64_t ticks, pid;
	bool is_bundle = field_is(launch, "closeReason", "recorded");
	if (!launch_is_of_instruments(launch) || !field_u64(launch, "startTicks", &ticks) ||
	    !field_u64(launch, "pid", &pid))
		return false;
	uint64_t print = fingerprint_join(ticks, pid);
	fingerprint_add(seen, fingerprint_join(print, is_bundle));
	return map_get(seen, fingerprint_join(print, !is_bundle)) != NULL;
}

/* Two records that say nothing of where they come from may well be two equal runs. */
bool launch_is_repeat(struct map *seen, const json_t *launch)
{
	uint64_t ticks;
	double time;
	if (came_in_other_form(seen, launch))
		return true;
	return !fingerprint_add(seen, launch_fingerprint(launch)) &&
	       (field_text(launch, "captureId") || field_u64(launch, "startTicks", &ticks) ||
	        field_real(launch, "hostTime", &time));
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
	       !launch_failed(launch) && isnan(ms_of(json_object_get(launch, "total")));
}

bool launch_is_run(const json_t *launch)
{
	return (!field_true(launch, "warmup") || launch_failed(launch)) &&
	       !field_true(launch, "damagedWindow");
}

/* Fills in the last of the runs. False if a mark was one too many. */
static bool read_launch(struct runs *runs, const json_t *launch, const struct launch_rules *rules)
{
	struct run *run = &runs->all[runs->count - 1];
	const json_t *source = json_object_get(launch, "sourceQuality");
	const json_t *total = json_object_get(launch, "total");
	json_t *marks = json_object_get(launch, "marks");
	const char *until = field_text(launch, "until");
	run->number = number_or_nan(launch, "run");
	run->timed_out = field_is(launch, "closeReason", "timeout");
	run->failed = launch_failed(launch);
	run->exited = launch_exited(launch);
	run->lacks_until = run->timed_out && until && !json_object_get(marks, until);
	run->loss_markers = number_or_nan(source, "deviceLostEventMarkerCount");
	run->records_per_second = number_or_nan(source, "recordsPerSecond");
	run->unmarked_gap = number_or_nan(source, "unmarkedGapCount") > 0;
	run->host_checked = json_is_boolean(json_object_get(source, "lossFree"));
	run->host_dropped = json_is_false(json_object_get(source, "lossFree"));
	/* A warm-up that failed counts as a failure, and its times do not count. */
	if (field_true(launch, "warmup"))
		return true;
	read_figure(runs, NAME_TOTAL, total, is_usable_total(total, rules));
	read_phases(runs, launch);
	return read_marks(runs, marks, rules);
}

/* A bit for each optional callback that some run has measured. */
static unsigned callbacks_of(const struct runs *runs)
{
	unsigned measured = 0, optional = 0;
	for (int i = 0; i < PHASE_COUNT; i++)
		optional |= phase_info[i].required ? 0 : 1u << i;
	for (size_t i = 0; i < runs->count; i++)
		measured |= runs->all[i].measured;
	return measured & optional;
}

void run_set_settle(struct run_set *set, const struct run_set *beside)
{
	struct runs *runs = &set->launches;
	struct column *scene = runs_column(runs, phase_info[PHASE_SCENE_CREATION].key);
	unsigned callbacks = callbacks_of(runs) | (beside ? callbacks_of(&beside->launches) : 0);
	for (size_t i = 0; scene && i < runs->count; i++) {
		unsigned lacking = callbacks & ~(unsigned)runs->all[i].measured;
		if (lacking && !isnan(column_at(scene, i))) {
			column_set(scene, i, NAN);
			set->absorbed |= lacking;
		}
	}
}

static bool is_same(const json_t *a, const json_t *b)
{
	if (json_is_number(a) && json_is_number(b))
		return json_number_value(a) == json_number_value(b);
	return json_equal(a, b);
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
		else if (!is_same(value, theirs))
			json_object_del(kept, key);
	}
}

static void start_shared(struct run_set *set, const json_t *origin)
{
	static const char *const keys[] = { "app",       "process",    "version",
		                            "captureId", "device",     "labels",
		                            "framework", "measuredBy", "bystander" };
	json_decref(set->shared);
	set->shared = json_object();
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set_new(set->shared, keys[i],
		                    json_deep_copy(json_object_get(origin, keys[i])));
}

void run_set_name(struct run_set *set, const json_t *launch)
{
	if (set->shared == NULL)
		start_shared(set, launch);
}

/* A run that lost everything has no process, and does not contradict the others. */
static void note_process(struct run_set *set, const char *process)
{
	if (set->processes == NULL)
		set->processes = json_object();
	if (process && json_object_size(set->processes) < 2)
		json_object_set_new(set->processes, process, json_true());
	const char *first = json_object_iter_key(json_object_iter(set->processes));
	if (json_object_size(set->processes) == 1)
		json_object_set_new(set->shared, "process", json_string(first));
}

static struct run *add_run(struct run_set *set, struct runs *runs, const json_t *origin)
{
	if (set->launches.count + set->passes.count == 0)
		start_shared(set, origin);
	else if (runs == &set->launches || set->launches.count == 0)
		narrow(set->shared, origin);
	note_process(set, field_text(origin, "process"));
	struct run *run = runs_add(runs);
	run->conditions = conditions_of(origin);
	field_real(origin, "hostTime", &run->host_time);
	return run;
}

struct run *run_set_add(struct run_set *set, const json_t *launch, const struct launch_rules *rules)
{
	if (!launch_is_run(launch)) {
		bool damaged = field_true(launch, "damagedWindow");
		run_set_name(set, launch);
		set->damaged_windows += damaged;
		set->warmups += !damaged;
		return NULL;
	}
	struct run *run = add_run(set, &set->launches, launch);
	set->too_many_marks |= !read_launch(&set->launches, launch, rules);
	if (field_text(launch, "captureId"))
		fingerprint_add(&set->captures,
		                fingerprint_of(json_object_get(launch, "captureId")));
	return run;
}

struct run *run_set_add_pass(struct run_set *set, const json_t *origin)
{
	return add_run(set, &set->passes, origin);
}

json_t *run_set_agreement(const struct run_set *a, const struct run_set *b)
{
	json_t *shared = a || b ? json_deep_copy((a ? a : b)->shared) : json_object();
	if (a && b)
		narrow(shared, b->shared);
	return shared;
}

void run_set_free(struct run_set *set)
{
	json_decref(set->shared);
	json_decref(set->processes);
	map_clear(&set->captures, NULL);
	runs_free(&set->launches);
	runs_free(&set->passes);
}

json_t *stamp_from(const json_t *origin, json_t *result)
{
	return capture_stamp(&(struct capture){ .record = (json_t *)origin }, result);
}

static json_t *share(size_t part, size_t whole)
{
	return whole ? json_real((double)part / (double)whole) : json_null();
}

/* Whether the runs that trace more records a second also have more loss markers. */
static json_t *loss_versus_load(const struct runs *launches)
{
	double *loads = xcalloc(launches->count + 1, sizeof *loads);
	double *losses = xcalloc(launches->count + 1, sizeof *losses);
	size_t n = 0;
	for (size_t i = 0; i < launches->count; i++) {
		loads[n] = launches->all[i].records_per_second;
		losses[n] = launches->all[i].loss_markers;
		n += loads[n] >= 0 && losses[n] >= 0;
	}
	struct correlation trend =
		n ? rank_correlation(loads, losses, n) : (struct correlation){ NAN, NAN };
	quantile_sort(loads, n);
	bool testable = n >= MIN_CORRELATED && loads[0] < loads[n - 1];
	json_t *figures =
		json_pack("{so so so so so?}", "n", record_u64(n), "medianRecordsPerSecond",
	                  figure_json(quantile(loads, n, 0.5)), "spearman", figure_json(trend.rho),
	                  "p", figure_chance(trend.p), "rises",
	                  testable ? json_boolean(trend.rho > 0 && trend.p < RANK_ALPHA) : NULL);
	free(loads);
	free(losses);
	return figures;
}

static json_t *trust_of(const struct runs *launches)
{
	size_t complete = 0, checked = 0, marked = 0, host_checked = 0, dropped = 0;
	size_t unmarked = 0;
	for (size_t i = 0; i < launches->count; i++) {
		const struct run *run = &launches->all[i];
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

static json_t *marks_json(const struct runs *launches)
{
	json_t *marks = json_object();
	for (size_t i = 0; i < launches->usable.count; i++) {
		const char *name = launches->usable.all[i].name;
		if (name_of_mark(name))
			json_object_set_new(marks, name_of_mark(name),
			                    runs_distribution(launches, name, true));
	}
	return marks;
}

json_t *run_set_describe(const struct run_set *set, json_t *summary)
{
	const struct runs *launches = &set->launches;
	json_t *phases = json_object();
	json_t *thermal = runs_conditions(launches, CONDITION_THERMAL, json_object());
	for (int i = 0; i < PHASE_COUNT; i++)
		json_object_set_new(phases, phase_info[i].key,
		                    runs_distribution(launches, phase_info[i].key, true));
	json_object_update_new(
		summary,
		json_pack("{so so so so so so so so so so so}", "app",
	                  field_ref(set->shared, "app"), "process",
	                  field_ref(set->shared, "process"), "version",
	                  field_ref(set->shared, "version"), "runs", record_u64(launches->count),
	                  "failed", record_u64(runs_count(launches, NAME_TOTAL).failed), "warmups",
	                  record_u64(set->warmups), "captures",
	                  set->captures.count ? record_u64(set->captures.count) : json_null(),
	                  "thermal", figure_keys(thermal), "total",
	                  runs_distribution(launches, NAME_TOTAL, true), "phases", phases, "marks",
	                  marks_json(launches)));
	json_decref(thermal);
	json_object_set_new(summary, "framework", field_ref(set->shared, "framework"));
	json_object_set(summary, "measuredBy", json_object_get(set->shared, "measuredBy"));
	json_object_update_new(summary, trust_of(launches));
	json_object_set(summary, "bystander", json_object_get(set->shared, "bystander"));
	return stamp_from(set->shared, summary);
}

json_t *run_set_summary(const struct run_set *set)
{
	return run_set_describe(set, json_pack("{ss}", "type", record_name(RECORD_SUMMARY)));
}
