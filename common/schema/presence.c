#include "common/schema/presence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"

/* A window has the state with the highest `distance` that it touches. */
static const struct app_state {
	const char *name;
	int distance;
} foreground = { "foreground", 0 }, running = { "running", 1 }, background = { "background", 2 },
  absent = { "absent", 3 };

static void change(struct presence *presence, const struct app_state *state, double mono)
{
	size_t count = presence->change_count;
	if (count && presence->changes[(count - 1) % PRESENCE_CHANGES].state == state)
		return;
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

void presence_target(struct presence *presence, const json_t *capture, json_t *target, double mono)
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
		if (size == strlen("pid") && memcmp(key, "pid", size) == 0)
			matches = strtod(*at, NULL) == pid;
		else if (size == strlen("foregroundRunning") &&
		         memcmp(key, "foregroundRunning", size) == 0)
			in_front = **at == 't';
		scan_skip(at);
	}
	return !matches ? NULL : in_front ? &foreground : &background;
}

void presence_list(struct presence *presence, const char *list, double mono)
{
	int32_t pid = pid_in(presence->target, "pid");
	const struct app_state *state = NULL;
	struct buf scratch = { 0 };
	if (list[0] != '[' || list[1] == ']')
		return;
	presence->has_lists = true;
	while (pid && state == NULL && scan_next(&list))
		state = read_entry(&list, pid, &scratch);
	buf_free(&scratch);
	if (presence->target)
		change(presence, state ? state : &absent, mono);
}

bool presence_is_in_front(const struct presence *presence)
{
	size_t count = presence->change_count;
	return count && presence->changes[(count - 1) % PRESENCE_CHANGES].state == &foreground;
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
