#include "extras/kdt-stacks/profile/stall.h"

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "extras/kdt-stacks/profile/writer.h"

/* One call in a stack: a frame's function, or a call that is inlined into it. */
struct stack_call {
	struct frame *frame; /* NULL for none */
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
	const struct call_total *most;
};

static void add_time(struct call_totals *totals, uint64_t key, struct stack_call call,
                     const struct stack_row *row)
{
	struct call_total *total = map_get(&totals->by_key, key);
	if (total == NULL) {
		total = xcalloc(1, sizeof *total);
		total->call = call;
		map_put(&totals->by_key, key, total);
	}
	total->ticks += total->last_row == row ? 0 : row->weight.ticks;
	total->last_row = row;
	if (totals->most == NULL || total->ticks > totals->most->ticks)
		totals->most = total;
}

static bool is_timed(const struct stack_row *row)
{
	return row->frame_count && row->weight.ticks && weight_reason(row->weight.kind) == NULL;
}

static size_t count_sites(const struct frame *frame)
{
	return frame->image && frame->image->owner == CODE_APP
	               ? frame->location ? frame->location->count : 1
	               : 0;
}

/* With no name a function is known by its start, and with no symbols only its image is. */
static uint64_t function_key(struct stack_call call)
{
	const struct location *location = call.frame->location;
	const struct name *name = location ? location->sites[call.site].function : NULL;
	uint64_t parts[] = { (uintptr_t)call.frame->image, (uintptr_t)name,
		             location && !name ? location->start + 1 : 0 };
	return hash_bytes(HASH_START, parts, sizeof parts);
}

static struct stack_call innermost_over(const struct stack_row *row,
                                        const struct call_totals *functions, uint64_t ticks)
{
	for (size_t i = 0; i < row->frame_count; i++)
		for (struct stack_call call = { row->frames[i], 0 };
		     call.site < count_sites(call.frame); call.site++)
			if (((struct call_total *)map_get(&functions->by_key, function_key(call)))
			            ->ticks > ticks)
				return call;
	return (struct stack_call){ 0 };
}

/* Its line is the one with the most time, and so is the system's library beneath it. */
struct stall_cause {
	struct stack_call call;
	const struct loaded_image *library;
};

static struct stall_cause find_cause(const struct stack_table *table, uint64_t half)
{
	struct call_totals functions = { 0 }, innermost = { 0 }, lines = { 0 }, libraries = { 0 };
	struct stack_row *const *end = table->rows + table->count;
	for (struct stack_row *const *row = table->rows; row < end; row++)
		for (size_t i = 0; is_timed(*row) && i < (*row)->frame_count; i++)
			for (struct stack_call call = { (*row)->frames[i], 0 };
			     call.site < count_sites(call.frame); call.site++)
				add_time(&functions, function_key(call), call, *row);
	for (struct stack_row *const *row = table->rows; row < end; row++) {
		struct stack_call call = is_timed(*row) ? innermost_over(*row, &functions, half)
		                                        : (struct stack_call){ 0 };
		if (call.frame)
			add_time(&innermost, function_key(call), call, *row);
	}
	for (struct stack_row *const *row = table->rows; row < end; row++) {
		if (!is_timed(*row))
			continue;
		struct stack_call call = innermost_over(*row, &functions, half),
				  leaf = { (*row)->frames[0], 0 };
		if (innermost.most && (call.frame == NULL ||
		                       function_key(call) != function_key(innermost.most->call)))
			continue;
		if (call.frame)
			add_time(&lines,
			         call.frame->location ? call.frame->location->sites[call.site].line
			                              : 0,
			         call, *row);
		bool in_system = leaf.frame->image && leaf.frame->image->owner == CODE_SYSTEM;
		add_time(&libraries, in_system ? (uintptr_t)leaf.frame->image : 0,
		         in_system ? leaf : (struct stack_call){ 0 }, *row);
	}
	struct stall_cause cause = { lines.most ? lines.most->call : (struct stack_call){ 0 },
		                     libraries.most && libraries.most->call.frame
		                             ? libraries.most->call.frame->image
		                             : NULL };
	map_clear(&functions.by_key, free);
	map_clear(&innermost.by_key, free);
	map_clear(&lines.by_key, free);
	map_clear(&libraries.by_key, free);
	return cause;
}

/* As a `stack` record has it. */
static json_t *call_json(struct stack_call call)
{
	struct buf text = { 0 };
	json_error_t error;
	buf_add_text(&text, "{\"calls\":[");
	frame_format(&text, call.frame);
	buf_add_text(&text, "]}");
	json_t *all = parse_object(text.data, text.size, &error);
	json_t *one = json_incref(json_array_get(json_object_get(all, "calls"), call.site));
	json_decref(all);
	buf_free(&text);
	return one;
}

void stall_name(json_t *record, const struct stack_table *rows, uint64_t length)
{
	static const char *const keys[] = { "function", "image", "file", "line" };
	uint64_t sampled = 0;
	symbols_settle(rows->frames.symbols);
	for (size_t i = 0; i < rows->count; i++)
		sampled += is_timed(rows->rows[i]) ? rows->rows[i]->weight.ticks : 0;
	struct stall_cause cause = sampled && sampled >= length / 2 ? find_cause(rows, sampled / 2)
	                                                            : (struct stall_cause){ 0 };
	json_t *call = cause.call.frame ? call_json(cause.call) : NULL;
	json_t *library = record_text(cause.library ? cause.library->name : NULL);
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set_new(record, keys[i], field_ref(call, keys[i]));
	if (json_object_get(call, "aliases"))
		json_object_set_new(record, "aliases", field_ref(call, "aliases"));
	/* Stacks that are all the system's are charged to their library. */
	json_object_set_new(record, "in", json_null());
	json_object_set_new(record, call ? "in" : "image", library);
	json_decref(call);
}
