#include "common/schema/stack.h"

#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/hex.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "common/ndjson/scan_string.h"

#define ENTRY_BYTES (4 * sizeof(struct map_slot)) /* about, with the allocator's share */

/* Each has a buffer in the reader's `scratch`. */
enum frame_text {
	TEXT_ADDRESS,
	TEXT_IMAGE,
	TEXT_UUID,
	TEXT_OFFSET,
	TEXT_FUNCTION,
	TEXT_FILE,
	TEXT_ALIASES,
	TEXT_COUNT,
	SCRATCH_KEY = TEXT_COUNT,
	SCRATCH_FRAMES,
};

/* Borrowed, with no NUL after it. `data` is NULL if it is unknown. */
struct text_view {
	const char *data;
	size_t size;
};

struct frame_fields {
	struct text_view texts[TEXT_COUNT];
	uint32_t line;
	bool inlined, has_system;
	enum code_owner owner;
	enum code_naming naming;
};

struct function_lookup {
	uint64_t key;
	const char *text; /* of the frame */
};

/* Eight bytes at a time: names are most of the input. The tables go by these 64 bits alone. */
static uint64_t hash_view(uint64_t hash, struct text_view text)
{
	uint64_t tail = text.size;
	size_t at = 0;
	for (; at + 8 <= text.size; at += 8) {
		hash = (hash ^ le64(text.data + at)) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 32;
	}
	for (; at < text.size; at++)
		tail = tail << 8 ^ (uint8_t)text.data[at];
	hash = (hash ^ tail) * UINT64_C(0xbf58476d1ce4e5b9);
	return hash ^ hash >> 29;
}

static struct text_view view_of(const char *text)
{
	return (struct text_view){ text && *text ? text : NULL, text ? strlen(text) : 0 };
}

HOT void skip_value(const char **at)
{
	if (**at == 'n' || **at == 't' || **at == 'f')
		*at += 4 + (**at == 'f');
	else
		scan_skip(at);
}

/* What is no string, or an empty one, is unknown. A text ends at an escaped NUL. */
HOT struct text_view read_text(const char **at, struct buf *scratch)
{
	if (**at != '"') {
		skip_value(at);
		return (struct text_view){ 0 };
	}
	const char *start = *at + 1, *end = plain_end(start);
	if (*end != '"')
		return view_of(scan_text(at, scratch));
	*at = end + 1;
	return (struct text_view){ end > start ? start : NULL, (size_t)(end - start) };
}

static struct text_view read_aliases(struct stack_reader *self, const char **at)
{
	struct buf *list = &self->scratch[TEXT_ALIASES];
	if (**at != '[') {
		scan_skip(at);
		return (struct text_view){ 0 };
	}
	list->size = 0;
	while (scan_next(at)) {
		struct text_view alias = read_text(at, &self->scratch[SCRATCH_KEY]);
		if (alias.data == NULL)
			continue;
		buf_add(list, "\n", list->size > 0);
		buf_add(list, alias.data, alias.size);
	}
	return view_of(list->size ? list->data : NULL);
}

static uint32_t read_line(const char **at)
{
	uint64_t line = 0;
	if (**at == 'n') {
		skip_value(at);
		return 0;
	}
	const char *end = digits_end(*at);
	if (end - *at < 10 && (*end == ',' || *end == '}')) {
		for (; *at < end; ++*at)
			line = line * 10 + (uint64_t)(**at - '0');
		return (uint32_t)line;
	}
	json_t *value = scan_build(at);
	value_u64(value, &line);
	json_decref(value);
	return line > INT32_MAX ? 0 : (uint32_t)line;
}

#define KEY_IS(literal) SCAN_IS(key, size, literal)

static void read_member(struct stack_reader *self, struct frame_fields *fields, const char **at)
{
	struct text_view name = read_text(at, &self->scratch[SCRATCH_KEY]);
	const char *key = name.data ? name.data : "";
	size_t size = name.size;
	++*at;
	enum frame_text text = KEY_IS("address")    ? TEXT_ADDRESS
	                       : KEY_IS("image")    ? TEXT_IMAGE
	                       : KEY_IS("uuid")     ? TEXT_UUID
	                       : KEY_IS("offset")   ? TEXT_OFFSET
	                       : KEY_IS("function") ? TEXT_FUNCTION
	                       : KEY_IS("file")     ? TEXT_FILE
	                                            : TEXT_COUNT;
	if (text != TEXT_COUNT) {
		fields->texts[text] = read_text(at, &self->scratch[text]);
	} else if (KEY_IS("line")) {
		fields->line = read_line(at);
	} else if (KEY_IS("aliases")) {
		fields->texts[TEXT_ALIASES] = read_aliases(self, at);
	} else {
		if (KEY_IS("inlined"))
			fields->inlined = **at == 't';
		if (KEY_IS("unnamed"))
			fields->naming = **at == 't' ? NAMED_BY_START : NAMED_BY_SYMBOL;
		if (KEY_IS("system")) {
			fields->has_system = true;
			fields->owner = **at == 't'   ? CODE_SYSTEM
			                : **at == 'f' ? CODE_APP
			                              : CODE_UNKNOWN;
		}
		skip_value(at);
	}
}

static uint64_t hex_of(struct text_view text)
{
	char digits[16] = { 0 };
	uint64_t value;
	if (text.size > 2 + sizeof digits || text.size < 3 || memcmp(text.data, "0x", 2) != 0)
		return 0;
	memcpy(digits, text.data + 2, text.size - 2);
	return hex_get(digits, &value) == text.size - 2 ? value : 0;
}

/* Stored frames of release 1.1 have no `system`. arm64 maps its shared cache in this region. */
static enum code_owner owner_of_stored(struct text_view image, uint64_t address)
{
	static const char *const prefixes[] = { "libsystem", "libdispatch", "libc++", "libobjc",
		                                "dyld" };
	bool is_system = address >= UINT64_C(0x180000000) && address < UINT64_C(0x300000000);
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		is_system |= image.size >= strlen(prefixes[i]) &&
		             strncasecmp(image.data, prefixes[i], strlen(prefixes[i])) == 0;
	return is_system ? CODE_SYSTEM : CODE_UNKNOWN;
}

static char *copy_view(char *to, struct text_view text)
{
	to[text.size] = '\0';
	return text.data ? memcpy(to, text.data, text.size) : NULL;
}

static const char *keep_text(struct stack_reader *self, struct text_view text)
{
	if (text.data == NULL)
		return NULL;
	uint64_t key = hash_view(HASH_START, text);
	char *known = map_get(&self->texts, key);
	if (known == NULL) {
		map_put(&self->texts, key, known = copy_view(xmalloc(text.size + 1), text));
		self->bytes += text.size + ENTRY_BYTES;
	}
	return known;
}

static const struct code_image *intern_image(struct stack_reader *self, struct text_view name,
                                             struct text_view uuid)
{
	uint64_t key = hash_view(hash_view(HASH_START, name), uuid);
	struct code_image *image = map_get(&self->images_by_hash, key);
	if (image)
		return image;
	if (self->closed && (name.data || uuid.data))
		return intern_image(self, view_of(NULL), view_of(NULL));
	image = xmalloc(sizeof *image);
	*image = (struct code_image){ keep_text(self, name), keep_text(self, uuid),
		                      (uint32_t)self->image_count };
	self->images = xgrow((void *)self->images, &self->image_capacity, self->image_count + 1,
	                     sizeof(struct code_image *));
	self->images[self->image_count++] = image;
	map_put(&self->images_by_hash, key, image);
	self->bytes += sizeof *image + ENTRY_BYTES;
	return image;
}

static uint64_t function_key(const struct frame_fields *fields)
{
	const struct text_view *texts = fields->texts;
	uint64_t key = HASH_START + 4 * (uint64_t)fields->owner + fields->naming;
	key = hash_view(hash_view(key, texts[TEXT_IMAGE]), texts[TEXT_FUNCTION]);
	return hash_view(hash_view(key, texts[TEXT_FILE]), texts[TEXT_ALIASES]);
}

static const struct code_function *intern_function(struct stack_reader *self,
                                                   struct frame_fields *fields)
{
	if (self->closed)
		*fields =
			(struct frame_fields){ .texts[TEXT_FUNCTION] = view_of("[further frames]"),
			                       .owner = fields->owner,
			                       .naming = NAMED_BY_OFFSET };
	uint64_t key = function_key(fields);
	struct text_view name = fields->texts[TEXT_FUNCTION];
	struct code_function *function = map_get(&self->functions_by_hash, key);
	if (function)
		return function;
	size_t size = sizeof *function + (self->forgets_names ? 0 : name.size + 1);
	function = xmalloc(size);
	char *text =
		self->forgets_names && name.data ? xmalloc(name.size + 1) : (char *)(function + 1);
	*function = (struct code_function){
		.name = name.data ? copy_view(text, name) : NULL,
		.image = keep_text(self, fields->texts[TEXT_IMAGE]),
		.file = keep_text(self, fields->texts[TEXT_FILE]),
		.aliases = keep_text(self, fields->texts[TEXT_ALIASES]),
		.owner = fields->owner,
		.naming = fields->naming,
		.number = (uint32_t)self->function_count,
	};
	self->functions = xgrow((void *)self->functions, &self->function_capacity,
	                        self->function_count + 1, sizeof(struct code_function *));
	self->functions[self->function_count++] = function;
	map_put(&self->functions_by_hash, key, function);
	self->bytes += size + ENTRY_BYTES;
	return function;
}

static struct text_view name_by_offset(struct stack_reader *self, const struct text_view texts[])
{
	struct text_view image = texts[texts[TEXT_IMAGE].data ? TEXT_IMAGE : TEXT_UUID];
	struct buf *name = &self->scratch[TEXT_FUNCTION];
	if (image.data == NULL || texts[TEXT_OFFSET].data == NULL)
		return texts[TEXT_ADDRESS].data ? texts[TEXT_ADDRESS] : view_of("[unknown]");
	name->size = 0;
	buf_add(name, image.data, image.size);
	buf_add(name, "+", 1);
	buf_add(name, texts[TEXT_OFFSET].data, texts[TEXT_OFFSET].size);
	return (struct text_view){ name->data, name->size };
}

static void read_fields(struct stack_reader *self, const char **at, struct frame_fields *fields)
{
	struct text_view *texts = fields->texts;
	*fields = (struct frame_fields){ 0 };
	if (**at != '{')
		scan_skip(at);
	else
		while (scan_next(at))
			read_member(self, fields, at);
	if (!fields->has_system)
		fields->owner = owner_of_stored(texts[TEXT_IMAGE], hex_of(texts[TEXT_ADDRESS]));
	if (texts[TEXT_FUNCTION].data == NULL)
		fields->naming = NAMED_BY_OFFSET;
	if (texts[TEXT_FUNCTION].data == NULL && self->names_offsets)
		texts[TEXT_FUNCTION] = name_by_offset(self, texts);
}

/* Its function is looked up later, by when the table's slot has come into the processor's cache. */
static void add_frame(struct stack_reader *self, const char **at)
{
	struct frame_fields fields;
	struct function_lookup lookup = { .text = *at };
	const struct map *table = &self->functions_by_hash;
	read_fields(self, at, &fields);
	lookup.key = function_key(&fields);
	if (table->capacity)
		__builtin_prefetch(&table->slots[map_home(table, lookup.key)]);
	if (self->count == self->capacity) {
		self->frames =
			xgrow(self->frames, &self->capacity, self->count + 1, sizeof *self->frames);
		self->lookups = xrealloc(self->lookups, self->capacity, sizeof *self->lookups);
	}
	self->lookups[self->count] = lookup;
	self->frames[self->count++] = (struct stack_frame){
		.image = intern_image(self, fields.texts[TEXT_IMAGE], fields.texts[TEXT_UUID]),
		.address = hex_of(fields.texts[TEXT_ADDRESS]),
		.offset = hex_of(fields.texts[TEXT_OFFSET]),
		.line = fields.line,
		.inlined = fields.inlined,
	};
}

static const struct code_function *find_function(struct stack_reader *self,
                                                 struct function_lookup lookup)
{
	const struct code_function *function = map_get(&self->functions_by_hash, lookup.key);
	struct frame_fields fields;
	if (function) {
		__builtin_prefetch(&function->number);
		return function;
	}
	read_fields(self, &lookup.text, &fields);
	return intern_function(self, &fields);
}

static void forget_names(struct stack_reader *self)
{
	for (; self->forgets_names && self->forgotten < self->function_count; self->forgotten++) {
		free((void *)self->functions[self->forgotten]->name);
		self->functions[self->forgotten]->name = NULL;
	}
}

size_t stack_read(struct stack_reader *reader, const struct record *stack)
{
	const char *at = record_value_text(stack, &reader->scratch[SCRATCH_FRAMES]);
	forget_names(reader);
	reader->count = 0;
	if (*at != '[')
		return 0;
	while (scan_next(&at))
		add_frame(reader, &at);
	for (size_t i = 0; i < reader->count; i++)
		reader->frames[i].function = find_function(reader, reader->lookups[i]);
	return reader->count;
}

json_t *stack_frames_json(const struct record *stack)
{
	const char *text = stack->value;
	return text ? scan_build(&text) : field_ref(stack->json, "frames");
}

void stack_reader_free(struct stack_reader *reader)
{
	forget_names(reader);
	map_clear(&reader->functions_by_hash, free);
	map_clear(&reader->images_by_hash, free);
	map_clear(&reader->texts, free);
	free((void *)reader->functions);
	free((void *)reader->images);
	free(reader->frames);
	free(reader->lookups);
	for (size_t i = 0; i < COUNT_OF(reader->scratch); i++)
		buf_free(&reader->scratch[i]);
	*reader = (struct stack_reader){ .names_offsets = reader->names_offsets,
		                         .forgets_names = reader->forgets_names };
}
