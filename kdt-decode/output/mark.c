#include "kdt-decode/output/mark.h"

#include "common/kdebug/names.h"
#include "common/ndjson/field.h"
#include "common/schema/record.h"

void continuous_clock_note(struct continuous_clock *clock, const json_t *record)
{
	uint64_t ticks, continuous;
	if (!field_u64(record, "ticks", &ticks) ||
	    !field_u64(record, "continuousTicks", &continuous))
		return;
	*clock = (struct continuous_clock){ .known = continuous >= ticks,
		                            .lead = continuous - ticks };
}

json_t *continuous_clock_ticks(const struct continuous_clock *clock, uint64_t continuous_ticks)
{
	return clock->known && continuous_ticks > clock->lead
	               ? record_u64(continuous_ticks - clock->lead)
	               : json_null();
}

/* `ticks` and `pid` are stolen. */
static json_t *new_mark(const char *name, json_t *ticks, json_t *pid, uint64_t tid,
                        const char *from)
{
	return json_pack("{ss so so so so ss sb}", "type", record_name(RECORD_MARK), "name",
	                 record_text(name), "ticks", ticks, "pid", pid, "tid", record_u64(tid),
	                 "from", from, "experimental", true);
}

void mark_log(const struct os_log_entry *entry, const struct continuous_clock *clock,
              const json_t *origin)
{
	json_t *mark = new_mark(entry->message, continuous_clock_ticks(clock, entry->ticks),
	                        json_integer(entry->pid), entry->tid, "log");
	json_object_set_new(mark, "hostTime", field_ref(origin, "hostTime"));
	json_object_set_new(mark, "hostMono", field_ref(origin, "hostMono"));
	record_emit(mark);
}

void mark_signpost(const struct event *event)
{
	char name[SIGNPOST_NAME_CAPACITY];
	if (signpost_name(event->id, name))
		record_emit(new_mark(name, record_u64(event->ticks), json_null(), event->tid,
		                     "signpost"));
}

void mark_named(const char *name, uint64_t ticks, int32_t pid, uint64_t tid)
{
	record_emit(new_mark(name, record_u64(ticks), json_integer(pid), tid, "signpost"));
}
