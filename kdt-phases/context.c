#include "kdt-phases/context.h"

#include <string.h>

#include "common/ndjson/field.h"

enum {
	MAX_MARKS = 4096,
	MAX_NAME_BYTES = 1024,
	TRACE_LAG_SECONDS = 2, /* the phone sends its trace in blocks, and its log at once */
	MAX_TARGETS = 256,
	PID_REUSE_SECONDS = 30, /* an app that died at launch is reported within so long */
};

void context_event(struct capture_context *self, const struct event *event, uint64_t sender)
{
	enum thermal_level level;
	if (id_subclass(event->id) == SUBCLASS_SIGNPOST && event->tid) {
		self->signpost_tid = event->tid;
		self->signpost_sender = sender;
	} else if (thermal_level_of(event, &level)) {
		if (self->heat_count == 0 ||
		    self->heat[(self->heat_count - 1) % HEAT_CHANGES].level != level)
			self->heat[self->heat_count++ % HEAT_CHANGES] =
				(struct heat_change){ event->ticks, self->heat_ticks, level };
		self->heat_ticks = event->ticks;
	}
}

/* With `loss`, a change that was seen after a gap is taken to lie in it. */
static bool came_by(const struct heat_change *change, uint64_t ticks, const struct loss *loss)
{
	return change->ticks <= ticks ||
	       (loss && change->previous_ticks && change->previous_ticks < ticks &&
	        loss_overlaps(loss, change->previous_ticks, ticks));
}

static const char *worst_of(const struct capture_context *self, struct interval ticks,
                            const struct loss *loss)
{
	const struct heat_change *worst = NULL;
	for (size_t i = self->heat_count; i-- > 0;) {
		const struct heat_change *change = &self->heat[i % HEAT_CHANGES];
		if (self->heat_count - i > HEAT_CHANGES)
			return NULL;
		if (came_by(change, ticks.to, loss) && (!worst || change->level > worst->level))
			worst = change;
		if (came_by(change, ticks.from, loss))
			break;
	}
	return worst ? thermal_name(worst->level) : NULL;
}

const char *heat_worst(const struct capture_context *self, struct interval ticks)
{
	const char *name = worst_of(self, ticks, NULL);
	return name == worst_of(self, ticks, &self->loss) ? name : NULL;
}

struct first_mark {
	uint64_t sender, ticks;
	bool is_signpost, log_lost;
	uint64_t log_lost_ticks;
	char name[];
};

static int by_time(const void *a, const void *b)
{
	const struct first_mark *left = ((const struct map_slot *)a)->value;
	const struct first_mark *right = ((const struct map_slot *)b)->value;
	int order = ORDER(left->ticks, right->ticks);
	return order ? order : strcmp(left->name, right->name);
}

static void forget_older_marks(struct capture_context *self)
{
	struct map_slot *all = map_sorted(&self->marks, by_time);
	array_foreach(struct map_slot, slot, all, MAX_MARKS / 2) {
		struct first_mark *mark = map_remove(&self->marks, slot->key);
		if (mark->ticks > self->marks_forgotten)
			self->marks_forgotten = mark->ticks;
		free(mark);
	}
	free(all);
}

static void take_mark(struct capture_context *self, const json_t *record)
{
	const char *name = field_text(record, "name");
	size_t size = name ? strlen(name) : 0;
	uint64_t ticks, tid, sender = self->signpost_sender;
	int32_t pid;
	if (field_pid(record, "pid", &pid))
		sender = process_key(pid, 0);
	else if (!field_u64(record, "tid", &tid) || tid == 0 || tid != self->signpost_tid)
		return;
	if (size == 0 || size > MAX_NAME_BYTES || !field_u64(record, "ticks", &ticks))
		return;
	uint64_t key = hash_bytes(hash_bytes(HASH_START, &sender, sizeof sender), name, size);
	struct first_mark *mark = map_get(&self->marks, key);
	if (mark && mark->ticks <= ticks)
		return;
	free(map_remove(&self->marks, key));
	if (self->marks.count == MAX_MARKS)
		forget_older_marks(self);
	mark = map_obtain(&self->marks, key, sizeof *mark + size + 1);
	*mark = (struct first_mark){ sender, ticks, field_is(record, "from", "signpost"),
		                     self->log_lost, self->log_lost_ticks };
	memcpy(mark->name, name, size + 1);
}

void marks_restart(struct capture_context *self, uint64_t sender, uint64_t ticks)
{
	struct map_slot *all = map_sorted(&self->marks, NULL);
	for (size_t i = self->marks.count; i-- > 0;) {
		const struct first_mark *mark = all[i].value;
		if (mark->sender == sender && mark->ticks < ticks)
			free(map_remove(&self->marks, all[i].key));
	}
	free(all);
}

static bool may_be_repeat(const struct capture_context *self, const struct first_mark *mark,
                          uint64_t start)
{
	uint64_t lost = mark->log_lost_ticks;
	uint64_t lag = timebase_ticks(self->capture->timebase, TRACE_LAG_SECONDS);
	if (mark->is_signpost)
		return loss_overlaps(&self->loss, start, mark->ticks);
	return mark->log_lost && (lost >= start || lost == 0 || start - lost < lag);
}

json_t *marks_json(const struct capture_context *self, uint64_t sender, uint64_t start)
{
	struct timebase timebase = self->capture->timebase;
	struct map_slot *all = map_sorted(&self->marks, by_time);
	json_t *json = json_object();
	array_foreach(struct map_slot, slot, all, self->marks.count) {
		const struct first_mark *mark = slot->value;
		if (mark->sender != sender || mark->ticks < start)
			continue;
		bool known = timebase.numer && self->marks_forgotten < start &&
		             !may_be_repeat(self, mark, start);
		json_object_set_new(json, mark->name,
		                    known ? milliseconds(timebase, mark->ticks - start)
		                          : json_null());
	}
	free(all);
	return json;
}

/* X, for a path that ends in X.app; else null. */
static json_t *bundle_stem(const char *path)
{
	size_t end = path ? strlen(path) : 0, suffix = strlen(".app");
	while (end && path[end - 1] == '/')
		end--;
	size_t start = end;
	while (start && path[start - 1] != '/')
		start--;
	if (end - start <= suffix || memcmp(path + end - suffix, ".app", suffix) != 0)
		return json_null();
	return json_stringn(path + start, end - start - suffix);
}

static void take_target(struct capture_context *self, json_t *record)
{
	const char *name = field_text(record, "process");
	json_t *target = json_copy(record);
	if (name == NULL || *name == '\0')
		json_object_set_new(target, "process", bundle_stem(field_text(record, "path")));
	self->targets = self->targets ? self->targets : json_array();
	json_array_insert_new(self->targets, 0, target);
	json_array_remove(self->targets, MAX_TARGETS);
}

const json_t *targets_by_app(const struct capture_context *self, const char *app)
{
	size_t i;
	const json_t *target;
	json_array_foreach(self->targets, i, target)
		if (field_is(target, "app", app))
			return target;
	return NULL;
}

/* Whether the app's next target came so long ago that this one's pid may be another's. */
static bool long_replaced(const struct capture_context *self, size_t index)
{
	const char *app = field_text(json_array_get(self->targets, index), "app");
	while (index-- > 0) {
		const json_t *next = json_array_get(self->targets, index);
		if (field_is(next, "app", app))
			return self->capture->host_mono - field_number(next, "hostMono") >
			       PID_REUSE_SECONDS;
	}
	return false;
}

const json_t *targets_by_pid(const struct capture_context *self, int32_t pid)
{
	size_t i;
	const json_t *target;
	uint64_t found;
	json_array_foreach(self->targets, i, target)
		if (field_u64(target, "pid", &found) && found == (uint64_t)pid)
			return long_replaced(self, i) ? NULL : target;
	return NULL;
}

struct process_rows *periods_of(const struct capture_context *self, int32_t pid)
{
	list_foreach(struct process_rows, rows, &self->periods)
		if (rows->pid == pid)
			return rows;
	return NULL;
}

static void take_period(struct capture_context *self, const json_t *record)
{
	struct timebase timebase = self->capture->timebase;
	enum framework framework = FRAMEWORK_NONE;
	struct phase_row row = { .phase = phase_of_period(field_text(record, "name"), &framework) };
	const char *name = field_text(record, "process");
	double ms = field_number(record, "ms");
	int32_t pid;
	if (row.phase == PHASE_COUNT || !field_pid(record, "pid", &pid) || timebase.numer == 0 ||
	    !field_u64(record, "ticks", &row.ticks.from) || ms < 0)
		return;
	double length = ms * 1e6 * timebase.denom / timebase.numer + 0.5;
	row.has_end = length < (double)EXACT_LIMIT && row.ticks.from < UINT64_MAX - EXACT_LIMIT;
	row.ticks.to = row.ticks.from + (row.has_end ? (uint64_t)length : 0);
	if (++self->period_count > MAX_PERIODS)
		return;
	struct process_rows *rows = periods_of(self, pid);
	if (rows == NULL) {
		list_add(&self->periods, (struct process_rows){ .pid = pid });
		rows = list_last(&self->periods);
	}
	if (name && rows->name == NULL)
		rows->name = xstrdup(name);
	if (framework != FRAMEWORK_NONE && rows->framework != FRAMEWORK_UIKIT)
		rows->framework = framework;
	size_t at = rows->count;
	list_add(rows, row);
	for (; at > 0 && rows->items[at - 1].ticks.from > row.ticks.from; at--)
		rows->items[at] = rows->items[at - 1];
	rows->items[at] = row;
}

void context_record(struct capture_context *self, const struct record *record)
{
	loss_record(&self->loss, record);
	self->continuity_checked |= record->type == RECORD_CONTINUITY;
	if (record->type == RECORD_MARK) {
		take_mark(self, record->json);
	} else if (record->type == RECORD_TARGET) {
		take_target(self, record->json);
	} else if (record->type == RECORD_PERIOD) {
		take_period(self, record->json);
	} else if (record->type == RECORD_SOURCE && field_text(record->json, "preset")) {
		json_decref(self->preset);
		self->preset = field_ref(record->json, "preset");
	}
}

const char *context_preset(const struct capture_context *self)
{
	return self->preset ? json_string_value(self->preset)
	                    : field_text(self->capture->record, "preset");
}

void context_free(struct capture_context *self)
{
	list_foreach(struct process_rows, rows, &self->periods) {
		free(rows->name);
		free(rows->items);
	}
	free(self->periods.items);
	loss_clear(&self->loss);
	map_clear(&self->marks, free);
	json_decref(self->preset);
	json_decref(self->targets);
}
