#include "kdt-decode/bundle/uniquing.h"

#include "common/apple/keyed_archive.h"
#include "common/apple/magic.h"
#include "common/base/alloc.h"
#include "common/schema/event.h"
#include "kdt-decode/bundle/xml.h"

enum {
	ARRAYS_MAGIC = 0x01234567,
	BLOCK_SIZE_OFFSET = 28,
	ENTRIES_OFFSET = 40,
	ENTRY_BYTES = 8,
	STRING_DEPTH = 3, /* in <plist>, in <array> */
};

static void add_string(struct uniquing *uniquing, const char *text)
{
	uniquing->starts = xgrow(uniquing->starts, &uniquing->capacity, uniquing->count + 1,
	                         sizeof *uniquing->starts);
	uniquing->starts[uniquing->count++] = (uint32_t)uniquing->texts.size;
	buf_add(&uniquing->texts, text, strlen(text) + 1);
}

static void on_close(void *uniquing, const char *element, unsigned depth, const char *text)
{
	if (depth == STRING_DEPTH)
		add_string(uniquing, strcmp(element, "string") == 0 ? text : "");
}

const char *uniquing_take_strings(struct uniquing *uniquing, struct buf *file)
{
	if (magic_of(file->data, file->size, NULL) != MAGIC_PLIST)
		return xml_read(file,
		                &(struct xml_handlers){ .context = uniquing, .close = on_close });
	const char *why = NULL;
	json_t *list = keyed_archive_decode(file->data, file->size, &why);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));
		add_string(uniquing, text ? text : "");
	}
	json_decref(list);
	return why;
}

static const char *take_arrays(struct buf *to, struct buf *file)
{
	if (file->size < 4 || le32(file->data) != ARRAYS_MAGIC)
		return "unknown layout: it does not begin with 0x01234567";
	*to = *file;
	*file = (struct buf){ 0 };
	return NULL;
}

const char *uniquing_take_index(struct uniquing *uniquing, struct buf *file)
{
	return take_arrays(&uniquing->index, file);
}

const char *uniquing_take_data(struct uniquing *uniquing, struct buf *file)
{
	return take_arrays(&uniquing->data, file);
}

const char *uniquing_string(const struct uniquing *uniquing, uint64_t number)
{
	return number < uniquing->count ? uniquing->texts.data + uniquing->starts[number] : NULL;
}

struct number_array uniquing_array(const struct uniquing *uniquing, uint64_t number)
{
	const struct buf *index = &uniquing->index, *data = &uniquing->data;
	if (index->size < ENTRIES_OFFSET || number >= (index->size - ENTRIES_OFFSET) / ENTRY_BYTES)
		return (struct number_array){ 0 };
	const char *entry = index->data + ENTRIES_OFFSET + number * ENTRY_BYTES;
	uint64_t at =
		(uint64_t)le32(entry + 4) * le32(index->data + BLOCK_SIZE_OFFSET) + le32(entry);
	/* An entry of zeros is unused: the data's header lies there. */
	if (at == 0 || at > data->size || data->size - at < 4 ||
	    le32(data->data + at) > (data->size - at - 4) / 8)
		return (struct number_array){ 0 };
	return (struct number_array){ data->data + at + 4, le32(data->data + at) };
}

bool uniquing_thread(const struct uniquing *uniquing, uint64_t number, uint64_t *tid, int32_t *pid)
{
	struct number_array thread = uniquing_array(uniquing, number);
	if (thread.count != 2)
		return false;
	*tid = number_at(thread, 0);
	*pid = NO_PID;
	uniquing_pid(uniquing, number_at(thread, 1), pid);
	return true;
}

bool uniquing_pid(const struct uniquing *uniquing, uint64_t number, int32_t *pid)
{
	struct number_array process = uniquing_array(uniquing, number);
	if (process.count != 2 || number_at(process, 0) > INT32_MAX)
		return false;
	*pid = (int32_t)number_at(process, 0);
	return true;
}

void uniquing_free(struct uniquing *uniquing)
{
	buf_free(&uniquing->texts);
	buf_free(&uniquing->index);
	buf_free(&uniquing->data);
	free(uniquing->starts);
	*uniquing = (struct uniquing){ 0 };
}
