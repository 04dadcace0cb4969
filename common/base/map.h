/* A hash table from 64-bit keys to pointers that are not NULL. { 0 } is an empty one. */
#ifndef KDT_MAP_H
#define KDT_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity, count;
};

/* Visits each entry, in an order that depends on the calls alone. The body must not change it. */
#define map_foreach(map, slot) \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))

/* FNV-1a, to make a key of bytes. `hash` is HASH_START, or the result for the bytes before. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
/* The same for a string and its NUL. NULL counts as the empty string. */
uint64_t hash_text(uint64_t hash, const char *text);

static inline size_t map_home(const struct map *map, uint64_t key)
{
	return (size_t)((key * 0x9e3779b97f4a7c15u) >> 32) & (map->capacity - 1);
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	if (map->capacity == 0)
		return NULL;
	size_t i = map_home(map, key);
	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return map->slots[i].value;
}

void map_put(struct map *map, uint64_t key, void *value);

/* The value of a key. If there is none, `size` zeroed bytes from malloc become its value. */
void *map_obtain(struct map *map, uint64_t key, size_t size) __attribute__((returns_nonnull));

/* For a table used only so: numbers its keys from 0, in the order of their first use. */
size_t map_number(struct map *map, uint64_t key);

/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);

struct map_slot *map_next(const struct map *map, struct map_slot *after);

/* A new array of the `count` entries, which stays valid while the table changes. `order` gets
 * slots, and may be NULL. */
struct map_slot *map_sorted(const struct map *map, int (*order)(const void *, const void *));

/* Empties the table, and gives each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *));

#endif
