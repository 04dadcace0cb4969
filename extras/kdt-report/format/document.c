/* A document in chapters, and the two formats that are nothing but one: Markdown and HTML. */
#include "extras/kdt-report/format/format.h"

#define CUT_NOTE "\n*Cut here to fit a comment. `--format html` has the rest.*\n\n"

enum {
	MAX_SERIES_ROWS = 1000, /* in one table */
	MARKDOWN_BYTES = 64000, /* GitHub refuses a comment of over 65,536 characters */
	KEPT_BYTES = 3000,      /* of those, for each chapter, however long the others are */
};

static const char *const chapter_names[CHAPTER_COUNT] = {
	"Verdict", "Recording", "Trouble", "Phone",     "Watch",  "Statistics",
	"Profile", "Launches",  "Calls",   "Over time", "Series", "Left out",
};

/* The files of web/, which the Makefile embeds. */
extern const char page_html_file[], style_css_file[], dom_js_file[], flame_js_file[],
	watch_js_file[];

static void write_text(const char *text)
{
	out_write(text, strlen(text));
}

struct page *chapter_page(struct chapter *chapter)
{
	struct buf *text = &chapter->page.text;
	if (text->size)
		store_add(&chapter->earlier, text->data, text->size);
	text->size = 0;
	return &chapter->page;
}

bool chapter_has_text(const struct chapter *chapter)
{
	return chapter->page.text.size || store_size(&chapter->earlier);
}

void chapter_flush(struct chapter *chapter)
{
	char block[BUFSIZ];
	uint64_t end = store_size(&chapter->earlier);
	for (uint64_t at = 0; at < end; at += sizeof block) {
		size_t size = end - at < sizeof block ? (size_t)(end - at) : sizeof block;
		store_read(&chapter->earlier, at, block, size);
		out_write(block, size);
	}
	store_free(&chapter->earlier);
	page_flush(&chapter->page);
}

void chapter_free(struct chapter *chapter)
{
	store_free(&chapter->earlier);
	buf_free(&chapter->page.text);
}

static struct page *page_of(const struct report *report, enum chapter_id which)
{
	return chapter_page(&((struct document *)report->state)->chapters[which]);
}

void document_begin(struct report *report, const struct page *look)
{
	struct document *document = report->state;
	document->series = json_array();
	document->said = json_object();
	report->results->profile.keeps_launches |= look->graphic;
	array_foreach(struct chapter, chapter, document->chapters, CHAPTER_COUNT) {
		chapter->page = *look;
		chapter->page.said = document->said;
	}
}

static void flush_series(struct report *report, json_t *waiting)
{
	if (json_array_size(waiting))
		series_table_show(page_of(report, CHAPTER_SERIES), waiting);
	json_array_clear(waiting);
}

void document_add_result(struct report *report)
{
	struct document *document = report->state;
	json_t *series = report->at->record->json, *first = json_array_get(document->series, 0);
	bool graphic = document->chapters->page.graphic;
	/* The summary of the metrics themselves has a table by scene. A web page folds this away.
	 */
	bool is_detail = report->results->has_metrics && !(graphic && field_text(series, "scene"));
	if (report->at->record->type != RECORD_SERIES || (is_detail && !report->all))
		return;
	if (json_array_size(document->series) == MAX_SERIES_ROWS ||
	    fingerprint_field(first, "captureId") != fingerprint_field(series, "captureId"))
		flush_series(report, document->series);
	json_array_append(document->series, series);
}

void document_add_activity(struct report *report)
{
	struct document *document = report->state;
	const struct activity *activity = report->at->activity;
	for (size_t i = 0; i < activity->series_count && document->watched == NULL; i++)
		if (activity->series[i]->track->app)
			document->watched = xstrdup(activity->series[i]->subject);
	enum chapter_id chapter = overview_is_watch(activity) ? CHAPTER_WATCH : CHAPTER_ACTIVITY;
	overview_show(page_of(report, chapter), activity, true);
	overview_show_trouble(page_of(report, CHAPTER_TROUBLE), activity);
}

static void show_checks(struct page *page, struct results *results)
{
	gate_show(page, results->checks, results->doubt);
	item_foreach(results->checks, i, check)
		if (page->graphic && record_type_of(check) == RECORD_COMPARISON &&
		    results->profile.stacks.count)
			functions_show_growth(page, &results->profile, check);
}

/* Beside a matrix or a table of verdicts, each group's own summary is detail. */
static void show_summaries(const struct report *report, bool each)
{
	const struct results *results = report->results;
	const json_t *summaries = results_summaries(results);
	struct page *page = page_of(report, CHAPTER_SUMMARIES);
	bool matrix = !results->compares && phrase_spread(summaries);
	bool detail = matrix || checks_are_many(results->checks);
	json_auto_t *ordered = matrix ? records_ranked(summaries, summary_total)
	                              : json_incref((json_t *)summaries);
	if (matrix)
		matrix_show(page, ordered);
	else if (page->graphic && !results->compares && json_array_size(ordered) > 1)
		matrix_show_runs(page, ordered);
	item_foreach(each ? ordered : NULL, i, summary) {
		double runs = field_number(summary, "runs");
		bool is_empty = results->compares && runs == 0;
		/* The summary of a single run says what its launch does. */
		bool is_said = (results->sets.count || results->described) && !(runs > 1) &&
		               !field_count(summary, "warnings");
		page->folded = detail || field_text(summary, "side");
		if (page->all || ((page->graphic || !detail) && !is_empty && !is_said))
			summary_show(page_of(report, CHAPTER_SUMMARIES), summary);
		phrase_release();
	}
}

/* A launch stands for each group, unless they are compared. A graphic page lists all, folded. */
static void show_launches(const struct report *report)
{
	struct results *results = report->results;
	struct page *page = page_of(report, CHAPTER_LAUNCHES);
	bool brief = results->compares || phrase_spread(results->own_summaries);
	size_t count = results->launch_count,
	       typical = brief || page->all ? 0 : results->sets.count;
	for (size_t i = 0; i < typical; i++) {
		const json_t *total =
			part_of(json_array_get(results->own_summaries, i), PART_TOTAL);
		launch_show(page_of(report, CHAPTER_LAUNCHES), results->sets.items[i].typical,
		            field_number(total, "n") > 1 ? "nearest the median" : NULL);
		phrase_release();
	}
	if (count == typical || !(page->all || page->graphic))
		return;
	page->folded = true;
	if (page->graphic)
		page_open(page, "Every launch", phrase("%zu", count), TONE_PLAIN, NULL);
	struct store_reader reader = { .store = &results->launches };
	for (json_t *launch; (launch = results_next_launch(&reader)) != NULL; json_decref(launch)) {
		launch_show(page_of(report, CHAPTER_LAUNCHES), launch, NULL);
		phrase_release();
	}
	if (page->graphic)
		page_close(page);
}

void document_finish(struct report *report, bool logged)
{
	struct document *document = report->state;
	struct results *results = report->results;
	show_checks(page_of(report, CHAPTER_VERDICT), results);
	if (results->described && !results->compares)
		inventory_show(page_of(report, CHAPTER_INPUT), &results->inventory);
	inventory_show_listed(page_of(report, CHAPTER_PHONE), results->listed);
	show_summaries(report, !logged || results_summaries(results) != results->own_summaries);
	if (!logged)
		show_launches(report);
	functions_show(page_of(report, CHAPTER_PROFILE), &results->profile, results->images,
	               results->compares);
	calls_show(page_of(report, CHAPTER_CALLS), &results->spans);
	flush_series(report, document->series);
	if (results->hidden == 0)
		return;
	struct page *page = page_of(report, CHAPTER_HIDDEN);
	page_open(page, "Other apps", "left out", TONE_PLAIN,
	          phrase("%zu of the launches and hangs were theirs; --all shows them",
	                 results->hidden));
	page_close(page);
}

void document_free(struct document *document)
{
	json_decref(document->series);
	json_decref(document->said);
	free(document->watched);
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		chapter_free(&document->chapters[i]);
}

static void markdown_begin(struct report *report)
{
	struct page look = { .style = &page_markdown, .all = report->all, .unicode = true };
	document_begin(report, &look);
	if (report->title)
		page_title(page_of(report, CHAPTER_VERDICT), phrase("%s", report->title));
}

/* The size of the start of `text` that fits: whole sections if it can, else whole lines. */
static size_t fitting(const char *text, size_t room)
{
	size_t section = 0, line = 0;
	bool fenced = false;
	for (const char *end = text;
	     (end = strchr(end, '\n')) != NULL && (size_t)(++end - text) <= room;) {
		line = fenced ? line : (size_t)(end - text);
		fenced ^= strncmp(end, "```\n", 4) == 0;
		section = strncmp(end, "### ", 4) == 0 ? (size_t)(end - text) : section;
	}
	return section > room / 2 ? section : line;
}

/* Writes at most `room` bytes of a chapter, and returns how many. */
static size_t write_within(struct chapter *chapter, size_t room)
{
	chapter_page(chapter);
	uint64_t size = store_size(&chapter->earlier);
	if (size <= room) {
		chapter_flush(chapter);
		return (size_t)size;
	}
	AUTO_FREE char *text = xcalloc(room + 1, 1);
	store_read(&chapter->earlier, 0, text, room);
	size_t kept = fitting(text, room - strlen(CUT_NOTE));
	out_printf("%.*s" CUT_NOTE, (int)kept, text);
	return kept + strlen(CUT_NOTE);
}

/* The chapters are in the order of their weight, and each has the worst first. */
static void markdown_end(struct report *report)
{
	struct document *document = report->state;
	size_t room = MARKDOWN_BYTES;
	document_finish(report, false);
	array_foreach(struct chapter, chapter, document->chapters, CHAPTER_COUNT)
		room -= chapter_has_text(chapter) ? KEPT_BYTES : 0;
	array_foreach(struct chapter, chapter, document->chapters, CHAPTER_COUNT)
		if (chapter_has_text(chapter))
			room += KEPT_BYTES - write_within(chapter, room + KEPT_BYTES);
	document_free(document);
}

const struct report_format format_markdown = {
	.name = "markdown",
	.suffix = ".md",
	.state_size = sizeof(struct document),
	.posted = true,
	.on[STEP_BEGIN] = markdown_begin,
	.on[STEP_RESULT] = document_add_result,
	.on[STEP_CAPTURE_OVER] = document_add_activity,
	.on[STEP_END] = markdown_end,
};

static void html_begin(struct report *report)
{
	struct page look = { .style = &page_html, .all = report->all, .graphic = true };
	document_begin(report, &look);
}

/* The one app of an array of records, or how many there are; or NULL. */
static const char *subject_of(const json_t *records)
{
	const char *spread = phrase_spread(records);
	return spread ? spread : phrase_app(json_array_get(records, 0), NULL);
}

static const char *verdict_title(const struct results *results)
{
	json_auto_t *ranked = checks_ranked(results->checks);
	const json_t *worst = json_array_get(ranked, 0);
	bool alone = json_array_size(ranked) == 1;
	const char *result = alone ? check_result(worst) : verdict_word(worst);
	const char *subject =
		phrase_join(subject_of(results->checks), ", ", alone ? check_name(worst) : NULL);
	if (results->doubt && verdict_of(worst) == VERDICT_PASS)
		result = verdict_name(VERDICT_INCONCLUSIVE);
	return phrase("%s: %s", subject ? subject : "Verdict", result);
}

/* What the report is about, and its verdict. */
static const char *title_of(const struct results *results, const char *watched)
{
	const char *launched = subject_of(results_summaries(results));
	bool profiled = results->profile.stacks.count > 0;
	if (json_array_size(results->checks))
		return verdict_title(results);
	if (results->described)
		return inventory_title(&results->inventory);
	if (launched)
		return phrase("%s of %s", profiled ? "Profile" : "Launches", launched);
	if (json_array_size(results->listed))
		return results->inventory.counts[RECORD_CHECK] > 0 ? "Check of the phone"
		                                                   : "Phones and apps";
	return phrase_join(profiled ? "Profile" : "Capture", " of ", watched);
}

static void write_links(const struct chapter *chapters)
{
	size_t count = 0;
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		count += chapter_has_text(&chapters[i]);
	if (count == 0)
		write_text("The input has no results.");
	for (size_t i = 0; i < CHAPTER_COUNT && count > 1; i++)
		if (chapter_has_text(&chapters[i]))
			out_printf("<a href=\"#chapter%zu\">%s</a>", i, chapter_names[i]);
}

static void write_chapters(struct chapter *chapters)
{
	for (size_t i = 0; i < CHAPTER_COUNT; i++) {
		if (chapter_has_text(&chapters[i]))
			out_printf("<h2 id=\"chapter%zu\">%s</h2>\n", i, chapter_names[i]);
		chapter_flush(&chapters[i]);
	}
}

/* One file that loads nothing, made by filling the slots of web/page.html. */
static void html_end(struct report *report)
{
	struct document *document = report->state;
	const char *rest = page_html_file;
	bool scripted = false;
	document_finish(report, false);
	const char *title = report->title ? phrase("%s", report->title)
	                                  : title_of(report->results, document->watched);
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		scripted |= document->chapters[i].page.scripted;
	for (const char *at; (at = strstr(rest, "{{")) != NULL; rest = strstr(at, "}}") + 2) {
		const char *slot = phrase("%.*s", (int)strcspn(at + 2, "}"), at + 2);
		out_write(rest, (size_t)(at - rest));
		if (strcmp(slot, "title") == 0)
			write_text(html_escaped(title));
		else if (strcmp(slot, "style") == 0)
			write_text(style_css_file);
		else if (strcmp(slot, "links") == 0)
			write_links(document->chapters);
		else if (strcmp(slot, "chapters") == 0)
			write_chapters(document->chapters);
		else if (strcmp(slot, "version") == 0)
			write_text(KDT_VERSION);
		else if (strcmp(slot, "policy") == 0 && scripted)
			write_text("; script-src 'unsafe-inline'");
		else if (strcmp(slot, "scripts") == 0 && scripted)
			out_printf("<script>\n%s%s%s</script>", dom_js_file, flame_js_file,
			           watch_js_file);
	}
	write_text(rest);
	document_free(document);
}

const struct report_format format_html = {
	.name = "html",
	.suffix = ".html",
	.state_size = sizeof(struct document),
	.posted = true,
	.on[STEP_BEGIN] = html_begin,
	.on[STEP_RESULT] = document_add_result,
	.on[STEP_CAPTURE_OVER] = document_add_activity,
	.on[STEP_END] = html_end,
};
