/*
 * The text format: for a terminal, a log or mail. Launches and metrics go to a log as they arrive.
 * The log is held back for a verdict, a series of launches or a recording, whose report opens with
 * the whole and takes its place.
 */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/format/document.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/format/live.h"
#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_REPEATS = 3, /* lines for a notice that floods; the rest are only counted */
	/* The columns of a line. */
	TIME_WIDTH = -10,
	NAME_WIDTH = 21,
	SCOPE_WIDTH = 17,
	VALUE_WIDTH = -19,
};

struct plain {
	struct page page; /* what is being worded */
	struct chapter held;
	struct document document;
	struct live live;
	bool terminal;
	bool watched;  /* the input has made us wait, so it is live */
	bool in_lines; /* the last thing logged was a line, not a section */
	bool logged;   /* some of the log has been written */
};

static void begin(struct report *report)
{
	struct plain *plain = report->state = xcalloc(1, sizeof *plain);
	const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	plain->terminal =
		!report->path && isatty(STDOUT_FILENO) && !(term && strcmp(term, "dumb") == 0);
	plain->page = (struct page){
		.style = &page_text,
		.all = report->all,
		.colour = plain->terminal && !(no_colour && *no_colour),
		.unicode = plain->terminal,
		.columns = plain->terminal ? live_columns() : 0,
	};
	document_init(&plain->document, report->results, &plain->page);
	if (report->title)
		page_title(&plain->page, phrase("%s", report->title));
	page_flush(&plain->page);
}

static bool is_held(const struct report *report)
{
	const struct results *results = report->results;
	return !((struct plain *)report->state)->logged &&
	       (report->stored || results->awaits_verdict || results->in_series ||
	        (report->optional && results->inventory.files));
}

static void flush(struct report *report, bool line)
{
	struct plain *plain = report->state;
	if (plain->page.text.size == 0)
		return;
	struct page *held = chapter_page(&plain->held);
	buf_printf(&held->text, "%s%s", plain->in_lines && !line ? "\n" : "",
	           plain->page.text.data);
	plain->page.text.size = 0;
	plain->in_lines = line;
	if (is_held(report))
		return;
	live_erase(&plain->live);
	chapter_flush(&plain->held);
	plain->logged = true;
}

static void on_result(struct report *report, const struct record *record)
{
	struct plain *plain = report->state;
	enum tone tone;
	if (record->type == RECORD_SERIES)
		document_add_series(&plain->document, record->json);
	if (record->type != RECORD_LAUNCH || launch_is_empty(record->json))
		return;
	if (!report->results->in_series) {
		launch_show(&plain->page, record->json, NULL);
		flush(report, false);
	}
	if (is_held(report) || report->results->in_series)
		live_note(&plain->live, phrase("%s: %s", launch_title(record->json),
		                               launch_result(record->json, &tone)));
}

static void add_column(struct plain *plain, const char *text, long width)
{
	buf_add_text(&plain->page.text, plain->page.text.size ? "  " : "");
	width_pad(&plain->page.text, text, width);
}

static void end_line(struct report *report, enum tone tone, const char *text)
{
	page_line(&((struct plain *)report->state)->page, NULL, tone, text);
	flush(report, true);
}

static void on_metric(struct report *report, const struct record *record, struct series *series)
{
	struct plain *plain = report->state;
	const struct point *point = &series->point;
	(void)record;
	if (plain->terminal) {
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
	add_column(plain, phrase_time(point->to), TIME_WIDTH);
	add_column(plain, series->metric, NAME_WIDTH);
	add_column(plain, series->scope, SCOPE_WIDTH);
	add_column(plain, isnan(point->value) ? NO_VALUE : phrase_exact(point->value, series->unit),
	           VALUE_WIDTH);
	end_line(report, TONE_PLAIN,
	         phrase_join(rest, "  ", *series->subject ? series->subject : NULL));
}

static void on_happening(struct report *report, const struct record *record,
                         const struct happening *happening)
{
	struct plain *plain = report->state;
	bool slight = record->type == RECORD_FRAME && !field_true(record->json, "bigJank");
	if (happening->what == NULL || (slight && report->brief && !report->all))
		return;
	add_column(plain, phrase_time(happening->time), TIME_WIDTH);
	add_column(plain, happening->what, NAME_WIDTH);
	end_line(report, happening->tone, happening->subject);
}

static void on_notice(struct report *report, json_t *record, const struct notice *notice,
                      size_t count)
{
	struct plain *plain = report->state;
	(void)record;
	if (notice->floods && count > MAX_REPEATS)
		return;
	if (!isnan(report->activity->time))
		add_column(plain, phrase_time(report->activity->time), TIME_WIDTH);
	end_line(report, notice->tone, phrase_public_error(notice_text(notice)));
}

static void tick(struct report *report, bool waiting)
{
	struct plain *plain = report->state;
	plain->watched |= waiting;
	if (plain->terminal && waiting)
		plain->page.columns = live_columns();
	if (plain->terminal && plain->watched)
		live_draw(&plain->live, &plain->page, report->activity);
}

static bool lacks_lines(const struct notice_counts *trouble)
{
	for (size_t i = 0; i < trouble->count; i++)
		if (trouble->kinds[i].count > MAX_REPEATS)
			return true;
	return false;
}

static void capture_over(struct report *report)
{
	struct plain *plain = report->state;
	const struct activity *activity = report->activity;
	overview_show(&plain->page, activity, false);
	if (activity->series_count || lacks_lines(&activity->trouble))
		overview_show_trouble(&plain->page, activity);
	flush(report, false);
	if (is_held(report))
		document_add_activity(&plain->document, activity);
}

static void end(struct report *report)
{
	struct plain *plain = report->state;
	struct document *document = &plain->document;
	struct chapter *chapters = document->chapters;
	const struct results *results = report->results;
	bool replaced = is_held(report) &&
	                (json_array_size(results->checks) || results->in_series ||
	                 results->described || phrase_spread(results_summaries(results)));
	live_erase(&plain->live);
	live_note(&plain->live, NULL);
	if (!replaced) {
		chapter_flush(&plain->held);
		document_forget_activities(document);
	}
	document_finish(document, !replaced && !results->in_series);
	for (size_t i = 0; i < CHAPTER_COUNT; i++) {
		if (!replaced && plain->in_lines && chapter_has_text(&chapters[i])) {
			out_write("\n", 1);
			plain->in_lines = false;
		}
		chapter_flush(&chapters[i]);
	}
	chapter_free(&plain->held);
	document_free(document);
	buf_free(&plain->page.text);
	free(plain);
}

const struct report_format format_text = {
	.name = "text",
	.suffix = ".txt",
	.posted = true,
	.begin = begin,
	.result = on_result,
	.metric = on_metric,
	.happening = on_happening,
	.notice = on_notice,
	.tick = tick,
	.capture_over = capture_over,
	.end = end,
};
