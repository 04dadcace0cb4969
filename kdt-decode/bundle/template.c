#include "kdt-decode/bundle/template.h"

#include "common/apple/plist_value.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/ndjson/field.h"

enum {
	MAX_STEPS =
		50000000, /* objects visited and bytes copied: a shared one counts at each use */
	KEY_CAPACITY = 128,
	FIRST_SYMBOL = 5,
	FIRST_PAIR = 5,
};

/*
 * It is a keyed archive, and is walked in place. An object that is absent, or cannot be read, has
 * kind BPLIST_CONSTANT, and so has no members.
 */
struct template
{
	struct bplist plist;
	struct bplist_object objects;
	struct run_code *code;
	struct run_clock clock;
	struct map seen; /* symbols, by the address of their bytes */
	uint64_t steps;
};

static const struct bplist_object nothing = { BPLIST_CONSTANT, 0, NULL };

static bool spend(struct template *self, uint64_t steps)
{
	self->steps += steps;
	return self->steps <= MAX_STEPS ||
	       bplist_refuse(&self->plist, "it has over 50000000 values");
}

/* Follows a UID. */
static struct bplist_object item(struct template *self, struct bplist_object container,
                                 size_t place)
{
	struct bplist_object found;
	if (!spend(self, 1) || !bplist_item(&self->plist, &container, place, &found))
		return nothing;
	if (found.kind != BPLIST_UID)
		return found;
	uint64_t uid = bplist_unsigned(found.data, found.count);
	if (uid >= self->objects.count)
		bplist_refuse(&self->plist, "the archive refers to an object that it lacks");
	else if (uid && bplist_item(&self->plist, &self->objects, (size_t)uid, &found))
		return found;
	return nothing;
}

static size_t count_members(struct bplist_object object)
{
	return object.kind == BPLIST_DICTIONARY ? object.count : 0;
}

static size_t count_items(struct bplist_object object)
{
	return bplist_is_list(&object) ? object.count : 0;
}

static bool is_text(struct bplist_object object, const char *text)
{
	return object.kind == BPLIST_ASCII && object.count == strlen(text) &&
	       memcmp(object.data, text, object.count) == 0;
}

static bool integer_of(struct bplist_object object, uint64_t *value)
{
	if (object.kind != BPLIST_INTEGER)
		return false;
	*value = object.count > 8 ? get_be(object.data + 8, 8) : get_be(object.data, object.count);
	return true;
}

/* The number after the last `separator` of a key such as $12 or DEVICE.812. */
static bool number_in_key(struct bplist_object key, char separator, uint64_t *value)
{
	char text[KEY_CAPACITY];
	if (key.kind != BPLIST_ASCII || key.count >= sizeof text)
		return false;
	memcpy(text, key.data, key.count);
	text[key.count] = '\0';
	const char *at = strrchr(text, separator);
	return at && parse_u64(at + 1, 10, value);
}

/* A field of an archived object. */
static struct bplist_object member(struct template *self, struct bplist_object object,
                                   const char *key)
{
	for (size_t i = 0; i < count_members(object) && self->steps <= MAX_STEPS; i++)
		if (is_text(item(self, object, i), key))
			return item(self, object, object.count + i);
	return nothing;
}

/* The fields $0, $1 and so on, as a new array. One that is absent is nothing. */
static struct bplist_object *numbered_members(struct template *self, struct bplist_object object,
                                              size_t *count)
{
	*count = spend(self, count_members(object)) ? count_members(object) : 0;
	struct bplist_object *members = xcalloc(*count, sizeof *members);
	for (size_t i = 0; i < *count; i++) {
		uint64_t number;
		if (number_in_key(item(self, object, i), '$', &number) && number < *count)
			members[number] = item(self, object, object.count + i);
	}
	return members;
}

/* An NSDictionary. */
struct pairs {
	struct bplist_object keys, values;
	size_t count;
};

static struct pairs pairs_of(struct template *self, struct bplist_object dictionary)
{
	struct pairs pairs = { member(self, dictionary, "NS.keys"),
		               member(self, dictionary, "NS.objects"), 0 };
	pairs.count =
		count_items(pairs.keys) == count_items(pairs.values) ? count_items(pairs.keys) : 0;
	return pairs;
}

/* The value for that text; or, if it is NULL, for that number. */
static struct bplist_object value_for(struct template *self, struct bplist_object dictionary,
                                      const char *text, uint64_t number)
{
	struct pairs pairs = pairs_of(self, dictionary);
	for (size_t i = 0; i < pairs.count; i++) {
		struct bplist_object key = item(self, pairs.keys, i);
		uint64_t found;
		if (text ? is_text(key, text) : integer_of(key, &found) && found == number)
			return item(self, pairs.values, i);
	}
	return nothing;
}

/* NULL if it is no text. */
static const char *keep_text(struct template *self, struct bplist_object object)
{
	struct buf text = { 0 };
	if (object.kind == BPLIST_DICTIONARY)
		object = member(self, object, "NS.string");
	if (!bplist_is_text(&object) || !spend(self, object.count))
		return NULL;
	if (object.kind == BPLIST_ASCII)
		return pool_text(&self->code->pool, object.data, object.count);
	plist_add_utf16(&text, &object);
	const char *kept = pool_text(&self->code->pool, text.size ? text.data : "", text.size);
	buf_free(&text);
	return kept;
}

static void read_images(struct template *self, struct bundle_process *process,
                        struct bplist_object list)
{
	if (list.kind == BPLIST_DICTIONARY)
		list = member(self, list, "NS.data");
	if (list.kind == BPLIST_DATA && spend(self, list.count / 2) &&
	    !code_read_images(self->code, process, list.data, list.count, self->clock))
		bplist_refuse(&self->plist, "a list of images is damaged, or of an unknown layout");
}

/* A PFTSymbolData: name, source, image, flags, a count of (address, line), those, start, length. */
static void read_symbol(struct template *self, struct bundle_process *process,
                        struct bplist_object symbol)
{
	size_t count;
	uint64_t pairs, address, line;
	struct extent function = { 0 };
	if (symbol.kind != BPLIST_DICTIONARY || map_get(&self->seen, (uintptr_t)symbol.data))
		return;
	map_put(&self->seen, (uintptr_t)symbol.data, self);
	struct bplist_object *fields = numbered_members(self, symbol, &count);
	if (count >= FIRST_PAIR + 2 && integer_of(fields[FIRST_PAIR - 1], &pairs) &&
	    pairs <= (count - FIRST_PAIR - 2) / 2 &&
	    integer_of(fields[FIRST_PAIR + 2 * pairs], &function.start) &&
	    integer_of(fields[FIRST_PAIR + 2 * pairs + 1], &function.size)) {
		function.name = keep_text(self, fields[0]);
		function.file = keep_text(self, fields[1]);
		extents_add(&process->functions, function);
		for (size_t i = FIRST_PAIR; i < FIRST_PAIR + 2 * pairs; i += 2)
			if (integer_of(fields[i], &address) && integer_of(fields[i + 1], &line))
				extents_add(&process->lines,
				            (struct extent){ address, 1, function.name,
				                             function.file, (uint32_t)line });
	}
	free(fields);
}

/* Up to Instruments 11: a count, and then pid and PFTPersistentSymbols in turn. */
static void read_symbols_by_pid(struct template *self, struct bplist_object by_pid)
{
	size_t count, field_count;
	struct bplist_object *entries = numbered_members(self, by_pid, &count);
	for (size_t i = 1; i + 1 < count; i += 2) {
		uint64_t pid, symbols = 0;
		if (!integer_of(entries[i], &pid) || pid > INT32_MAX)
			continue;
		struct bundle_process *process = code_process(self->code, (int32_t)pid);
		struct bplist_object *fields = numbered_members(self, entries[i + 1], &field_count);
		if (field_count >= FIRST_SYMBOL) {
			read_images(self, process, fields[2]);
			integer_of(fields[FIRST_SYMBOL - 1], &symbols);
		}
		for (size_t j = FIRST_SYMBOL; j < field_count && j - FIRST_SYMBOL < symbols; j++)
			read_symbol(self, process, fields[j]);
		map_clear(&self->seen, NULL);
		free(fields);
	}
	free(entries);
}

/* From Instruments 12 on, by DEVICE.PID. The names are in files of their own. */
static void read_symbol_stores(struct template *self, struct bplist_object stores)
{
	struct pairs pairs = pairs_of(self, stores);
	for (size_t i = 0; i < pairs.count; i++) {
		uint64_t pid;
		if (!number_in_key(item(self, pairs.keys, i), '.', &pid) || pid == 0 ||
		    pid > INT32_MAX)
			continue;
		struct bplist_object store = item(self, pairs.values, i);
		struct bundle_process *process = code_process(self->code, (int32_t)pid);
		read_images(self, process,
		            member(self, store, "com.apple.xray.symbolstore.signature"));
		if (process->name == NULL)
			process->name = path_last_part(keep_text(self, member(self, store, "$2")));
	}
}

/* It has an array for the device: the ticks at the run's start, and the timebase. */
static void read_clock(struct template *self, struct bplist_object by_device)
{
	struct pairs pairs = pairs_of(self, by_device);
	struct bplist_object info =
		pairs.count == 1 ? member(self, item(self, pairs.values, 0), "NS.objects")
				 : nothing;
	struct run_clock clock;
	if (count_items(info) >= 3 && integer_of(item(self, info, 0), &clock.start) &&
	    integer_of(item(self, info, 1), &clock.numer) &&
	    integer_of(item(self, info, 2), &clock.denom))
		self->clock = clock;
}

const char *template_read(struct run_code *code, const struct buf *file, uint32_t run)
{
	struct template self = { .code = code };
	struct bplist_object root;
	if (!bplist_open(&self.plist, file->data, file->size) ||
	    !bplist_get(&self.plist, self.plist.top, &root))
		return self.plist.why;
	struct bplist_object objects = member(&self, root, "$objects"),
			     top = member(&self, root, "$top");
	if (objects.kind != BPLIST_ARRAY)
		return "it is no keyed archive";
	self.objects = objects;
	struct bplist_object runs =
		member(&self, member(&self, top, "com.apple.xray.run.data"), "$1");
	struct bplist_object data = value_for(&self, runs, NULL, run);
	struct bplist_object stores =
		member(&self, top, "com.apple.xray.symbolstoremanager.symbolstores");
	integer_of(value_for(&self, data, "runningTime", 0), &code->running_time);
	read_clock(&self, value_for(&self, data, "mach_time_info", 0));
	read_symbols_by_pid(&self, value_for(&self, data, "symbolsByPid", 0));
	read_symbol_stores(&self, value_for(&self, stores, NULL, run));
	return self.plist.why;
}
