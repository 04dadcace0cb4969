#include "common/schema/stack.h"

#include <strings.h>

#include "common/base/alloc.h"
#include "common/ndjson/field.h"
#include "common/ndjson/scan.h"
#include "common/ndjson/scan_string.h"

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
	bool inlined, unnamed, has_system;
	enum code_owner owner;
};

/* Eight bytes at a time: names are most of the input. */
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

static bool view_is(struct text_view view, const char *text)
{
	if (view.data == NULL || text == NULL)
		return view.data == text;
	return strncmp(text, view.data, view.size) == 0 && text[view.size] == '\0';
}

static struct text_view view_of(const char *text)
{
	return (struct text_view){ text && *text ? text : NULL, text ? strlen(text) : 0 };
}

/* What is no string, or an empty one, is unknown. A text ends at an escaped NUL. */
static struct text_view read_text(const char **at, struct buf *scratch)
{
	if (**at != '"') {
		scan_skip(at);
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

#define KEY_IS(literal) (size == sizeof(literal) - 1 && memcmp(key, literal, size) == 0)

static void read_member(struct stack_reader *self, struct frame_fields *fields, const char **at)
{
	size_t size;
	const char *key = scan_key(at, &self->scratch[SCRATCH_KEY], &size);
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
			fields->unnamed = **at == 't';
		if (KEY_IS("system")) {
			fields->has_system = true;
			fields->owner = **at == 't'   ? CODE_SYSTEM
			                : **at == 'f' ? CODE_APP
			                              : CODE_UNKNOWN;
		}
		scan_skip(at);
	}
}

static uint64_t hex_of(struct text_view text)
{
	uint64_t value = 0;
	if (text.size > 18 || text.size < 3 || memcmp(text.data, "0x", 2) != 0)
		return 0;
	for (size_t i = 2; i < text.size; i++) {
		unsigned c = (unsigned char)text.data[i];
		if (c - '0' >= 10 && (c | 0x20) - 'a' >= 6)
			return 0;
		value = value << 4 | ((c & 15) + 9 * (c >> 6));
	}
	return value;
}

/* Stored frames of release 1.1 have no `system`. arm64 maps its shared cache in this region. */
static enum code_owner owner_of_stored(struct text_view image, uint64_t address)
{
	static const char *const prefixes[] = { "libsystem", "libdispatch", "libc++", "libobjc" };
	bool is_system = address >= UINT64_C(0x180000000) && address < UINT64_C(0x300000000);
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		is_system |= image.size >= strlen(prefixes[i]) &&
		             strncasecmp(image.data, prefixes[i], strlen(prefixes[i])) == 0;
	return is_system || view_is(image, "dyld") ? CODE_SYSTEM : CODE_UNKNOWN;
}

static char *copy_view(char *to, struct text_view text)
{
	to[text.size] = '\0';
	return text.data ? memcpy(to, text.data, text.size) : NULL;
}

/* In the three tables, a hash that another entry has taken gives way to the next. */
static const char *keep_text(struct stack_reader *self, struct text_view text)
{
	if (text.data == NULL)
		return NULL;
	uint64_t key = hash_view(HASH_START, text);
	char *known;
	while ((known = map_get(&self->texts, key)) != NULL && !view_is(text, known))
		key++;
	if (known == NULL) {
		map_put(&self->texts, key, known = copy_view(xmalloc(text.size + 1), text));
		self->bytes += text.size + 4 * sizeof(struct map_slot);
	}
	return known;
}

static const struct code_image *intern_image(struct stack_reader *self, struct text_view name,
                                             struct text_view uuid)
{
	uint64_t key = hash_view(hash_view(HASH_START, name), uuid);
	struct code_image *image;
	while ((image = map_get(&self->images_by_hash, key)) != NULL &&
	       !(view_is(name, image->name) && view_is(uuid, image->uuid)))
		key++;
	if (image)
		return image;
	if (self->closed && (name.data || uuid.data))
		return intern_image(self, view_of(NULL), view_of(NULL));
	image = xmalloc(sizeof *image);
	*image = (struct code_image){ keep_text(self, name), keep_text(self, uuid),
		                      (uint32_t)self->image_count };
	self->images = xgrow(self->images, &self->image_capacity, self->image_count + 1,
	                     sizeof(struct code_image *));
	self->images[self->image_count++] = image;
	map_put(&self->images_by_hash, key, image);
	self->bytes += sizeof *image + 4 * sizeof(struct map_slot);
	return image;
}

/* `wanted` has the fields that need no copy. NULL if it is new, unless it `may_add`. */
static const struct code_function *intern_function(struct stack_reader *self,
                                                   struct code_function wanted,
                                                   const struct text_view texts[], bool may_add)
{
	struct text_view name = texts[TEXT_FUNCTION], file = texts[TEXT_FILE],
			 aliases = texts[TEXT_ALIASES];
	uint64_t key = (uintptr_t)wanted.image + 4 * (uint64_t)wanted.owner + wanted.naming;
	key = hash_view(hash_view(hash_view(key, name), file), aliases);
	struct code_function *function;
	while ((function = map_get(&self->functions_by_hash, key)) != NULL &&
	       !(function->image == wanted.image && function->owner == wanted.owner &&
	         function->naming == wanted.naming && view_is(name, function->name) &&
	         view_is(file, function->file) && view_is(aliases, function->aliases)))
		key++;
	if (function || !may_add)
		return function;
	function = xmalloc(sizeof *function + name.size + 1);
	*function = wanted;
	function->name = copy_view((char *)(function + 1), name);
	function->file = keep_text(self, file);
	function->aliases = keep_text(self, aliases);
	function->number = (uint32_t)self->function_count;
	self->functions = xgrow(self->functions, &self->function_capacity, self->function_count + 1,
	                        sizeof(struct code_function *));
	self->functions[self->function_count++] = function;
	map_put(&self->functions_by_hash, key, function);
	self->bytes += sizeof *function + name.size + 4 * sizeof(struct map_slot);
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

static struct stack_frame frame_of(struct stack_reader *self, struct frame_fields *fields)
{
	struct text_view *texts = fields->texts;
	struct stack_frame frame = {
		.image = intern_image(self, texts[TEXT_IMAGE], texts[TEXT_UUID]),
		.address = hex_of(texts[TEXT_ADDRESS]),
		.offset = hex_of(texts[TEXT_OFFSET]),
		.line = fields->line,
		.inlined = fields->inlined,
	};
	struct code_function wanted = {
		.image = frame.image->name,
		.owner = fields->has_system ? fields->owner
		                            : owner_of_stored(texts[TEXT_IMAGE], frame.address),
		.naming = texts[TEXT_FUNCTION].data == NULL ? NAMED_BY_OFFSET
		          : fields->unnamed                 ? NAMED_BY_START
		                                            : NAMED_BY_SYMBOL,
	};
	if (wanted.naming == NAMED_BY_OFFSET && self->names_offsets)
		texts[TEXT_FUNCTION] = name_by_offset(self, texts);
	frame.function = intern_function(self, wanted, texts, !self->closed);
	if (frame.function == NULL) {
		struct text_view further[TEXT_COUNT] = { [TEXT_FUNCTION] =
			                                         view_of("[further frames]") };
		wanted = (struct code_function){ .owner = wanted.owner, .naming = NAMED_BY_OFFSET };
		frame.function = intern_function(self, wanted, further, true);
	}
	return frame;
}

static const char *frames_text(const struct record *stack, struct buf *scratch)
{
	static const char slack[SCAN_SLACK];
	if (stack->value)
		return stack->value;
	scratch->size = 0;
	record_format(scratch, json_object_get(stack->json, "frames"));
	buf_add(scratch, slack, sizeof slack);
	return scratch->data;
}

size_t stack_read(struct stack_reader *reader, const struct record *stack)
{
	const char *at = frames_text(stack, &reader->scratch[SCRATCH_FRAMES]);
	reader->count = 0;
	if (*at != '[')
		return 0;
	while (scan_next(&at)) {
		struct frame_fields fields = { 0 };
		if (*at != '{')
			scan_skip(&at);
		else
			while (scan_next(&at))
				read_member(reader, &fields, &at);
		reader->frames = xgrow(reader->frames, &reader->capacity, reader->count + 1,
		                       sizeof *reader->frames);
		reader->frames[reader->count++] = frame_of(reader, &fields);
	}
	return reader->count;
}

json_t *stack_frames_json(const struct record *stack)
{
	const char *text = stack->value;
	return text ? scan_build(&text) : field_ref(stack->json, "frames");
}

void stack_reader_free(struct stack_reader *reader)
{
	map_clear(&reader->functions_by_hash, free);
	map_clear(&reader->images_by_hash, free);
	map_clear(&reader->texts, free);
	free((void *)reader->functions);
	free((void *)reader->images);
	free(reader->frames);
	for (size_t i = 0; i < COUNT_OF(reader->scratch); i++)
		buf_free(&reader->scratch[i]);
	*reader = (struct stack_reader){ .names_offsets = reader->names_offsets };
}
