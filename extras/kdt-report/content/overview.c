#include "extras/kdt-report/content/overview.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/schema/metric.h"
#include "extras/kdt-report/content/charts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_CHANGES = 8, /* of a state, in its line */
	SPARKLINE_WIDTH = 44,
	MAX_STALL_GROUPS = 4096,
	MAX_STALL_ROWS = 10,
	MAX_SCENE_ROWS = 30,
	SCENE_COLUMNS = 2, /* before those of the metrics */
};

const char *overview_quality(const struct series *series)
{
	const char *quality = quality_name(series->quality == QUALITY_UNKNOWN ? QUALITY_MISSING
	                                                                      : series->quality);
	if (isnan(series->point.value))
		return phrase_join(quality, ": ", series->reason);
	if (series->point.doubtful)
		return phrase("%s, after skipped slots (%u)", quality, series->skipped_slots);
	return quality;
}

/* The hangs, or the late frames, of one function in one scene. */
struct stall_group {
	char *name, *note;
	size_t count, order;
	double ms;
	struct timeline_event worst; /* with no texts */
};

struct stalls {
	enum event_kind kind;
	struct stall_group *groups; /* the longest in all first */
	size_t count, room;
	struct stall_group all;
	bool named; /* one has a function */
};

static void add_to_group(struct stall_group *group, const struct timeline_event *event)
{
	if (group->count++ == 0 || event->ms > group->worst.ms || isnan(group->worst.ms))
		group->worst =
			(struct timeline_event){ event->kind, event->from, event->to,
			                         .partial = event->partial, .ms = event->ms };
	group->ms += event->ms;
}

static int by_length(const void *a, const void *b)
{
	const struct stall_group *left = a, *right = b;
	double more = fmax(right->ms, 0) - fmax(left->ms, 0);
	return more != 0 ? (more > 0) - (more < 0)
	                 : (left->order > right->order) - (left->order < right->order);
}

static struct stall_group *group_of(struct stalls *stalls, struct map *places,
                                    const struct timeline_event *event)
{
	const char *name = event->function ? event->function : event->name ? event->name : NO_VALUE;
	const char *note = phrase_join(event->scene ? phrase("scene %s", event->scene) : NULL, "; ",
	                               event->detail);
	note = note ? note : "";
	/* The line and the library beneath vary from one stall of a function to the next. */
	const char *where = !event->function ? note : event->scene ? event->scene : "";
	uint64_t key =
		hash_bytes(hash_bytes(HASH_START, name, strlen(name) + 1), where, strlen(where));
	if (!map_get(places, key) && stalls->count >= MAX_STALL_GROUPS) {
		name = "all further ones";
		note = "";
		key = 0;
	}
	size_t place = map_number(places, key);
	stalls->groups = xgrow(stalls->groups, &stalls->room, place + 1, sizeof *stalls->groups);
	if (place == stalls->count)
		stalls->groups[stalls->count++] =
			(struct stall_group){ xstrdup(name), xstrdup(note), .order = place };
	struct stall_group *group = &stalls->groups[place];
	if (event->ms > group->worst.ms) {
		free(group->note);
		group->note = xstrdup(note);
	}
	return group;
}

static struct stalls stalls_of(const struct timeline *timeline, enum event_kind kind)
{
	struct stalls stalls = { .kind = kind };
	struct map places = { 0 };
	struct timeline_event event;
	timeline_foreach(timeline, kind, &event) {
		const void *mark = phrase_mark();
		add_to_group(group_of(&stalls, &places, &event), &event);
		add_to_group(&stalls.all, &event);
		stalls.named |= event.function != NULL;
		phrase_rewind(mark);
	}
	if (stalls.count)
		qsort(stalls.groups, stalls.count, sizeof *stalls.groups, by_length);
	map_clear(&places, NULL);
	return stalls;
}

static void stalls_free(struct stalls *stalls)
{
	for (size_t i = 0; i < stalls->count; i++) {
		free(stalls->groups[i].name);
		free(stalls->groups[i].note);
	}
	free(stalls->groups);
}

static const char *ms_text(double ms, bool partial)
{
	return isnan(ms) ? NO_VALUE : phrase("%s%.0f", partial ? "over " : "", ms);
}

static const char *stalls_line(const struct stalls *stalls, const struct timeline *timeline)
{
	const struct stall_group *all = &stalls->all;
	const char *worst = ms_text(all->worst.ms, all->worst.partial);
	if (all->count == 0)
		return NULL;
	const char *text = all->count == 1 ? phrase("1, of %s ms", worst)
	                                   : phrase("%zu, of %s ms in all; the worst took %s ms",
	                                            all->count, ms_text(all->ms, false), worst);
	return timeline->experimental[stalls->kind] ? phrase("%s (experimental)", text) : text;
}

static void show_stalls(struct page *page, const struct stalls *stalls, const char *noun)
{
	struct table table = { .titles = { phrase("<%s by %s", noun,
		                                  stalls->named ? "function" : "process"),
		                           ">count", ">ms", ">worst ms", ">at", "~" } };
	for (size_t i = 0; i < stalls->count && (page->all || i < MAX_STALL_ROWS); i++) {
		const struct stall_group *group = &stalls->groups[i];
		const struct timeline_event *worst = &group->worst;
		struct row *row =
			table_row(&table, TONE_PLAIN, group->name, phrase("%zu", group->count),
		                  ms_text(group->ms, false), ms_text(worst->ms, worst->partial),
		                  phrase_time(worst->from), *group->note ? group->note : NULL);
		row->target = isnan(worst->to) ? NULL : phrase("%.3f %.3f", worst->from, worst->to);
	}
	table_more(&table, stalls->count);
	page_table(page, &table);
}

/* NULL unless kdt-frames has looked for hangs. */
static const struct series *series_of_hangs(const struct activity *activity)
{
	for (size_t i = 0; i < activity->series_count; i++)
		if (activity->series[i]->track->info->traits & METRIC_OF_HANGS)
			return activity->series[i];
	return NULL;
}

/* With no `hang` record, only that series can tell whether there was none. */
static void show_no_hang(struct page *page, const struct series *series)
{
	if (series->count == 0)
		page_line(page, "hangs", TONE_WARN,
		          phrase_join("not measured", ": ", metric_reason_words(series->reason)));
	else if (series->max == 0)
		page_line(page, "hangs", series->whole.covered < 0.5 ? TONE_WARN : TONE_GOOD,
		          phrase("none, in the %s of the time that was measured",
		                 phrase_share(series->whole.covered)));
}

/* A hang has no record if a gap or the trace's start hides one of its ends. */
static void show_cut_hangs(struct page *page, const struct series *series, size_t listed)
{
	double count = series->whole.description.of[STAT_SUM] - (double)listed;
	if (series->count && series->track->info->statistic == STAT_SUM && count > 0)
		page_line(page, listed ? "more hangs" : "hangs", TONE_BAD,
		          phrase("%.0f, of which the trace has only a part", count));
}

/* One of the table's columns: the metric's own statistic, in each scene. */
static void add_scene_column(struct table *table, size_t column, const struct series *series,
                             const uint16_t *scenes, const char **legend)
{
	const struct metric_info *info = series->track->info;
	recording_load(series->recording, series->track);
	table->titles[column] = phrase(">%s", info->words);
	phrase_list(legend, phrase("%s %s", statistic_names[info->statistic], info->words));
	for (size_t i = 0; i < table->count; i++) {
		struct metric_window window = recording_scene(series->recording, scenes[i]);
		double value = window.description.of[info->statistic];
		table->rows[i].cells[column] = window.description.count && !isnan(value)
		                                       ? phrase_scaled(value, series->unit)
		                                       : NO_VALUE;
		if (info->traits & METRIC_OF_HANGS && window.description.count && value > 0)
			table->rows[i].tone = TONE_WARN;
	}
}

static void show_scenes(struct page *page, const struct series *const *series, size_t count)
{
	const struct recording *recording = series[0]->recording;
	struct table table = { .titles = { "<Scene", ">seconds" }, .rigid = true };
	uint16_t *scenes = xcalloc(recording->scenes.count + 1, sizeof *scenes);
	struct map seen = { 0 };
	const char *legend = NULL;
	for (size_t i = 0; i < recording->scenes.count; i++) {
		uint16_t scene = recording->scenes.passes[i].scene;
		if (scene == 0 || map_get(&seen, scene))
			continue;
		map_put(&seen, scene, scenes);
		if (table.count == MAX_SCENE_ROWS && !page->all)
			continue;
		double seconds = recording->scenes.scene_seconds[scene];
		scenes[table.count] = scene;
		table_row(&table, TONE_PLAIN,
		          phrase("%s", intern_text(&recording->metrics->scenes, scene)),
		          isnan(seconds) ? NO_VALUE : phrase("%.1f", seconds));
	}
	for (size_t i = 0; table.count && i < count && SCENE_COLUMNS + i < MAX_COLUMNS; i++) {
		add_scene_column(&table, SCENE_COLUMNS + i, series[i], scenes, &legend);
		if (i && series[i]->track->info == series[i - 1]->track->info)
			for (size_t k = i - 1; k <= i; k++)
				table.titles[SCENE_COLUMNS + k] =
					phrase(">%s, %s", series[k]->track->info->words,
				               series[k]->subject);
	}
	table_more(&table, seen.count);
	if (table.count)
		page_subheading(page, "By scene");
	page_table(page, &table);
	page_line(page, "figures", TONE_QUIET, legend);
	map_clear(&seen, NULL);
	free(scenes);
}

static const char *value_cell(const struct series *series, double value)
{
	return series->count ? phrase_scaled(value, series->unit) : NO_VALUE;
}

static void add_heading(struct table *table, const struct activity *activity, size_t index)
{
	const char *heading = activity_heading(activity, index);
	if (heading)
		table_heading(table, heading);
}

/* Of the main metrics, or of all where there is none. */
static void show_sparklines(struct page *page, const struct activity *activity,
                            const struct series *const *main, size_t count)
{
	struct axis time = { activity->first, activity->last };
	struct table table = { .titles = { "<Over time", ">peak",
		                           phrase("#%.0f s to %.0f s", time.from, time.to) } };
	bool every = page->all || count == 0;
	for (size_t i = 0; i < (every ? activity->series_count : count); i++) {
		const struct series *series = every ? activity->series[i] : main[i];
		if (every)
			add_heading(&table, activity, i);
		if (every || chart_is_main(series))
			table_row(&table, TONE_PLAIN, series->metric,
			          value_cell(series, series->max),
			          chart_sparkline(series, time, SPARKLINE_WIDTH, series_walk_all));
	}
	page_table(page, &table);
}

static const char *slope_cell(const struct metric_info *info, double slope)
{
	if (!(info->traits & METRIC_MAY_LEAK) || isnan(slope))
		return NULL;
	return phrase("%s%s", slope > 0 ? "+" : "", phrase_scaled(slope, "bytes/s"));
}

static void add_statistics(struct table *table, const struct series *series)
{
	double median = series->whole.description.of[STAT_MEDIAN];
	bool summed = !isnan(series->bytes) && series->count + series->doubtful > 0;
	const char *note = series->absent ? phrase("%zu null", series->absent) : NULL;
	/* With no value at all, the reader needs to know why. */
	if (series->count + series->doubtful == 0)
		note = phrase_join(note, ": ", metric_reason_words(series->reason));
	if (series->doubtful)
		phrase_list(&note, phrase("%zu after skipped slots", series->doubtful));
	if (series->host_timed && series->host_timed < series->values)
		phrase_list(&note, phrase("%zu timed by the host", series->host_timed));
	table_row(table, TONE_PLAIN, series->metric, phrase("%zu", series->count),
	          value_cell(series, series->min), value_cell(series, median),
	          value_cell(series, series->max),
	          summed                                 ? phrase_scaled(series->bytes, "bytes")
	          : strcmp(series->unit, "bytes/s") == 0 ? NO_VALUE
	                                                 : NULL,
	          slope_cell(series->track->info,
	                     series->count ? series->whole.description.of[STAT_SLOPE] : NAN),
	          phrase_share(series->whole.covered), note);
}

static void show_statistics(struct page *page, const struct activity *activity)
{
	struct table table = { .titles = { "<Metric", ">n", ">min", ">median", ">max", ">total",
		                           ">slope", ">covered", "~" } };
	bool doubtful = false;
	for (size_t i = 0; i < activity->series_count; i++) {
		add_heading(&table, activity, i);
		add_statistics(&table, activity->series[i]);
		doubtful |= activity->series[i]->doubtful > 0;
	}
	page_table(page, &table);
	if (doubtful)
		page_line(page, "after skipped slots", TONE_QUIET,
		          "may hold a stall's bytes, so counted in total and covered only");
}

static void show_events(struct page *page, const struct timeline *timeline)
{
	struct table table = { .titles = { "<Event", ">time", "<Of" } };
	for (size_t i = 0; i < timeline->count && i < MAX_LISTED; i++) {
		const struct happening *happening = timeline_listed(timeline, i);
		if (i == MAX_LISTED / 2 && timeline->count > MAX_LISTED)
			table_heading(&table, phrase("%zu more in between; --format csv has all",
			                             timeline->count - MAX_LISTED));
		table_row(&table, happening->tone == TONE_STRONG ? TONE_PLAIN : happening->tone,
		          happening->what, phrase_time(happening->time), happening->subject);
	}
	page_table(page, &table);
}

/* On a graphic page a folded section, and elsewhere a subheading, if it needs one. */
static void open_detail(struct page *page, const char *title, bool folded, bool headed)
{
	page->folded = folded;
	if (page->graphic)
		page_open(page, title, NULL, TONE_PLAIN, NULL);
	else if (headed)
		page_subheading(page, title);
	page->folded = false;
}

static void show_details(struct page *page, const struct activity *activity, bool events)
{
	const size_t *counts = activity->timeline.counts;
	bool main = overview_is_watch(activity);
	if (activity->series_count) {
		open_detail(page, "Every metric", main, main);
		show_statistics(page, activity);
		if (page->graphic)
			page_close(page);
	}
	if (events && activity->timeline.count) {
		open_detail(page,
		            counts[EVENT_FRONT] || counts[EVENT_RUNNING] || counts[EVENT_EXIT]
		                    ? "Events; the lifecycle is as seen by polling"
		                    : "Events",
		            main, true);
		show_events(page, &activity->timeline);
		if (page->graphic)
			page_close(page);
	}
}

static const char *capture_details(const struct activity *activity)
{
	const char *list = phrase_origin(activity->origin);
	const char *date = phrase_date(activity->zero);
	phrase_list(&list, date ? phrase("began %s", date) : NULL);
	return list;
}

bool overview_is_watch(const struct activity *activity)
{
	const struct series *main[MAX_SERIES];
	const size_t *counts = activity->timeline.counts;
	return counts[EVENT_HANG] || counts[EVENT_JANK] || chart_main_series(activity, main);
}

struct state_changes {
	const struct series *series;
	const char *list;
	double level;
	size_t count;
};

static void note_change(void *context, const struct point *point)
{
	struct state_changes *changes = context;
	const char *unit = changes->series->unit;
	if (isnan(point->to)) /* points with no time are in no order */
		return;
	if (isnan(changes->level) && point->value > changes->series->min)
		changes->list = phrase("%s at first", phrase_exact(point->value, unit));
	if (!isnan(changes->level) && point->value != changes->level &&
	    changes->count++ < MAX_CHANGES)
		phrase_list(&changes->list,
		            phrase("%s at %.0f s", phrase_exact(point->value, unit), point->to));
	changes->level = point->value;
}

static void show_state_changes(struct page *page, const struct series *series)
{
	struct state_changes changes = { series, .level = NAN };
	if (!series->state || series->min == series->max)
		return;
	series_walk_all(series, note_change, &changes);
	if (changes.count > MAX_CHANGES)
		phrase_list(&changes.list,
		            phrase("and %zu more changes", changes.count - MAX_CHANGES));
	page_line(page, series->track->info->words, TONE_WARN, changes.list);
}

void overview_show(struct page *page, const struct activity *activity, bool events)
{
	const struct timeline *timeline = &activity->timeline;
	const struct series *main[MAX_SERIES];
	size_t count = chart_main_series(activity, main);
	double span = activity->last - activity->first;
	if (activity->series_count == 0 && !overview_is_watch(activity) &&
	    !(events && timeline->count))
		return;
	struct stalls hangs = stalls_of(timeline, EVENT_HANG),
		      janks = stalls_of(timeline, EVENT_JANK);
	page_open(page, "Summary of the capture", span > 0 ? phrase("%.1f s", span) : NULL,
	          TONE_STRONG, capture_details(activity));
	if (hangs.count == 0 && series_of_hangs(activity))
		show_no_hang(page, series_of_hangs(activity));
	page_line(page, "hangs", TONE_BAD, stalls_line(&hangs, timeline));
	if (series_of_hangs(activity))
		show_cut_hangs(page, series_of_hangs(activity), hangs.all.count);
	if (hangs.count && !hangs.named && series_of_hangs(activity))
		page_line(page, "next", TONE_QUIET,
		          "kdt watch --symbols names the function of each hang");
	if (!page->graphic)
		show_stalls(page, &hangs, "Hangs");
	for (size_t i = 0; i < activity->series_count; i++)
		show_state_changes(page, activity->series[i]);
	page_line(page, "late frames", TONE_WARN, stalls_line(&janks, timeline));
	if (page->graphic && span > 0)
		chart_show(page, activity);
	if (page->graphic)
		show_stalls(page, &hangs, "Hangs");
	if (janks.named || janks.all.count > 1)
		show_stalls(page, &janks, "Late frames");
	/* ASCII draws a poor curve. */
	if (page->unicode && !page->graphic && span > 0)
		show_sparklines(page, activity, main, count);
	if (count)
		show_scenes(page, main, count);
	show_details(page, activity, events);
	page_close(page);
	stalls_free(&hangs);
	stalls_free(&janks);
}

void overview_show_trouble(struct page *page, const struct activity *activity)
{
	const struct notice_counts *trouble = &activity->trouble;
	struct table table = { .titles = { "<What", ">times" } };
	bool broken = false;
	if (trouble->count == 0)
		return;
	const char *details =
		phrase_join(phrase_phone(activity->origin), ", ", capture_details(activity));
	/* A night that failed takes one line. */
	if (trouble->count == 1 && trouble->kinds[0].count == 1) {
		page_line(page, NULL, trouble->kinds[0].tone,
		          phrase_join(phrase_public_error(trouble->kinds[0].kind), "; ", details));
		if (page->style == &page_text)
			page_close(page);
		return;
	}
	for (size_t i = 0; i < trouble->count; i++) {
		table_row(&table, trouble->kinds[i].tone,
		          phrase_public_error(trouble->kinds[i].kind),
		          phrase("%zu", trouble->kinds[i].count));
		broken |= trouble->kinds[i].tone == TONE_BAD;
	}
	page_open(page, "Trouble in the capture", broken ? "incomplete" : NULL, TONE_BAD, details);
	page_table(page, &table);
	page_close(page);
}

static const char *series_title(const json_t *series)
{
	const char *title = phrase_named("Scene", series, "scene");
	return title ? title : "Series of the capture";
}

static const char *series_heading(const json_t *series)
{
	const char *heading =
		phrase_join(phrase("scope %s", phrase_field(series, "scope", "unknown")), ": ",
	                    phrase_field(series, "app", phrase_named("pid", series, "pid")));
	return field_true(series, "experimental") ? phrase("%s (experimental)", heading) : heading;
}

static const char *stored_slope(const json_t *series)
{
	double slope = NAN;
	field_real(series, "slope", &slope);
	return slope_cell(metric_info(field_text(series, "metric")), slope);
}

static void add_series(struct table *table, const json_t *series)
{
	double covered;
	const char *unit = phrase_field(series, "unit", "");
	bool measured = json_is_number(json_object_get(series, "median"));
	table_row(table, measured ? TONE_PLAIN : TONE_WARN,
	          phrase_field(series, "name", phrase_field(series, "metric", NO_VALUE)),
	          phrase_field(series, "n", NO_VALUE), phrase_amount(series, "p5", unit),
	          phrase_amount(series, "median", unit), phrase_amount(series, "p95", unit),
	          phrase_amount(series, "max", unit), stored_slope(series),
	          field_real(series, "covered", &covered) ? phrase_share(covered) : NO_VALUE);
}

/* A new object with an array for each name, in the order of their first members. */
static json_t *grouped(const json_t *all, const char *(*name_of)(const json_t *series))
{
	json_t *groups = json_object();
	for (size_t i = 0; i < json_array_size(all); i++) {
		const char *name = name_of(json_array_get(all, i));
		if (!json_object_get(groups, name))
			json_object_set_new(groups, name, json_array());
		json_array_append(json_object_get(groups, name), json_array_get(all, i));
	}
	return groups;
}

static void show_series_section(struct page *page, const char *title, const json_t *all)
{
	struct table table = { .titles = { "<Series", ">n", ">p5", ">median", ">p95", ">max",
		                           ">slope", ">covered" } };
	const json_t *first = json_array_get(all, 0);
	json_t *by_heading = grouped(all, series_heading), *members;
	const char *heading;
	double seconds;
	json_object_foreach(by_heading, heading, members) {
		table_heading(&table, heading);
		for (size_t i = 0; i < json_array_size(members); i++)
			add_series(&table, json_array_get(members, i));
	}
	page->folded = field_text(first, "scene") != NULL;
	page_open(page, title,
	          field_real(first, "seconds", &seconds) ? phrase("%.1f s", seconds) : NULL,
	          TONE_STRONG, phrase_origin(first));
	page_table(page, &table);
	page_close(page);
	json_decref(by_heading);
}

void series_table_show(struct page *page, const json_t *all)
{
	json_t *by_title = grouped(all, series_title), *members;
	const char *title;
	json_object_foreach(by_title, title, members)
		show_series_section(page, title, members);
	json_decref(by_title);
}
