#include "common/apple/keyed_archive.h"

#include <string.h>

#include "common/apple/plist_value.h"
#include "common/base/alloc.h"

/* Offsets in the text: the quoted key, the colon after it, and the end of the value. */
struct member {
	uint32_t start, colon, end;
};

/* The members of all the objects that are open, the innermost last. { 0 } is none. */
struct members {
	struct member *items;
	size_t count, capacity;
};

enum {
	MAX_PAIRWISE = 16
};

struct key {
	const char *text;
	size_t size, place;
};

static int compare_texts(const struct key *a, const struct key *b)
{
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return memcmp(a->text, b->text, a->size);
}

static int compare_keys(const void *first, const void *second)
{
	const struct key *a = first, *b = second;
	int order = compare_texts(a, b);
	return order ? order : a->place < b->place ? -1 : 1;
}

static struct key key_of(const struct member *items, size_t place, const char *text)
{
	return (struct key){ text + items[place].start, items[place].colon - items[place].start,
		             place };
}

static bool few_repeat(const struct member *items, size_t count, const char *text)
{
	for (size_t i = 1; i < count; i++) {
		struct key key = key_of(items, i, text);
		for (size_t j = 0; j < i; j++) {
			struct key other = key_of(items, j, text);
			if (compare_texts(&key, &other) == 0)
				return true;
		}
	}
	return false;
}

/* Moves the last member of each key to the place of its first, and empties the others. */
static bool merge_repeats(struct member *items, size_t count, const char *text)
{
	struct key *keys = xcalloc(count, sizeof *keys);
	bool any = false;
	for (size_t i = 0; i < count; i++)
		keys[i] = key_of(items, i, text);
	qsort(keys, count, sizeof *keys, compare_keys);
	for (size_t i = 1, first = 0; i < count; i++) {
		if (compare_texts(&keys[first], &keys[i]) != 0) {
			first = i;
			continue;
		}
		items[keys[first].place] = items[keys[i].place];
		items[keys[i].place] = (struct member){ 0 };
		any = true;
	}
	free(keys);
	return any;
}

/*
 * The members from `first` on are those of one object, and end the text. Where a key repeats, its
 * last value takes the place of its first. They are then forgotten.
 */
static void members_close(struct members *members, size_t first, struct buf *text)
{
	size_t count = members->count - first;
	members->count = first;
	if (count < 2)
		return;
	struct member *items = members->items + first;
	size_t start = items->start;
	if ((count <= MAX_PAIRWISE && !few_repeat(items, count, text->data)) ||
	    !merge_repeats(items, count, text->data))
		return;
	struct buf merged = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (i && items[i].end)
			buf_add_text(&merged, ",");
		buf_add(&merged, text->data + items[i].start, items[i].end - items[i].start);
	}
	text->size = start;
	buf_add(text, merged.data, merged.size);
	buf_free(&merged);
}

#define IS_KEY(key, literal) \
	((key)->count == sizeof(literal) - 1 && (key)->kind == BPLIST_ASCII && \
	 memcmp((key)->data, literal, sizeof(literal) - 1) == 0)

struct walk {
	struct bplist plist;
	struct bplist_object objects; /* what a UID indexes; none in a plain plist */
	struct keyed_archive_budget budget;
	struct members members;
	struct buf *to;
	unsigned depth;
	struct bplist_object class, class_name; /* the last that was looked up */
};

/* The fields of a dictionary that mean something here. Those that it lacks have no `data`. */
struct fields {
	struct bplist_object class, keys, objects, time, content, message;
};

static bool write_container(struct walk *walk, const struct bplist_object *object);

static bool refuse(struct walk *walk, const char *why)
{
	return bplist_refuse(&walk->plist, why);
}

HOT bool spend(struct walk *walk, uint64_t values, uint64_t bytes)
{
	return keyed_archive_spend(&walk->budget, values, bytes, &walk->plist.why);
}

HOT struct bplist_object *field_of(struct fields *fields, const struct bplist_object *key)
{
	return IS_KEY(key, "$class")                                ? &fields->class
	       : IS_KEY(key, "NS.objects")                          ? &fields->objects
	       : IS_KEY(key, "NS.keys")                             ? &fields->keys
	       : IS_KEY(key, "NS.time")                             ? &fields->time
	       : IS_KEY(key, "NS.string") || IS_KEY(key, "NS.data") ? &fields->content
	       : IS_KEY(key, "DTTapMessagePlist")                   ? &fields->message
	                                                            : NULL;
}

/* Looks a key up. False on damage; if the key is absent, `value` has no `data`. */
static bool find(struct walk *walk, const struct bplist_object *dictionary, const char *name,
                 struct bplist_object *value)
{
	size_t size = strlen(name);
	*value = (struct bplist_object){ 0 };
	for (size_t i = 0; dictionary->kind == BPLIST_DICTIONARY && i < dictionary->count; i++) {
		struct bplist_object key;
		if (!bplist_item(&walk->plist, dictionary, i, &key))
			return false;
		if (key.kind == BPLIST_ASCII && key.count == size && !memcmp(key.data, name, size))
			return bplist_item(&walk->plist, dictionary, dictionary->count + i, value);
	}
	return true;
}

/* A wrong count of pairs gives a key another's value, and shows only in the other pairs. */
static bool check_pairs(struct walk *walk, const struct bplist_object *dictionary)
{
	for (size_t i = 0; i < dictionary->count; i++) {
		struct bplist_object key, value;
		if (!bplist_item(&walk->plist, dictionary, i, &key) ||
		    !bplist_item(&walk->plist, dictionary, dictionary->count + i, &value))
			return false;
		if (!bplist_is_text(&key))
			return refuse(walk, "a key in the plist is no string");
	}
	return true;
}

static bool find_fields(struct walk *walk, const struct bplist_object *dictionary,
                        struct fields *fields)
{
	for (size_t i = 0; i < dictionary->count; i++) {
		struct bplist_object key, *field;
		if (!bplist_item(&walk->plist, dictionary, i, &key))
			return false;
		if ((field = field_of(fields, &key)) != NULL && field->data == NULL &&
		    !bplist_item(&walk->plist, dictionary, dictionary->count + i, field))
			return false;
	}
	return true;
}

/* Replaces a UID with what it leads to. The first of an archive's objects stands for null. */
HOT bool follow(struct walk *walk, struct bplist_object *object)
{
	if (object->kind != BPLIST_UID)
		return true;
	uint64_t index = bplist_unsigned(object->data, object->count);
	if (index >= walk->objects.count)
		return refuse(walk, "the archive refers to an object that it lacks");
	if (index)
		return bplist_item(&walk->plist, &walk->objects, (size_t)index, object);
	*object = (struct bplist_object){ BPLIST_CONSTANT, BPLIST_NULL, object->data };
	return true;
}

HOT bool write_value(struct walk *walk, struct bplist_object object)
{
	if (!follow(walk, &object))
		return false;
	if (walk->depth == KEYED_ARCHIVE_MAX_DEPTH)
		return refuse(walk, walk->objects.count
		                            ? "the archive is cyclic, or nested over 90 deep"
		                            : "the plist is cyclic, or nested over 90 deep");
	bool sized = object.kind >= BPLIST_DATA && object.kind <= BPLIST_UTF16;
	if (!spend(walk, 1, sized ? object.count * bplist_unit(&walk->plist, object.kind) : 0))
		return false;
	if (object.kind >= BPLIST_UID)
		return write_container(walk, &object);
	if (object.kind == BPLIST_ASCII)
		plist_add_text(walk->to, &object);
	else
		plist_add_value(walk->to, &object);
	return true;
}

static bool write_field(struct walk *walk, const struct bplist_object *field)
{
	return write_value(walk, *field);
}

HOT bool write_item(struct walk *walk, const struct bplist_object *container, size_t place)
{
	struct bplist_object item;
	return bplist_item(&walk->plist, container, place, &item) && write_value(walk, item);
}

static bool write_list(struct walk *walk, const struct bplist_object *list)
{
	plist_put(walk->to, "[");
	for (size_t i = 0; i < list->count; i++) {
		if (i)
			plist_put(walk->to, ",");
		if (!write_item(walk, list, i))
			return false;
	}
	plist_put(walk->to, "]");
	return true;
}

HOT size_t begin_member(struct walk *walk, size_t first)
{
	if (walk->members.count > first)
		plist_put(walk->to, ",");
	return walk->to->size;
}

/* The key has been written from `start` on. */
HOT bool finish_member(struct walk *walk, size_t start, struct bplist_object value)
{
	struct members *members = &walk->members;
	size_t colon = walk->to->size;
	plist_put(walk->to, ":");
	if (!spend(walk, 0, colon - start - 2) || !write_value(walk, value))
		return false;
	if (members->count == members->capacity)
		members->items = xgrow(members->items, &members->capacity, members->count + 1,
		                       sizeof *members->items);
	members->items[members->count++] =
		(struct member){ (uint32_t)start, (uint32_t)colon, (uint32_t)walk->to->size };
	return true;
}

static bool end_object(struct walk *walk, size_t first)
{
	members_close(&walk->members, first, walk->to);
	plist_put(walk->to, "}");
	return true;
}

static bool write_pairs(struct walk *walk, const struct bplist_object *keys,
                        const struct bplist_object *values)
{
	size_t first = walk->members.count;
	if (!bplist_is_list(keys) || !bplist_is_list(values) || keys->count != values->count)
		return refuse(walk, "a dictionary's keys and values do not pair up");
	plist_put(walk->to, "{");
	for (size_t i = 0; i < keys->count; i++) {
		struct bplist_object value;
		size_t start = begin_member(walk, first);
		if (!write_item(walk, keys, i))
			return false;
		if (walk->to->data[start] != '"')
			plist_quote_key(walk->to, start);
		if (!bplist_item(&walk->plist, values, i, &value) ||
		    !finish_member(walk, start, value))
			return false;
	}
	return end_object(walk, first);
}

static bool write_named(struct walk *walk, size_t first, const struct bplist_object *key,
                        const struct bplist_object *value)
{
	size_t start = begin_member(walk, first);
	if (!bplist_is_text(key))
		return refuse(walk, "a key in the plist is no string");
	if (!plist_add_text(walk->to, key))
		return refuse(walk, "a key in the plist holds a NUL character");
	return finish_member(walk, start, *value);
}

/* `class_name` is NULL for a plain dictionary. */
static bool write_fields(struct walk *walk, const struct bplist_object *dictionary,
                         const struct bplist_object *class_name)
{
	static const uint8_t class_key[8] = "class";
	size_t first = walk->members.count;
	plist_put(walk->to, "{");
	for (size_t i = 0; i < dictionary->count; i++) {
		struct bplist_object key, value;
		if (!bplist_item(&walk->plist, dictionary, i, &key) ||
		    !bplist_item(&walk->plist, dictionary, dictionary->count + i, &value))
			return false;
		if (!(class_name && IS_KEY(&key, "$class")) &&
		    !write_named(walk, first, &key, &value))
			return false;
	}
	return (class_name == NULL ||
	        write_named(walk, first, &(struct bplist_object){ BPLIST_ASCII, 5, class_key },
	                    class_name)) &&
	       end_object(walk, first);
}

static bool write_date(struct walk *walk, const struct bplist_object *time)
{
	plist_put(walk->to, "{\"cocoaSeconds\":");
	bool whole = write_field(walk, time);
	plist_put(walk->to, "}");
	return whole;
}

/* Foundation's classes are known by their fields, which their mutable kinds share. */
static bool write_instance(struct walk *walk, const struct bplist_object *dictionary,
                           const struct fields *fields, struct bplist_object class_name)
{
	uint32_t count = dictionary->count - 1;
	if (fields->message.data)
		return write_field(walk, &fields->message);
	if (count == 2 && fields->keys.data)
		return write_pairs(walk, &fields->keys, &fields->objects);
	if (count == 1 && bplist_is_list(&fields->objects))
		return write_list(walk, &fields->objects);
	if (count == 1 && fields->time.data)
		return write_date(walk, &fields->time);
	if (count == 1 && fields->content.data)
		return write_field(walk, &fields->content);
	if (count || !IS_KEY(&class_name, "NSNull"))
		return write_fields(walk, dictionary, &class_name);
	plist_put(walk->to, "null");
	return true;
}

static bool write_dictionary(struct walk *walk, const struct bplist_object *dictionary)
{
	struct fields fields = { 0 };
	if (walk->objects.count && !find_fields(walk, dictionary, &fields))
		return false;
	if (fields.class.data == NULL)
		return write_fields(walk, dictionary, NULL);
	if (!follow(walk, &fields.class))
		return false;
	if (fields.class.data != walk->class.data &&
	    !find(walk, &fields.class, "$classname", &walk->class_name))
		return false;
	walk->class = fields.class;
	if (!bplist_is_text(&walk->class_name))
		return refuse(walk, "an object's class has no name");
	/* Looking a key up walks the dictionary, so its size is paid for. */
	return spend(walk, 0,
	             (uint64_t)walk->class_name.count + dictionary->count + fields.class.count) &&
	       write_instance(walk, dictionary, &fields, walk->class_name);
}

static bool write_container(struct walk *walk, const struct bplist_object *object)
{
	if (object->kind == BPLIST_UID)
		return refuse(walk, "the archive holds a value of an unknown type");
	walk->depth++;
	bool whole =
		bplist_is_list(object) ? write_list(walk, object) : write_dictionary(walk, object);
	walk->depth--;
	return whole;
}

/* Replaces the plist's top object with the archive's root, if it is an archive. */
static bool find_root(struct walk *walk, struct bplist_object *object)
{
	struct bplist_object archiver, top, root;
	if (!find(walk, object, "$archiver", &archiver))
		return false;
	if (archiver.data == NULL)
		return true;
	if (!find(walk, object, "$top", &top) || !find(walk, object, "$objects", &walk->objects) ||
	    !find(walk, &top, "root", &root))
		return false;
	if (top.kind != BPLIST_DICTIONARY || !bplist_is_list(&walk->objects))
		return refuse(walk, "the archive lacks $top or $objects");
	*object = root.data ? root : top;
	return check_pairs(walk, &top);
}

static bool write_plist(struct buf *to, struct keyed_archive_budget *budget, const void *bytes,
                        size_t size, bool may_be_archive, const char **why)
{
	struct walk walk = { .budget = *budget, .to = to };
	struct bplist_object top;
	size_t start = to->size;
	bool whole = bplist_open(&walk.plist, bytes, size) &&
	             bplist_get(&walk.plist, walk.plist.top, &top) &&
	             (!may_be_archive || find_root(&walk, &top)) && write_field(&walk, &top);
	if (!whole) {
		to->size = start;
		*why = walk.plist.why;
	}
	*buf_reserve(to, 1) = '\0';
	*budget = walk.budget;
	free(walk.members.items);
	return whole;
}

bool keyed_archive_write(struct buf *to, struct keyed_archive_budget *budget, const void *bytes,
                         size_t size, const char **why)
{
	return write_plist(to, budget, bytes, size, true, why);
}

bool keyed_archive_bounded(const uint8_t *bytes, size_t size, const char **why)
{
	struct buf text = { 0 };
	bool whole =
		write_plist(&text, &(struct keyed_archive_budget){ 0 }, bytes, size, false, why);
	buf_free(&text);
	return whole;
}

json_t *keyed_archive_parse(const char *text, size_t size)
{
	return json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

json_t *keyed_archive_decode(const void *bytes, size_t size, const char **why)
{
	struct buf text = { 0 };
	bool whole =
		keyed_archive_write(&text, &(struct keyed_archive_budget){ 0 }, bytes, size, why);
	json_t *value = whole ? keyed_archive_parse(text.data, text.size) : NULL;
	buf_free(&text);
	return value;
}
