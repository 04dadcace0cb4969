#include "common/kdebug/scenes.h"

#include <string.h>

#include "common/ndjson/field.h"

json_t *scene_history_at(const struct scene_history *history, uint64_t ticks, uint64_t *until)
{
	for (size_t i = history->count; i-- > 0;) {
		const struct scene_start *start = &history->starts[i];
		if (start->ticks <= ticks)
			return start->scene;
		if (until && start->ticks < *until)
			*until = start->ticks;
	}
	return NULL;
}

void scene_history_begin(struct scene_history *history, uint64_t ticks, json_t *scene)
{
	struct scene_start *starts = history->starts;
	json_incref(scene);
	while (history->count && starts[history->count - 1].ticks >= ticks)
		json_decref(starts[--history->count].scene);
	if (history->count == KEPT_SCENES) {
		json_decref(starts[0].scene);
		memmove(starts, starts + 1, --history->count * sizeof *starts);
	}
	starts[history->count++] = (struct scene_start){ ticks, scene };
}

void scene_history_note(struct scene_history *history, const struct capture *capture,
                        const struct record *record, uint64_t last_ticks)
{
	uint64_t ticks = last_ticks + 1;
	if (capture->scene == scene_history_at(history, UINT64_MAX, NULL))
		return;
	if (record->type == RECORD_MARK)
		field_u64(record->json, "ticks", &ticks);
	scene_history_begin(history, ticks, capture->scene);
}
