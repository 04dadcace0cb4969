/* The CSV format (RFC 4180): one header for all records, and a row for each value. */
#include "extras/kdt-report/format/format.h"

/* Each is the name of a field. Scripts count on their places: add only at the end. */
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

/* The same, for a part that must not take the verdict of its record. */
static json_t *cells_of(const json_t *part)
{
	return record_add(intervals_of(part), "{so so so}", "verdict", field_ref(part, "verdict"),
	                  "reason", field_ref(part, "reason"), "message",
	                  field_ref(part, "message"));
}

static void write_parts(const json_t *record, bool all)
{
	const json_t *budget = json_object_get(record, "budget");
	for (size_t i = 0; i < PART_COUNT; i++) {
		const json_t *part = part_of(record, i);
		bool theirs = json_is_number(json_object_get(part, "instrumentsMs"));
		if (part_is_hidden(part, all || theirs) || comparison_hides(part, all))
			continue;
		json_t *own = i != PART_TOTAL
		                      ? cells_of(part)
		                      : record_add(intervals_of(part), "{sO* sO*}", "verdict",
		                                   json_object_get(budget, "verdict"), "message",
		                                   json_object_get(budget, "message"));
		write_row(record_add(own, "{ss}", "phase", part_key(i)), part, record);
	}
}

/* What a record lists has a `type` of its own, so that a script's choice of rows stays right. */
static void write_items(const struct record *record)
{
	static const char *const lists[][2] = {
		{ "blame", "blame" }, { "on", "on" }, { "changes", "change" }, { "points", "point" }
	};
	for (size_t k = 0; k < COUNT_OF(lists); k++)
		item_foreach(json_object_get(record->json, lists[k][0]), i, item)
			write_row(record_add(cells_of(item), "{ss}", "type", lists[k][1]), item,
			          record->json);
	const struct ranked_member *marks =
		members_ranked(json_object_get(record->json, "marks"), NULL);
	for (const struct ranked_member *mark = marks; mark->name; mark++)
		write_row(record_add(cells_of(mark->value), "{ss ss sO*}", "type",
		                     phrase("%s-mark", record_name(record->type)), "name",
		                     mark->name, "ms",
		                     record->type == RECORD_LAUNCH ? mark->value : NULL),
		          mark->value, record->json);
}

static void on_result(struct report *report)
{
	const struct record *record = report->at->record;
	enum record_type type = record->type;
	if (type == RECORD_GATE)
		return;
	json_auto_t *frames = type == RECORD_STACK ? stack_frames_json(record) : NULL;
	if (type == RECORD_LAUNCH || type == RECORD_SUMMARY || type == RECORD_COMPARISON)
		write_parts(record->json, report->all);
	else /* a stack's row has its innermost frame */
		write_row(NULL, json_array_get(frames, 0), record->json);
	write_items(record);
}

static void on_metric_or_event(struct report *report)
{
	json_auto_t *json = record_build(report->at->record);
	write_row(NULL, json_object_get(json, "exit"), json);
}

static void on_notice(struct report *report)
{
	write_row(json_pack("{ss}", "reason", notice_text(&report->at->notice)), NULL,
	          report->at->record->json);
}

const struct report_format format_csv = {
	.name = "csv",
	.suffix = ".csv",
	.on[STEP_BEGIN] = begin,
	.on[STEP_RESULT] = on_result,
	.on[STEP_METRIC] = on_metric_or_event,
	.on[STEP_EVENT] = on_metric_or_event,
	.on[STEP_NOTICE] = on_notice,
};
