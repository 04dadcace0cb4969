#include "kdt-decode/output/debugids.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/status.h"
#include "common/base/text.h"
#include "common/kdebug/names.h"
#include "common/ndjson/field.h"

static bool add_one(struct classes *classes, const char *word)
{
	bool hex = word[0] == '0' && (word[1] | 0x20) == 'x';
	bool subclass = hex && strlen(word) > 4;
	uint64_t number;
	if (!parse_u64(hex ? word + 2 : word, hex ? 16 : 10, &number) ||
	    number > (subclass ? 0xffffu : 0xffu))
		return false;
	if (subclass)
		classes->bits[number >> 3] |= (uint8_t)(1 << (number & 7));
	else
		memset(classes->bits + number * 32, 0xff, 32);
	return true;
}

bool classes_add(struct classes *classes, const char *list)
{
	do {
		char word[8];
		size_t size = strcspn(list, ",");
		if (size >= sizeof word)
			return false;
		snprintf(word, sizeof word, "%.*s", (int)size, list);
		if (!add_one(classes, word))
			return false;
		list += size;
	} while (*list++ == ',');
	return true;
}

void classes_drop_stacks(struct classes *classes, bool from_all)
{
	static const unsigned dropped[] = { SUBCLASS_SAMPLE, SUBCLASS_SAMPLE_STACK,
		                            SUBCLASS_SAMPLE_TIMER };
	if (from_all)
		memset(classes->bits, 0xff, sizeof classes->bits);
	for (size_t i = 0; i < COUNT_OF(dropped); i++)
		classes->bits[dropped[i] >> 3] &= (uint8_t) ~(1 << (dropped[i] & 7));
}

#define SPACE " \t\r\n"

static void add(struct map *names, uint32_t id, const char *name)
{
	struct buf member = { 0 };
	buf_add_text(&member, ",\"name\":");
	text_quote(&member, name, strlen(name));
	free(map_remove(names, id_event(id)));
	map_put(names, id_event(id), member.data);
}

static void take_line(struct map *names, char *line)
{
	uint64_t id;
	char *rest, *number = strtok_r(line + text_bom_size(line, strlen(line)), SPACE, &rest);
	if (number == NULL || *number == '#')
		return;
	const char *name = strtok_r(NULL, SPACE, &rest);
	if (name && number[0] == '0' && (number[1] | 0x20) == 'x' &&
	    parse_u64(number + 2, 16, &id) && id <= UINT32_MAX)
		add(names, (uint32_t)id, name);
	else
		complain(STATUS_INPUT, "expected a 0x debugid and a name; skipped");
}

/* Any line end will do. An overlong line is cut, which leaves its id and name alone. */
static bool read_line(FILE *file, char *line, size_t capacity)
{
	size_t size = 0;
	int c;
	while ((c = getc(file)) != EOF && c != '\n' && c != '\r')
		if (size + 1 < capacity)
			line[size++] = (char)c;
	line[size] = '\0';
	if (c == '\r' && (c = getc(file)) != '\n' && c != EOF)
		ungetc(c, file);
	return size > 0 || c != EOF;
}

bool names_load(struct map *names, const char *path)
{
	char line[1024];
	FILE *file = fopen(path, "r");
	status_place = (struct place){ path, 0 };
	while (file && read_line(file, line, sizeof line)) {
		status_place.line++;
		take_line(names, line);
	}
	bool readable = file && !ferror(file);
	if (!readable)
		complain(STATUS_INPUT, "cannot read it: %s", strerror(errno));
	if (file)
		fclose(file);
	status_place.file = NULL;
	return readable;
}

const char *names_member(struct map *names, uint32_t id)
{
	const char *member = map_get(names, id_event(id)), *name = member ? NULL : debugid_name(id);
	if (name)
		add(names, id, name);
	return name ? map_get(names, id_event(id)) : member ? member : ",\"name\":null";
}
