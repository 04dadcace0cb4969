#include "extras/kdt-report/content/charts.h"

#include <ctype.h>
#include <math.h>

#include "common/base/alloc.h"
#include "extras/kdt-report/text/phrase.h"

#define MAX_VALUE 1e300 /* rounding takes no such value past what JSON can hold */

enum {
	LEVELS = 8, /* of a sparkline */
	/* Past these numbers of points, a chart joins values: in each, and in all together. */
	MAX_POINTS = 7200,
	MAIN_POINTS = 6 * MAX_POINTS,
	LESSER_POINTS = 24000,
	MAX_EVENTS = 2500, /* of each kind */
	MAX_NAME = 120,    /* bytes of a function's name at the cursor */
	MAX_LEVEL = 100,   /* of a state that has a name */
};

static const unsigned topics[] = { METRIC_OF_FRAMES, METRIC_OF_HANGS, METRIC_OF_CPU,
	                           METRIC_OF_MEMORY };

/* The values of one stretch of time. */
struct spark_column {
	bool filled, doubtful;
	double min, max;
};

struct sparkline {
	struct axis time;
	double top, bottom; /* the values at the edges, between which 0 lies */
	double sum;         /* of the painted values */
	size_t painted, width;
	struct spark_column *columns;
};

static double across(const struct sparkline *canvas, double time)
{
	double span = canvas->time.to - canvas->time.from;
	return span > 0 ? (time - canvas->time.from) / span * (double)canvas->width : 0;
}

static double up(const struct sparkline *canvas, double value)
{
	double span = canvas->top - canvas->bottom;
	return span > 0 ? fmin(1, fmax(0, (value - canvas->bottom) / span)) : 0;
}

/* A value takes the columns whose middle it spans, or else the one in which it ends. */
static void paint(void *context, const struct point *point)
{
	struct sparkline *canvas = context;
	double width = (double)canvas->width, to = across(canvas, point->to);
	double first = round(across(canvas, point->from)), end = round(to);
	if (!(to >= 0) || isnan(point->value))
		return;
	if (first >= end) {
		first = fmin(floor(to), width - 1);
		end = first + 1;
	}
	for (size_t i = (size_t)fmin(fmax(first, 0), width); i < (size_t)fmin(end, width); i++) {
		struct spark_column *column = &canvas->columns[i];
		column->doubtful |= point->doubtful;
		if (point->doubtful)
			continue;
		column->min = column->filled ? fmin(column->min, point->value) : point->value;
		column->max = column->filled ? fmax(column->max, point->value) : point->value;
		column->filled = true;
		canvas->sum += point->value;
		canvas->painted++;
		canvas->top = fmax(canvas->top, point->value);
		canvas->bottom = fmin(canvas->bottom, point->value);
	}
}

/* The middle of what the values usually are. Dips fall below it, and peaks rise above. */
static double usual_value(const struct sparkline *canvas)
{
	return canvas->painted ? canvas->sum / (double)canvas->painted : 0;
}

const char *chart_sparkline(const struct series *series, struct axis time, size_t width,
                            series_walk *walk)
{
	static const char *const levels[LEVELS] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	struct sparkline canvas = { .time = time, .width = width };
	struct buf line = { 0 };
	canvas.columns = xcalloc(width, sizeof *canvas.columns);
	walk(series, paint, &canvas);
	double usual = usual_value(&canvas);
	for (size_t i = 0; i < width; i++) {
		const struct spark_column *column = &canvas.columns[i];
		bool dips = usual - column->min > column->max - usual;
		long level = lround(up(&canvas, dips ? column->min : column->max) * (LEVELS - 1));
		buf_add_text(&line, column->filled ? levels[level] : column->doubtful ? "?" : "·");
	}
	const char *text = phrase("%s", line.size ? line.data : "");
	buf_free(&line);
	free(canvas.columns);
	return text;
}

size_t chart_main_series(const struct activity *activity, const struct series *main[MAX_SERIES])
{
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
	for (size_t topic = 0; topic < COUNT_OF(topics); topic++)
		if (info->traits & topics[topic])
			return info->statistic != STAT_SUM && topics[topic] != METRIC_OF_HANGS;
	return false;
}

/* Joins values into stretches, and writes those. Times are in whole ms. */
struct point_writer {
	struct buf *to;
	double bucket; /* values that end in the same multiple of this are joined; 0 for none */
	bool slopes;   /* a line runs from each value to the next */
	size_t count;
	bool pending, level; /* `level`: the pending stretch has the value of the one before */
	double written_to, from, end, low, high; /* the last two are NAN where there are `words` */
	const char *words;
};

static void write_stretch(struct point_writer *self)
{
	if (!self->pending)
		return;
	buf_printf(self->to, "%s%.0f,%.0f,", self->count++ ? "," : "",
	           self->from - self->written_to, self->end - self->from);
	if (isnan(self->low))
		html_json(self->to, self->words);
	else if (self->low == self->high)
		buf_printf(self->to, "%.4g", self->low);
	else
		buf_printf(self->to, "[%.4g,%.4g]", self->low, self->high);
	self->written_to = self->end;
}

static void add_point(void *context, const struct point *point)
{
	struct point_writer *self = context;
	double from = round(point->from * 1000), end = round(point->to * 1000);
	const char *words = point->still      ? point->still
	                    : point->doubtful ? "after skipped slots"
	                                      : NULL;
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

/* A state's values are told by name. */
static void write_words(struct buf *to, const struct series *series)
{
	buf_add_text(to, ",\"words\":{");
	for (int level = 0, count = 0; series->state && level <= fmin(series->max, MAX_LEVEL);
	     level++) {
		const char *words = phrase_exact(level, series->unit);
		if (isalpha((unsigned char)*words))
			buf_printf(to, "%s\"%d\":\"%s\"", count++ ? "," : "", level, words);
	}
	buf_add_text(to, "}");
}

/* Returns the seconds in which it has joined values, or 0. */
static double write_series(struct buf *to, const struct series *series, double span,
                           size_t max_points)
{
	const struct metric_info *info = series->track->info;
	const char *about = phrase_join(info->words, "; ",
	                                *series->subject ? series->subject
	                                : *series->scope ? series->scope
	                                                 : NULL);
	bool windowed = series->windowed && !series->state;
	struct point_writer writer = { .to = to, .slopes = !windowed };
	if (series->records > max_points)
		writer.bucket = 1000 * ceil(span / (double)max_points);
	buf_add_text(to, "{\"name\":");
	html_json(to, series->metric);
	buf_add_text(to, ",\"about\":");
	html_json(to, phrase_join(about, "; ", series->experimental ? "experimental" : NULL));
	buf_add_text(to, ",\"unit\":");
	html_json(to, series->unit);
	write_words(to, series);
	buf_printf(to, ",\"shape\":\"%s\",\"main\":%s,\"stutter\":%s,\"points\":[",
	           windowed        ? "rate"
	           : series->state ? "state"
	                           : "gauge",
	           chart_is_main(series) ? "true" : "false",
	           info->traits & METRIC_STUTTER ? "true" : "false");
	series_walk_all(series, add_point, &writer);
	write_stretch(&writer);
	buf_add_text(to, "]}");
	return writer.bucket / 1000;
}

/* They share `points`. Returns the longest stretch in which values were joined, or 0. */
static double write_group(struct buf *to, const struct series *const *series, size_t count,
                          double span, size_t points)
{
	double joined = 0;
	for (size_t i = 0; i < count; i++) {
		buf_add(to, ",", to->data[to->size - 1] != '[');
		joined = fmax(joined, write_series(to, series[i], span,
		                                   points / count < MAX_POINTS ? points / count
		                                                               : MAX_POINTS));
	}
	return joined;
}

static double write_all_series(struct buf *to, const struct activity *activity)
{
	const struct series *main[MAX_SERIES], *lesser[MAX_SERIES];
	size_t main_count = 0, lesser_count = 0;
	double span = activity->last - activity->first;
	for (size_t i = 0, count = chart_main_series(activity, main); i < count; i++)
		if (chart_is_main(main[i]))
			main[main_count++] = main[i];
	for (size_t i = 0; i < activity->series_count; i++)
		if (!chart_is_main(activity->series[i]))
			lesser[lesser_count++] = activity->series[i];
	double joined = write_group(to, main, main_count, span, MAIN_POINTS);
	return fmax(joined, write_group(to, lesser, lesser_count, span, LESSER_POINTS));
}

static const char *event_words(const struct timeline_event *event)
{
	if (event->kind == EVENT_EXIT)
		return phrase_join(phrase("%s ended", event->name ? event->name : "an app"), ": ",
		                   event->detail);
	if (event->kind != EVENT_HANG && event->kind != EVENT_JANK)
		return event->name ? event->name : "";
	const char *words =
		phrase("%s of %s%.0f ms", event->kind == EVENT_HANG ? "hang" : "late frame",
	               event->partial ? "over " : "", event->ms);
	return event->function ? phrase("%s in %.*s", words, MAX_NAME, event->function) : words;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Of too many, the longest. Returns how many it left out. */
static size_t write_events(struct buf *to, const char *key, const struct timeline *timeline,
                           enum event_kind kind)
{
	struct timeline_event event;
	size_t count = 0, written = 0;
	double *lengths = xcalloc(timeline->counts[kind] + 1, sizeof *lengths), least = 0;
	timeline_foreach(timeline, kind, &event)
		if (event.from <= event.to)
			lengths[count++] = event.to - event.from;
	size_t ties = MAX_EVENTS; /* the room for those that are exactly that long */
	if (count > MAX_EVENTS) {
		qsort(lengths, count, sizeof *lengths, by_value);
		least = lengths[count - MAX_EVENTS];
		for (size_t i = count; lengths[--i] > least;)
			ties--;
	}
	buf_printf(to, ",\"%s\":[", key);
	timeline_foreach(timeline, kind, &event) {
		double length = event.to - event.from;
		if (!(length > least || (length == least && ties && ties--)))
			continue;
		const void *mark = phrase_mark();
		buf_printf(to, "%s[%.3f,%.3f,", written++ ? "," : "", event.from, event.to);
		html_json(to, event_words(&event));
		buf_add_text(to, "]");
		phrase_rewind(mark);
	}
	buf_add_text(to, "]");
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
	buf_add_text(to, "]");
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
		left_out += write_events(to, keys[kind], &activity->timeline, kind);
	buf_add_text(to, "}");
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
