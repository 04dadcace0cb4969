/* The CSV format (RFC 4180): one header for all records, and a row for each value. */
#include <stdlib.h>
#include <string.h>

#include "common/base/out.h"
#include "common/ndjson/field.h"
#include "extras/kdt-report/content/content.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/model/parts.h"
#include "extras/kdt-report/text/phrase.h"

/* Each is the name of a field in the records. Scripts count on their places: add only at the end.
 */
/* clang-format off */
static const char *const columns[] = {
	"type", "hostTime", "hostMono", "app", "process", "version", "pid", "generation", "run",
	"warmup", "metric", "scope", "value", "unit", "quality", "reason", "rawDelta",
	"windowSeconds", "sourceTimestampCocoaSeconds", "sourceTimestampTicks", "slot",
	"skippedSlots", "counterValue", "formula", "experimental", "source", "seq", "event",
	"foreground", "phase", "ms", "startMs", "lossOverlap", "closeReason", "lossFree",
	"deviceLostEventMarkerCount", "by", "n", "median", "mad", "min", "max", "ci95Low",
	"ci95High", "verdict", "shiftMs", "shiftPercent", "ci95PercentLow", "ci95PercentHigh",
	"p", "captureId", "udid", "model", "ios", "labels", "instrumentsMs", "failed", "cold",
	"thermal", "damagedWindow", "unmarkedGapCount", "scene", "name", "stat", "bound", "limit",
	"covered", "p5", "mean", "p90", "p95", "sum", "slope", "at", "shift", "kind", "function",
	"image", "file", "line", "uuid", "tid", "ticks", "state", "samples", "path", "errno",
	"cause", "jank", "bigJank", "message", "step", "ok", "detail",
};
/* clang-format on */

/* What a spreadsheet would run as a formula. A negative number is none, even as a string. */
static bool is_formula(const char *text)
{
	text += strspn(text, " ");
	if (text[0] == '-' && text[1] && text[1 + strspn(text + 1, "0123456789")] == '\0')
		return false;
	return *text && strchr("=+-@", *text);
}

static void write_cell(const json_t *value)
{
	const char *text = json_is_object(value) ? phrase_pairs(value) : phrase_of(value);
	if (text == NULL)
		return;
	/* Some spreadsheets split at a semicolon. */
	bool quoted = strpbrk(text, ",\";") != NULL;
	out_write("\"", quoted);
	out_write("'", !json_is_number(value) && is_formula(text));
	for (const char *quote; (quote = strchr(text, '"')) != NULL; text = quote + 1) {
		out_write(text, (size_t)(quote - text) + 1);
		out_write("\"", 1);
	}
	out_write(text, strlen(text));
	out_write("\"", quoted);
}

/* A cell comes from the first object that has it: `own`, which is stolen, `part`, the record. */
static void write_row(json_t *own, const json_t *part, const json_t *record)
{
	const json_t *places[] = { own, part, record, json_object_get(record, "sourceQuality"),
		                   json_object_get(record, "device") };
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		const json_t *value = NULL;
		for (size_t k = 0; k < COUNT_OF(places) && value == NULL; k++)
			value = json_object_get(places[k], columns[i]);
		out_write(",", i > 0);
		write_cell(value);
	}
	out_write("\r\n", 2);
	json_decref(own);
}

static void begin(struct report *report)
{
	(void)report;
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		out_printf("%s%s", columns[i], i + 1 < COUNT_OF(columns) ? "," : "\r\n");
}

/* A new object with the ends of the part's intervals, each of which has a column. */
static json_t *intervals_of(const json_t *part)
{
	const json_t *ends = json_object_get(part, "ci95"),
		     *percent = json_object_get(part, "ci95Percent");
	ends = ends ? ends : json_object_get(part, "ci95Ms");
	return json_pack("{sO* sO* sO* sO*}", "ci95Low", json_array_get(ends, 0), "ci95High",
	                 json_array_get(ends, 1), "ci95PercentLow", json_array_get(percent, 0),
	                 "ci95PercentHigh", json_array_get(percent, 1));
}

/* A verdict and its reason are on the total alone. */
static json_t *without_verdict(json_t *own, const json_t *part)
{
	json_object_update_new(own, json_pack("{so so so}", "verdict", field_ref(part, "verdict"),
	                                      "reason", field_ref(part, "reason"), "message",
	                                      field_ref(part, "message")));
	return own;
}

static void write_parts(const json_t *record, bool all)
{
	const json_t *budget = json_object_get(record, "budget");
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *part = part_of(record, i);
		bool theirs = json_is_number(json_object_get(part, "instrumentsMs"));
		if (part_is_hidden(part, all || theirs) || comparison_hides(part, all))
			continue;
		json_t *own = intervals_of(part);
		json_object_set_new(own, "phase", json_string(part_key(i)));
		if (i == PART_TOTAL) {
			json_object_set(own, "verdict", json_object_get(budget, "verdict"));
			json_object_set(own, "message", json_object_get(budget, "message"));
		}
		write_row(i == PART_TOTAL ? own : without_verdict(own, part), part, record);
	}
}

/* What a record lists has a `type` of its own, so that a script's choice of rows stays right. */
static json_t *item_cells(const char *type, const json_t *item)
{
	json_t *own = without_verdict(intervals_of(item), item);
	json_object_set_new(own, "type", json_string(type));
	return own;
}

static void write_items(const char *type, const json_t *items, const json_t *record)
{
	for (size_t i = 0; i < json_array_size(items); i++)
		write_row(item_cells(type, json_array_get(items, i)), json_array_get(items, i),
		          record);
}

static void write_marks(const struct record *record)
{
	const struct ranked_member *marks =
		members_ranked(json_object_get(record->json, "marks"), NULL);
	for (const struct ranked_member *mark = marks; mark->name; mark++) {
		json_t *own = item_cells(phrase("%s-mark", record_name(record->type)), mark->value);
		json_object_set_new(own, "name", json_string(mark->name));
		if (record->type == RECORD_LAUNCH)
			json_object_set(own, "ms", (json_t *)mark->value);
		write_row(own, mark->value, record->json);
	}
}

static void on_result(struct report *report, const struct record *record)
{
	const json_t *json = record->json;
	enum record_type type = record->type;
	if (type == RECORD_GATE)
		return;
	json_t *frames = type == RECORD_STACK ? stack_frames_json(record) : NULL;
	if (type == RECORD_LAUNCH || type == RECORD_SUMMARY || type == RECORD_COMPARISON)
		write_parts(json, report->all);
	else /* a stack's row has its innermost frame */
		write_row(NULL, json_array_get(frames, 0), json);
	json_decref(frames);
	write_items("blame", json_object_get(json, "blame"), json);
	write_items("on", json_object_get(json, "on"), json);
	write_items("change", json_object_get(json, "changes"), json);
	write_items("point", json_object_get(json, "points"), json);
	write_marks(record);
}

static void on_metric(struct report *report, const struct record *record, struct series *series)
{
	json_t *metric = record_build(record);
	(void)report;
	(void)series;
	write_row(NULL, NULL, metric);
	json_decref(metric);
}

static void on_happening(struct report *report, const struct record *record,
                         const struct happening *happening)
{
	(void)report;
	(void)happening;
	write_row(NULL, json_object_get(record->json, "exit"), record->json);
}

static void on_notice(struct report *report, json_t *record, const struct notice *notice,
                      size_t count)
{
	(void)report;
	(void)count;
	write_row(json_pack("{ss}", "reason", notice_text(notice)), NULL, record);
}

const struct report_format format_csv = {
	.name = "csv",
	.suffix = ".csv",
	.begin = begin,
	.result = on_result,
	.metric = on_metric,
	.happening = on_happening,
	.notice = on_notice,
};
