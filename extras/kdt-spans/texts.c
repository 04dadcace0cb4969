/* The names of processes and events, and the path behind each descriptor and each vnode. */
#include "common/ndjson/field.h"
#include "extras/kdt-spans/span.h"

enum {
	MAX_EVENT_NAMES = 8192,
	MAX_NAME_BYTES = 256, /* the kernel's have 32 at most; a longer one is taken for none */
	MAX_FILES = 32768,
	MAX_PATH_BYTES = 4 << 20,
};

/* No real descriptor: its entry says from when on the process's others count. */
#define EPOCH UINT32_MAX

struct quoted *quoted_new(const char *text, size_t size)
{
	struct buf json = { 0 };
	text_quote(&json, text, size);
	struct quoted *quoted = xmalloc(sizeof *quoted + json.size + 1);
	*quoted = (struct quoted){ .references = 1, .size = json.size };
	memcpy(quoted->json, json.data, json.size + 1);
	buf_free(&json);
	return quoted;
}

struct quoted *texts_process(struct span_texts *texts, const struct owner *owner)
{
	if (owner == NULL || owner->name == NULL || owner->name_size > MAX_NAME_BYTES)
		return NULL;
	struct process_name *slot = &texts->processes[(uint32_t)owner->pid % PROCESS_SLOTS];
	if (slot->quoted == NULL || slot->plain.size != owner->name_size ||
	    memcmp(slot->plain.data, owner->name, owner->name_size) != 0) {
		slot->plain.size = 0;
		buf_add(&slot->plain, owner->name, owner->name_size);
		quoted_release(slot->quoted);
		slot->quoted = quoted_new(owner->name, owner->name_size);
	}
	return quoted_retain(slot->quoted);
}

/* A built-in name, or else the one that `kdt-decode --codes` has put in the line. */
struct quoted *texts_event(struct span_texts *texts, const struct event_line *line)
{
	uint32_t id = id_event(line->event.id);
	struct quoted *name = map_get(&texts->events, id);
	if (name == NULL) {
		char signpost[SIGNPOST_NAME_CAPACITY];
		json_error_t error;
		json_auto_t *json = parse_object(line->text, line->size, &error);
		const char *text = signpost_name(id, signpost) ? signpost : debugid_name(id);
		text = text ? text : field_text(json, "name");
		text = text && strlen(text) <= MAX_NAME_BYTES ? text : "";
		if (texts->events.count == MAX_EVENT_NAMES)
			map_clear(&texts->events, quoted_release);
		map_put(&texts->events, id, name = quoted_new(text, strlen(text)));
	}
	return name->size > strlen("\"\"") ? quoted_retain(name) : NULL;
}

static void free_path(void *path)
{
	quoted_release(((struct span_path *)path)->text);
	free(path);
}

static void forget(struct span_texts *texts, struct map *map, uint64_t key)
{
	struct span_path *old = map_remove(map, key);
	if (old) {
		texts->path_bytes -= old->text ? old->text->size : 0;
		free_path(old);
	}
}

static void forget_paths(struct span_texts *texts)
{
	map_clear(&texts->descriptors, free_path);
	map_clear(&texts->vnodes, free_path);
	texts->path_bytes = 0;
}

/* `since` is when that path came to be the key's. */
static void learn(struct span_texts *texts, struct map *map, uint64_t key, struct quoted *text,
                  uint64_t since)
{
	forget(texts, map, key);
	if (texts->descriptors.count + texts->vnodes.count == MAX_FILES ||
	    texts->path_bytes > MAX_PATH_BYTES)
		forget_paths(texts);
	struct span_path *path = map_obtain(map, key, sizeof *path);
	*path = (struct span_path){ quoted_retain(text), .basis.from = since };
	texts->path_bytes += text ? text->size : 0;
}

static void set_path(struct span *span, struct quoted *text, struct interval basis)
{
	quoted_release(span->path.text);
	span->path = (struct span_path){ .text = quoted_retain(text), .basis = basis };
}

void texts_lookup(struct span_texts *texts, const struct joined_text *lookup, uint64_t ticks,
                  struct span *call)
{
	struct quoted *text = quoted_new(lookup->text, lookup->size);
	if (lookup->id && !lookup->stopped_early)
		learn(texts, &texts->vnodes, lookup->id, text, ticks);
	/* A lookup that stops at a symbolic link is followed by one of the link's target. */
	if (call && (call->path.text == NULL || call->path.stopped_early)) {
		set_path(call, text, (struct interval){ call->ticks.from, ticks });
		call->path.stopped_early = lookup->stopped_early;
	}
	quoted_release(text);
}

static uint64_t key_of(int32_t pid, uint64_t descriptor)
{
	return (uint64_t)pid << 32 | (uint32_t)descriptor;
}

void texts_call_started(struct span_texts *texts, struct span *call)
{
	unsigned traits = syscall_traits(call->id);
	if (!(traits & SYSCALL_TAKES_FD) || call->pid == NO_PID || (int32_t)call->subject < 0)
		return;
	uint64_t key = key_of(call->pid, call->subject);
	const struct span_path *known = map_get(&texts->descriptors, key);
	const struct span_path *epoch = map_get(&texts->descriptors, key_of(call->pid, EPOCH));
	if (known && (epoch == NULL || known->basis.from > epoch->basis.from))
		set_path(call, known->text,
		         (struct interval){ known->basis.from, call->ticks.from });
	/* Another thread may be given the descriptor before this call has ended. */
	if (traits & SYSCALL_CLOSES)
		forget(texts, &texts->descriptors, key);
}

static void note_opening(struct span_texts *texts, const struct span *call)
{
	if (!(syscall_traits(call->id) & (SYSCALL_OPENS | SYSCALL_DUPS)) || call->pid == NO_PID ||
	    (uint32_t)call->outcome[0] != 0 || (int32_t)call->outcome[1] < 0)
		return;
	uint64_t key = key_of(call->pid, call->outcome[1]);
	if (call->path.text && !call->path.stopped_early)
		learn(texts, &texts->descriptors, key, call->path.text, call->path.basis.from);
	else
		forget(texts, &texts->descriptors, key);
}

void texts_span_ended(struct span_texts *texts, struct span *span)
{
	if (span->kind == SPAN_BSD)
		note_opening(texts, span);
	/* A lookup that fails gives its folder's vnode, and a folder's transfers are metadata. */
	if (span->kind != SPAN_DISK || id_code(span->id) & DISK_METADATA)
		return;
	const struct span_path *known = map_get(&texts->vnodes, span->outcome[1]);
	if (known)
		set_path(span, known->text, (struct interval){ known->basis.from, span->ticks.to });
}

void texts_forget_process(struct span_texts *texts, int32_t pid, uint64_t ticks)
{
	learn(texts, &texts->descriptors, key_of(pid, EPOCH), NULL, ticks);
}

void texts_clear(struct span_texts *texts)
{
	array_foreach(struct process_name, slot, texts->processes, PROCESS_SLOTS) {
		buf_free(&slot->plain);
		quoted_release(slot->quoted);
		slot->quoted = NULL;
	}
	map_clear(&texts->events, quoted_release);
	forget_paths(texts);
}
