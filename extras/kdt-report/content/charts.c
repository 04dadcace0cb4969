/* Values over time, as sparklines and as the data of a web page's charts. A gap stays empty. */
#include <ctype.h>
#include <math.h>

#include "common/engine/statistics.h"
#include "extras/kdt-report/content/content.h"

#define MAX_VALUE 1e300 /* rounding takes no such value past what JSON can hold */

enum {
	TOP_LEVEL = 7, /* of a sparkline */
	/* Past these numbers of points, a chart joins values: in each, and in all together. */
	MAX_POINTS = 7200,
	MAIN_POINTS = 6 * MAX_POINTS,
	LESSER_POINTS = 24000,
	MAX_EVENTS = 2500, /* of each kind */
	MAX_NAME = 120,    /* bytes of a function's name at the cursor */
	MAX_LEVEL = 100,   /* of a state that has a name */
};

static const char *const levels[TOP_LEVEL + 1] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

const char *plot_sparkline(const struct plot *plot, size_t width)
{
	const char *text = NULL;
	width = width < plot->count ? width : plot->count;
	for (size_t column = 0, i = 0; column < width; column++) {
		double depth = NAN;
		for (; i < (column + 1) * plot->count / width; i++) {
			double own = plot_depth(plot->range, plot->points[i].value);
			if (!isnan(plot->points[i].value) && !(fabs(depth - 0.5) > fabs(own - 0.5)))
				depth = own;
		}
		text = phrase_join(text, "",
		                   isnan(depth) ? " "
		                                : levels[lround(TOP_LEVEL - TOP_LEVEL * depth)]);
	}
	return text;
}

struct sparkline {
	struct axis time, range; /* the range holds 0 */
	double sum, painted;
	size_t width;
	struct spark_column {
		bool filled, doubtful;
		double min, max;
	} * columns;
};

/* A value takes the columns whose middle it spans, or else the one in which it ends. */
static void paint(void *context, const struct point *point)
{
	struct sparkline *line = context;
	double width = (double)line->width, span = line->time.to - line->time.from;
	double to = (point->to - line->time.from) / span * width, value = point->value;
	double first = round((point->from - line->time.from) / span * width), end = round(to);
	if (!(to >= 0) || isnan(value))
		return;
	if (first >= end) {
		first = fmin(floor(to), width - 1);
		end = first + 1;
	}
	for (size_t i = (size_t)fmin(fmax(first, 0), width); i < (size_t)fmin(end, width); i++) {
		struct spark_column *column = &line->columns[i];
		column->doubtful |= point->doubtful;
		if (point->doubtful)
			continue;
		column->min = column->filled ? fmin(column->min, value) : value;
		column->max = column->filled ? fmax(column->max, value) : value;
		column->filled = true;
		line->range =
			(struct axis){ fmin(line->range.from, value), fmax(line->range.to, value) };
		line->sum += value;
		line->painted++;
	}
}

const char *chart_sparkline(const struct series *series, struct axis time, size_t width,
                            series_walk *walk)
{
	struct sparkline line = { time, .width = width,
		                  phrase_alloc(width * sizeof *line.columns) };
	struct buf text = { 0 };
	walk(series, paint, &line);
	double mean = line.sum / line.painted, span = line.range.to - line.range.from;
	array_foreach(const struct spark_column, column, line.columns, width) {
		double value = mean - column->min > column->max - mean ? column->min : column->max;
		double height = fmin(1, fmax(0, (value - line.range.from) / span));
		const char *blank = column->doubtful ? "?" : "·";
		buf_add_text(&text, column->filled ? levels[lround(height * TOP_LEVEL)] : blank);
	}
	return phrase_take(&text);
}

size_t chart_main_series(const struct activity *activity, const struct series *main[MAX_SERIES])
{
	static const unsigned topics[] = { METRIC_OF_FRAMES, METRIC_OF_HANGS, METRIC_OF_CPU,
		                           METRIC_OF_MEMORY };
	size_t count = 0;
	for (size_t topic = 0; topic < COUNT_OF(topics); topic++)
		for (size_t i = 0; i < activity->series_count; i++)
			if (activity->series[i]->track->info->traits & topics[topic])
				main[count++] = activity->series[i];
	return count;
}

bool chart_is_main(const struct series *series)
{
	const struct metric_info *info = series->track->info;
	return info->traits & (METRIC_OF_FRAMES | METRIC_OF_CPU | METRIC_OF_MEMORY) &&
	       info->statistic != STAT_SUM;
}

/* Begins an item of a JSON array, or a member of an object. */
static void add_comma(struct buf *to)
{
	if (to->data[to->size - 1] != '[' && to->data[to->size - 1] != '{')
		buf_add_text(to, ",");
}

/* Joins values into stretches, and writes those. Times are in whole ms. */
struct point_writer {
	struct buf *to;
	double bucket; /* values that end in the same multiple of this are joined; 0 for none */
	bool slopes;   /* a line runs from each value to the next */
	bool pending, level; /* `level`: the pending stretch has the value of the one before */
	double written_to, from, end, low, high; /* the last two are NAN where there are `words` */
	const char *words;
};

static void write_stretch(struct point_writer *self)
{
	if (!self->pending)
		return;
	const void *mark = phrase_mark();
	add_comma(self->to);
	buf_printf(self->to, "%.0f,%.0f,", self->from - self->written_to, self->end - self->from);
	if (isnan(self->low))
		buf_add_text(self->to, html_json(self->words));
	else if (self->low == self->high)
		buf_printf(self->to, "%.4g", self->low);
	else
		buf_printf(self->to, "[%.4g,%.4g]", self->low, self->high);
	self->written_to = self->end;
	phrase_rewind(mark);
}

static void add_point(void *context, const struct point *point)
{
	struct point_writer *self = context;
	double from = round(point->from * 1000), end = round(point->to * 1000);
	const char *words = point->doubtful && !point->still ? "after skipped slots" : point->still;
	double value = words ? NAN : fmax(-MAX_VALUE, fmin(MAX_VALUE, point->value));
	if (!(from <= end))
		return;
	bool same = self->pending && from == self->end &&
	            (words ? isnan(self->low) && words == self->words
	                   : value == self->low && value == self->high);
	if ((same && (self->level || !self->slopes)) ||
	    (self->pending && self->bucket > 0 &&
	     floor(end / self->bucket) == floor(self->end / self->bucket))) {
		self->low = fmin(self->low, value);
		self->high = fmax(self->high, value);
	} else {
		write_stretch(self);
		self->pending = true;
		self->level = same;
		self->words = words;
		self->from = from;
		self->low = self->high = value;
	}
	self->end = end;
}

/* Returns the seconds in which it has joined values to keep to its share of points, or 0. */
static double write_series(struct buf *to, const struct series *series, double span, size_t share)
{
	const struct metric_info *info = series->track->info;
	const char *whose = *series->subject ? series->subject : series->scope;
	const char *about = phrase_joined("; ", info->words, *whose ? whose : NULL,
	                                  series->experimental ? "experimental" : NULL);
	const char *shape = series->windowed ? "rate" : "gauge";
	struct point_writer writer = { to, .slopes = series->state || !series->windowed };
	share = share < MAX_POINTS ? share : MAX_POINTS;
	if (series->records > share)
		writer.bucket = 1000 * ceil(span / (double)share);
	add_comma(to);
	buf_printf(to, "{\"name\":%s,\"about\":%s,\"unit\":%s,\"words\":{",
	           html_json(series->metric), html_json(about), html_json(series->unit));
	/* A state's values are told by name. */
	for (int level = 0; series->state && level <= fmin(series->max, MAX_LEVEL); level++) {
		const char *words = phrase_exact(level, series->unit);
		if (isalpha((unsigned char)*words)) {
			add_comma(to);
			buf_printf(to, "\"%d\":\"%s\"", level, words);
		}
	}
	buf_printf(to, "},\"shape\":\"%s\",\"main\":%s,\"stutter\":%s,\"points\":[",
	           series->state ? "state" : shape, chart_is_main(series) ? "true" : "false",
	           info->traits & METRIC_STUTTER ? "true" : "false");
	series_walk_all(series, add_point, &writer);
	write_stretch(&writer);
	buf_add_text(to, "]}");
	return writer.bucket / 1000;
}

/* The main ones first. Returns the longest stretch in which values were joined, or 0. */
static double write_all_series(struct buf *to, const struct activity *activity)
{
	const struct series *main[MAX_SERIES];
	size_t count = chart_main_series(activity, main), charted = 0;
	double span = activity->last - activity->first, joined = 0;
	for (size_t i = 0; i < count; i++)
		if (chart_is_main(main[i]))
			main[charted++] = main[i];
	for (size_t i = 0; i < charted; i++)
		joined = fmax(joined, write_series(to, main[i], span, MAIN_POINTS / charted));
	for (size_t i = 0, lesser = activity->series_count - charted;
	     lesser && i < activity->series_count; i++)
		if (!chart_is_main(activity->series[i]))
			joined = fmax(joined, write_series(to, activity->series[i], span,
			                                   LESSER_POINTS / lesser));
	return joined;
}

static const char *event_words(const struct timeline_event *event)
{
	if (event->kind == EVENT_EXIT)
		return phrase_join(phrase("%s ended", event->name ? event->name : "an app"), ": ",
		                   event->detail);
	if (event->kind != EVENT_HANG && event->kind != EVENT_JANK)
		return event->name ? event->name : "";
	return phrase("%s of %s%.0f ms%s", event->kind == EVENT_HANG ? "hang" : "late frame",
	              event->partial ? "over " : "", event->ms,
	              event->function ? phrase(" in %.*s", MAX_NAME, event->function) : "");
}

/* Of too many, the longest. Returns how many it left out. */
static size_t write_events(struct buf *to, const struct timeline *timeline, enum event_kind kind)
{
	struct timeline_event event;
	size_t count = 0, written = 0;
	size_t ties = MAX_EVENTS; /* the room for those that are exactly as long as the least */
	double *lengths = xcalloc(timeline->counts[kind] + 1, sizeof *lengths), least = 0;
	timeline_foreach(timeline, kind, &event)
		if (event.from <= event.to)
			lengths[count++] = event.to - event.from;
	if (count > MAX_EVENTS) {
		quantile_sort(lengths, count);
		least = lengths[count - MAX_EVENTS];
		ties -= count - quantile_rank(lengths, count, least, true);
	}
	timeline_foreach(timeline, kind, &event) {
		double length = event.to - event.from;
		if (length == least && ties)
			ties--;
		else if (!(length > least))
			continue;
		const void *mark = phrase_mark();
		buf_printf(to, "%s[%.3f,%.3f,%s]", written++ ? "," : "", event.from, event.to,
		           html_json(event_words(&event)));
		phrase_rewind(mark);
	}
	free(lengths);
	return count - written;
}

/* web/watch.js describes the data, and draws them. */
void chart_show(struct page *page, const struct activity *activity)
{
	static const char *const keys[EVENT_KIND_COUNT] = {
		[EVENT_SCENE] = "scenes", [EVENT_FRONT] = "front", [EVENT_RUNNING] = "running",
		[EVENT_EXIT] = "exits",   [EVENT_HANG] = "hangs",  [EVENT_JANK] = "janks",
	};
	struct buf *to = &page->text;
	size_t left_out = 0;
	page_begin_figure(page, "watch");
	buf_printf(to, "{\"from\":%.3f,\"to\":%.3f,\"series\":[", activity->first,
	           fmax(activity->last, activity->first + 0.002));
	double joined = write_all_series(to, activity);
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		buf_printf(to, "],\"%s\":[", keys[kind]);
		left_out += write_events(to, &activity->timeline, kind);
	}
	buf_add_text(to, "]}");
	page_end_figure(page);
	if (joined > 0)
		page_line(page, NULL, TONE_QUIET,
		          phrase("A chart of very many values has the lowest and the highest of "
		                 "each stretch of up to %.0f s.",
		                 joined));
	if (left_out)
		page_line(
			page, NULL, TONE_QUIET,
			phrase("The %zu shortest events are not drawn; the tables count them all.",
		               left_out));
}
