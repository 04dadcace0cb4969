#include "kdt-phases/context.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"

void heat_event(struct thermal_log *heat, const struct event *event)
{
	enum thermal_level level;
	if (!thermal_level_of(event, &level))
		return;
	if (heat->count == 0 || heat->changes[(heat->count - 1) % HEAT_CHANGES].level != level)
		heat->changes[heat->count++ % HEAT_CHANGES] =
			(struct heat_change){ event->ticks, heat->last_ticks, level };
	heat->last_ticks = event->ticks;
}

/* With `loss`, a change that was seen after a gap is taken to lie in it. */
static bool came_by(const struct heat_change *change, uint64_t ticks, const struct loss *loss)
{
	return change->ticks <= ticks ||
	       (loss && change->previous_ticks && change->previous_ticks < ticks &&
	        loss_overlaps(loss, change->previous_ticks, ticks));
}

static const char *worst_of(const struct thermal_log *heat, struct interval ticks,
                            const struct loss *loss)
{
	const struct heat_change *worst = NULL;
	for (size_t back = 1; back <= heat->count; back++) {
		if (back > HEAT_CHANGES)
			return NULL;
		const struct heat_change *change =
			&heat->changes[(heat->count - back) % HEAT_CHANGES];
		if (came_by(change, ticks.to, loss) && (!worst || change->level > worst->level))
			worst = change;
		if (came_by(change, ticks.from, loss))
			break;
	}
	return worst ? thermal_name(worst->level) : NULL;
}

const char *heat_worst(const struct thermal_log *heat, struct interval ticks,
                       const struct loss *loss)
{
	const char *name = worst_of(heat, ticks, NULL);
	return name == worst_of(heat, ticks, loss) ? name : NULL;
}

enum {
	MAX_MARKS = 4096,
	MAX_NAME_BYTES = 1024,
	TRACE_LAG_SECONDS = 2, /* the phone sends its trace in blocks, and its log at once */
};

struct first_mark {
	uint64_t key, sender, ticks;
	bool from_log, after_loss;
	uint64_t loss_ticks;
	char name[];
};

static int by_time(const void *a, const void *b)
{
	const struct first_mark *left = *(struct first_mark *const *)a,
				*right = *(struct first_mark *const *)b;
	if (left->ticks != right->ticks)
		return left->ticks < right->ticks ? -1 : 1;
	return strcmp(left->name, right->name);
}

/* Those of one sender, or of all if `sender` is NULL. The caller frees the array. */
static struct first_mark **in_order(const struct first_marks *marks, const uint64_t *sender,
                                    size_t *count)
{
	struct first_mark **list = xcalloc(marks->by_name.count, sizeof(struct first_mark *));
	*count = 0;
	map_foreach(&marks->by_name, slot)
		if (sender == NULL || ((struct first_mark *)slot->value)->sender == *sender)
			list[(*count)++] = slot->value;
	qsort(list, *count, sizeof(struct first_mark *), by_time);
	return list;
}

static void forget_older_half(struct first_marks *marks)
{
	size_t count;
	struct first_mark **list = in_order(marks, NULL, &count);
	for (size_t i = 0; i < count / 2; i++) {
		if (list[i]->ticks > marks->forgotten_ticks)
			marks->forgotten_ticks = list[i]->ticks;
		free(map_remove(&marks->by_name, list[i]->key));
	}
	free(list);
}

void marks_add(struct first_marks *marks, const json_t *record, uint64_t sender)
{
	const char *name = field_text(record, "name");
	size_t size = name ? strlen(name) : 0;
	uint64_t ticks;
	if (size == 0 || size > MAX_NAME_BYTES || !field_u64(record, "ticks", &ticks))
		return;
	uint64_t key = hash_bytes(hash_bytes(HASH_START, &sender, sizeof sender), name, size);
	struct first_mark *mark = map_get(&marks->by_name, key);
	if (mark && mark->ticks <= ticks)
		return;
	free(map_remove(&marks->by_name, key));
	if (marks->by_name.count == MAX_MARKS)
		forget_older_half(marks);
	mark = xmalloc(sizeof *mark + size + 1);
	*mark = (struct first_mark){ key,
		                     sender,
		                     ticks,
		                     !field_is(record, "from", "signpost"),
		                     marks->log_lost,
		                     marks->log_lost_ticks };
	memcpy(mark->name, name, size + 1);
	map_put(&marks->by_name, key, mark);
}

void marks_lose_log(struct first_marks *marks, uint64_t ticks)
{
	marks->log_lost = true;
	marks->log_lost_ticks = ticks;
}

void marks_restart(struct first_marks *marks, uint64_t sender, uint64_t ticks)
{
	size_t count;
	struct first_mark **list = in_order(marks, &sender, &count);
	for (size_t i = 0; i < count && list[i]->ticks < ticks; i++)
		free(map_remove(&marks->by_name, list[i]->key));
	free(list);
}

static bool may_be_repeat(const struct first_mark *mark, uint64_t start, const struct loss *loss,
                          struct timebase timebase)
{
	if (!mark->from_log)
		return loss_overlaps(loss, start, mark->ticks);
	return mark->after_loss &&
	       (mark->loss_ticks >= start || mark->loss_ticks == 0 ||
	        start - mark->loss_ticks < timebase_ticks(timebase, TRACE_LAG_SECONDS));
}

json_t *marks_json(const struct first_marks *marks, uint64_t sender, uint64_t start,
                   const struct loss *loss, struct timebase timebase)
{
	json_t *json = json_object();
	size_t count;
	struct first_mark **list = in_order(marks, &sender, &count);
	for (size_t i = 0; i < count; i++) {
		const struct first_mark *mark = list[i];
		bool known = start && timebase.numer && marks->forgotten_ticks < start &&
		             !may_be_repeat(mark, start, loss, timebase);
		if (mark->ticks >= start)
			json_object_set_new(json, mark->name,
			                    known ? milliseconds(timebase, mark->ticks - start)
			                          : json_null());
	}
	free(list);
	return json;
}

void marks_free(struct first_marks *marks)
{
	map_clear(&marks->by_name, free);
	*marks = (struct first_marks){ 0 };
}

enum {
	MAX_TARGETS = 256,
	/* An app that died at launch is reported after its end; much later, its pid is another's.
	 */
	AFTERLIFE_SECONDS = 30,
};

void targets_add(json_t *targets, json_t *record)
{
	json_array_insert(targets, 0, record);
	json_array_remove(targets, MAX_TARGETS);
}

const json_t *targets_by_app(const json_t *targets, const char *app)
{
	for (size_t i = 0; i < json_array_size(targets); i++)
		if (field_is(json_array_get(targets, i), "app", app))
			return json_array_get(targets, i);
	return NULL;
}

static bool long_gone(const json_t *targets, size_t index, double host_mono)
{
	const char *app = field_text(json_array_get(targets, index), "app");
	double replaced;
	while (index-- > 0)
		if (field_is(json_array_get(targets, index), "app", app))
			return field_real(json_array_get(targets, index), "hostMono", &replaced) &&
			       host_mono - replaced > AFTERLIFE_SECONDS;
	return false;
}

const json_t *targets_by_pid(const json_t *targets, int32_t pid, double host_mono)
{
	uint64_t found;
	for (size_t i = 0; i < json_array_size(targets); i++)
		if (field_u64(json_array_get(targets, i), "pid", &found) && found == (uint64_t)pid)
			return long_gone(targets, i, host_mono) ? NULL : json_array_get(targets, i);
	return NULL;
}

char *target_executable(const json_t *target)
{
	static const char suffix[] = ".app";
	const char *name = field_text(target, "process"), *path = field_text(target, "path");
	if (name && *name)
		return xstrdup(name);
	size_t end = path ? strlen(path) : 0;
	while (end && path[end - 1] == '/')
		end--;
	size_t start = end;
	while (start && path[start - 1] != '/')
		start--;
	if (end - start <= strlen(suffix) ||
	    memcmp(path + end - strlen(suffix), suffix, strlen(suffix)) != 0)
		return NULL;
	char *stem = xstrdup(path + start);
	stem[end - start - strlen(suffix)] = '\0';
	return stem;
}
