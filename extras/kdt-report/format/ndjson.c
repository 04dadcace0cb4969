/* The NDJSON format: the results and the signs of trouble as they came, without the capture. */
#include "extras/kdt-report/format/format.h"

static void on_record(struct report *report)
{
	const struct record *record = report->at->record;
	enum record_type type = record->type;
	bool *owes_end = report->state; /* the last was trouble: show what made up for it */
	bool is_trouble = notice_of(record, false).kind != NULL;
	if (record_is_result(type) || type == RECORD_CHECK || type == RECORD_DEVICE ||
	    type == RECORD_APP || type == RECORD_HITCH || is_trouble ||
	    (type == RECORD_END && *owes_end)) {
		out_write(record->text, record->size);
		out_write("\n", 1);
	}
	if (type == RECORD_END)
		*owes_end = is_trouble;
}

const struct report_format format_ndjson = {
	.name = "ndjson",
	.suffix = ".ndjson",
	.state_size = sizeof(bool),
	.on[STEP_RECORD] = on_record,
};
