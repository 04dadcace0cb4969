#include "extras/kdt-report/format/live.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/out.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/text/phrase.h"

#define ERASE_BELOW "\r\033[J"
#define FRAME_SECONDS 0.1
/* The longest wait for the next frame. A value must be gone before it is too old. */
#define LATENCY_SECONDS 0.3

enum {
	OTHER_COLUMNS = 52, /* of a usual row, apart from its sparkline */
	MIN_SECONDS = 10,
	MAX_SECONDS = 60,
};

static struct winsize terminal_size(void)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row < 3 || size.ws_col < 2)
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	return size;
}

size_t live_columns(void)
{
	return terminal_size().ws_col;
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

static void add_series(struct table *table, const struct series *series, struct axis time,
                       double age)
{
	bool stale = age > series->fresh, absent = isnan(series->point.value);
	const char *value =
		stale || absent ? NO_VALUE : phrase_scaled(series->point.value, series->unit);
	if (series->point.doubtful && !stale && !absent)
		value = phrase("?%s", value);
	table_row(table,
	          stale || absent          ? TONE_QUIET
	          : series->point.doubtful ? TONE_WARN
	                                   : TONE_PLAIN,
	          series->metric, phrase("%10s", value),
	          chart_sparkline(series, time, (size_t)(time.to - time.from), series_walk_recent),
	          stale ? phrase("silent %.0f s", age) : overview_quality(series));
}

/* One character is one second. They end on a whole second, so the picture does not shimmer. */
static void write_block(struct page *page, const struct activity *activity, double stream_now,
                        double now, int columns)
{
	struct table *table = table_new(page, "<", ">", "#", "~");
	double seconds = fmin(fmax(columns - OTHER_COLUMNS, MIN_SECONDS), MAX_SECONDS);
	struct axis time = { floor(stream_now) - seconds, floor(stream_now) };
	for (size_t i = 0; i < activity->series_count; i++) {
		const char *heading = activity_heading(activity, i);
		if (heading)
			table_heading(table, heading);
		add_series(table, activity->series[i], time,
		           age_of(activity->series[i], activity, now));
	}
	table_show(table, NULL);
}

/*
 * The cursor rests on an empty line above the block. A message from another program then lands
 * there and stays, where a cursor below the block would go back up over it.
 */
static void paint(const char *text, struct winsize size)
{
	struct buf frame = { 0 };
	int lines = 0;
	buf_add_text(&frame, "\r\033[K");
	for (const char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
		bool cut = ++lines == size.ws_row - 1 && end[1];
		const char *line = cut ? "  (more in a taller window)" : text;
		buf_add_text(&frame, "\n\033[K");
		width_clip(&frame, line, cut ? strlen(line) : (size_t)(end - text),
		           size.ws_col - 1u);
		if (cut)
			break;
	}
	buf_printf(&frame, "\033[J\r\033[%dA", lines);
	out_write(frame.data, frame.size);
	out_flush();
	buf_free(&frame);
}

void live_draw(struct live *live, const struct page *look, const struct activity *activity)
{
	double now = monotonic_seconds(),
	       last = !activity || isnan(activity->last) ? 0 : activity->last;
	if (last != live->stream_time || live->stream_time_at == 0) {
		live->stream_time = last;
		live->stream_time_at = now;
	}
	if ((!live->note && !(activity && activity->series_count)) ||
	    (live->drawn && now - live->drawn_at < FRAME_SECONDS))
		return;
	struct winsize size = terminal_size();
	struct page page = *look;
	page.text = (struct buf){ 0 };
	page.columns = 0; /* paint() cuts the lines, so that each series keeps to one */
	page_line(&page, "latest launch", TONE_PLAIN, live->note);
	if (activity)
		write_block(&page, activity, live->stream_time + now - live->stream_time_at, now,
		            size.ws_col);
	paint(page.text.data, size);
	buf_free(&page.text);
	live->drawn = true;
	live->drawn_at = now;
}

void live_note(struct live *live, const char *text)
{
	free(live->note);
	live->note = text ? xstrdup(text) : NULL;
}

void live_erase(struct live *live)
{
	if (live->drawn)
		out_write(ERASE_BELOW, strlen(ERASE_BELOW));
	live->drawn = false;
}
