#include "kdt-tap/check/survey.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/kdebug/loss.h"
#include "common/kdebug/thermal.h"
#include "common/ndjson/format.h"

enum {
	MAX_EVENTS = 200000, /* of UIKit and dyld in the window, from all processes */
	MAX_LISTED = 100,
	MAX_PLACE = 0xff, /* a larger argument of UIKit's marker may be an address */
};

struct survey {
	struct watch *watch;
	struct continuity continuity;
	uint64_t scheduler_switches, sampled_switches, loss_markers, thermal_records;
	enum thermal_level thermal;
	/* Within the window. */
	uint64_t records, first_ticks, last_ticks;
	struct event *events;
	size_t count, capacity;
	bool overflowed;
};

static void on_restart(void *context)
{
	continuity_forget(&((struct survey *)context)->continuity);
}

static void note_in_window(struct survey *survey, const struct event *event)
{
	uint32_t subclass = id_subclass(event->id);
	if (survey->records++ == 0 || event->ticks < survey->first_ticks)
		survey->first_ticks = event->ticks;
	if (event->ticks > survey->last_ticks)
		survey->last_ticks = event->ticks;
	if (subclass != SUBCLASS_UIKIT && subclass != SUBCLASS_DYLD)
		return;
	survey->overflowed = survey->count == MAX_EVENTS;
	if (survey->overflowed)
		return;
	survey->events = xgrow(survey->events, &survey->capacity, survey->count + 1, sizeof *event);
	survey->events[survey->count++] = *event;
}

static void on_event(void *context, const struct event *event, bool in_window)
{
	struct survey *survey = context;
	uint64_t from_ticks;
	continuity_note(&survey->continuity, event, &from_ticks);
	survey->scheduler_switches += event->id == ID_SWITCH || event->id == ID_SWITCH_HANDOFF;
	survey->sampled_switches += event->id == ID_CONTEXT_SWITCH;
	survey->loss_markers += event->id == ID_LOST_EVENTS;
	survey->thermal_records += thermal_level_of(event, &survey->thermal);
	if (in_window)
		note_in_window(survey, event);
}

struct survey *survey_new(struct watch *watch)
{
	struct survey *survey = xcalloc(1, sizeof *survey);
	survey->watch = watch;
	watch->observer = (struct watch_observer){ survey, on_restart, on_event };
	return survey;
}

void survey_free(struct survey *survey)
{
	if (survey)
		free(survey->events);
	free(survey);
}

/* Takes both values away. */
static json_t *finding(const char *step, json_t *detail, json_t *figures)
{
	json_t *result = json_pack("{ss so}", "step", step, "detail", detail);
	json_object_update_new(result, figures);
	return result;
}

/* Like 21, 90(0x32) or 1:end. */
static json_t *code_name(const struct event *event)
{
	static const char *const funcs[] = { "", ":start", ":end", ":both" };
	const char *func = funcs[id_func(event->id)];
	if (id_event(event->id) == ID_UIKIT_MARKER && event->args[0] <= MAX_PLACE)
		return json_sprintf("%" PRIu32 "(0x%" PRIx64 ")%s", id_code(event->id),
		                    event->args[0], func);
	return json_sprintf("%" PRIu32 "%s", id_code(event->id), func);
}

/* Adds to the count of an equal item from `from` on, or else appends. False if the list is full. */
static bool count_code(json_t *codes, size_t from, json_t *stolen_name)
{
	for (size_t i = from; i < json_array_size(codes); i++) {
		json_t *item = json_array_get(codes, i), *count = json_object_get(item, "count");
		if (json_equal(json_object_get(item, "code"), stolen_name)) {
			json_integer_set(count, json_integer_value(count) + 1);
			json_decref(stolen_name);
			return true;
		}
	}
	json_array_append_new(codes, json_pack("{so si}", "code", stolen_name, "count", 1));
	return json_array_remove(codes, MAX_LISTED) < 0;
}

/* dyld repeats its codes for each image, so only UIKit's are listed each time that they return. */
static json_t *find_codes(const struct survey *survey, int32_t pid, uint32_t subclass)
{
	bool uikit = subclass == SUBCLASS_UIKIT, whole = !survey->overflowed;
	json_t *codes = json_array(), *item;
	struct buf detail = { 0 };
	size_t i;
	for (i = 0; i < survey->count; i++) {
		const struct event *event = &survey->events[i];
		size_t size = json_array_size(codes);
		if (id_subclass(event->id) == subclass &&
		    watch_owns(survey->watch, pid, event->tid))
			whole &= count_code(codes, uikit && size ? size - 1 : 0, code_name(event));
	}
	buf_add_text(&detail, json_array_size(codes) == 0 ? "no code came from the app"
	                      : uikit                     ? "in order:"
	                                                  : "in order of first arrival:");
	json_array_foreach(codes, i, item) {
		json_int_t count = json_integer_value(json_object_get(item, "count"));
		buf_printf(&detail, " %s", json_string_value(json_object_get(item, "code")));
		if (count > 1)
			buf_printf(&detail, "*%" JSON_INTEGER_FORMAT, count);
	}
	buf_add_text(&detail, whole ? "" : "; the list is cut");
	json_t *text = json_string(detail.data);
	buf_free(&detail);
	return finding(uikit ? "uikit-codes" : "dyld-codes", text,
	               json_pack("{so sb}", "codes", codes, "truncated", !whole));
}

static json_t *find_switches(const struct survey *survey)
{
	json_t *detail =
		json_sprintf("%" PRIu64 " from the scheduler (0x0140), %" PRIu64 " from 0x25010014",
	                     survey->scheduler_switches, survey->sampled_switches);
	return finding("switches", detail,
	               json_pack("{so so}", "scheduler", record_u64(survey->scheduler_switches),
	                         "kperf", record_u64(survey->sampled_switches)));
}

static json_t *find_chain(const struct survey *survey)
{
	const struct continuity *chain = &survey->continuity;
	json_t *detail =
		chain->links ? json_sprintf("%" PRIu64 " of %" PRIu64
	                                    " links between switches are broken",
	                                    chain->broken, chain->links)
			     : json_string("not checked, as the scheduler's records did not come");
	return finding("chain", detail,
	               json_pack("{so so}", "links", record_u64(chain->links), "broken",
	                         chain->links ? record_u64(chain->broken) : json_null()));
}

static json_t *find_thermal(const struct survey *survey)
{
	const char *state = survey->thermal_records ? thermal_name(survey->thermal) : NULL;
	json_t *detail = state ? json_sprintf("%" PRIu64 " records; the last says %s",
	                                      survey->thermal_records, state)
	                       : json_string("no record came");
	return finding("thermal", detail,
	               json_pack("{so ss?}", "records", record_u64(survey->thermal_records),
	                         "state", state));
}

static json_t *find_rate(const struct survey *survey, double ns_per_tick)
{
	double seconds = (double)(survey->last_ticks - survey->first_ticks) * ns_per_tick / 1e9;
	json_t *rate =
		seconds > 0 ? record_rounded((double)survey->records / seconds, 0) : json_null();
	char pace[64] = "";
	if (seconds > 0)
		snprintf(pace, sizeof pace, "%.0f records a second: ", json_number_value(rate));
	json_t *detail = survey->records ? json_sprintf("%s%" PRIu64 " in the launch's %.3f s",
	                                                pace, survey->records, seconds)
	                                 : json_string("no record came");
	return finding("rate", detail,
	               json_pack("{so so so}", "records", record_u64(survey->records), "seconds",
	                         survey->records ? record_rounded(seconds, 6) : json_null(),
	                         "recordsPerSecond", rate));
}

static json_t *find_loss(const struct survey *survey)
{
	json_t *detail = json_sprintf("%" PRIu64 " loss markers%s", survey->loss_markers,
	                              survey->loss_markers || survey->continuity.broken
	                                      ? "; events were lost, so try a larger --buffer"
	                                      : "; no loss was seen");
	return finding("loss", detail,
	               json_pack("{so}", "markers", record_u64(survey->loss_markers)));
}

json_t *survey_findings(const struct survey *survey, int32_t pid, double ns_per_tick)
{
	return json_pack("[ooooooo]", find_codes(survey, pid, SUBCLASS_UIKIT),
	                 find_codes(survey, pid, SUBCLASS_DYLD), find_switches(survey),
	                 find_chain(survey), find_thermal(survey), find_rate(survey, ns_per_tick),
	                 find_loss(survey));
}
