/* The NDJSON format: the results and the signs of trouble as they came, without the capture. */
#include "common/base/out.h"
#include "extras/kdt-report/format/format.h"

static void on_record(struct report *report, const struct record *record)
{
	enum record_type type = record->type;
	bool also = type == RECORD_CHECK || type == RECORD_DEVICE || type == RECORD_APP ||
	            type == RECORD_HITCH;
	struct notice notice;
	(void)report;
	if (!record_is_result(type) && !also && !notice_of(record, false, &notice))
		return;
	out_write(record->text, record->size);
	out_write("\n", 1);
}

const struct report_format format_ndjson = { .name = "ndjson",
	                                     .suffix = ".ndjson",
	                                     .record = on_record };
