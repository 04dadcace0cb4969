#include "common/filter.h"

#include <string.h>

#include "common/field.h"
#include "common/out.h"

void filter_event(void *filter, const struct event_line *line)
{
	if (((struct filter *)filter)->pass)
		out_join(line->text, line->size, "\n", 1);
}

void filter_record(void *filter, const struct record *record)
{
	struct filter *self = filter;
	bool end = strcmp(record->type, "end") == 0;
	bool broken = end && (field_is(record->json, "reason", "error") ||
	                      field_is(record->json, "reason", "truncated"));
	if (end || strcmp(record->type, "capture") == 0)
		self->finish(self->context);
	if (self->pass || broken || strcmp(record->type, "rejected") == 0)
		record_pass(record);
	capture_note(&self->capture, record);
	self->record(self->context, record);
}

void filter_run(struct filter *filter, int count, char *const paths[])
{
	input_run(&(struct input){ .sink = { filter, filter_event, filter_record } }, count, paths);
	filter->finish(filter->context);
	capture_free(&filter->capture);
}
