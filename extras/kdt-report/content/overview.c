/* What a capture did over time, for people: its hangs, metrics, scenes, events and trouble. */
#include <math.h>
#include <string.h>

#include "common/schema/metric.h"
#include "extras/kdt-report/content/content.h"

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
	size_t order, count;
	double ms;
	struct timeline_event worst; /* its texts are gone */
	char *note;
	char name[];
};

/* All of one kind, in words. */
struct stalls {
	size_t count;
	bool named; /* one has a function */
	const char *line;
	struct table *table;
};

static void add_to_group(struct stall_group *group, const struct timeline_event *event)
{
	if (group->count++ == 0 || event->ms > group->worst.ms || isnan(group->worst.ms))
		group->worst = *event;
	group->ms += event->ms;
}

static void add_stall(struct map *groups, const struct timeline_event *event)
{
	const char *name = event->name ? event->name : NO_VALUE;
	const char *note = phrase_join(phrase_maybe("scene %s", event->scene), "; ", event->detail);
	name = event->function ? event->function : name;
	/* The line and the library beneath vary from one stall of a function to the next. */
	uint64_t key =
		hash_text(hash_text(HASH_START, name), event->function ? event->scene : note);
	if (!map_get(groups, key) && groups->count >= MAX_STALL_GROUPS) {
		name = "all further ones";
		note = NULL;
		key = 0;
	}
	struct stall_group *group = map_obtain(groups, key, sizeof *group + strlen(name) + 1);
	if (group->count == 0) {
		memcpy(group->name, name, strlen(name) + 1);
		group->order = groups->count;
	}
	if (group->count == 0 || event->ms > group->worst.ms) {
		free(group->note);
		group->note = note ? xstrdup(note) : NULL;
	}
	add_to_group(group, event);
}

static int by_length(const void *a, const void *b)
{
	const struct stall_group *left = ((const struct map_slot *)a)->value;
	const struct stall_group *right = ((const struct map_slot *)b)->value;
	int order = ORDER(fmax(right->ms, 0), fmax(left->ms, 0));
	return order ? order : ORDER(left->order, right->order);
}

static const char *ms_text(double ms, bool partial)
{
	return isnan(ms) ? NO_VALUE : phrase("%s%.0f", partial ? "over " : "", ms);
}

/* The longest groups. Frees them all. */
static struct table *stall_table(struct page *page, const char *title, struct map *groups)
{
	struct table *table = table_new(page, title, ">count", ">ms", ">worst ms", ">at", "~");
	AUTO_FREE struct map_slot *ranked = map_sorted(groups, by_length);
	for (size_t i = 0; i < groups->count; i++) {
		const struct stall_group *group = ranked[i].value;
		const struct timeline_event *worst = &group->worst;
		if (i < page_limit(page, groups->count, MAX_STALL_ROWS)) {
			table_row(table, TONE_PLAIN, phrase("%s", group->name),
			          phrase("%zu", group->count), ms_text(group->ms, false),
			          ms_text(worst->ms, worst->partial), phrase_time(worst->from),
			          phrase_maybe("%s", group->note));
			if (!isnan(worst->to))
				table->last->target = phrase("%.3f %.3f", worst->from, worst->to);
		}
		free(group->note);
	}
	table_heading(table, page_more(groups->count - table->count));
	map_clear(groups, free);
	return table;
}

static struct stalls stalls_of(struct page *page, const struct timeline *timeline,
                               enum event_kind kind, const char *noun)
{
	struct map groups = { 0 };
	struct stall_group all = { 0 };
	struct timeline_event event;
	bool named = false;
	const void *mark = phrase_mark();
	timeline_foreach(timeline, kind, &event) {
		add_stall(&groups, &event);
		add_to_group(&all, &event);
		named |= event.function != NULL;
		phrase_rewind(mark);
	}
	const char *worst = ms_text(all.worst.ms, all.worst.partial);
	const char *line = phrase("1, of %s ms", worst);
	if (all.count > 1)
		line = phrase("%zu, of %s ms in all; the worst took %s ms", all.count,
		              ms_text(all.ms, false), worst);
	line = phrase_join(line, " ", timeline->experimental[kind] ? "(experimental)" : NULL);
	const char *title = phrase("<%s by %s", noun, named ? "function" : "process");
	return (struct stalls){ all.count, named, all.count ? line : NULL,
		                stall_table(page, title, &groups) };
}

/* What the `hang` records cannot tell, and the series does that kdt-frames keeps beside them. */
static void show_hang_series(struct page *page, const struct series *series,
                             const struct stalls *hangs)
{
	size_t listed = hangs->count;
	/* A hang has no record if a gap or the trace's start hides one of its ends. */
	double cut = series->whole.description.of[STAT_SUM] - (double)listed;
	if (!listed && series->count == 0)
		page_line(page, "hangs", TONE_WARN,
		          phrase_join("not measured", ": ", metric_reason_words(series->reason)));
	else if (!listed && series->max == 0)
		page_line(page, "hangs", series->whole.covered < 0.5 ? TONE_WARN : TONE_GOOD,
		          phrase("none, in the %s of the time that was measured",
		                 phrase_share(series->whole.covered)));
	if (series->count && series->track->info->statistic == STAT_SUM && cut > 0)
		page_line(page, listed ? "more hangs" : "hangs", TONE_BAD,
		          phrase("%.0f, of which the trace has only a part", cut));
	if (listed && !hangs->named)
		page_line(page, "next", TONE_QUIET,
		          "kdt watch --symbols names the function of each hang");
}

/* Fills a column with the metric's own statistic in each scene. */
static void add_scene_column(struct table *table, size_t column, const struct series *series,
                             const uint16_t *scenes)
{
	const struct metric_info *info = series->track->info;
	recording_load(series->recording, series->track);
	for (struct row *row = table->titles.next; row; row = row->next) {
		struct metric_window window = recording_scene(series->recording, *scenes++);
		double value =
			window.description.count ? window.description.of[info->statistic] : NAN;
		row->cells[column] = phrase_scaled(value, series->unit);
		if (info->traits & METRIC_OF_HANGS && value > 0)
			row->tone = TONE_WARN;
	}
}

static void show_scenes(struct page *page, const struct series *const *series, size_t count)
{
	const struct recording *recording = series[0]->recording;
	struct table *table = table_new(page, "<Scene", ">seconds");
	uint16_t *scenes = phrase_alloc(recording->passes.count * sizeof *scenes);
	struct map seen = { 0 };
	const char *legend = NULL;
	table->rigid = true;
	list_foreach(const struct scene_pass, pass, &recording->passes)
		if (pass->scene)
			scenes[map_number(&seen, pass->scene)] = pass->scene;
	for (size_t i = 0; i < page_limit(page, seen.count, MAX_SCENE_ROWS); i++) {
		double seconds = recording_scene_seconds(recording, scenes[i]);
		table_row(table, TONE_PLAIN,
		          phrase("%s", intern_text(&recording->metrics->scenes, scenes[i])),
		          isnan(seconds) ? NO_VALUE : phrase("%.1f", seconds));
	}
	count = count < MAX_COLUMNS - SCENE_COLUMNS ? count : MAX_COLUMNS - SCENE_COLUMNS;
	for (size_t i = 0; table->count && i < count; i++) {
		const struct metric_info *info = series[i]->track->info;
		bool twin = (i > 0 && series[i - 1]->track->info == info) ||
		            (i + 1 < count && series[i + 1]->track->info == info);
		table->titles.cells[SCENE_COLUMNS + i] = phrase(
			">%s", phrase_join(info->words, ", ", twin ? series[i]->subject : NULL));
		add_scene_column(table, SCENE_COLUMNS + i, series[i], scenes);
		phrase_list(&legend,
		            phrase("%s %s", statistic_names[info->statistic], info->words));
	}
	table_heading(table, page_more(seen.count - table->count));
	table_show(table, "By scene");
	page_line(page, "figures", TONE_QUIET, legend);
	map_clear(&seen, NULL);
}

static const char *value_cell(const struct series *series, double value)
{
	return series->count ? phrase_scaled(value, series->unit) : NO_VALUE;
}

/* Of the main metrics, or of all where there is none. */
static void show_sparklines(struct page *page, const struct activity *activity,
                            const struct series *const *main, size_t count)
{
	struct axis time = { activity->first, activity->last };
	struct table *table = table_new(page, "<Over time", ">peak",
	                                phrase("#%.0f s to %.0f s", time.from, time.to));
	bool every = page->all || count == 0;
	for (size_t i = 0; i < (every ? activity->series_count : count); i++) {
		const struct series *series = every ? activity->series[i] : main[i];
		table_heading(table, every ? activity_heading(activity, i) : NULL);
		if (every || chart_is_main(series))
			table_row(table, TONE_PLAIN, series->metric,
			          value_cell(series, series->max),
			          chart_sparkline(series, time, SPARKLINE_WIDTH, series_walk_all));
	}
	table_show(table, NULL);
}

static void add_statistics(struct table *table, const struct series *series)
{
	const double *of = series->whole.description.of;
	const char *note = series->absent ? phrase("%zu null", series->absent) : NULL;
	const char *total = strcmp(series->unit, "bytes/s") == 0 ? NO_VALUE : NULL;
	/* With no value at all, the reader needs to know why. */
	if (series->count + series->doubtful == 0)
		note = phrase_join(note, ": ", metric_reason_words(series->reason));
	else if (!isnan(series->bytes))
		total = phrase_scaled(series->bytes, "bytes");
	if (series->doubtful)
		phrase_list(&note, phrase("%zu after skipped slots", series->doubtful));
	if (series->host_timed && series->host_timed < series->values)
		phrase_list(&note, phrase("%zu timed by the host", series->host_timed));
	table_row(table, TONE_PLAIN, series->metric, phrase("%zu", series->count),
	          value_cell(series, series->min), value_cell(series, of[STAT_MEDIAN]),
	          value_cell(series, series->max), total,
	          slope_cell(series->track->info, series->count ? of[STAT_SLOPE] : NAN),
	          phrase_share(series->whole.covered), note);
}

/* A table of detail. A graphic page gives it a section, folded beside the main things. */
static void show_detail(struct table *table, const char *title, bool folded, bool headed,
                        const char *skipped)
{
	struct page *page = table->page;
	if (table->count == 0)
		return;
	page->folded = folded;
	if (page->graphic)
		page_open(page, title, NULL, TONE_PLAIN, NULL);
	page->folded = false;
	table_show(table, headed && !page->graphic ? title : NULL);
	page_line(page, "after skipped slots", TONE_QUIET, skipped);
	if (page->graphic)
		page_close(page);
}

static void show_statistics(struct page *page, const struct activity *activity, bool is_watch)
{
	struct table *table = table_new(page, "<Metric", ">n", ">min", ">median", ">max", ">total",
	                                ">slope", ">covered", "~");
	const char *skipped = NULL;
	for (size_t i = 0; i < activity->series_count; i++) {
		table_heading(table, activity_heading(activity, i));
		add_statistics(table, activity->series[i]);
		if (activity->series[i]->doubtful)
			skipped = "may hold a stall's bytes, so counted in total and covered only";
	}
	show_detail(table, "Every metric", is_watch, is_watch, skipped);
}

static void show_events(struct page *page, const struct timeline *timeline, bool is_watch)
{
	struct table *table = table_new(page, "<Event", ">time", "<Of");
	const size_t *counts = timeline->counts;
	bool polled = counts[EVENT_FRONT] || counts[EVENT_RUNNING] || counts[EVENT_EXIT];
	for (size_t i = 0; i < timeline->count && i < MAX_LISTED; i++) {
		const struct timeline_line *line = timeline_listed(timeline, i);
		if (i == MAX_LISTED / 2 && timeline->count > MAX_LISTED)
			table_heading(table, phrase("%zu more in between; --format csv has all",
			                            timeline->count - MAX_LISTED));
		table_row(table, line->tone == TONE_STRONG ? TONE_PLAIN : line->tone, line->what,
		          phrase_time(line->time), line->subject);
	}
	show_detail(table, polled ? "Events; the lifecycle is as seen by polling" : "Events",
	            is_watch, true, NULL);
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

static const char *capture_details(const struct activity *activity)
{
	return phrase_join(phrase_origin(activity->origin), ", ",
	                   phrase_maybe("began %s", phrase_date(activity->zero)));
}

bool overview_is_watch(const struct activity *activity)
{
	const struct series *main[MAX_SERIES];
	const size_t *counts = activity->timeline.counts;
	return counts[EVENT_HANG] || counts[EVENT_JANK] || chart_main_series(activity, main);
}

void overview_show(struct page *page, const struct activity *activity, bool events)
{
	const struct timeline *timeline = &activity->timeline;
	const struct series *main[MAX_SERIES];
	size_t count = chart_main_series(activity, main);
	double span = activity->last - activity->first;
	bool is_watch = overview_is_watch(activity);
	if (activity->series_count == 0 && !is_watch && !(events && timeline->count))
		return;
	struct stalls hangs = stalls_of(page, timeline, EVENT_HANG, "Hangs");
	struct stalls janks = stalls_of(page, timeline, EVENT_JANK, "Late frames");
	page_open(page, "Summary of the capture", span > 0 ? phrase("%.1f s", span) : NULL,
	          TONE_STRONG, capture_details(activity));
	page_line(page, "hangs", TONE_BAD, hangs.line);
	for (size_t i = 0; i < count; i++) {
		if (main[i]->track->info->traits & METRIC_OF_HANGS) {
			show_hang_series(page, main[i], &hangs);
			break;
		}
	}
	if (!page->graphic)
		table_show(hangs.table, NULL);
	for (size_t i = 0; i < activity->series_count; i++)
		show_state_changes(page, activity->series[i]);
	page_line(page, "late frames", TONE_WARN, janks.line);
	if (page->graphic && span > 0)
		chart_show(page, activity);
	if (page->graphic)
		table_show(hangs.table, NULL);
	if (janks.named || janks.count > 1)
		table_show(janks.table, NULL);
	/* ASCII draws a poor curve. */
	if (page->unicode && !page->graphic && span > 0)
		show_sparklines(page, activity, main, count);
	if (count)
		show_scenes(page, main, count);
	show_statistics(page, activity, is_watch);
	if (events)
		show_events(page, timeline, is_watch);
	page_close(page);
}

void overview_show_trouble(struct page *page, const struct activity *activity)
{
	const struct notice_counts *trouble = &activity->trouble;
	struct table *table = table_new(page, "<What", ">times");
	bool broken = false;
	if (trouble->count == 0)
		return;
	const char *details =
		phrase_join(phrase_phone(activity->origin), ", ", capture_details(activity));
	for (size_t i = 0; i < trouble->count; i++) {
		table_row(table, trouble->kinds[i].tone,
		          phrase_public_error(trouble->kinds[i].kind),
		          phrase("%zu", trouble->kinds[i].count));
		broken |= trouble->kinds[i].tone == TONE_BAD;
	}
	/* A night that failed takes one line. */
	bool single = trouble->count == 1 && trouble->kinds[0].count == 1;
	if (single) {
		page_line(page, NULL, table->last->tone,
		          phrase_join(table->last->cells[0], "; ", details));
	} else {
		page_open(page, "Trouble in the capture", broken ? "incomplete" : NULL, TONE_BAD,
		          details);
		table_show(table, NULL);
	}
	if (!single || page->style == &page_text)
		page_close(page);
}
