/* A launch record, for people: its waterfall, how far to trust it, and why it took that long. */
#include <math.h>
#include <string.h>

#include "common/kdebug/thermal.h"
#include "extras/kdt-report/content/content.h"

enum {
	MAX_REASONS = 8,
	MAX_BUSY = 3,    /* processes named for each phase */
	MAX_IMAGES = 10, /* in each list */
};

static const char *const image_lists[][2] = {
	{ "initializers", "static initializers" },
	{ "loads", "+load passes" },
	{ "dlopens", "dlopen calls" },
	{ "pageIns", "page-ins" },
};

/* Adds a figure's reason, if it has one, to the keys of an object. */
static void note_reason(json_t *reasons, const json_t *figure)
{
	const char *words = phrase_maybe("(%s)", launch_reason_words(launch_reason_of(figure)));
	json_object_set_new(reasons, phrase_join(phrase_field(figure, "reason", NULL), " ", words),
	                    json_true());
}

/* Whether the trace has no events of that figure's kind, so that a table would only say so. */
static bool is_unrecorded(const json_t *figure)
{
	return launch_reason_of(figure) == LAUNCH_NOT_RECORDED;
}

static const json_t *figure_of(const json_t *why, size_t part, const char *name)
{
	return json_object_get(field_in(why, "phases", part_key(part)), name);
}

static bool is_never_recorded(const json_t *why, const char *name)
{
	bool seen = false;
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *figure = figure_of(why, i, name);
		if (figure && !is_unrecorded(figure))
			return false;
		seen |= figure != NULL;
	}
	return seen || json_object_size(json_object_get(why, "phases")) == 0;
}

static void show_main_thread(struct page *page, const json_t *launch, const json_t *why)
{
	static const struct {
		const char *title, *figure;
		bool counted; /* else it is in ms */
		bool vital;   /* the table needs one of these */
	} columns[] = {
		{ ">on CPU", "onCpu", false, true },
		{ ">off CPU", "offCpu", false, false },
		{ ">blocked", "blocked", false, false },
		{ ">no core", "waitingForCore", false, false },
		{ ">page-ins", "pageIns", true, true },
		{ ">paging", "pageIns", false, false },
	};
	struct table *table = table_new(page, "<Phase", [1 + COUNT_OF(columns)] = "#");
	json_auto_t *reasons = json_object();
	bool worthwhile = false;
	table->unit = "ms";
	for (size_t part = 0; part < PART_COUNT; part++) {
		if (!json_is_object(field_in(why, "phases", part_key(part))))
			continue;
		struct row *row = table_row(table, part == PART_TOTAL ? TONE_STRONG : TONE_PLAIN,
		                            part_name_in(launch, part));
		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			const json_t *figure = figure_of(why, part, columns[i].figure);
			const char *key = columns[i].counted ? "count" : "ms";
			note_reason(reasons, figure);
			row->cells[1 + i] =
				(columns[i].counted ? phrase_cell : phrase_ms)(figure, key);
			/* A column is shown if some phase knows its figure. */
			if (!isnan(field_number(figure, key))) {
				table->titles.cells[1 + i] = columns[i].title;
				worthwhile |= columns[i].vital;
			}
		}
		double on = field_number(figure_of(why, part, "onCpu"), "ms");
		double off = field_number(figure_of(why, part, "offCpu"), "ms");
		if (part != PART_TOTAL && !isnan(off)) {
			table_shape(table, SHAPE_SOFT_BAR, on, on + off);
			table_shape(table, SHAPE_BAR, 0, on);
		}
	}
	page_subheading(page, phrase("Why: the main thread's time, in ms%s",
	                             page->graphic ? " (solid: on the CPU)" : ""));
	if (worthwhile)
		table_show(table, NULL);
	page_line(page, "unknown figures", TONE_QUIET, phrase_keys(reasons, MAX_REASONS));
}

static void show_busiest(struct page *page, const json_t *launch, const json_t *why)
{
	struct table *table = table_new(page, "<Phase", "<Processes");
	for (size_t part = 0; part < PART_COUNT; part++) {
		const json_t *list = figure_of(why, part, "busiest");
		const json_t *items = json_object_get(list, "items");
		const char *text = NULL;
		item_foreach(items, i, item) {
			const char *name = phrase_process(item) ? phrase_process(item) : "unknown";
			if (i < MAX_BUSY)
				phrase_list(&text, phrase("%s %s", name, phrase_ms(item, "ms")));
		}
		if (text == NULL)
			text = json_is_array(items) ? "none" : part_note(list);
		if (json_is_object(list))
			table_row(table, TONE_PLAIN, part_name_in(launch, part), text);
	}
	table_show(table, "Why: the busiest other processes, in ms of CPU");
}

/* Without the hundred characters that lead to an app, or the name that a framework repeats. */
static const char *short_path(const char *path)
{
	const char *bundle = *path == '/' ? strstr(path, ".app/") : NULL;
	const char *name = strrchr(path, '/');
	const char *framework = name ? strstr(path, phrase("%s.framework%s", name, name)) : NULL;
	const char *start = bundle ? bundle + strlen(".app/") : path;
	return framework && start < name ? phrase("%.*s", (int)(name - start), start) : start;
}

static void show_images(struct page *page, const json_t *why)
{
	struct table *table = table_new(page, "<Image", ">ms", ">count", "#");
	table->unit = "ms";
	for (size_t list = 0; list < COUNT_OF(image_lists); list++) {
		const json_t *items = field_in(why, image_lists[list][0], "items");
		size_t count = json_array_size(items), shown = page_limit(page, count, MAX_IMAGES);
		if (!json_is_array(items))
			continue;
		table_heading(table, image_lists[list][1]);
		for (size_t i = 0; i < shown; i++) {
			const json_t *item = json_array_get(items, i);
			const char *unknown = phrase_join("unknown image", " at ",
			                                  phrase_field(item, "address", NULL));
			table_row(table, TONE_PLAIN,
			          short_path(phrase_field(item, "image", unknown)),
			          phrase_ms(item, "ms"), phrase_cell(item, "count"));
			table_shape(table, SHAPE_BAR, 0, field_number(item, "ms"));
		}
		if (shown < count || count == 0)
			table_row(table, TONE_QUIET, count ? page_more(count - shown) : "none");
	}
	table_show(table, "Why: the slowest images");
}

/* Who woke the main thread, and who woke that one. */
static const char *wakers(const json_t *wait)
{
	const char *text = NULL;
	item_foreach(json_object_get(wait, "chain"), i, thread) {
		const char *id = phrase_named("thread", thread, "tid");
		text = phrase_join(text, " <- ", phrase_join(phrase_process(thread), " ", id));
	}
	if (!field_is(wait, "endedBy", "thread"))
		text = phrase_join(text, " <- ", phrase_field(wait, "endedBy", NULL));
	return phrase_maybe("woken by %s", text);
}

static void show_waits(struct page *page, const json_t *launch, const json_t *waits)
{
	struct table *table = table_new(page, "<Waiting in", ">ms", ">from", "<called by", "~");
	item_foreach(json_object_get(waits, "items"), i, wait) {
		const char *path = phrase_field(wait, "path", NULL);
		const char *doing =
			phrase_field(wait, "call", phrase_field(wait, "doing", "unknown"));
		table_row(table, TONE_PLAIN, doing, phrase_ms(wait, "ms"),
		          phrase_ms(wait, "startMs"), phrase_field(wait, "function", NULL),
		          phrase_joined("; ", phase_name_in(launch, wait, "phase"),
		                        path ? short_path(path) : NULL, wakers(wait)));
	}
	table_show(table, "Why: the main thread's longest waits");
	if (json_is_object(waits) && !is_unrecorded(waits))
		page_line(page, "waits", TONE_QUIET, part_note(waits));
}

/* What the trace cannot tell has one line, and no tables. */
static void show_why(struct page *page, const json_t *launch, const json_t *why)
{
	const char *lacking = NULL;
	if (is_never_recorded(why, "onCpu") && is_never_recorded(why, "pageIns"))
		lacking = "the main thread's time";
	else
		show_main_thread(page, launch, why);
	show_waits(page, launch, json_object_get(why, "waits"));
	phrase_list(&lacking, is_unrecorded(json_object_get(why, "waits")) ? "its waits" : NULL);
	if (is_never_recorded(why, "busiest"))
		phrase_list(&lacking, "other processes");
	else
		show_busiest(page, launch, why);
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

struct launch_pieces launch_pieces(const json_t *launch, size_t part)
{
	const json_t *whole = part_of(launch, part);
	size_t listed = field_count(whole, "pieces");
	struct launch_pieces pieces = { phrase_alloc((listed + 1) * sizeof(struct launch_piece)),
		                        0 };
	for (size_t i = 0; i < (listed ? listed : 1); i++) {
		const json_t *item = listed ? field_item(whole, "pieces", i) : whole;
		struct launch_piece piece = { field_number(item, "startMs"),
			                      field_number(item, "ms") };
		/* The total begins where the first phase does. */
		if (!listed && part == PART_TOTAL && isnan(piece.start_ms))
			piece.start_ms = field_number(part_of(launch, 0), "startMs");
		if (!isnan(piece.start_ms) && piece.ms >= 0)
			pieces.items[pieces.count++] = piece;
	}
	return pieces;
}

static void add_part(struct table *table, const json_t *launch, size_t index)
{
	const json_t *part = part_of(launch, index);
	const char *note = launch_part_note(launch, index);
	bool beside = json_object_get(part, "instrumentsMs") && !field_text(launch, "measuredBy");
	double ms = field_number(part, "ms") - field_number(part, "instrumentsMs");
	double ns = round(ms * 1e6); /* two decimals cannot show how closely the two agree */
	const char *differs = isnan(ms) ? NULL : phrase("%+.2f ms", ms);
	if (fabs(ns) < 1e4)
		differs = ns == 0 ? "0 ns" : phrase("%+.0f ns", ns);
	table_row(table, part_tone(part, note != NULL, index == PART_TOTAL),
	          part_name_in(launch, index), phrase_ms(part, "ms"),
	          beside ? phrase_ms(part, "instrumentsMs") : NULL, beside ? differs : NULL, NULL,
	          note);
	struct launch_pieces pieces = launch_pieces(launch, index);
	list_foreach(const struct launch_piece, piece, &pieces)
		table_shape(table, note ? SHAPE_PARTIAL_BAR : SHAPE_BAR, piece->start_ms,
		            piece->start_ms + piece->ms);
}

static void show_waterfall(struct page *page, const json_t *launch, bool is_tool)
{
	struct table *table =
		table_new(page, "<Phase", ">ms", ">Instruments", ">differs", "#", "~");
	json_auto_t *reasons = json_object();
	size_t gaps = field_count(launch, "gaps");
	table->unit = "ms";
	table->sketched = true;
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *part = part_of(launch, i);
		bool in_instruments = !isnan(field_number(part, "instrumentsMs"));
		if (part_is_hidden(part, page->all || in_instruments) ||
		    (is_tool && !part_is_dyld(i)))
			continue;
		add_part(table, launch, i);
		if (launch_reason_of(part) != LAUNCH_REASON_NONE)
			note_reason(reasons, part);
	}
	if (gaps)
		table_row(table, TONE_WARN, "Gaps in the trace", NULL, NULL, NULL, NULL,
		          phrase_count((double)gaps, "gap"));
	/* Only what lies within the launch is drawn, so that a long gap does not squeeze it. */
	item_foreach(json_object_get(launch, "gaps"), i, gap) {
		double start = field_number(gap, "startMs"), end = start + field_number(gap, "ms");
		if (!isnan(end))
			table_shape(table, SHAPE_LOSS, fmax(start, table->axis.from),
			            fmin(end, table->axis.to));
	}
	table_show(table, NULL);
	page_line(page, "reasons", TONE_QUIET, phrase_keys(reasons, MAX_REASONS));
}

static void show_marks(struct page *page, const json_t *marks)
{
	struct table *table = table_new(page, "<Mark", ">ms from the start", "~");
	for (const struct ranked_member *mark = members_ranked(marks, NULL); mark->name; mark++)
		table_row(table, TONE_PLAIN, phrase("%s", mark->name), phrase_ms(marks, mark->name),
		          json_is_number(mark->value) ? NULL : "an earlier one may have been lost");
	table_show(table, NULL);
}

static bool has_ms(const json_t *launch, size_t part)
{
	return !isnan(field_number(part_of(launch, part), "ms"));
}

static void show_coverage(struct page *page, const json_t *launch)
{
	int measured = 0, unused = 0, lacking = launch_lacks(launch);
	for (size_t i = 0; i < PHASE_COUNT; i++) {
		measured += has_ms(launch, i);
		unused += part_is_hidden(part_of(launch, i), false);
	}
	const char *text =
		phrase("%d of %d phases measured%s; %s", measured, PHASE_COUNT,
	               unused ? phrase(" (%d not used by this app)", unused) : "",
	               lacking ? phrase("%s missing", phrase_count(lacking, "required phase"))
	                       : "all required phases present");
	if (!field_is(launch, "closeReason", "complete") &&
	    !field_is(launch, "closeReason", "recorded"))
		text = phrase_join(text, "; ",
		                   phrase_named("window closed:", launch, "closeReason"));
	page_line(page, "coverage", lacking ? TONE_WARN : TONE_PLAIN, text);
}

const char *launch_source_quality(const json_t *launch, enum tone *tone)
{
	const json_t *quality = json_object_get(launch, "sourceQuality");
	const json_t *loss_free = json_object_get(quality, "lossFree");
	double markers = field_number(quality, "deviceLostEventMarkerCount");
	double unmarked = field_number(quality, "unmarkedGapCount");
	double load = field_number(quality, "recordsPerSecond");
	const char *text = isnan(markers) ? "device loss not checked" : "no loss marker seen";
	if (markers > 0)
		text = phrase("warning: %s (the device lost events)",
		              phrase_count(markers, "loss marker"));
	if (unmarked > 0)
		text = phrase("%s; warning: %s (events were lost with no marker)", text,
		              phrase_count(unmarked, "unmarked gap"));
	*tone = markers > 0 || unmarked > 0 || json_is_false(loss_free) ? TONE_WARN : TONE_PLAIN;
	return phrase_joined("; ", text, json_is_true(loss_free) ? "no drop on the host" : NULL,
	                     json_is_false(loss_free) ? "warning: the host dropped records" : NULL,
	                     isnan(load) ? NULL : phrase("%.0f records/s", load));
}

static void show_conditions(struct page *page, const json_t *launch)
{
	enum tone tone;
	const char *quality = launch_source_quality(launch, &tone);
	bool cool = field_is(launch, "thermal", thermal_name(THERMAL_NOMINAL));
	page_line(page, "source quality", tone,
	          field_text(launch, "measuredBy") ? "as Instruments measured it" : quality);
	page_line(page, "thermal state", cool ? TONE_PLAIN : TONE_WARN,
	          phrase_field(launch, "thermal", NULL));
	if (field_true(launch, "failed"))
		page_line(page, "failed", TONE_BAD,
		          has_ms(launch, PART_TOTAL)
		                  ? "the app ended by itself after its first frame"
		                  : "the app hung or ended before its first frame");
	if (field_true(launch, "damagedWindow"))
		page_line(page, "warning", TONE_WARN,
		          "its window's open or close was lost, so it counts as no run");
}

static void show_audit(struct page *page, const json_t *launch, const json_t *audit)
{
	struct table *table = table_new(page, "<Phase", ">begin", ">end");
	for (size_t i = 0; i < PHASE_COUNT && json_is_object(audit); i++) {
		const json_t *counts = json_object_get(audit, part_key(i));
		table_row(table, TONE_PLAIN, part_name_in(launch, i), phrase_cell(counts, "begin"),
		          phrase_cell(counts, "end"));
	}
	table_show(table, "Audit: boundary events on any thread");
}

const char *launch_title(const json_t *launch)
{
	const char *name = phrase_field(launch, "app", phrase_process(launch));
	const char *run =
		field_true(launch, "warmup") ? "warm-up" : phrase_named("run", launch, "run");
	return phrase_joined(", ", name ? name : "unknown app", run,
	                     field_true(launch, "cold") ? "cold" : NULL,
	                     field_true(launch, "best") ? "the most complete" : NULL);
}

const char *launch_result(const json_t *launch, enum tone *tone)
{
	const json_t *total = part_of(launch, PART_TOTAL);
	*tone = part_note(total) ? TONE_WARN : TONE_STRONG;
	if (launch_is_of_tool(launch)) {
		*tone = TONE_PLAIN;
		return "the start of a process that is no app";
	}
	if (field_true(launch, "failed")) {
		*tone = TONE_BAD;
		return "failed";
	}
	if (!has_ms(launch, PART_TOTAL))
		return "no total";
	return phrase("%s ms%s", phrase_ms(total, "ms"),
	              part_note(total) ? phrase(" (%s)", phrase_quality(total)) : "");
}

static const char *details(const json_t *launch)
{
	bool has_app = phrase_field(launch, "app", NULL);
	return phrase_joined(
		", ", has_app ? phrase_field(launch, "process", NULL) : NULL,
		phrase_named("version", launch, "version"),
		phrase_name(launch) ? phrase_named("pid", launch, "pid") : NULL,
		phrase_origin(launch),
		phrase_named("preset", json_object_get(launch, "sourceQuality"), "preset"),
		phrase_date(field_number(launch, "hostTime")));
}

void launch_show(struct page *page, const json_t *launch, const char *remark)
{
	enum tone tone;
	const json_t *why = json_object_get(launch, "why");
	const char *result = launch_result(launch, &tone), *title = launch_title(launch);
	bool is_tool = !page->all && launch_is_of_tool(launch);
	/* Among several of Instruments' files each is a run 1. */
	if (remark && launch_is_of_instruments(launch) && phrase_process(launch))
		title = phrase_process(launch);
	/* A folded launch shows its title alone, and runs of two builds have the same numbers. */
	title = phrase_joined(", ", title, page->graphic ? phrase_labels(launch) : NULL, remark);
	page_open(page, title, result, tone, details(launch));
	show_waterfall(page, launch, is_tool);
	show_marks(page, json_object_get(launch, "marks"));
	if (is_tool)
		page_line(page, NULL, TONE_QUIET,
		          "It sent no event of UIKit or AppKit, so it has no later phases and no "
		          "total.");
	else
		show_coverage(page, launch);
	show_conditions(page, launch);
	show_audit(page, launch, json_object_get(launch, "audit"));
	if (is_tool)
		show_images(page, why);
	else if (json_is_object(why))
		show_why(page, launch, why);
	page_close(page);
}
