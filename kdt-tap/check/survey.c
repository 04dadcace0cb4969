/* The points of a trace that only a real phone can settle. No I/O. */
#include <inttypes.h>
#include <math.h>

#include "kdt-tap/check/check.h"

enum {
	MAX_EVENTS = 200000,
	MAX_LISTED = 100,
	MAX_PLACE = 0xff, /* a larger argument of UIKit's marker may be an address */
};

static void on_restart(void *context)
{
	continuity_forget(&((struct survey *)context)->continuity);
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
	if (!in_window)
		return;

	if (survey->records++ == 0 || event->ticks < survey->first_ticks)
		survey->first_ticks = event->ticks;
	if (event->ticks > survey->last_ticks)
		survey->last_ticks = event->ticks;
	if (id_subclass(event->id) != SUBCLASS_UIKIT && id_subclass(event->id) != SUBCLASS_DYLD)
		return;
	survey->overflowed = survey->events.count == MAX_EVENTS;
	if (!survey->overflowed)
		list_add(&survey->events, *event);
}

struct watch_observer survey_observer(struct survey *survey)
{
	return (struct watch_observer){ survey, on_restart, on_event };
}

struct code_count {
	char name[32]; /* like 21, 90(0x32) or 1:end */
	json_int_t count;
};

static struct code_count code_of(const struct event *event)
{
	static const char *const funcs[] = { "", ":start", ":end", ":both" };
	struct code_count code = { .count = 0 };
	char place[8] = "";
	if (id_event(event->id) == ID_UIKIT_MARKER && event->args[0] <= MAX_PLACE)
		snprintf(place, sizeof place, "(0x%x)", (uint8_t)event->args[0]);
	snprintf(code.name, sizeof code.name, "%" PRIu32 "%s%s", id_code(event->id), place,
	         funcs[id_func(event->id)]);
	return code;
}

static json_t *find_codes(const struct survey *survey, struct watch *watch, int32_t pid,
                          uint32_t subclass)
{
	bool uikit = subclass == SUBCLASS_UIKIT, cut = survey->overflowed;
	struct code_count codes[MAX_LISTED];
	size_t count = 0;
	list_foreach(const struct event, event, &survey->events) {
		if (id_subclass(event->id) != subclass || !watch_owns(watch, pid, event->tid))
			continue;
		struct code_count code = code_of(event);
		/* dyld repeats its codes for each image, so only UIKit's are listed again. */
		size_t i = uikit && count ? count - 1 : 0;
		while (i < count && strcmp(codes[i].name, code.name) != 0)
			i++;
		cut |= i == MAX_LISTED;
		if (i == MAX_LISTED)
			continue;
		if (i == count)
			codes[count++] = code;
		codes[i].count++;
	}

	json_t *listed = json_array();
	AUTO_FREE struct buf detail = { 0 };
	buf_add_text(&detail, count == 0 ? "no code came from the app"
	                      : uikit    ? "in order:"
	                                 : "in order of first arrival:");
	for (const struct code_count *code = codes; code < codes + count; code++) {
		json_array_append_new(
			listed, json_pack("{ss sI}", "code", code->name, "count", code->count));
		buf_printf(&detail, code->count > 1 ? " %s*%" JSON_INTEGER_FORMAT : " %s",
		           code->name, code->count);
	}
	return json_pack("{ss ss+ so sb}", "step", uikit ? "uikit-codes" : "dyld-codes", "detail",
	                 detail.data, cut ? "; the list is cut" : "", "codes", listed, "truncated",
	                 cut);
}

static json_t *find_switches(const struct survey *survey)
{
	uint64_t scheduler = survey->scheduler_switches, sampled = survey->sampled_switches;
	json_t *detail =
		json_sprintf("%" PRIu64 " from the scheduler (0x0140), %" PRIu64 " from 0x25010014",
	                     scheduler, sampled);
	return json_pack("{ss so so so}", "step", "switches", "detail", detail, "scheduler",
	                 record_u64(scheduler), "kperf", record_u64(sampled));
}

static json_t *find_chain(uint64_t links, uint64_t broken)
{
	json_t *detail =
		links ? json_sprintf("%" PRIu64 " of %" PRIu64 " links between switches are broken",
	                             broken, links)
		      : json_string("not checked, as the scheduler's records did not come");
	return json_pack("{ss so so so?}", "step", "chain", "detail", detail, "links",
	                 record_u64(links), "broken", links ? record_u64(broken) : NULL);
}

static json_t *find_thermal(uint64_t records, enum thermal_level last)
{
	const char *state = records ? thermal_name(last) : NULL;
	json_t *detail =
		state ? json_sprintf("%" PRIu64 " records; the last says %s", records, state)
		      : json_string("no record came");
	return json_pack("{ss so so ss?}", "step", "thermal", "detail", detail, "records",
	                 record_u64(records), "state", state);
}

static json_t *find_rate(uint64_t records, double seconds)
{
	json_t *rate = record_rounded(seconds > 0 ? (double)records / seconds : NAN, 0);
	char pace[64] = "";
	if (seconds > 0)
		snprintf(pace, sizeof pace, "%.0f records a second: ", json_number_value(rate));
	json_t *detail = records ? json_sprintf("%s%" PRIu64 " in the launch's %.3f s", pace,
	                                        records, seconds)
	                         : json_string("no record came");
	return json_pack("{ss so so so so}", "step", "rate", "detail", detail, "records",
	                 record_u64(records), "seconds", record_rounded(records ? seconds : NAN, 6),
	                 "recordsPerSecond", rate);
}

static json_t *find_loss(uint64_t markers, uint64_t broken)
{
	json_t *detail =
		json_sprintf("%" PRIu64 " loss markers; %s", markers,
	                     markers || broken ? "events were lost, so try a larger --buffer"
	                                       : "no loss was seen");
	return json_pack("{ss so so}", "step", "loss", "detail", detail, "markers",
	                 record_u64(markers));
}

json_t *survey_findings(const struct survey *survey, struct watch *watch, int32_t pid,
                        double ns_per_tick)
{
	const struct continuity *chain = &survey->continuity;
	double seconds = (double)(survey->last_ticks - survey->first_ticks) * ns_per_tick / 1e9;
	return json_pack("[ooooooo]", find_codes(survey, watch, pid, SUBCLASS_UIKIT),
	                 find_codes(survey, watch, pid, SUBCLASS_DYLD), find_switches(survey),
	                 find_chain(chain->links, chain->broken),
	                 find_thermal(survey->thermal_records, survey->thermal),
	                 find_rate(survey->records, seconds),
	                 find_loss(survey->loss_markers, chain->broken));
}
