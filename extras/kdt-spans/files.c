#include "extras/kdt-spans/files.h"

#include "common/base/alloc.h"
#include "common/kdebug/ids.h"
#include "common/kdebug/names.h"

enum {
	MAX_FILES = 32768,
	MAX_BYTES = 4 << 20,
};

/* No real descriptor: its entry says from when on the process's others count. */
#define EPOCH UINT32_MAX

static void free_path(void *path)
{
	quoted_release(((struct span_path *)path)->text);
	free(path);
}

static void forget(struct files *files, struct map *map, uint64_t key)
{
	struct span_path *old = map_remove(map, key);
	if (old == NULL)
		return;
	files->bytes -= quoted_size(old->text);
	free_path(old);
}

/* `since` is when that path came to be the key's. */
static void learn(struct files *files, struct map *map, uint64_t key, struct quoted *text,
                  uint64_t since)
{
	forget(files, map, key);
	if (files->descriptors.count + files->vnodes.count == MAX_FILES || files->bytes > MAX_BYTES)
		files_clear(files);
	struct span_path *path = xmalloc(sizeof *path);
	*path = (struct span_path){ .text = quoted_retain(text), .basis.from = since };
	files->bytes += quoted_size(text);
	map_put(map, key, path);
}

static void set_path(struct span *span, struct quoted *text, struct interval basis)
{
	quoted_release(span->path.text);
	span->path = (struct span_path){ .text = quoted_retain(text), .basis = basis };
}

void files_lookup(struct files *files, const struct lookup *lookup, uint64_t ticks,
                  struct span *call)
{
	struct quoted *text = quoted_new(lookup->path, strlen(lookup->path));
	if (lookup->vnode && !lookup->stopped_early)
		learn(files, &files->vnodes, lookup->vnode, text, ticks);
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

void files_call_started(struct files *files, struct span *call)
{
	unsigned traits = syscall_traits(call->id);
	if (!(traits & SYSCALL_TAKES_FD) || call->pid == NO_PID || (int32_t)call->subject < 0)
		return;
	uint64_t key = key_of(call->pid, call->subject);
	const struct span_path *known = map_get(&files->descriptors, key);
	const struct span_path *epoch = map_get(&files->descriptors, key_of(call->pid, EPOCH));
	if (known && (epoch == NULL || known->basis.from > epoch->basis.from))
		set_path(call, known->text,
		         (struct interval){ known->basis.from, call->ticks.from });
	/* Another thread may be given the descriptor before this call has ended. */
	if (traits & SYSCALL_CLOSES)
		forget(files, &files->descriptors, key);
}

void files_call_ended(struct files *files, const struct span *call)
{
	if (!(syscall_traits(call->id) & (SYSCALL_OPENS | SYSCALL_DUPS)) || call->pid == NO_PID ||
	    (uint32_t)call->outcome[0] != 0 || (int32_t)call->outcome[1] < 0)
		return;
	uint64_t key = key_of(call->pid, call->outcome[1]);
	if (call->path.text && !call->path.stopped_early)
		learn(files, &files->descriptors, key, call->path.text, call->path.basis.from);
	else
		forget(files, &files->descriptors, key);
}

void files_transfer_ended(const struct files *files, struct span *transfer)
{
	/* A lookup that fails gives its folder's vnode, and a folder's transfers are metadata. */
	const struct span_path *known = id_code(transfer->id) & DISK_METADATA
	                                        ? NULL
	                                        : map_get(&files->vnodes, transfer->outcome[1]);
	if (known)
		set_path(transfer, known->text,
		         (struct interval){ known->basis.from, transfer->ticks.to });
}

void files_forget_process(struct files *files, int32_t pid, uint64_t ticks)
{
	learn(files, &files->descriptors, key_of(pid, EPOCH), NULL, ticks);
}

void files_clear(struct files *files)
{
	map_clear(&files->descriptors, free_path);
	map_clear(&files->vnodes, free_path);
	files->bytes = 0;
}
