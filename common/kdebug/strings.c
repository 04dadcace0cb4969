#include "common/kdebug/strings.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/kdebug/ids.h"

#define MAX_UNFINISHED_TEXTS 1024 /* only ends that were lost can fill it */

/* The first record has the id in one argument and text after it; later ones are all text. */
bool joiner_event(struct joiner *joiner, const struct event *event)
{
	struct joined_text *joined = map_remove(&joiner->unfinished, event->tid);
	size_t arg = 0;
	if (event->id & FUNC_START) {
		arg = id_event(event->id) == ID_LOOKUP ? 0 : 1;
		joined = joined ? joined : xmalloc(sizeof *joined);
		joined->id = event->args[arg++];
		joined->size = 0;
	}
	if (joined == NULL || joined->size + 8 * (4 - arg) >= sizeof joined->text) {
		free(joined);
		return false;
	}
	for (; arg < 4; arg++, joined->size += 8)
		put_le(joined->text + joined->size, 8, event->args[arg]);
	if (!(event->id & FUNC_END)) {
		if (joiner->unfinished.count == MAX_UNFINISHED_TEXTS)
			joiner_clear(joiner);
		map_put(&joiner->unfinished, event->tid, joined);
		return false;
	}
	joined->size = strnlen(joined->text, joined->size);
	joined->text[joined->size] = '\0';
	memcpy(&joiner->done, joined, offsetof(struct joined_text, text) + joined->size + 1);
	free(joined);
	return true;
}

void joiner_clear(struct joiner *joiner)
{
	map_clear(&joiner->unfinished, free);
}

bool lookup_event(struct joiner *joiner, const struct event *event, struct lookup *lookup)
{
	if (id_event(event->id) != ID_LOOKUP || !joiner_event(joiner, event))
		return false;
	struct joined_text *path = &joiner->done;
	size_t padded = path->size;
	while (path->size && path->text[path->size - 1] == '>')
		path->text[--path->size] = '\0';
	*lookup = (struct lookup){ path->id, path->text, path->size < padded };
	return true;
}
