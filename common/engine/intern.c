#include "common/engine/fingerprint.h"

uint32_t intern_find(const struct intern *intern, const char *text)
{
	return text ? (uint32_t)json_integer_value(json_object_get(intern->ids, text)) : 0;
}

uint32_t intern_add(struct intern *intern, const char *text)
{
	uint32_t id = intern_find(intern, text);
	if (id || text == NULL)
		return id;
	if (intern->ids == NULL)
		*intern = (struct intern){ json_object(), json_array() };
	json_array_append_new(intern->texts, json_string_nocheck(text));
	json_object_set_new_nocheck(intern->ids, text, json_integer(intern_count(intern)));
	return intern_count(intern);
}

const char *intern_text(const struct intern *intern, uint32_t id)
{
	return id ? json_string_value(json_array_get(intern->texts, id - 1)) : NULL;
}

uint32_t intern_count(const struct intern *intern)
{
	return (uint32_t)json_array_size(intern->texts);
}

void intern_free(struct intern *intern)
{
	json_decref(intern->ids);
	json_decref(intern->texts);
}
