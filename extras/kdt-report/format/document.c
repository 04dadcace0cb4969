#include "extras/kdt-report/format/document.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/text/phrase.h"

struct piece {
	size_t size;
	char text[];
};

struct page *chapter_page(struct chapter *chapter)
{
	struct buf *text = &chapter->page.text;
	if (text->size) {
		struct piece *piece = spool_push(&chapter->earlier, sizeof *piece + text->size);
		piece->size = text->size;
		memcpy(piece->text, text->data, text->size);
		text->size = 0;
	}
	return &chapter->page;
}

bool chapter_has_text(const struct chapter *chapter)
{
	return chapter->page.text.size || chapter->earlier.count;
}

void chapter_flush(struct chapter *chapter)
{
	struct spool *earlier = &chapter->earlier;
	for (const struct piece *piece; (piece = spool_front(earlier)) != NULL; spool_pop(earlier))
		out_write(piece->text, piece->size);
	page_flush(&chapter->page);
}

struct buf chapter_start(struct chapter *chapter, size_t size)
{
	struct buf text = { 0 };
	const struct piece *piece;
	chapter_page(chapter);
	for (; text.size < size && (piece = spool_front(&chapter->earlier)) != NULL;
	     spool_pop(&chapter->earlier))
		buf_add(&text, piece->text, piece->size);
	return text;
}

void chapter_free(struct chapter *chapter)
{
	spool_free(&chapter->earlier);
	buf_free(&chapter->page.text);
}

/* Returns how many launches it has shown. */
static size_t show_typical(struct chapter *chapter, const struct results *results)
{
	for (size_t i = 0; i < results->set_count; i++) {
		const json_t *total =
			part_of(json_array_get(results->own_summaries, i), PART_TOTAL);
		bool several = json_number_value(json_object_get(total, "n")) > 1;
		launch_show(chapter_page(chapter), results->sets[i].typical,
		            several ? "nearest the median" : NULL);
		phrase_release();
	}
	return results->set_count;
}

/* In a `brief` report no launch stands for its group. A graphic page lists all, folded. */
static void show_launches(struct chapter *chapter, struct results *results, bool brief)
{
	struct page *page = &chapter->page;
	size_t count = results->launches.count;
	size_t shown = brief || page->all ? 0 : show_typical(chapter, results);
	if (count == shown || !(page->all || page->graphic))
		return;
	page->folded = true;
	if (page->graphic)
		page_open(page, "Every launch", phrase("%zu", count), TONE_PLAIN, NULL);
	for (size_t left = count; left; left--) {
		json_t *launch = results_next_launch(results);
		launch_show(chapter_page(chapter), launch, NULL);
		json_decref(launch);
		phrase_release();
	}
	if (page->graphic)
		page_close(page);
}

enum {
	MAX_SERIES_ROWS = 1000, /* in one table */
};

const char *const chapter_names[CHAPTER_COUNT] = {
	"Verdict", "Recording", "Trouble", "Phone",     "Watch",  "Statistics",
	"Profile", "Launches",  "Calls",   "Over time", "Series", "Left out",
};

static struct page *page_of(struct document *document, enum chapter_id which)
{
	return chapter_page(&document->chapters[which]);
}

void document_init(struct document *document, struct results *results, const struct page *look)
{
	*document = (struct document){ .results = results,
		                       .series = json_array(),
		                       .said = json_object() };
	results->profile.keeps_launches |= look->graphic;
	for (size_t i = 0; i < CHAPTER_COUNT; i++) {
		document->chapters[i].page = *look;
		document->chapters[i].page.said = document->said;
	}
}

static void flush_series(struct document *document)
{
	if (json_array_size(document->series))
		series_table_show(page_of(document, CHAPTER_SERIES), document->series);
	json_array_clear(document->series);
}

/* Where the metrics came too, their summary has a table by scene. A web page folds the rest away.
 */
void document_add_series(struct document *document, json_t *series)
{
	const json_t *first = json_array_get(document->series, 0);
	const struct page *page = &document->chapters[CHAPTER_SERIES].page;
	if (document->results->has_metrics && !page->all &&
	    !(page->graphic && field_text(series, "scene")))
		return;
	if (json_array_size(document->series) == MAX_SERIES_ROWS ||
	    strcmp(phrase_field(first, "captureId", ""), phrase_field(series, "captureId", "")) !=
	            0)
		flush_series(document);
	json_array_append(document->series, series);
}

void document_add_activity(struct document *document, const struct activity *activity)
{
	for (size_t i = 0; i < activity->series_count && document->watched == NULL; i++)
		if (activity->series[i]->track->app)
			document->watched = xstrdup(activity->series[i]->subject);
	enum chapter_id chapter = overview_is_watch(activity) ? CHAPTER_WATCH : CHAPTER_ACTIVITY;
	overview_show(page_of(document, chapter), activity, true);
	overview_show_trouble(page_of(document, CHAPTER_TROUBLE), activity);
}

void document_forget_activities(struct document *document)
{
	chapter_free(&document->chapters[CHAPTER_WATCH]);
	chapter_free(&document->chapters[CHAPTER_ACTIVITY]);
	chapter_free(&document->chapters[CHAPTER_TROUBLE]);
}

/* The summary of a single run says what its launch does. */
static bool is_said_by_launch(const struct document *document, const json_t *summary)
{
	return (document->results->set_count || document->results->described) &&
	       json_number_value(json_object_get(summary, "runs")) <= 1 &&
	       !json_array_size(json_object_get(summary, "warnings"));
}

/* Beside a matrix or a table of verdicts, each group's own summary is detail. */
static void show_summaries(struct document *document, bool each)
{
	const struct results *results = document->results;
	const json_t *summaries = results_summaries(results);
	struct page *page = page_of(document, CHAPTER_SUMMARIES);
	bool matrix = !results->compares && phrase_spread(summaries);
	bool detail = matrix || checks_are_many(results->checks);
	json_t *ordered =
		matrix ? records_ranked(summaries, summary_total) : json_copy((json_t *)summaries);
	if (matrix)
		matrix_show(page, ordered);
	else if (page->graphic && !results->compares && json_array_size(ordered) > 1)
		matrix_show_runs(page, ordered);
	for (size_t i = 0; each && i < json_array_size(ordered); i++) {
		const json_t *summary = json_array_get(ordered, i);
		page = page_of(document, CHAPTER_SUMMARIES);
		page->folded = detail || field_text(summary, "side");
		double runs;
		bool is_empty =
			results->compares && field_real(summary, "runs", &runs) && runs == 0;
		if (page->all || ((page->graphic || !detail) && !is_empty &&
		                  !is_said_by_launch(document, summary)))
			summary_show(page, summary);
		phrase_release();
	}
	json_decref(ordered);
}

static void show_checks(struct document *document)
{
	struct page *page = page_of(document, CHAPTER_VERDICT);
	gate_show(page, document->results->checks, document->results->doubt);
	for (size_t i = 0; page->graphic && i < json_array_size(document->results->checks); i++) {
		const json_t *check = json_array_get(document->results->checks, i);
		if (record_type_of(check) == RECORD_COMPARISON &&
		    document->results->profile.stack_count)
			functions_show_growth(page, &document->results->profile, check);
	}
}

static void show_hidden(struct page *page, size_t count)
{
	if (count == 0)
		return;
	page_open(page, "Other apps", "left out", TONE_PLAIN,
	          phrase("%zu of the launches and hangs were theirs; --all shows them", count));
	page_close(page);
}

void document_finish(struct document *document, bool logged)
{
	struct results *results = document->results;
	bool brief = results->compares || phrase_spread(results->own_summaries);
	show_checks(document);
	if (results->described && !results->compares)
		inventory_show(page_of(document, CHAPTER_INPUT), &results->inventory);
	inventory_show_listed(page_of(document, CHAPTER_PHONE), results->listed);
	show_summaries(document, !logged || results_summaries(results) != results->own_summaries);
	if (!logged)
		show_launches(&document->chapters[CHAPTER_LAUNCHES], results, brief);
	functions_show(page_of(document, CHAPTER_PROFILE), &results->profile, results->images,
	               results->compares);
	calls_show(page_of(document, CHAPTER_CALLS), &results->spans);
	flush_series(document);
	show_hidden(page_of(document, CHAPTER_HIDDEN), results->hidden);
}

/* The one app of an array of records, or how many there are; or NULL. */
static const char *subject_of(const json_t *records)
{
	const char *spread = phrase_spread(records);
	return spread ? spread : phrase_app(json_array_get(records, 0), NULL);
}

static const char *verdict_title(const struct results *results)
{
	json_t *ranked = checks_ranked(results->checks);
	const json_t *worst = json_array_get(ranked, 0);
	const char *result =
		json_array_size(ranked) == 1 ? check_result(worst) : verdict_word(worst);
	if (results->doubt && verdict_of(worst) == VERDICT_PASS)
		result = verdict_name(VERDICT_INCONCLUSIVE);
	const char *subject = phrase_join(subject_of(results->checks), ", ",
	                                  json_array_size(ranked) == 1 ? check_name(worst) : NULL);
	json_decref(ranked);
	return phrase("%s: %s", subject ? subject : "Verdict", result);
}

const char *document_title(const struct document *document)
{
	const struct results *results = document->results;
	const char *launched = subject_of(results_summaries(results));
	if (json_array_size(results->checks))
		return verdict_title(results);
	if (results->described)
		return inventory_title(&results->inventory);
	if (launched)
		return phrase("%s of %s", results->profile.stack_count ? "Profile" : "Launches",
		              launched);
	if (json_array_size(results->listed))
		return results->inventory.counts[RECORD_CHECK] > 0 ? "Check of the phone"
		                                                   : "Phones and apps";
	return phrase_join(results->profile.stack_count ? "Profile" : "Capture", " of ",
	                   document->watched);
}

void document_free(struct document *document)
{
	json_decref(document->series);
	json_decref(document->said);
	free(document->watched);
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		chapter_free(&document->chapters[i]);
}

void whole_begin(struct report *report, const struct page *look)
{
	report->state = xmalloc(sizeof(struct document));
	document_init(report->state, report->results, look);
}

void whole_result(struct report *report, const struct record *record)
{
	if (record->type == RECORD_SERIES)
		document_add_series(report->state, record->json);
}

void whole_capture_over(struct report *report)
{
	document_add_activity(report->state, report->activity);
}
