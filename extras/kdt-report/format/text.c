/*
 * The text format: for a terminal, a log or mail. Launches and metrics go to a log as they arrive.
 * The log is held back for a verdict, a series of launches or a recording, whose report opens with
 * the whole and takes its place.
 *
 * On a terminal, a live view is redrawn below the log. It changes no mode of the terminal, so there
 * is nothing to restore, however the program ends.
 */
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "extras/kdt-report/format/format.h"

#define ERASE_BELOW "\r\033[J"
#define FRAME_SECONDS 0.1
/* The longest wait for the next frame. A value must be gone before it is too old. */
#define LATENCY_SECONDS 0.3

enum {
	MAX_REPEATS = 3, /* lines for a notice that floods; the rest are only counted */
	/* The columns of a line of the log. */
	TIME_WIDTH = -10,
	NAME_WIDTH = 21,
	SCOPE_WIDTH = 17,
	VALUE_WIDTH = -19,
	/* Of a row of the live view. */
	OTHER_COLUMNS = 52, /* as a rule, apart from its sparkline */
	MIN_SECONDS = 10,
	MAX_SECONDS = 60,
};

struct text_report {
	struct document document;
	struct page page; /* what is being worded */
	struct chapter held;
	bool in_lines; /* the last thing logged was a line, not a section */
	bool logged;   /* some of the log has been written */

	bool terminal, drawn;
	bool live;           /* the input has made us wait */
	char *latest_launch; /* shown while the report waits for its verdict */
	double drawn_at;
	double stream_time, stream_time_at; /* the capture's latest time, and when it came */
};

static struct winsize terminal_size(void)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row < 3 || size.ws_col < 2)
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	return size;
}

/* Old by this machine's clock, which sees a silent input, or by the capture's, which sees a lag. */
static double age_of(const struct series *series, const struct activity *activity, double now)
{
	double time = series->point.to;
	/* A slot bears the time of its first update, but its second lasts until it is closed. */
	if (!isnan(series->closed))
		time = fmin(series->closed, time + 1);
	return fmax(now - series->arrival + LATENCY_SECONDS, activity->last - time);
}

static void add_live_row(struct table *table, const struct series *series, struct axis time,
                         double age)
{
	bool stale = age > series->track->source->fresh;
	const char *value = NO_VALUE;
	enum tone tone = TONE_QUIET;
	if (!stale && !isnan(series->point.value)) {
		value = phrase("%s%s", series->point.doubtful ? "?" : "",
		               phrase_scaled(series->point.value, series->unit));
		tone = series->point.doubtful ? TONE_WARN : TONE_PLAIN;
	}
	table_row(table, tone, series->metric, phrase("%10s", value),
	          chart_sparkline(series, time, (size_t)(time.to - time.from), series_walk_recent),
	          stale ? phrase("silent %.0f s", age) : overview_quality(series));
}

/*
 * The cursor rests on an empty line above the view. A message from another program then lands
 * there and stays, where a cursor below the view would go back up over it.
 */
static void paint(const char *text, struct winsize size)
{
	AUTO_FREE struct buf frame = { 0 };
	int lines = 0;
	buf_add_text(&frame, "\r\033[K");
	for (const char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
		if (++lines == size.ws_row - 1 && end[1]) {
			text = "  (more in a taller window)\n";
			end = strchr(text, '\n');
		}
		buf_add_text(&frame, "\n\033[K");
		width_clip(&frame, text, (size_t)(end - text), size.ws_col - 1u);
	}
	buf_printf(&frame, "\033[J\r\033[%dA", lines);
	out_write(frame.data, frame.size);
	out_flush();
}

static void draw_live(struct report *report)
{
	struct text_report *self = report->state;
	const struct activity *activity = report->at->activity;
	if (!self->live)
		return;
	size_t count = activity ? activity->series_count : 0;
	double now = monotonic_seconds();
	double last = activity && !isnan(activity->last) ? activity->last : 0;
	if (last != self->stream_time || self->stream_time_at == 0) {
		self->stream_time = last;
		self->stream_time_at = now;
	}
	if ((!self->latest_launch && !count) ||
	    (self->drawn && now - self->drawn_at < FRAME_SECONDS))
		return;
	struct winsize size = terminal_size();
	struct page page = self->page;
	struct table *table = table_new(&page, "<", ">", "#", "~");
	/* One character is one second. They end on a whole one, so the picture does not shimmer. */
	struct axis time = { .to = floor(last + now - self->stream_time_at) };
	time.from = time.to - fmin(fmax(size.ws_col - OTHER_COLUMNS, MIN_SECONDS), MAX_SECONDS);
	page.text = (struct buf){ 0 };
	page.columns = 0; /* paint() cuts the lines, so that each series keeps to one */
	page_line(&page, "latest launch", TONE_PLAIN, self->latest_launch);
	for (size_t i = 0; i < count; i++) {
		const struct series *series = activity->series[i];
		table_heading(table, activity_heading(activity, i));
		add_live_row(table, series, time, age_of(series, activity, now));
	}
	table_show(table, NULL);
	paint(page.text.data, size);
	buf_free(&page.text);
	self->drawn = true;
	self->drawn_at = now;
}

static void on_idle(struct report *report)
{
	struct text_report *self = report->state;
	self->live = self->terminal;
	if (self->live)
		self->page.columns = terminal_size().ws_col;
	draw_live(report);
}

static void begin(struct report *report)
{
	struct text_report *self = report->state;
	const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	self->terminal =
		!report->path && isatty(STDOUT_FILENO) && !(term && strcmp(term, "dumb") == 0);
	self->page = (struct page){
		.style = &page_text,
		.all = report->all,
		.colour = self->terminal && !(no_colour && *no_colour),
		.unicode = self->terminal,
		.columns = self->terminal ? terminal_size().ws_col : 0,
	};
	document_begin(report, &self->page);
	if (report->title)
		page_title(&self->page, phrase("%s", report->title));
	page_flush(&self->page);
}

static bool is_held(const struct report *report)
{
	const struct results *results = report->results;
	return !((struct text_report *)report->state)->logged &&
	       (report->stored || results->awaits_verdict || results->in_series ||
	        (report->optional && results->inventory.files));
}

static void erase_live(struct text_report *self)
{
	if (self->drawn)
		out_write(ERASE_BELOW, strlen(ERASE_BELOW));
	self->drawn = false;
}

/* Moves what has been worded to the log. */
static void flush(struct report *report, bool is_line)
{
	struct text_report *self = report->state;
	if (self->page.text.size == 0)
		return;
	struct buf *held = &chapter_page(&self->held)->text;
	buf_add(held, "\n", self->in_lines && !is_line);
	buf_add(held, self->page.text.data, self->page.text.size);
	self->page.text.size = 0;
	self->in_lines = is_line;
	if (is_held(report))
		return;
	erase_live(self);
	chapter_flush(&self->held);
	self->logged = true;
}

static void on_result(struct report *report)
{
	struct text_report *self = report->state;
	const json_t *launch = report->at->record->json;
	enum tone tone;
	document_add_result(report);
	if (report->at->record->type != RECORD_LAUNCH || launch_is_empty(launch))
		return;
	if (!report->results->in_series) {
		launch_show(&self->page, launch, NULL);
		flush(report, false);
	}
	if (is_held(report) || report->results->in_series) {
		free(self->latest_launch);
		self->latest_launch =
			xprintf("%s: %s", launch_title(launch), launch_result(launch, &tone));
	}
}

static void add_column(struct report *report, const char *text, long width)
{
	struct buf *line = &((struct text_report *)report->state)->page.text;
	buf_add_text(line, line->size ? "  " : "");
	width_pad(line, text, width);
}

static void end_line(struct report *report, enum tone tone, const char *text)
{
	page_line(&((struct text_report *)report->state)->page, NULL, tone, text);
	flush(report, true);
}

static void on_metric(struct report *report)
{
	struct series *series = report->at->series;
	double value = series->point.value;
	if (((struct text_report *)report->state)->terminal) {
		series->arrival = monotonic_seconds();
		return;
	}
	/* A state that changes is an event. */
	bool changed = series->state && !series->steady && series->values > 1;
	if (!report->all && (report->brief ? !changed : series->steady))
		return;
	const char *rest = overview_quality(series);
	phrase_list(&rest, series->experimental ? "experimental" : NULL);
	phrase_list(&rest, series->gap > 0 ? phrase("after a gap of %.1f s", series->gap) : NULL);
	add_column(report, phrase_time(series->point.to), TIME_WIDTH);
	add_column(report, series->metric, NAME_WIDTH);
	add_column(report, series->scope, SCOPE_WIDTH);
	add_column(report, isnan(value) ? NO_VALUE : phrase_exact(value, series->unit),
	           VALUE_WIDTH);
	end_line(report, TONE_PLAIN,
	         phrase_join(rest, "  ", *series->subject ? series->subject : NULL));
}

static void on_event(struct report *report)
{
	const struct record *record = report->at->record;
	const struct timeline_line *line = &report->at->line;
	bool slight = record->type == RECORD_FRAME && !field_true(record->json, "bigJank");
	if (line->what == NULL || (slight && report->brief && !report->all))
		return;
	add_column(report, phrase_time(line->time), TIME_WIDTH);
	add_column(report, line->what, NAME_WIDTH);
	end_line(report, line->tone, line->subject);
}

static void on_notice(struct report *report)
{
	const struct notice *notice = &report->at->notice;
	if (notice->floods && notice->count > MAX_REPEATS)
		return;
	if (!isnan(report->at->activity->time))
		add_column(report, phrase_time(report->at->activity->time), TIME_WIDTH);
	end_line(report, notice->tone, phrase_public_error(notice_text(notice)));
}

static void on_capture_over(struct report *report)
{
	struct text_report *self = report->state;
	const struct activity *activity = report->at->activity;
	bool lacks_lines = false;
	for (size_t i = 0; i < activity->trouble.count; i++)
		lacks_lines |= activity->trouble.kinds[i].count > MAX_REPEATS;
	overview_show(&self->page, activity, false);
	if (activity->series_count || lacks_lines)
		overview_show_trouble(&self->page, activity);
	flush(report, false);
	if (is_held(report))
		document_add_activity(report);
}

static void end(struct report *report)
{
	struct text_report *self = report->state;
	struct chapter *chapters = self->document.chapters;
	const struct results *results = report->results;
	bool replaced = is_held(report) &&
	                (json_array_size(results->checks) || results->in_series ||
	                 results->described || phrase_spread(results_summaries(results)));
	bool needs_gap = !replaced && self->in_lines;
	erase_live(self);
	if (!replaced) {
		chapter_flush(&self->held);
		chapter_free(&chapters[CHAPTER_WATCH]);
		chapter_free(&chapters[CHAPTER_ACTIVITY]);
		chapter_free(&chapters[CHAPTER_TROUBLE]);
	}
	document_finish(report, !replaced && !results->in_series);
	array_foreach(struct chapter, chapter, chapters, CHAPTER_COUNT) {
		if (!chapter_has_text(chapter))
			continue;
		out_write("\n", needs_gap);
		needs_gap = false;
		chapter_flush(chapter);
	}
	document_free(&self->document);
	chapter_free(&self->held);
	buf_free(&self->page.text);
	free(self->latest_launch);
}

const struct report_format format_text = {
	.name = "text",
	.suffix = ".txt",
	.state_size = sizeof(struct text_report),
	.posted = true,
	.on[STEP_BEGIN] = begin,
	.on[STEP_RESULT] = on_result,
	.on[STEP_METRIC] = on_metric,
	.on[STEP_EVENT] = on_event,
	.on[STEP_NOTICE] = on_notice,
	.on[STEP_TICK] = draw_live,
	.on[STEP_IDLE] = on_idle,
	.on[STEP_CAPTURE_OVER] = on_capture_over,
	.on[STEP_END] = end,
};
