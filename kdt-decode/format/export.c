/*
 * The XML that `xctrace export --xpath` writes. Each element in a row becomes a value, which a
 * later one may refer to; each row becomes a record; and each run is a capture.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/ndjson/field.h"
#include "kdt-decode/format/format.h"
#include "kdt-decode/instruments/recording.h"

#define ROOT "trace-query-result"
#define BLANKS " \t\r\n"

enum {
	PROBE_BYTES = 4096,
	PREVIEW_BYTES = 4 << 20, /* are read twice, since a `capture` comes before its rows */
	HASHED_BYTES = 256,
	MAX_FAULTS = 100,
	MAX_RUNS = 1000,
	MAX_TABLES = 100,
	MAX_KEPT_BYTES = 1 << 29, /* any later row may refer to any element that has an id */
	MAX_CHILDREN = 4096,      /* of the open elements together: so of a stack's frames */
	MAX_TEXT_BYTES = 1 << 16,
	MAX_COLUMNS = 64,
	PAGE_IDS = 64,
	ROW_DEPTH = 3,
};

enum value_type {
	VALUE_NONE, /* an empty cell */
	VALUE_UNREAD,
	VALUE_DAMAGED,
	VALUE_NUMBER,
	VALUE_TEXT,
	VALUE_PROCESS,
	VALUE_THREAD,
	VALUE_BINARY,
	VALUE_SOURCE,
	VALUE_FRAME,
	VALUE_STACK,
	VALUE_ADDRESSES, /* a piece of a stack, up to Xcode 14.2; it ends as a VALUE_STACK */
};

/* The commonest come first. */
static const struct export_tag {
	const char *name;
	enum value_type type;
} tags[] = {
	{ "frame", VALUE_FRAME },
	{ "binary", VALUE_BINARY },
	{ "sample-time", VALUE_NUMBER },
	{ "thread", VALUE_THREAD },
	{ "process", VALUE_PROCESS },
	{ "thread-state", VALUE_TEXT },
	{ "weight", VALUE_NUMBER },
	{ "backtrace", VALUE_STACK },
	{ "tagged-backtrace", VALUE_STACK },
	{ "cycle-weight", VALUE_NUMBER },
	{ "sentinel", VALUE_NONE },
	{ "source", VALUE_SOURCE },
	{ "path", VALUE_TEXT },
	{ "start-time", VALUE_NUMBER },
	{ "duration", VALUE_NUMBER },
	{ "tid", VALUE_NUMBER },
	{ "pid", VALUE_NUMBER },
	{ "boolean", VALUE_NUMBER },
	{ "string", VALUE_TEXT },
	{ "app-period", VALUE_TEXT },
	{ "hang-type", VALUE_TEXT },
	{ "text-addresses", VALUE_ADDRESSES },
};

/* Only the first table of a file is sure to have a schema, so each has its usual columns here. */
static const struct export_table {
	const char *name;
	enum record_type gives;
	const char *mnemonics[9];
	const char *tags[9]; /* NULL if it varies, or the cell may be empty */
} tables[] = {
	{ "life-cycle-period",
	  RECORD_PERIOD,
	  { "start", "group", "lane", "duration", "process", "period", "narrative" },
	  { "start-time", "string", NULL, "duration", "process", "app-period" } },
	{ "time-profile",
	  RECORD_BACKTRACE,
	  { "time", "thread", "process", "core", "thread-state", "weight", "stack" },
	  { "sample-time", "thread", "process", NULL, "thread-state", "weight" } },
	{ "cpu-profile",
	  RECORD_BACKTRACE,
	  { "time", "thread", "process", "core", "thread-state", "weight", "stack" },
	  { "sample-time", "thread", "process", NULL, "thread-state", "cycle-weight" } },
	{ "potential-hangs",
	  RECORD_HANG,
	  { "start", "duration", "hang-type", "thread", "process" },
	  { "start-time", "duration", "hang-type", "thread", "process" } },
	{ "hitches",
	  RECORD_HITCH,
	  { "start", "duration", "process", "is-system", "swap-id", "label", "display",
	    "narrative-description" },
	  { "start-time", "duration", "process", "boolean", NULL, "string" } },
};

/* A process, a thread, a binary, a source or a frame. What it lacks is NULL. */
struct export_item {
	uint64_t number;  /* its pid, tid, load address, line, or address as it is stored */
	const char *name; /* of a binary or a source, its path */
	const char *uuid;
	struct export_item *owner; /* a thread's process, or a frame's binary */
	struct export_item *source;
	uint32_t hash;  /* of a frame's name */
	int8_t is_main; /* 1, 0, or -1 if it is unknown */
	bool is_arm;
};

struct export_stack {
	uint64_t hash; /* of its frames' addresses and names */
	size_t count;
	struct export_item *frames[]; /* innermost first */
};

/* { 0 } is an empty cell. */
struct export_value {
	uint8_t type, tag; /* the second is its row of `tags`, plus 1; 0 for any other */
	union {
		uint64_t number;
		const char *text;
		struct export_item *item;
		struct export_stack *stack;
	};
};

/* What the start of the file holds of one run. */
struct run_preview {
	uint64_t hash, last_time;
	json_t *tables, *process;
	int32_t pid;
	bool has_several_pids;
};

/* What the two passes over a document share. */
struct export_file {
	struct input_file *input;
	struct map previews; /* by run */
	bool previewed_all;
	uint64_t last_hash; /* for the ids of runs that lie beyond the preview */

	json_t *capture;  /* NULL before the first table */
	struct map sites; /* numbers those of the capture */
	uint64_t run, faults;
	bool is_damaged;
};

struct export_pass {
	struct xml xml;
	struct export_file *file;
	bool is_preview;
	struct map pages;       /* of values, by id / PAGE_IDS */
	struct map bare_frames; /* those that are no element, by address and name */
	struct pool pool;

	struct open_element {
		struct export_value value;
		size_t first_child;
		uint64_t id;
		bool has_id, is_ref;
	} open[XML_MAX_DEPTH];
	struct export_value children[MAX_CHILDREN];
	size_t child_count;
	bool overflowed; /* in this row */

	struct export_node {
		uint64_t run;
		const char *schema; /* NULL if it has none */
		const struct export_table *table;
		enum cell_use uses[MAX_COLUMNS];
		size_t column_count;
		bool has_begun;
	} node;
};

static char *keep_text(struct export_pass *self, const char *text)
{
	return pool_text(&self->pool, text, MAX_TEXT_BYTES);
}

static uint8_t tag_of(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tags); i++)
		if (*name == *tags[i].name && strcmp(name, tags[i].name) == 0)
			return (uint8_t)(i + 1);
	return 0;
}

static bool has_tag(struct export_value value, const char *name)
{
	return value.tag && strcmp(tags[value.tag - 1].name, name) == 0;
}

static bool begins_with(const char *text, const char *start)
{
	return text && strncmp(text, start, strlen(start)) == 0;
}

static bool attribute_u64(const char **attributes, const char *name, uint64_t *result)
{
	const char *text = xml_attribute(attributes, name);
	return begins_with(text, "0x") ? parse_u64(text + 2, 16, result)
	                               : parse_u64(text, 10, result);
}

/* Moves past it, and the blanks around it. */
static bool read_number(const char **text, uint64_t *number)
{
	char digits[24] = "";
	const char *start = *text + strspn(*text, BLANKS);
	size_t size = strcspn(start, BLANKS);
	*text = start + size + strspn(start + size, BLANKS);
	return size < sizeof digits && parse_u64(memcpy(digits, start, size), 10, number);
}

/* "Shop (940)" is the only place that has a process's name. */
static const char *name_of_process(char *fmt)
{
	char *bracket = fmt ? strrchr(fmt, '(') : NULL;
	if (bracket == NULL || bracket <= fmt + 1 || bracket[-1] != ' ')
		return NULL;
	bracket[-1] = '\0';
	return fmt;
}

/* "NAME 0x7 (Shop, pid: 940)". A main thread may go by "main", or by its process's name. */
static int8_t is_main_thread(const char *fmt)
{
	const char *process = fmt ? strrchr(fmt, '(') : NULL;
	if (begins_with(fmt, "Main Thread"))
		return 1;
	bool may_be = fmt == NULL || begins_with(fmt, "main ") ||
	              (process && strncmp(fmt, process + 1, strcspn(process + 1, ",")) == 0);
	return may_be ? -1 : 0;
}

static uint64_t hash_name(const char *name)
{
	return name ? hash_bytes(HASH_START, name, strlen(name)) : 0;
}

static void begin_item(struct export_pass *self, struct export_value *value,
                       const char **attributes)
{
	struct export_item *item = value->item = pool_take(&self->pool, sizeof *item);
	const char *name = xml_attribute(attributes, "name");
	if (value->type == VALUE_FRAME) {
		item->name = keep_text(self, name);
		item->hash = (uint32_t)hash_name(name);
		if (!attribute_u64(attributes, "addr", &item->number))
			value->type = VALUE_DAMAGED;
	} else if (value->type == VALUE_BINARY) {
		const char *path = xml_attribute(attributes, "path");
		item->name = keep_text(self, path && *path ? path : name);
		item->is_arm = begins_with(xml_attribute(attributes, "arch"), "arm64");
		if (attribute_u64(attributes, "load-addr", &item->number))
			item->uuid = keep_text(self, xml_attribute(attributes, "UUID"));
	} else if (value->type == VALUE_SOURCE) {
		attribute_u64(attributes, "line", &item->number);
	} else if (value->type == VALUE_THREAD) {
		item->is_main = is_main_thread(xml_attribute(attributes, "fmt"));
	} else {
		item->name = name_of_process(keep_text(self, xml_attribute(attributes, "fmt")));
		item->number = (uint64_t)NO_PID;
	}
}

static void begin_value(struct export_pass *self, struct open_element *element,
                        const char **attributes)
{
	struct export_value *value = &element->value;
	const char *ref = xml_attribute(attributes, "ref");
	element->is_ref = ref != NULL;
	if (ref) {
		uint64_t id;
		const struct export_value *page =
			parse_u64(ref, 10, &id) ? map_get(&self->pages, id / PAGE_IDS) : NULL;
		value->type = VALUE_DAMAGED;
		if (page && page[id % PAGE_IDS].tag == value->tag)
			*value = page[id % PAGE_IDS];
		return;
	}
	element->has_id = attribute_u64(attributes, "id", &element->id);
	value->type = (uint8_t)tags[value->tag - 1].type;
	if (value->type == VALUE_STACK) {
		/* Bare addresses have one name, the innermost's: "main <- (8 other frames)". */
		char *name = keep_text(self, xml_attribute(attributes, "fmt"));
		char *arrow = name ? strstr(name, " \xe2\x86\x90 (") : NULL;
		if (arrow)
			*arrow = '\0';
		value->text = name;
	} else if (value->type == VALUE_FRAME || value->type == VALUE_BINARY ||
	           value->type == VALUE_SOURCE || value->type == VALUE_THREAD ||
	           value->type == VALUE_PROCESS) {
		begin_item(self, value, attributes);
	}
}

static void take_child(struct export_value *parent, struct export_value child)
{
	if (child.type == VALUE_DAMAGED)
		parent->type = VALUE_DAMAGED;
	else if (parent->type == VALUE_PROCESS && has_tag(child, "pid"))
		parent->item->number = child.number <= INT32_MAX ? child.number : (uint64_t)NO_PID;
	else if (parent->type == VALUE_THREAD && has_tag(child, "tid"))
		parent->item->number = child.number;
	else if (parent->type == VALUE_SOURCE && child.type == VALUE_TEXT)
		parent->item->name = child.text;
	else if (parent->type == VALUE_FRAME && child.type == VALUE_SOURCE)
		parent->item->source = child.item;
	else if ((parent->type == VALUE_FRAME && child.type == VALUE_BINARY) ||
	         (parent->type == VALUE_THREAD && child.type == VALUE_PROCESS))
		parent->item->owner = child.item;
}

static struct export_item *bare_frame(struct export_pass *self, uint64_t address, const char *name)
{
	uint64_t hash = hash_name(name);
	struct export_item *frame = map_get(&self->bare_frames, hash ^ address);
	if (frame == NULL) {
		frame = pool_take(&self->pool, sizeof *frame);
		*frame = (struct export_item){ address, name, .hash = (uint32_t)hash };
		map_put(&self->bare_frames, hash ^ address, frame);
	}
	return frame;
}

static void add_frame(struct export_stack *stack, struct export_item *frame)
{
	stack->frames[stack->count++] = frame;
	stack->hash = (stack->hash ^ frame->hash ^ frame->number) * HASH_START;
}

/* NULL if the frames are too many. */
static struct export_stack *new_stack(struct export_pass *self, size_t frames)
{
	size_t size = sizeof(struct export_stack) + frames * sizeof(struct export_item *);
	return frames > MAX_CHILDREN ? NULL : pool_take(&self->pool, size);
}

/* NULL if it is damaged. */
static struct export_stack *stack_of_addresses(struct export_pass *self, const char *text)
{
	size_t count = 0;
	for (const char *at = text; *(at += strspn(at, BLANKS)); at += strcspn(at, BLANKS))
		count++;
	struct export_stack *stack = new_stack(self, count);
	for (uint64_t address; stack && stack->count < count;) {
		if (!read_number(&text, &address))
			return NULL;
		add_frame(stack, bare_frame(self, address, NULL));
	}
	return stack;
}

/* Its frames are its children, or those of the stacks within it. `name` is for a bare first one. */
static struct export_stack *stack_of(struct export_pass *self, const struct export_value *children,
                                     size_t count, const char *name)
{
	size_t frames = 0;
	array_foreach(const struct export_value, child, children, count) {
		if (child->type == VALUE_STACK && has_tag(*child, "backtrace"))
			return child->stack;
		frames += child->type == VALUE_STACK ? child->stack->count : 1;
	}
	struct export_stack *stack = new_stack(self, frames);
	array_foreach(const struct export_value, child, children, stack ? count : 0) {
		if (child->type == VALUE_FRAME)
			add_frame(stack, child->item);
		for (size_t i = 0; child->type == VALUE_STACK && i < child->stack->count; i++) {
			struct export_item *frame = child->stack->frames[i];
			add_frame(stack,
			          stack->count ? frame : bare_frame(self, frame->number, name));
		}
	}
	return stack;
}

static void end_value(struct export_pass *self, struct open_element *element, const char *text)
{
	struct export_value *value = &element->value;
	const struct export_value *children = self->children + element->first_child;
	size_t count = self->child_count - element->first_child;
	if (self->overflowed ||
	    (value->type == VALUE_NUMBER && (!read_number(&text, &value->number) || *text))) {
		value->type = VALUE_DAMAGED;
	} else if (value->type == VALUE_TEXT) {
		value->text = keep_text(self, text);
	} else if (value->type == VALUE_STACK || value->type == VALUE_ADDRESSES) {
		value->stack = value->type == VALUE_STACK
		                       ? stack_of(self, children, count, value->text)
		                       : stack_of_addresses(self, text);
		value->type = value->stack ? VALUE_STACK : VALUE_DAMAGED;
	}
	for (size_t i = 0; i < count; i++)
		take_child(value, children[i]);
	if (!element->has_id)
		return;
	struct export_value *page = map_get(&self->pages, element->id / PAGE_IDS);
	if (page == NULL) {
		page = pool_take(&self->pool, PAGE_IDS * sizeof *page);
		map_put(&self->pages, element->id / PAGE_IDS, page);
	}
	page[element->id % PAGE_IDS] = *value;
}

/* NULL if the runs are too many. */
static struct run_preview *preview_of(struct export_file *file, uint64_t run)
{
	struct run_preview *preview = map_get(&file->previews, run);
	if (preview == NULL && file->previews.count < MAX_RUNS) {
		preview = map_obtain(&file->previews, run, sizeof *preview);
		*preview =
			(struct run_preview){ HASH_START, NO_TIME, json_object(), .pid = NO_PID };
	}
	return preview;
}

static uint64_t hash_prefix(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strnlen(text, HASHED_BYTES)) : hash;
}

static void preview_table(struct run_preview *preview, const char *name)
{
	if (preview == NULL || name == NULL || json_object_size(preview->tables) == MAX_TABLES)
		return;
	if (json_object_get(preview->tables, name) == NULL)
		json_object_set_new(preview->tables, name, json_integer(0));
	preview->hash = hash_prefix(preview->hash, name);
}

/* The hash is of values and not of bytes, so that line ends and encodings do not change an id. */
static void preview_row(struct export_pass *self, const struct export_value *cells, bool is_sound)
{
	const struct export_item *process = cells[CELL_PROCESS].item;
	uint64_t time = cells[CELL_TIME].number, length = cells[CELL_LENGTH].number;
	struct run_preview *preview = preview_of(self->file, self->node.run);
	if (preview == NULL)
		return;
	json_t *count = json_object_get(preview->tables, self->node.schema);
	json_integer_set(count, json_integer_value(count) + 1);

	uint64_t hash = hash_u64(hash_u64(preview->hash, time), length);
	hash = hash_prefix(hash, cells[CELL_TEXT].text);
	if (process)
		hash = hash_prefix(hash_u64(hash, process->number), process->name);
	hash = hash_u64(hash, cells[CELL_THREAD].item ? cells[CELL_THREAD].item->number : 0);
	hash = hash_u64(hash, cells[CELL_STACK].stack ? cells[CELL_STACK].stack->hash : 0);
	self->file->last_hash = preview->hash = hash;
	if (!is_sound)
		return;

	uint64_t end = self->node.table->gives == RECORD_BACKTRACE ? time : time + length;
	int32_t pid = process ? (int32_t)process->number : NO_PID;
	if (preview->last_time == NO_TIME || end > preview->last_time)
		preview->last_time = end;
	if (pid != NO_PID && preview->pid == NO_PID) {
		preview->pid = pid;
		preview->process = record_text(process->name);
	}
	preview->has_several_pids |= pid != NO_PID && pid != preview->pid;
}

static void end_capture(struct export_file *file)
{
	file_end(file->input, !file->is_damaged);
	json_decref(file->capture);
	map_clear(&file->sites, NULL);
	file->is_damaged = false;
}

static void begin_capture(struct export_file *file, uint64_t run)
{
	const struct run_preview *preview = map_get(&file->previews, run);
	uint64_t hash = hash_u64(preview ? preview->hash : file->last_hash, run);
	bool one = preview && preview->pid != NO_PID && !preview->has_several_pids;
	bool all = preview && file->previewed_all;
	if (file->capture)
		end_capture(file);
	file->run = run;
	file->capture = file_capture("xctrace-export", hash);
	record_add(file->capture, "{so sb sO? so so sO?}", "run", record_u64(run), "lossMarkers",
	           false, "process", one ? preview->process : NULL, "pid",
	           pid_json(one ? preview->pid : NO_PID), "seconds",
	           seconds_json(all ? preview->last_time : NO_TIME), "tables",
	           all ? preview->tables : NULL);
	recording_begin(file->capture, &file->input->decoder.writer);
}

static void reject_row(struct export_pass *self, const char *why)
{
	struct export_file *file = self->file;
	if (file->faults <= MAX_FAULTS)
		reject(NULL, NULL, "line %" PRIu64 ": a row of %s is left out: %s%s",
		       xml_line(&self->xml), self->node.schema, why,
		       file->faults == MAX_FAULTS ? "; further such rows are not told of" : "");
	if (!file->is_damaged)
		record_emit(record_gap("input", 0, 0));
	file->faults++;
	file->is_damaged = true;
}

/* The site is written when it is first met. */
static size_t site_id(struct export_file *file, const struct export_item *frame, bool is_return)
{
	static const struct export_item none;
	size_t known = file->sites.count;
	size_t id = map_number(&file->sites, (uintptr_t)frame + is_return);
	if (id < known)
		return id;
	const struct export_item *binary = frame->owner ? frame->owner : &none;
	const struct export_item *source = frame->source ? frame->source : &none;
	uint32_t line = source->number <= UINT32_MAX ? (uint32_t)source->number : 0;
	/* Instruments stores the PC plus 1. */
	uint64_t address = frame->number - (!is_return && binary->is_arm ? frame->number % 4 : 0);
	write_site(id, &(struct site){ address, is_return, line, frame->name, source->name,
	                               binary->name, binary->uuid, binary->number });
	return id;
}

static void write_row(struct export_pass *self, const struct export_value *cells)
{
	struct export_file *file = self->file;
	const struct export_item *process = cells[CELL_PROCESS].item;
	const struct export_item *thread = cells[CELL_THREAD].item;
	const struct export_stack *stack = cells[CELL_STACK].stack;
	const char *name = process ? process->name : NULL, *text = cells[CELL_TEXT].text;
	enum record_type type = self->node.table->gives;
	struct recorded_row row = {
		.time = cells[CELL_TIME].number,
		.length = cells[CELL_LENGTH].tag ? cells[CELL_LENGTH].number : NO_TIME,
		.tid = thread ? thread->number : 0,
		.pid = process ? (int32_t)process->number : NO_PID,
		.name = text,
	};
	if (type == RECORD_PERIOD) {
		write_period(&row, name);
	} else if (row.length == NO_TIME) {
		reject_row(self, "it has no length");
	} else if (row_is_copy(&file->input->decoder.writer, &row, type, true)) {
		return;
	} else if (type == RECORD_BACKTRACE) {
		size_t sites[MAX_CHILDREN], count = 0;
		for (; stack && count < stack->count; count++)
			sites[count] = site_id(file, stack->frames[count], count > 0);
		row.sample.main_thread = (int8_t)(thread ? thread->is_main : -1);
		row.sample.running = text && strcmp(text, "Running") == 0;
		row.sample.in_cycles = has_tag(cells[CELL_LENGTH], "cycle-weight");
		write_backtrace(&row, name, sites, count);
	} else if (type == RECORD_HANG) {
		json_t *tid = thread ? record_u64(row.tid) : json_null();
		json_t *fields = json_pack("{so so}", "tid", tid, "kind", record_text(text));
		write_finding(&row, name, type, fields, file->capture);
	} else {
		struct export_value is_system = cells[CELL_NUMBER];
		json_t *fields = json_pack("{so? so}", "system",
		                           is_system.tag ? json_boolean(is_system.number) : NULL,
		                           "description", record_text(text));
		write_finding(&row, name, type, fields, file->capture);
	}
}

/* At its first row, or else at its end. */
static void begin_table(struct export_pass *self)
{
	struct export_node *node = &self->node;
	if (node->has_begun)
		return;
	node->has_begun = true;
	if (self->is_preview)
		preview_table(preview_of(self->file, node->run), node->schema);
	else if (self->file->capture == NULL || node->run != self->file->run)
		begin_capture(self->file, node->run);
}

/* Takes a table with no schema for the one whose usual columns its first row has. */
static void recognize(struct export_node *node, const struct export_value *row, size_t count)
{
	array_foreach(const struct export_table, table, tables, COUNT_OF(tables)) {
		size_t i = 0;
		for (; i < count && table->mnemonics[i]; i++) {
			if (table->tags[i] && !has_tag(row[i], table->tags[i]))
				break;
			node->uses[i] = cell_use_of(table->mnemonics[i]);
		}
		if (i == count && table->mnemonics[i] == NULL) {
			node->table = table;
			node->schema = table->name;
			node->column_count = count;
			return;
		}
	}
}

/* Sorts a row's cells by their use. Returns NULL, or the fault. */
static const char *take_cells(const struct export_pass *self, struct export_value *cells,
                              const struct export_value *row, size_t count)
{
	static const enum value_type types[CELL_USE_COUNT] = {
		[CELL_TIME] = VALUE_NUMBER,     [CELL_LENGTH] = VALUE_NUMBER,
		[CELL_PROCESS] = VALUE_PROCESS, [CELL_THREAD] = VALUE_THREAD,
		[CELL_TEXT] = VALUE_TEXT,       [CELL_NUMBER] = VALUE_NUMBER,
		[CELL_STACK] = VALUE_STACK,
	};
	if (self->overflowed)
		return "it has over 4,096 frames or cells";
	if (count != self->node.column_count)
		return "it has not one cell for each column";
	for (size_t i = 0; i < count; i++) {
		enum cell_use use = self->node.uses[i];
		if (use == CELL_UNUSED || (row[i].type == VALUE_NONE && use != CELL_TIME))
			continue;
		if (row[i].type == types[use])
			cells[use] = row[i];
		if (row[i].type != types[use] ||
		    (row[i].type == VALUE_NUMBER && row[i].number >= EXACT_LIMIT))
			return "a cell is of an unknown form, or refers to nothing";
	}
	if (cells[CELL_PROCESS].item == NULL && cells[CELL_THREAD].item)
		cells[CELL_PROCESS].item = cells[CELL_THREAD].item->owner;
	return cells[CELL_TIME].tag ? NULL : "its table has no column of times";
}

static void end_row(struct export_pass *self, const struct export_value *row, size_t count)
{
	struct export_value cells[CELL_USE_COUNT] = { 0 };
	if (self->node.schema == NULL && !self->node.has_begun)
		recognize(&self->node, row, count);
	begin_table(self);
	const char *fault = self->node.table ? take_cells(self, cells, row, count) : NULL;
	if (self->is_preview)
		preview_row(self, cells, self->node.table && fault == NULL);
	else if (fault)
		reject_row(self, fault);
	else if (self->node.table)
		write_row(self, cells);
}

/* The number in /run[2]; else 1. */
static uint64_t run_of(const char *xpath)
{
	const char *step = xpath ? strstr(xpath, "/run[") : NULL;
	char digits[10] = "";
	uint64_t run = 1;
	if (step && sscanf(step, "/run[%9[^]]", digits) == 1)
		parse_u64(digits, 10, &run);
	return run;
}

static void begin_schema(struct export_node *node, const char *name)
{
	node->schema = name;
	node->table = NULL;
	node->column_count = 0;
	for (size_t i = 0; name && i < COUNT_OF(tables); i++)
		if (strcmp(name, tables[i].name) == 0)
			node->table = &tables[i];
}

static void add_column(struct export_node *node, const char *mnemonic)
{
	const char *const *usual = node->table->mnemonics;
	while (*usual && strcmp(*usual, mnemonic) != 0)
		usual++;
	if (node->column_count < MAX_COLUMNS)
		node->uses[node->column_count++] = *usual ? cell_use_of(mnemonic) : CELL_UNUSED;
}

static void on_open(struct xml *xml, const char *name, const char **attributes)
{
	struct export_pass *self = xml->context;
	struct open_element *element = &self->open[xml->depth - 1];
	*element = (struct open_element){ .value.type = VALUE_UNREAD,
		                          .first_child = self->child_count };
	if (xml->depth > ROW_DEPTH) {
		element->value.tag = tag_of(name);
		if (element->value.tag)
			begin_value(self, element, attributes);
	} else if (xml->depth == 1 && strcmp(name, ROOT) != 0) {
		xml->why = "this XML is no export of xctrace";
	} else if (strcmp(name, "node") == 0) {
		self->node =
			(struct export_node){ .run = run_of(xml_attribute(attributes, "xpath")) };
	} else if (strcmp(name, "schema") == 0) {
		begin_schema(&self->node, keep_text(self, xml_attribute(attributes, "name")));
	}
}

static void on_close(struct xml *xml, const char *name, const char *text)
{
	struct export_pass *self = xml->context;
	unsigned depth = xml->depth;
	struct open_element *element = &self->open[depth - 1];
	if (element->value.tag && !element->is_ref)
		end_value(self, element, text);
	else if (depth == ROW_DEPTH && strcmp(name, "row") == 0)
		end_row(self, self->children + element->first_child,
		        self->child_count - element->first_child);
	else if (self->node.table && strcmp(name, "mnemonic") == 0)
		add_column(&self->node, text);
	else if (depth < ROW_DEPTH && strcmp(name, "node") == 0)
		begin_table(self);
	if (self->pool.bytes > MAX_KEPT_BYTES)
		xml->why = "its distinct values take over 512 MiB; export a shorter recording";
	self->child_count = element->first_child;
	self->overflowed =
		depth > ROW_DEPTH && (self->overflowed || self->child_count == MAX_CHILDREN);
	if (depth > ROW_DEPTH && !self->overflowed)
		self->children[self->child_count++] = element->value;
}

/* Parses that many bytes at most, and leaves them unread. Returns the fault, if any. */
static const char *peek(struct xml *xml, struct reader *reader, size_t limit)
{
	reader_need(reader, limit);
	size_t blanks = strspn(reader->at, BLANKS), size = reader_size(reader) - blanks;
	return xml_read_bytes(xml, reader->at + blanks, size < limit ? size : limit);
}

/* Returns whether it has come to the end of the root element. */
static bool read_pass(struct export_file *file, bool is_preview)
{
	struct reader *reader = file->input->reader;
	struct export_pass self = {
		{ &self, on_open, .close = on_close }, file, is_preview, .node.run = 1
	};
	const char *why =
		is_preview ? peek(&self.xml, reader, PREVIEW_BYTES) : xml_read(&self.xml, reader);
	if (!is_preview && file->capture == NULL)
		begin_capture(file, 1);
	if (!is_preview && why && !reader->stopped) {
		reject(NULL, NULL, "line %" PRIu64 ": %s", xml_line(&self.xml), why);
		file->is_damaged = true;
	}
	pool_free(&self.pool);
	map_clear(&self.pages, NULL);
	map_clear(&self.bare_frames, NULL);
	return why == NULL;
}

static void free_preview(void *context)
{
	struct run_preview *preview = context;
	json_decref(preview->tables);
	json_decref(preview->process);
	free(preview);
}

static bool read_document(struct input_file *input)
{
	struct export_file file = { .input = input };
	file.previewed_all = read_pass(&file, true);
	bool whole = read_pass(&file, false);
	file.is_damaged |= input->archive.lost;
	end_capture(&file);
	map_clear(&file.previews, free_preview);
	return whole;
}

static void stop_at_root(struct xml *xml, const char *name, const char **attributes)
{
	(void)attributes;
	xml->why = strcmp(name, ROOT) == 0 ? ROOT : "another root";
}

bool is_export(struct reader *reader)
{
	struct xml xml = { .open = stop_at_root };
	/* JSON must not wait for more bytes. A byte order mark is left to expat. */
	unsigned char first = (unsigned char)reader->at[strspn(reader->at, BLANKS)];
	if (first != '<' && first != 0xef && first != 0xfe && first != 0xff)
		return false;
	peek(&xml, reader, PROBE_BYTES);
	/* XML that fails before its root is taken too, so that the cause is told. */
	if (xml.depth == 0)
		return strstr(reader->at, "<?xml") || strstr(reader->at, ROOT);
	return strcmp(xml.why, ROOT) == 0;
}

/* Returns whether a probe has enough to see after them. */
static bool skip_blanks(struct reader *reader)
{
	while (reader_need(reader, 1) && *reader->at && strchr(BLANKS, *reader->at))
		reader->at++;
	return reader_need(reader, 8);
}

/* Several may have been joined with cat. What else follows the root element is no data. */
void read_exports(struct input_file *file)
{
	skip_blanks(file->reader);
	while (read_document(file) && skip_blanks(file->reader) && is_export(file->reader))
		continue;
}
