#include "kdt-decode/output/classes.h"

#include <stdio.h>
#include <string.h>

#include "common/base/status.h"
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
