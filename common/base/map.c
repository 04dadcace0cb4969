#include "common/base/map.h"

#include <string.h>

#include "common/base/alloc.h"

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3u;
	return hash;
}

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);
	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static void grow(struct map *map)
{
	struct map old = *map;
	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->slots = xcalloc(map->capacity, sizeof *map->slots);
	map_foreach(&old, slot)
		*slot_for(map, slot->key) = *slot;
	free(old.slots);
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count >= map->capacity / 2)
		grow(map);
	struct map_slot *slot = slot_for(map, key);
	map->count += slot->value == NULL;
	*slot = (struct map_slot){ key, value };
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text ? text : "", text ? strlen(text) + 1 : 1);
}

void *map_obtain(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);
	if (value == NULL)
		map_put(map, key, value = xcalloc(1, size));
	return value;
}

size_t map_number(struct map *map, uint64_t key)
{
	uintptr_t after = (uintptr_t)map_get(map, key);
	if (after == 0)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): a number, which is never followed */
		map_put(map, key, (void *)(after = map->count + 1));
	return after - 1;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);
	if (value == NULL)
		return NULL;
	/* Later entries move back into the hole, so that no probe is cut short. */
	size_t mask = map->capacity - 1, hole = (size_t)(slot_for(map, key) - map->slots);
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

struct map_slot *map_next(const struct map *map, struct map_slot *after)
{
	for (size_t i = after ? (size_t)(after - map->slots) + 1 : 0; i < map->capacity; i++)
		if (map->slots[i].value)
			return &map->slots[i];
	return NULL;
}

struct map_slot *map_sorted(const struct map *map, int (*order)(const void *, const void *))
{
	struct map_slot *slots = xcalloc(map->count, sizeof *slots), *next = slots;
	map_foreach(map, slot)
		*next++ = *slot;
	if (order)
		qsort(slots, map->count, sizeof *slots, order);
	return slots;
}

void map_clear(struct map *map, void (*release)(void *))
{
	if (release)
		map_foreach(map, slot)
			release(slot->value);
	free(map->slots);
	*map = (struct map){ 0 };
}
