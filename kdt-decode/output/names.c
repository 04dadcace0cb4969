#include "kdt-decode/output/names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kdebug/ids.h"
#include "common/kdebug/names.h"
#include "common/ndjson/field.h"

#define SPACE " \t\r\n"

static const struct {
	uint32_t id;
	const char *name;
} built_in[] = {
#define X(id, value, name) { id, name },
	KDEBUG_IDS(X)
#undef X
};

static void add(struct map *names, uint32_t id, const char *name)
{
	struct buf member = { 0 };
	buf_add_text(&member, ",\"name\":");
	text_quote(&member, name, strlen(name));
	free(map_remove(names, id_event(id)));
	map_put(names, id_event(id), member.data);
}

static void add_calls(struct map *names, uint32_t subclass)
{
	for (uint32_t id = subclass << 16; id_subclass(id) == subclass; id += 4)
		if (syscall_name(id) && map_get(names, id) == NULL)
			add(names, id, syscall_name(id));
}

void names_add_built_in(struct map *names)
{
	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		if (map_get(names, built_in[i].id) == NULL)
			add(names, built_in[i].id, built_in[i].name);
	add_calls(names, SUBCLASS_BSD_CALL);
	add_calls(names, SUBCLASS_MACH_CALL);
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

const char *names_member(const struct map *names, uint32_t id)
{
	const char *member = map_get(names, id_event(id));
	return member ? member : ",\"name\":null";
}
