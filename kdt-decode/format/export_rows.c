#include "kdt-decode/format/export_rows.h"

#include <string.h>

#include "common/ndjson/field.h"
#include "kdt-decode/unpack/pool.h"

#define BLANKS " \t\r\n"

enum {
	MAX_KEPT_BYTES = 1 << 29, /* any later row may refer to any element that has an id */
	MAX_CHILDREN = 4096,      /* of the open elements together: so of a stack's frames */
	MAX_TEXT_BYTES = 1 << 16,
	MAX_COLUMNS = 64,
	MAX_OPEN = 16,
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

enum cell_use {
	CELL_UNUSED,
	CELL_TIME,
	CELL_LENGTH,
	CELL_PROCESS,
	CELL_THREAD,
	CELL_TEXT,
	CELL_SYSTEM,
	CELL_STACK,
};

/* Only the first table of a file is sure to have a schema, so each has its usual columns here. */
static const struct export_table {
	const char *name;
	enum export_kind kind;
	struct export_column {
		const char *mnemonic,
			*tag; /* the tag is NULL if it varies, or the cell may be empty */
		enum cell_use use;
	} columns[9];
} tables[] = {
	{ "life-cycle-period",
	  EXPORT_PERIOD,
	  { { "start", "start-time", CELL_TIME },
	    { "group", "string", CELL_UNUSED },
	    { "lane", NULL, CELL_UNUSED },
	    { "duration", "duration", CELL_LENGTH },
	    { "process", "process", CELL_PROCESS },
	    { "period", "app-period", CELL_TEXT },
	    { "narrative", NULL, CELL_UNUSED } } },
	{ "time-profile",
	  EXPORT_SAMPLE,
	  { { "time", "sample-time", CELL_TIME },
	    { "thread", "thread", CELL_THREAD },
	    { "process", "process", CELL_PROCESS },
	    { "core", NULL, CELL_UNUSED },
	    { "thread-state", "thread-state", CELL_TEXT },
	    { "weight", "weight", CELL_LENGTH },
	    { "stack", NULL, CELL_STACK } } },
	{ "cpu-profile",
	  EXPORT_SAMPLE,
	  { { "time", "sample-time", CELL_TIME },
	    { "thread", "thread", CELL_THREAD },
	    { "process", "process", CELL_PROCESS },
	    { "core", NULL, CELL_UNUSED },
	    { "thread-state", "thread-state", CELL_TEXT },
	    { "weight", "cycle-weight", CELL_LENGTH },
	    { "stack", NULL, CELL_STACK } } },
	{ "potential-hangs",
	  EXPORT_HANG,
	  { { "start", "start-time", CELL_TIME },
	    { "duration", "duration", CELL_LENGTH },
	    { "hang-type", "hang-type", CELL_TEXT },
	    { "thread", "thread", CELL_THREAD },
	    { "process", "process", CELL_PROCESS } } },
	{ "hitches",
	  EXPORT_HITCH,
	  { { "start", "start-time", CELL_TIME },
	    { "duration", "duration", CELL_LENGTH },
	    { "process", "process", CELL_PROCESS },
	    { "is-system", "boolean", CELL_SYSTEM },
	    { "swap-id", NULL, CELL_UNUSED },
	    { "label", "string", CELL_UNUSED },
	    { "display", NULL, CELL_UNUSED },
	    { "narrative-description", NULL, CELL_TEXT } } },
};

struct export_value {
	uint8_t type, tag; /* the second is its row of `tags`, plus 1; 0 for any other */
	union {
		uint64_t number;
		void *pointer;
	};
};

struct open_element {
	struct export_value value;
	size_t first_child;
	uint64_t id;
	bool has_id, is_ref;
};

struct export_rows {
	struct export_sink sink;
	const char *stop;
	struct map pages;       /* of values, by id / PAGE_IDS */
	struct map bare_frames; /* those that are no element, by address and name */
	struct pool pool;

	struct open_element open[MAX_OPEN];
	unsigned depth;
	struct export_value children[MAX_CHILDREN];
	size_t child_count;
	bool overflowed; /* in this row */

	/* Of the present <node>. */
	uint64_t run;
	const char *schema; /* NULL if it has none */
	const struct export_table *table;
	const struct export_column *columns[MAX_COLUMNS];
	size_t column_count;
	bool announced;
};

static char *keep_text(struct export_rows *self, const char *text)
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

static bool attribute_u64(const char **attributes, const char *name, uint64_t *result)
{
	const char *text = xml_attribute(attributes, name);
	bool is_hex = text && strncmp(text, "0x", 2) == 0;
	return text && parse_u64(is_hex ? text + 2 : text, is_hex ? 16 : 10, result);
}

static void remember(struct export_rows *self, uint64_t id, struct export_value value)
{
	struct export_value *page = map_get(&self->pages, id / PAGE_IDS);
	if (page == NULL)
		map_put(&self->pages, id / PAGE_IDS,
		        page = pool_take(&self->pool, PAGE_IDS * sizeof *page));
	page[id % PAGE_IDS] = value;
}

static struct export_value recall(const struct export_rows *self, const char *ref, uint8_t tag)
{
	uint64_t id;
	const struct export_value *page =
		parse_u64(ref, 10, &id) ? map_get(&self->pages, id / PAGE_IDS) : NULL;
	return page && page[id % PAGE_IDS].tag == tag
	               ? page[id % PAGE_IDS]
	               : (struct export_value){ .type = VALUE_DAMAGED, .tag = tag };
}

/* "Shop (940)" is the only place that has a process's name. */
static void *begin_process(struct export_rows *self, const char *fmt)
{
	struct export_process *process = pool_take(&self->pool, sizeof *process);
	char *name = keep_text(self, fmt), *bracket = name ? strrchr(name, '(') : NULL;
	if (bracket && bracket > name + 1 && bracket[-1] == ' ') {
		bracket[-1] = '\0';
		process->name = name;
	}
	process->pid = NO_PID;
	return process;
}

/* "NAME 0x7 (Shop, pid: 940)". A main thread may go by "main", or by its process's name. */
static void *begin_thread(struct export_rows *self, const char *fmt)
{
	struct export_thread *thread = pool_take(&self->pool, sizeof *thread);
	const char *process = fmt ? strrchr(fmt, '(') : NULL;
	if (fmt && strstr(fmt, "Main Thread") == fmt)
		thread->is_main = 1;
	else if (fmt == NULL || strstr(fmt, "main ") == fmt ||
	         (process && strncmp(fmt, process + 1, strcspn(process + 1, ",")) == 0))
		thread->is_main = -1;
	return thread;
}

/* A <binary> and a <source> are each a frame with only their part filled in. */
static void begin_frame(struct export_rows *self, struct export_value *value,
                        const char **attributes)
{
	struct export_frame *frame = value->pointer = pool_take(&self->pool, sizeof *frame);
	struct site *site = &frame->site;
	const char *path = xml_attribute(attributes, "path"),
		   *name = xml_attribute(attributes, "name");
	const char *arch = xml_attribute(attributes, "arch");
	uint64_t line;
	if (value->type == VALUE_FRAME) {
		site->function = keep_text(self, name);
		frame->hash = name ? (uint32_t)hash_bytes(HASH_START, name, strlen(name)) : 0;
		if (!attribute_u64(attributes, "addr", &site->address))
			value->type = VALUE_DAMAGED;
	} else if (value->type == VALUE_BINARY) {
		site->image = keep_text(self, path && *path ? path : name);
		frame->is_arm = arch && strncmp(arch, "arm64", strlen("arm64")) == 0;
		if (attribute_u64(attributes, "load-addr", &site->load_address))
			site->uuid = keep_text(self, xml_attribute(attributes, "UUID"));
	} else if (attribute_u64(attributes, "line", &line) && line <= UINT32_MAX) {
		site->line = (uint32_t)line;
	}
}

/* Stacks of bare addresses have one name, the innermost frame's: "main <- (8 other frames)". */
static char *innermost_name(struct export_rows *self, const char *fmt)
{
	char *name = keep_text(self, fmt), *arrow = name ? strstr(name, " \xe2\x86\x90 (") : NULL;
	if (arrow)
		*arrow = '\0';
	return name;
}

static void begin_value(struct export_rows *self, struct open_element *element,
                        const char **attributes)
{
	struct export_value *value = &element->value;
	const char *ref = xml_attribute(attributes, "ref");
	element->is_ref = ref != NULL;
	element->has_id = !ref && attribute_u64(attributes, "id", &element->id);
	value->type = (uint8_t)tags[value->tag - 1].type;
	if (ref)
		*value = recall(self, ref, value->tag);
	else if (value->type == VALUE_PROCESS)
		value->pointer = begin_process(self, xml_attribute(attributes, "fmt"));
	else if (value->type == VALUE_THREAD)
		value->pointer = begin_thread(self, xml_attribute(attributes, "fmt"));
	else if (value->type == VALUE_STACK)
		value->pointer = innermost_name(self, xml_attribute(attributes, "fmt"));
	else if (value->type == VALUE_FRAME || value->type == VALUE_BINARY ||
	         value->type == VALUE_SOURCE)
		begin_frame(self, value, attributes);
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

static void take_child(struct export_value *parent, struct export_value child)
{
	struct export_process *process = parent->pointer;
	struct export_thread *thread = parent->pointer;
	struct export_frame *frame = parent->pointer;
	const struct export_frame *part = child.pointer;
	if (child.type == VALUE_DAMAGED) {
		parent->type = VALUE_DAMAGED;
	} else if (parent->type == VALUE_PROCESS && has_tag(child, "pid")) {
		process->pid = child.number <= INT32_MAX ? (int32_t)child.number : NO_PID;
	} else if (parent->type == VALUE_THREAD && has_tag(child, "tid")) {
		thread->tid = child.number;
	} else if (parent->type == VALUE_THREAD && child.type == VALUE_PROCESS) {
		thread->process = child.pointer;
	} else if (parent->type == VALUE_SOURCE && child.type == VALUE_TEXT) {
		frame->site.file = child.pointer;
	} else if (parent->type == VALUE_FRAME && child.type == VALUE_SOURCE) {
		frame->site.file = part->site.file;
		frame->site.line = part->site.line;
	} else if (parent->type == VALUE_FRAME && child.type == VALUE_BINARY) {
		frame->site.image = part->site.image;
		frame->site.uuid = part->site.uuid;
		frame->site.load_address = part->site.load_address;
		frame->is_arm = part->is_arm;
	}
}

static struct export_frame *bare_frame(struct export_rows *self, uint64_t address, const char *name)
{
	uint64_t hash = name ? hash_bytes(HASH_START, name, strlen(name)) : 0;
	struct export_frame *frame = map_get(&self->bare_frames, hash ^ address);
	if (frame == NULL) {
		map_put(&self->bare_frames, hash ^ address,
		        frame = pool_take(&self->pool, sizeof *frame));
		frame->site = (struct site){ .address = address, .function = name };
		frame->hash = (uint32_t)hash;
	}
	return frame;
}

static void add_frame(struct export_stack *stack, struct export_frame *frame)
{
	stack->frames[stack->count++] = frame;
	stack->hash = (stack->hash ^ frame->hash ^ frame->site.address) * HASH_START;
}

static struct export_stack *new_stack(struct export_rows *self, size_t frames)
{
	return frames > MAX_CHILDREN
	               ? NULL
	               : pool_take(&self->pool, sizeof(struct export_stack) +
	                                                frames * sizeof(struct export_frame *));
}

/* NULL if it is damaged. */
static void *stack_of_addresses(struct export_rows *self, const char *text)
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

/* Its frames are its children, or those of the stacks within it. NULL if they are too many. */
static void *stack_of(struct export_rows *self, const struct export_value *children, size_t count,
                      const char *name)
{
	size_t frames = 0;
	for (size_t i = 0; i < count; i++) {
		const struct export_stack *piece = children[i].pointer;
		if (has_tag(children[i], "backtrace") && children[i].type == VALUE_STACK)
			return children[i].pointer;
		frames += children[i].type == VALUE_STACK ? piece->count : 1;
	}
	struct export_stack *stack = new_stack(self, frames);
	for (size_t i = 0; stack && i < count; i++) {
		const struct export_stack *piece = children[i].pointer;
		if (children[i].type == VALUE_FRAME)
			add_frame(stack, children[i].pointer);
		for (size_t k = 0; children[i].type == VALUE_STACK && k < piece->count; k++)
			add_frame(stack,
			          stack->count
			                  ? piece->frames[k]
			                  : bare_frame(self, piece->frames[k]->site.address, name));
	}
	return stack;
}

static void end_value(struct export_rows *self, struct open_element *element, const char *text)
{
	struct export_value *value = &element->value;
	const struct export_value *children = self->children + element->first_child;
	size_t count = self->child_count - element->first_child;
	if (self->overflowed ||
	    (value->type == VALUE_NUMBER && (!read_number(&text, &value->number) || *text)))
		value->type = VALUE_DAMAGED;
	else if (value->type == VALUE_TEXT)
		value->pointer = keep_text(self, text);
	else if (value->type == VALUE_STACK || value->type == VALUE_ADDRESSES) {
		value->pointer = value->type == VALUE_STACK
		                         ? stack_of(self, children, count, value->pointer)
		                         : stack_of_addresses(self, text);
		value->type = value->pointer ? VALUE_STACK : VALUE_DAMAGED;
	}
	for (size_t i = 0; i < count; i++)
		take_child(value, children[i]);
	if (element->has_id)
		remember(self, element->id, *value);
}

static void announce(struct export_rows *self)
{
	if (!self->announced)
		self->sink.table(self->sink.context, self->run, self->schema);
	self->announced = true;
}

/* Takes a table with no schema for the one whose usual columns its first row has. */
static void recognize(struct export_rows *self, const struct export_value *cells, size_t count)
{
	for (size_t t = 0; t < COUNT_OF(tables) && self->table == NULL; t++) {
		const struct export_column *columns = tables[t].columns;
		size_t i = 0;
		while (i < count && columns[i].mnemonic &&
		       (columns[i].tag == NULL || has_tag(cells[i], columns[i].tag)))
			i++;
		if (i < count || columns[i].mnemonic)
			continue;
		self->table = &tables[t];
		self->schema = tables[t].name;
		for (self->column_count = 0; self->column_count < count; self->column_count++)
			self->columns[self->column_count] = &columns[self->column_count];
	}
}

static bool take_cell(struct export_row *row, enum cell_use use, struct export_value cell)
{
	static const enum value_type types[] = {
		[CELL_TIME] = VALUE_NUMBER,     [CELL_LENGTH] = VALUE_NUMBER,
		[CELL_PROCESS] = VALUE_PROCESS, [CELL_THREAD] = VALUE_THREAD,
		[CELL_TEXT] = VALUE_TEXT,       [CELL_SYSTEM] = VALUE_NUMBER,
		[CELL_STACK] = VALUE_STACK,
	};
	if (cell.type != types[use])
		return cell.type == VALUE_NONE && use != CELL_TIME;
	if (use == CELL_TIME)
		row->time = cell.number;
	if (use == CELL_LENGTH) {
		row->length = cell.number;
		row->has_length = true;
		row->in_cycles = has_tag(cell, "cycle-weight");
	}
	if (use == CELL_SYSTEM)
		row->is_system = cell.number != 0;
	row->process = use == CELL_PROCESS ? cell.pointer : row->process;
	row->thread = use == CELL_THREAD ? cell.pointer : row->thread;
	row->text = use == CELL_TEXT ? cell.pointer : row->text;
	row->stack = use == CELL_STACK ? cell.pointer : row->stack;
	return cell.type != VALUE_NUMBER || cell.number < EXACT_LIMIT;
}

static const char *take_cells(const struct export_rows *self, struct export_row *row,
                              const struct export_value *cells, size_t count)
{
	bool has_time = false;
	if (self->overflowed)
		return "it has over 4,096 frames or cells";
	if (count != self->column_count)
		return "it has not one cell for each column";
	for (size_t i = 0; i < count; i++) {
		enum cell_use use = self->columns[i] ? self->columns[i]->use : CELL_UNUSED;
		if (use != CELL_UNUSED && !take_cell(row, use, cells[i]))
			return "a cell is of an unknown form, or refers to nothing";
		has_time |= use == CELL_TIME;
	}
	if (row->process == NULL && row->thread)
		row->process = row->thread->process;
	return has_time ? NULL : "its table has no column of times";
}

static void end_row(struct export_rows *self, const struct export_value *cells, size_t count)
{
	if (self->schema == NULL && !self->announced)
		recognize(self, cells, count);
	announce(self);
	struct export_row row = { .table = self->schema, .run = self->run, .is_system = -1 };
	if (self->table) {
		row.kind = self->table->kind;
		row.fault = take_cells(self, &row, cells, count);
	}
	self->sink.row(self->sink.context, &row);
}

static void begin_node(struct export_rows *self, const char *xpath)
{
	const char *run = xpath ? strstr(xpath, "/run[") : NULL;
	char digits[10] = "";
	if (run)
		memcpy(digits, run + strlen("/run["),
		       strnlen(run + strlen("/run["), sizeof digits - 1));
	digits[strcspn(digits, "]")] = '\0';
	if (!parse_u64(digits, 10, &self->run))
		self->run = 1;
	self->schema = NULL;
	self->table = NULL;
	self->column_count = 0;
	self->announced = false;
}

static void begin_schema(struct export_rows *self, const char *name)
{
	self->schema = keep_text(self, name);
	self->table = NULL;
	self->column_count = 0;
	for (size_t i = 0; name && i < COUNT_OF(tables); i++)
		if (strcmp(name, tables[i].name) == 0)
			self->table = &tables[i];
}

static void add_column(struct export_rows *self, const char *mnemonic)
{
	const struct export_column *column = self->table->columns;
	while (column->mnemonic && strcmp(column->mnemonic, mnemonic) != 0)
		column++;
	if (self->column_count < MAX_COLUMNS)
		self->columns[self->column_count++] = column;
}

static void on_open(void *context, const char *name, const char **attributes)
{
	struct export_rows *self = context;
	struct open_element *element = &self->open[self->depth++];
	*element = (struct open_element){ .value.type = VALUE_UNREAD,
		                          .first_child = self->child_count };
	if (self->depth > ROW_DEPTH) {
		if ((element->value.tag = tag_of(name)) != 0)
			begin_value(self, element, attributes);
	} else if (self->depth == 1 && strcmp(name, EXPORT_ROOT) != 0) {
		self->stop = "this XML is no export of xctrace";
	} else if (strcmp(name, "node") == 0) {
		begin_node(self, xml_attribute(attributes, "xpath"));
	} else if (strcmp(name, "schema") == 0) {
		begin_schema(self, xml_attribute(attributes, "name"));
	}
}

static void on_close(void *context, const char *name, unsigned depth, const char *text)
{
	struct export_rows *self = context;
	struct open_element *element = &self->open[--self->depth];
	if (element->value.tag && !element->is_ref)
		end_value(self, element, text);
	else if (depth == ROW_DEPTH && strcmp(name, "row") == 0)
		end_row(self, self->children + element->first_child,
		        self->child_count - element->first_child);
	else if (self->table && strcmp(name, "mnemonic") == 0)
		add_column(self, text);
	else if (depth < ROW_DEPTH && strcmp(name, "node") == 0)
		announce(self);
	if (self->pool.bytes > MAX_KEPT_BYTES)
		self->stop = "its distinct values take over 512 MiB; export a shorter recording";
	self->child_count = element->first_child;
	self->overflowed =
		depth > ROW_DEPTH && (self->overflowed || self->child_count == MAX_CHILDREN);
	if (depth > ROW_DEPTH && !self->overflowed)
		self->children[self->child_count++] = element->value;
}

struct export_rows *export_rows_open(struct export_sink sink, struct xml_handlers *handlers)
{
	struct export_rows *self = xcalloc(1, sizeof *self);
	self->sink = sink;
	self->run = 1;
	*handlers = (struct xml_handlers){ self, on_open, on_close, &self->stop };
	return self;
}

void export_rows_close(struct export_rows *rows)
{
	pool_free(&rows->pool);
	map_clear(&rows->pages, NULL);
	map_clear(&rows->bare_frames, NULL);
	free(rows);
}
