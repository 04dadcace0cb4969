/* Names the code that held a thread up: in a hang, a late frame, or one wait of a launch. */
#include "common/ndjson/field.h"
#include "extras/kdt-stacks/profile.h"

/* One call in a stack: a frame's function, or a call that is inlined into it. */
struct stack_call {
	const struct frame *frame; /* NULL for none */
	size_t site;
};

struct call_total {
	struct stack_call call;
	uint64_t ticks;
	const struct stack_row *last_row; /* so that a function which recurses counts once */
};

/* Time by key. { 0 } is empty. */
struct call_totals {
	struct map by_key;
	struct call_total most;
};

/* A row that has frames and a time, and the call in it that may be the cause. */
struct timed_row {
	const struct stack_row *row;
	struct stack_call call;
};

static void add_time(struct call_totals *totals, uint64_t key, struct stack_call call,
                     const struct stack_row *row)
{
	struct call_total *total = map_obtain(&totals->by_key, key, sizeof *total);
	if (total->last_row == NULL)
		total->call = call;
	if (total->last_row != row)
		total->ticks += row->weight.ticks;
	total->last_row = row;
	if (total->ticks > totals->most.ticks)
		totals->most = *total;
}

/* Frees the totals, and returns the call with the most time. */
static struct stack_call take_most(struct call_totals *totals)
{
	map_clear(&totals->by_key, free);
	return totals->most.call;
}

static size_t count_app_calls(const struct frame *frame)
{
	if (frame->image == NULL || frame->image->owner != CODE_APP)
		return 0;
	return frame->location ? frame->location->count : 1;
}

/* With no name a function is known by its start, and with no symbols only its image is. */
static uint64_t function_key(struct stack_call call)
{
	const struct location *location = call.frame->location;
	const struct name *name = location ? location->sites[call.site].function : NULL;
	uint64_t key =
		key_with(key_with(HASH_START, (uintptr_t)call.frame->image), (uintptr_t)name);
	return key_with(key, location && !name ? location->start + 1 : 0);
}

static struct stack_call innermost_over(const struct stack_row *row, const struct map *functions,
                                        uint64_t ticks)
{
	for (size_t i = 0; i < row->frame_count; i++)
		for (struct stack_call call = { row->frames[i], 0 };
		     call.site < count_app_calls(call.frame); call.site++)
			if (((struct call_total *)map_get(functions, function_key(call)))->ticks >
			    ticks)
				return call;
	return (struct stack_call){ 0 };
}

/* Gives each row its innermost call with over that much time in all, and returns the heaviest. */
static struct stack_call find_function(struct timed_row *rows, size_t count, uint64_t half)
{
	struct call_totals functions = { 0 }, innermost = { 0 };
	array_foreach(struct timed_row, timed, rows, count)
		for (size_t i = 0; i < timed->row->frame_count; i++)
			for (struct stack_call call = { timed->row->frames[i], 0 };
			     call.site < count_app_calls(call.frame); call.site++)
				add_time(&functions, function_key(call), call, timed->row);
	array_foreach(struct timed_row, timed, rows, count) {
		timed->call = innermost_over(timed->row, &functions.by_key, half);
		if (timed->call.frame)
			add_time(&innermost, function_key(timed->call), timed->call, timed->row);
	}
	map_clear(&functions.by_key, free);
	return take_most(&innermost);
}

/* The function's line with the most time, and likewise the system's library beneath it. */
static struct stack_call find_cause(struct timed_row *rows, size_t count, uint64_t half,
                                    const char **library)
{
	struct call_totals lines = { 0 }, libraries = { 0 };
	struct stack_call function = find_function(rows, count, half);
	array_foreach(struct timed_row, timed, rows, count) {
		struct stack_call call = timed->call, leaf = { timed->row->frames[0], 0 };
		if (function.frame && (!call.frame || function_key(call) != function_key(function)))
			continue;
		const struct location *location = call.frame ? call.frame->location : NULL;
		const struct loaded_image *image = leaf.frame->image;
		add_time(&lines, location ? location->sites[call.site].line : 0, call, timed->row);
		if (image && image->owner == CODE_SYSTEM)
			add_time(&libraries, (uintptr_t)image, leaf, timed->row);
		else
			add_time(&libraries, 0, (struct stack_call){ 0 }, timed->row);
	}
	const struct frame *leaf = take_most(&libraries).frame;
	*library = leaf ? leaf->image->name : NULL;
	return take_most(&lines);
}

void stall_name(json_t *record, const struct stack_table *table, uint64_t length)
{
	static const char *const keys[] = { "function", "image", "file", "line" };
	LIST(struct timed_row) timed = { 0 };
	struct stack_call cause = { 0 };
	const char *library = NULL;
	uint64_t sampled = 0;
	list_foreach(struct stack_row *, row, &table->rows) {
		if ((*row)->frame_count && (*row)->weight.ticks) {
			list_add(&timed, (struct timed_row){ .row = *row });
			sampled += (*row)->weight.ticks;
		}
	}
	if (sampled && sampled >= length / 2)
		cause = find_cause(timed.items, timed.count, sampled / 2, &library);
	free(timed.items);
	json_auto_t *call = cause.frame ? frame_json(cause.frame, cause.site) : NULL;
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set_new(record, keys[i], field_ref(call, keys[i]));
	if (json_object_get(call, "aliases"))
		json_object_set_new(record, "aliases", field_ref(call, "aliases"));
	/* Stacks that are all the system's are charged to their library. */
	json_object_set_new(record, "in", json_null());
	json_object_set_new(record, call ? "in" : "image", record_text(library));
}
