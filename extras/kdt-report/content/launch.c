#include "extras/kdt-report/content/launch.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/engine/launches.h"
#include "common/kdebug/thermal.h"
#include "common/ndjson/field.h"
#include "common/schema/phase.h"
#include "common/schema/quality.h"
#include "extras/kdt-report/stream/parts.h"
#include "extras/kdt-report/text/phrase.h"

enum {
	MAX_REASONS = 8
};

/* { 0 } has none. It lives as long as phrases do. */
struct reasons {
	const char *seen[MAX_REASONS];
	size_t count;
	const char *list; /* NULL while there is none */
};

static void reasons_note(struct reasons *reasons, const json_t *figure)
{
	const char *reason = phrase_field(figure, "reason", NULL);
	const char *words = launch_reason_words(launch_reason_of(figure));
	if (reason == NULL || reasons->count == MAX_REASONS)
		return;
	for (size_t i = 0; i < reasons->count; i++)
		if (strcmp(reasons->seen[i], reason) == 0)
			return;
	reasons->seen[reasons->count++] = reason;
	phrase_list(&reasons->list, words ? phrase("%s (%s)", reason, words) : reason);
}

enum {
	MAX_BUSY = 3,    /* processes named for each phase */
	MAX_IMAGES = 10, /* in each list */
};

/* Whether the trace has no events of that figure's kind, so that a table would only say so. */
static bool is_unrecorded(const json_t *figure)
{
	return launch_reason_of(figure) == LAUNCH_NOT_RECORDED;
}

static const json_t *figures_of(const json_t *why, size_t part)
{
	return json_object_get(json_object_get(why, "phases"), part_key(part));
}

/* The cell of a figure. NULL, which leaves the column out, if no phase knows it. */
static const char *cell(const json_t *why, size_t part, const char *name, const char *key,
                        struct reasons *reasons)
{
	const json_t *figure = json_object_get(figures_of(why, part), name);
	reasons_note(reasons, figure);
	for (size_t i = 0; i < PART_COUNT; i++)
		if (json_is_number(json_object_get(json_object_get(figures_of(why, i), name), key)))
			return strcmp(key, "ms") == 0 ? phrase_ms(figure, key)
			                              : phrase_field(figure, key, NO_VALUE);
	return NULL;
}

static void add_split(struct table *table, const json_t *figures)
{
	double on, off;
	if (field_real(json_object_get(figures, "onCpu"), "ms", &on) &&
	    field_real(json_object_get(figures, "offCpu"), "ms", &off)) {
		table_shape(table, SHAPE_SOFT_BAR, on, on + off);
		table_shape(table, SHAPE_BAR, 0, on);
	}
}

static void show_main_thread(struct page *page, const json_t *launch)
{
	const json_t *why = json_object_get(launch, "why");
	struct table table = { .titles = { "<Phase", ">on CPU", ">off CPU", ">blocked", ">no core",
		                           ">page-ins", ">paging", "#" },
		               .unit = "ms" };
	struct reasons reasons = { 0 };
	for (size_t i = 0; i < PART_COUNT; i++) {
		if (!json_is_object(figures_of(why, i)))
			continue;
		table_row(&table, i == PART_TOTAL ? TONE_STRONG : TONE_PLAIN,
		          part_name_in(launch, i));
		const char **cells = table.rows[table.count - 1].cells;
		cells[1] = cell(why, i, "onCpu", "ms", &reasons);
		cells[2] = cell(why, i, "offCpu", "ms", &reasons);
		cells[3] = cell(why, i, "blocked", "ms", &reasons);
		cells[4] = cell(why, i, "waitingForCore", "ms", &reasons);
		cells[5] = cell(why, i, "pageIns", "count", &reasons);
		cells[6] = cell(why, i, "pageIns", "ms", &reasons);
		if (page->graphic && i != PART_TOTAL)
			add_split(&table, figures_of(why, i));
	}
	if (!table_shows(&table, 1) && !table_shows(&table, 5))
		table.count = 0;
	page_subheading(page, page->graphic
	                              ? "Why: the main thread's time, in ms (solid: on the CPU)"
	                              : "Why: the main thread's time, in ms");
	page_table(page, &table);
	page_line(page, "unknown figures", TONE_QUIET, reasons.list);
}

static const char *busiest(const json_t *list)
{
	const json_t *items = json_object_get(list, "items");
	const char *text = NULL;
	if (!json_is_array(items))
		return part_note(list);
	for (size_t i = 0; i < json_array_size(items) && i < MAX_BUSY; i++) {
		const json_t *item = json_array_get(items, i);
		const char *name = phrase_process(item);
		phrase_list(&text, phrase("%s %s", name ? name : "unknown", phrase_ms(item, "ms")));
	}
	return text ? text : "none";
}

static void show_busiest(struct page *page, const json_t *launch)
{
	const json_t *why = json_object_get(launch, "why");
	struct table table = { .titles = { "<Phase", "<Processes" } };
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *list = json_object_get(figures_of(why, i), "busiest");
		if (json_is_object(list))
			table_row(&table, TONE_PLAIN, part_name_in(launch, i), busiest(list));
	}
	if (table.count)
		page_subheading(page, "Why: the busiest other processes, in ms of CPU");
	page_table(page, &table);
}

static void add_images(struct table *table, const struct page *page, const json_t *items)
{
	size_t count = json_array_size(items);
	for (size_t i = 0; i < count && (page->all || i < MAX_IMAGES); i++) {
		const json_t *item = json_array_get(items, i);
		const char *unknown =
			phrase_join("unknown image", " ", phrase_named("at", item, "address"));
		double ms;
		table_row(table, TONE_PLAIN, phrase_path(phrase_field(item, "image", unknown)),
		          phrase_ms(item, "ms"), phrase_field(item, "count", NO_VALUE));
		if (page->graphic && field_real(item, "ms", &ms))
			table_shape(table, SHAPE_BAR, 0, ms);
	}
	if (!page->all && count > MAX_IMAGES)
		table_row(table, TONE_QUIET, phrase("and %zu more; see --all", count - MAX_IMAGES));
	if (count == 0)
		table_row(table, TONE_QUIET, "none");
}

static const char *const image_lists[][2] = {
	{ "initializers", "static initializers" },
	{ "loads", "+load passes" },
	{ "dlopens", "dlopen calls" },
	{ "pageIns", "page-ins" },
};

static void show_images(struct page *page, const json_t *why)
{
	struct table table = { .titles = { "<Image", ">ms", ">count", "#" }, .unit = "ms" };
	for (size_t i = 0; i < COUNT_OF(image_lists); i++) {
		const json_t *items =
			json_object_get(json_object_get(why, image_lists[i][0]), "items");
		if (json_is_array(items)) {
			table_heading(&table, image_lists[i][1]);
			add_images(&table, page, items);
		}
	}
	if (table.count)
		page_subheading(page, "Why: the slowest images");
	page_table(page, &table);
}

/* Who woke the main thread, and who woke that one. */
static const char *wakers(const json_t *wait)
{
	const json_t *chain = json_object_get(wait, "chain");
	const char *text = NULL;
	for (size_t i = 0; i < json_array_size(chain); i++) {
		const json_t *thread = json_array_get(chain, i);
		const char *name = phrase_process(thread);
		text = phrase_join(text, " <- ",
		                   phrase_join(name, " ", phrase_named("thread", thread, "tid")));
	}
	if (!field_is(wait, "endedBy", "thread"))
		text = phrase_join(text, " <- ", phrase_field(wait, "endedBy", NULL));
	return text ? phrase("woken by %s", text) : NULL;
}

static void add_wait(struct table *table, const json_t *launch, const json_t *wait)
{
	const char *path = phrase_field(wait, "path", NULL);
	const char *about = phase_name_in(launch, wait, "phase");
	const char *doing = phrase_field(wait, "call", phrase_field(wait, "doing", "unknown"));
	table_row(table, TONE_PLAIN, doing, phrase_ms(wait, "ms"), phrase_ms(wait, "startMs"),
	          phrase_field(wait, "function", NULL),
	          phrase_join(phrase_join(about, "; ", path ? phrase_path(path) : NULL), "; ",
	                      wakers(wait)));
}

static void show_waits(struct page *page, const json_t *launch, const json_t *waits)
{
	const json_t *items = json_object_get(waits, "items");
	struct table table = { .titles = { "<Waiting in", ">ms", ">from", "<called by", "~" } };
	for (size_t i = 0; i < json_array_size(items); i++)
		add_wait(&table, launch, json_array_get(items, i));
	if (table.count)
		page_subheading(page, "Why: the main thread's longest waits");
	page_table(page, &table);
	if (json_is_object(waits) && !is_unrecorded(waits))
		page_line(page, "waits", TONE_QUIET, part_note(waits));
}

static bool is_never_recorded(const json_t *why, const char *name)
{
	bool seen = false;
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *figure = json_object_get(figures_of(why, i), name);
		if (figure && !is_unrecorded(figure))
			return false;
		seen |= figure != NULL;
	}
	return seen || json_object_size(json_object_get(why, "phases")) == 0;
}

/* What the trace cannot tell has one line, and no tables. Of a tool, only its images matter. */
static void why_show(struct page *page, const json_t *launch, bool is_tool)
{
	const json_t *why = json_object_get(launch, "why");
	const char *lacking = NULL;
	if (is_tool)
		show_images(page, why);
	if (is_tool || !json_is_object(why))
		return;
	if (is_never_recorded(why, "onCpu") && is_never_recorded(why, "pageIns"))
		lacking = "the main thread's time";
	else
		show_main_thread(page, launch);
	show_waits(page, launch, json_object_get(why, "waits"));
	phrase_list(&lacking, is_unrecorded(json_object_get(why, "waits")) ? "its waits" : NULL);
	if (is_never_recorded(why, "busiest"))
		phrase_list(&lacking, "other processes");
	else
		show_busiest(page, launch);
	show_images(page, why);
	for (size_t i = 0; i < COUNT_OF(image_lists); i++) {
		const json_t *list = json_object_get(why, image_lists[i][0]);
		if (is_unrecorded(list))
			phrase_list(&lacking, image_lists[i][1]);
		else if (json_is_object(list))
			page_line(page, image_lists[i][1], TONE_QUIET, part_note(list));
	}
	page_line(page, "not recorded", TONE_QUIET, lacking);
}

static void visit_piece(const json_t *start, const json_t *length, piece_visit *visit,
                        void *context)
{
	double start_ms, ms;
	if (field_real(start, "startMs", &start_ms) && field_real(length, "ms", &ms) && ms >= 0)
		visit(context, start_ms, ms);
}

void launch_pieces(const json_t *launch, size_t part, piece_visit *visit, void *context)
{
	const json_t *whole = part_of(launch, part), *pieces = json_object_get(whole, "pieces");
	for (size_t i = 0; i < json_array_size(pieces); i++)
		visit_piece(json_array_get(pieces, i), json_array_get(pieces, i), visit, context);
	/* The total begins where the first phase does. */
	bool borrows = part == PART_TOTAL && !json_is_number(json_object_get(whole, "startMs"));
	if (json_array_size(pieces) == 0)
		visit_piece(borrows ? part_of(launch, 0) : whole, whole, visit, context);
}

const char *launch_title(const json_t *launch)
{
	const char *title = phrase_field(launch, "app", phrase_process(launch));
	title = title ? title : "unknown app";
	phrase_list(&title,
	            field_true(launch, "warmup") ? "warm-up" : phrase_named("run", launch, "run"));
	phrase_list(&title, field_true(launch, "cold") ? "cold" : NULL);
	phrase_list(&title, field_true(launch, "best") ? "the most complete" : NULL);
	return title;
}

const char *launch_source_quality(const json_t *launch, enum tone *tone)
{
	const json_t *quality = json_object_get(launch, "sourceQuality");
	const json_t *loss_free = json_object_get(quality, "lossFree");
	double markers = NAN, unmarked = 0, load;
	field_real(quality, "deviceLostEventMarkerCount", &markers);
	const char *text = isnan(markers) ? "device loss not checked"
	                   : markers > 0  ? phrase("warning: %s (the device lost events)",
	                                           phrase_count(markers, "loss marker"))
	                                  : "no loss marker seen";
	if (field_real(quality, "unmarkedGapCount", &unmarked) && unmarked > 0)
		text = phrase("%s; warning: %s (events were lost with no marker)", text,
		              phrase_count(unmarked, "unmarked gap"));
	if (json_is_boolean(loss_free))
		text = phrase_join(text, "; ",
		                   json_is_true(loss_free) ? "no drop on the host"
		                                           : "warning: the host dropped records");
	if (field_real(quality, "recordsPerSecond", &load))
		text = phrase("%s; %.0f records/s", text, load);
	*tone = markers > 0 || unmarked > 0 || json_is_false(loss_free) ? TONE_WARN : TONE_PLAIN;
	return text;
}

static const char *details(const json_t *launch)
{
	const char *list = NULL;
	double time;
	if (phrase_field(launch, "app", NULL))
		list = phrase_field(launch, "process", NULL);
	phrase_list(&list, phrase_named("version", launch, "version"));
	phrase_list(&list, phrase_app(launch, NULL) ? phrase_named("pid", launch, "pid") : NULL);
	phrase_list(&list, phrase_origin(launch));
	phrase_list(&list,
	            phrase_named("preset", json_object_get(launch, "sourceQuality"), "preset"));
	if (field_real(launch, "hostTime", &time))
		phrase_list(&list, phrase_date(time));
	return list;
}

struct bars {
	struct table *table;
	enum shape_kind kind;
};

static void add_bar(void *context, double start_ms, double ms)
{
	struct bars *bars = context;
	table_shape(bars->table, bars->kind, start_ms, start_ms + ms);
}

static bool has_ms(const json_t *part)
{
	return json_is_number(json_object_get(part, "ms"));
}

static bool has_instruments(const json_t *part)
{
	return json_is_number(json_object_get(part, "instrumentsMs"));
}

/* Two decimals cannot show how closely the two agree. */
static const char *from_instruments(const json_t *part)
{
	double ours, theirs;
	if (!field_real(part, "ms", &ours) || !field_real(part, "instrumentsMs", &theirs))
		return NULL;
	double ns = round((ours - theirs) * 1e6);
	return ns == 0          ? "0 ns"
	       : fabs(ns) < 1e4 ? phrase("%+.0f ns", ns)
	                        : phrase("%+.2f ms", ours - theirs);
}

static void add_part(struct table *table, const json_t *launch, size_t index)
{
	const json_t *part = part_of(launch, index);
	const char *note = launch_part_note(launch, index);
	enum tone tone = part_is_hidden(part, false) ? TONE_QUIET
	                 : note                      ? TONE_WARN
	                 : index == PART_TOTAL       ? TONE_STRONG
	                                             : TONE_PLAIN;
	bool beside = json_object_get(part, "instrumentsMs") && !field_text(launch, "measuredBy");
	table_row(table, tone, part_name_in(launch, index), phrase_ms(part, "ms"),
	          beside ? phrase_ms(part, "instrumentsMs") : NULL,
	          beside ? from_instruments(part) : NULL, NULL, note);
	launch_pieces(launch, index, add_bar,
	              &(struct bars){ table, note ? SHAPE_PARTIAL_BAR : SHAPE_BAR });
}

/* Only what lies within the launch is drawn, so that a long gap does not squeeze the phases. */
static void add_gaps(struct table *table, const json_t *gaps)
{
	struct axis axis = table->axis;
	double start, ms;
	if (json_array_size(gaps) == 0)
		return;
	table_row(table, TONE_WARN, "Gaps in the trace", NULL, NULL, NULL, NULL,
	          phrase_count((double)json_array_size(gaps), "gap"));
	for (size_t i = 0; i < json_array_size(gaps); i++)
		if (field_real(json_array_get(gaps, i), "startMs", &start) &&
		    field_real(json_array_get(gaps, i), "ms", &ms))
			table_shape(table, SHAPE_LOSS, fmax(start, axis.from),
			            fmin(start + ms, axis.to));
}

static void show_waterfall(struct page *page, const json_t *launch)
{
	struct table table = { .titles = { "<Phase", ">ms", ">Instruments", ">differs", "#", "~" },
		               .unit = "ms" };
	struct reasons reasons = { 0 };
	bool is_tool = !page->all && launch_is_of_tool(launch);
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *part = part_of(launch, i);
		if (part_is_hidden(part, page->all || has_instruments(part)) ||
		    (is_tool && !part_is_dyld(i)))
			continue;
		add_part(&table, launch, i);
		if (launch_reason_of(part) != LAUNCH_REASON_NONE)
			reasons_note(&reasons, part);
	}
	add_gaps(&table, json_object_get(launch, "gaps"));
	page_table(page, &table);
	page_line(page, "reasons", TONE_QUIET, reasons.list);
}

static void show_marks(struct page *page, const json_t *marks)
{
	struct table table = { .titles = { "<Mark", ">ms from the start", "~" } };
	struct ranked_member *sorted = members_sorted(marks, NULL);
	for (struct ranked_member *mark = sorted; mark->name; mark++)
		table_row(&table, TONE_PLAIN, phrase("%s", mark->name),
		          phrase_ms(marks, mark->name),
		          json_is_number(mark->value) ? NULL : "an earlier one may have been lost");
	free(sorted);
	page_table(page, &table);
}

static void show_conditions(struct page *page, const json_t *launch)
{
	bool cool = field_is(launch, "thermal", thermal_name(THERMAL_NOMINAL));
	page_line(page, "thermal state", cool ? TONE_PLAIN : TONE_WARN,
	          phrase_field(launch, "thermal", NULL));
	if (field_true(launch, "failed"))
		page_line(page, "failed", TONE_BAD,
		          has_ms(part_of(launch, PART_TOTAL))
		                  ? "the app ended by itself after its first frame"
		                  : "the app hung or ended before its first frame");
	if (field_true(launch, "damagedWindow"))
		page_line(page, "warning", TONE_WARN,
		          "its window's open or close was lost, so it counts as no run");
}

static void show_coverage(struct page *page, const json_t *launch)
{
	int measured = 0, inapplicable = 0, lacking = launch_lacks(launch);
	for (size_t i = 0; i < PHASE_COUNT; i++) {
		const json_t *phase = part_of(launch, i);
		measured += has_ms(phase);
		inapplicable += part_is_hidden(phase, false);
	}
	const char *text = phrase("%d of %d phases measured", measured, PHASE_COUNT);
	if (inapplicable)
		text = phrase("%s (%d not used by this app)", text, inapplicable);
	text = phrase_join(text, "; ",
	                   lacking ? phrase("%s missing", phrase_count(lacking, "required phase"))
	                           : "all required phases present");
	if (!field_is(launch, "closeReason", "complete") &&
	    !field_is(launch, "closeReason", "recorded"))
		text = phrase_join(text, "; ",
		                   phrase_named("window closed:", launch, "closeReason"));
	page_line(page, "coverage", lacking ? TONE_WARN : TONE_PLAIN, text);
}

static void show_audit(struct page *page, const json_t *launch)
{
	const json_t *audit = json_object_get(launch, "audit");
	struct table table = { .titles = { "<Phase", ">begin", ">end" } };
	if (!json_is_object(audit))
		return;
	for (size_t i = 0; i < PHASE_COUNT; i++) {
		const json_t *counts = json_object_get(audit, part_key(i));
		table_row(&table, TONE_PLAIN, part_name_in(launch, i),
		          phrase_field(counts, "begin", NO_VALUE),
		          phrase_field(counts, "end", NO_VALUE));
	}
	page_subheading(page, "Audit: boundary events on any thread");
	page_table(page, &table);
}

const char *launch_result(const json_t *launch, enum tone *tone)
{
	const json_t *total = part_of(launch, PART_TOTAL);
	bool failed = field_true(launch, "failed");
	*tone = failed ? TONE_BAD : part_note(total) ? TONE_WARN : TONE_STRONG;
	if (launch_is_of_tool(launch)) {
		*tone = TONE_PLAIN;
		return "the start of a process that is no app";
	}
	if (failed || !has_ms(total))
		return failed ? "failed" : "no total";
	if (*tone == TONE_STRONG)
		return phrase("%s ms", phrase_ms(total, "ms"));
	return phrase("%s ms (%s)", phrase_ms(total, "ms"), phrase_quality(total));
}

void launch_show(struct page *page, const json_t *launch, const char *remark)
{
	enum tone tone;
	const char *text = launch_result(launch, &tone);
	/* A folded launch shows its title alone, and runs of two builds have the same numbers. */
	const char *labels =
		page->graphic ? phrase_public(phrase_pairs(json_object_get(launch, "labels")))
			      : NULL;
	phrase_list(&labels, remark);
	/* Among several of Instruments' files each is a run 1. */
	const char *title = remark && launch_is_of_instruments(launch) && phrase_process(launch)
	                            ? phrase_process(launch)
	                            : launch_title(launch);
	page_open(page, phrase_join(title, ", ", labels), text, tone, details(launch));
	show_waterfall(page, launch);
	show_marks(page, json_object_get(launch, "marks"));
	if (page->all || !launch_is_of_tool(launch))
		show_coverage(page, launch);
	else
		page_line(page, NULL, TONE_QUIET,
		          "It sent no event of UIKit or AppKit, so it has no later phases and no "
		          "total.");
	text = launch_source_quality(launch, &tone);
	page_line(page, "source quality", tone,
	          field_text(launch, "measuredBy") ? "as Instruments measured it" : text);
	show_conditions(page, launch);
	show_audit(page, launch);
	why_show(page, launch, !page->all && launch_is_of_tool(launch));
	page_close(page);
}
