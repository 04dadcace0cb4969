/* The NDJSON format: the results and the signs of trouble as they came, without the capture. */
#include "common/base/out.h"
#include "extras/kdt-report/format/format.h"

/* The state is not NULL after an `end` that was trouble: the next must show what made up for it. */
static void on_record(struct report *report, const struct record *record)
{
	enum record_type type = record->type;
	struct notice notice;
	bool is_result = record_is_result(type) || type == RECORD_CHECK || type == RECORD_DEVICE ||
	                 type == RECORD_APP || type == RECORD_HITCH;
	bool is_trouble = notice_of(record, false, &notice);
	if (is_result || is_trouble || (type == RECORD_END && report->state)) {
		out_write(record->text, record->size);
		out_write("\n", 1);
	}
	if (type == RECORD_END)
		report->state = is_trouble ? report : NULL;
}

const struct report_format format_ndjson = {
	.name = "ndjson",
	.suffix = ".ndjson",
	.record = on_record,
};
