#include "common/schema/capture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

/* A window has the state with the highest `distance` that it touches. */
static const struct app_state {
	const char *name;
	int distance;
} foreground = { "foreground", 0 }, running = { "running", 1 }, background = { "background", 2 },
  absent = { "absent", 3 };

/* By the latest list of processes; NULL before the first change. */
static const struct app_state *latest_state(const struct presence *presence)
{
	size_t count = presence->change_count;
	return count ? presence->changes[(count - 1) % PRESENCE_CHANGES].state : NULL;
}

bool presence_is_in_front(const struct presence *presence)
{
	return latest_state(presence) == &foreground;
}

static void change(struct presence *presence, const struct app_state *state, double mono)
{
	if (latest_state(presence) != state)
		presence->changes[presence->change_count++ % PRESENCE_CHANGES] =
			(struct presence_change){ mono, state };
}

static int32_t pid_in(const json_t *record, const char *key)
{
	int32_t pid = 0;
	field_pid(record, key, &pid);
	return pid;
}

bool presence_killed(const struct presence *presence, const json_t *capture, int32_t pid)
{
	for (size_t i = 0; i < PRESENCE_KILLS; i++)
		if (pid && presence->kills[i] == pid)
			return true;
	return field_is(capture, "mode", "controlled-launch") && !json_object_get(capture, "asked");
}

static void presence_target(struct presence *presence, const json_t *capture, json_t *target,
                            double mono)
{
	const char *app = field_text(target, "app");
	if (app == NULL)
		return;
	bool same_app = field_is(presence->target, "app", app);
	int32_t pid = pid_in(target, "pid");
	int32_t before = same_app ? pid_in(presence->target, "pid") : pid_in(target, "previousPid");
	presence->exits += before && before != pid && !presence_killed(presence, capture, before);
	if (field_true(target, "ending"))
		presence->kills[presence->kill_count++ % PRESENCE_KILLS] = pid;
	if (!same_app || pid != before)
		change(presence,
		       pid == 0              ? &absent
		       : presence->has_lists ? &background
		                             : &running,
		       mono);
	json_decref(presence->target);
	presence->target = json_incref(target);
}

/* Steps over one entry of the list. NULL unless it is of that process. */
static const struct app_state *read_entry(const char **at, int32_t pid, struct buf *scratch)
{
	bool matches = false, in_front = false;
	if (**at != '{') {
		scan_skip(at);
		return NULL;
	}
	while (scan_next(at)) {
		size_t size;
		const char *key = scan_key(at, scratch, &size);
		if (SCAN_IS(key, size, "pid"))
			matches = strtod(*at, NULL) == pid;
		else if (SCAN_IS(key, size, "foregroundRunning"))
			in_front = **at == 't';
		scan_skip(at);
	}
	return !matches ? NULL : in_front ? &foreground : &background;
}

static void presence_list(struct presence *presence, const char *list, double mono)
{
	int32_t pid = pid_in(presence->target, "pid");
	const struct app_state *state = NULL;
	AUTO_FREE struct buf scratch = { 0 };
	if (list[0] != '[' || list[1] == ']')
		return;
	presence->has_lists = true;
	while (pid && state == NULL && scan_next(&list))
		state = read_entry(&list, pid, &scratch);
	if (presence->target)
		change(presence, state ? state : &absent, mono);
}

static const struct app_state *state_over(const struct presence *presence, double from, double to)
{
	const struct app_state *worst = NULL, *state = &absent;
	size_t count = presence->change_count;
	for (size_t back = 1; back <= count && back <= PRESENCE_CHANGES; back++) {
		const struct presence_change *one =
			&presence->changes[(count - back) % PRESENCE_CHANGES];
		state = one->state;
		if (one->mono <= to && (worst == NULL || state->distance > worst->distance))
			worst = state;
		if (one->mono <= from)
			break;
	}
	return worst ? worst : state;
}

void presence_stamp(struct presence *presence, json_t *result)
{
	const char *app = field_text(presence->target, "app");
	double mono = INFINITY,
	       window = source_info(source_named(field_text(result, "source")))->period;
	if (app == NULL)
		return;
	field_real(result, "hostMono", &mono);
	field_real(result, "windowSeconds", &window);
	mono += field_true(result, "timedAtStart") ? window : 0;
	const struct app_state *state = state_over(presence, mono - window, mono);
	/* A figure of the app's own process shows that it ran, before any poll has found it. */
	if (state == &absent && field_is(result, "app", app) && pid_in(result, "pid"))
		state = &running;
	json_object_set_new(result, "follows", field_ref(presence->target, "app"));
	if (field_is(result, "type", record_name(RECORD_METRIC)))
		json_object_set_new(result, "appState", json_string(state->name));
	if (presence->exits)
		json_object_set_new(result, "appExits", record_u64(presence->exits));
	presence->exits_told = presence->exits;
}

static bool set_timebase(struct capture *capture, uint64_t numer, uint64_t denom)
{
	if (numer == 0 || denom == 0 || numer > UINT32_MAX || denom > UINT32_MAX)
		return false;
	capture->timebase = (struct timebase){ (uint32_t)numer, (uint32_t)denom };
	return true;
}

static bool is_before(const json_t *record, const json_t *mark)
{
	return field_number(record, "hostMono") < field_number(mark, "hostMono");
}

static bool repeats_mark(const struct capture *capture, const json_t *mark)
{
	return json_equal(mark, capture->mark) ||
	       (is_before(mark, capture->mark) &&
	        field_is(mark, "from", field_text(capture->mark, "from")));
}

static bool may_hide_mark(const struct capture *capture, const struct record *record)
{
	if (record->type == RECORD_DROP || record->type == RECORD_REJECTED)
		return record->source == SOURCE_LOG || record_is_damage(record);
	return record->type == RECORD_GAP && capture->has_signposts;
}

static void note_scene(struct capture *capture, const struct record *record)
{
	bool begins = record->type == RECORD_MARK && !field_true(record->json, "bystander") &&
	              !repeats_mark(capture, record->json);
	if (!begins && !may_hide_mark(capture, record))
		return;
	json_decref(capture->scene);
	capture->scene = NULL;
	if (!begins)
		return;
	json_decref(capture->mark);
	capture->mark = json_incref(record->json);
	capture->has_signposts |= field_is(record->json, "from", "signpost");
	capture->marks++;
	if (field_text(record->json, "name"))
		capture->scene = json_pack("{so so}", "scene", field_ref(record->json, "name"),
		                           "sceneNumber", record_u64(capture->marks));
}

static void begin(struct capture *capture, json_t *record)
{
	struct capture old = *capture;
	*capture = (struct capture){ .record = json_incref(record),
		                     .timebase_fixed = old.timebase_fixed,
		                     .stamps_presence = old.stamps_presence };
	if (old.timebase_fixed)
		capture->timebase = old.timebase;
	capture_free(&old);
}

/* As much of a name as is the same in the kernel, which may cut it, and in JSON. */
static size_t stem_size(const char *process)
{
	enum {
		KERNEL_NAME_BYTES = 16
	};
	size_t size = 0;
	while (size < KERNEL_NAME_BYTES && process[size] >= ' ' && process[size] <= '~' &&
	       process[size] != '"' && process[size] != '\\')
		size++;
	return size;
}

static void note_target(struct capture *capture, json_t *target)
{
	const char *process = field_text(target, "process");
	presence_target(&capture->presence, capture->record, target, capture->host_mono);
	if (process == NULL || !field_text(target, "app"))
		return;
	capture->targets = capture->targets ? capture->targets : json_object();
	json_object_setn_new(capture->targets, process, stem_size(process), json_true());
}

bool capture_is_bystander(const struct capture *capture, const char *process)
{
	return capture->targets && process &&
	       !json_object_getn(capture->targets, process, stem_size(process));
}

static void note_presence(struct capture *capture, const struct record *record)
{
	AUTO_FREE struct buf scratch = { 0 };
	if (record->type == RECORD_TARGET)
		note_target(capture, record->json);
	else if (capture->stamps_presence && record->type == RECORD_SAMPLE &&
	         record->source == SOURCE_PROCLIST)
		presence_list(&capture->presence, record_value_text(record, &scratch),
		              capture->host_mono);
}

void capture_note(struct capture *capture, const struct record *record)
{
	uint64_t numer, denom;
	double mono;
	if (record->type == RECORD_CAPTURE)
		begin(capture, record->json);
	else if (capture->ended && record_is_input(record->type))
		begin(capture, NULL); /* of another capture, whose first line is lost */
	capture->ended |= record->type == RECORD_END;
	capture->reconnects |=
		record->type == RECORD_END && field_is(record->json, "reason", "reconnect");
	if (record->type == RECORD_CLOCK && !capture->timebase_fixed &&
	    field_u64(record->json, "numer", &numer) && field_u64(record->json, "denom", &denom)) {
		set_timebase(capture, numer, denom);
	}
	note_scene(capture, record);
	/* Another filter's results are written late, and must not change this one's. */
	if (record_is_result(record->type))
		return;
	capture->has_host_time |= field_real(record->json, "hostTime", &capture->host_time);
	if (field_real(record->json, "hostMono", &mono) &&
	    (!capture->has_host_mono || mono > capture->host_mono)) {
		capture->has_host_mono = true;
		capture->host_mono = mono;
	}
	note_presence(capture, record);
}

json_t *capture_scene(const struct capture *capture, const json_t *record)
{
	return is_before(record, capture->mark) ? NULL : capture->scene;
}

long capture_ios_major(const struct capture *capture)
{
	const char *ios = field_text(json_object_get(capture->record, "device"), "ios");
	return ios ? strtol(ios, NULL, 10) : 0;
}

json_t *capture_stamp(const struct capture *capture, json_t *result)
{
	json_t *labels = json_object_get(capture->record, "labels");
	json_object_set_new(result, "captureId", field_ref(capture->record, "captureId"));
	json_object_set_new(result, "device", field_ref(capture->record, "device"));
	json_object_set_new(result, "labels",
	                    json_is_object(labels) ? json_incref(labels) : json_object());
	if (capture->targets && field_is(result, "type", record_name(RECORD_LAUNCH)) &&
	    !field_text(result, "app") &&
	    capture_is_bystander(capture, field_text(result, "process")))
		json_object_set_new(result, "bystander", json_true());
	return result;
}

bool capture_fix_timebase(struct capture *capture, const char *argument)
{
	char left[24], right[24], extra;
	uint64_t numer, denom;
	capture->timebase_fixed =
		sscanf(argument, "%20[0-9]/%20[0-9]%c", left, right, &extra) == 2 &&
		parse_u64(left, 10, &numer) && parse_u64(right, 10, &denom) &&
		set_timebase(capture, numer, denom);
	return capture->timebase_fixed;
}

void capture_free(struct capture *capture)
{
	json_decref(capture->record);
	json_decref(capture->scene);
	json_decref(capture->mark);
	json_decref(capture->presence.target);
	json_decref(capture->targets);
	capture->targets = capture->presence.target = capture->record = capture->scene =
		capture->mark = NULL;
}
