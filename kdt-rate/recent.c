#include "kdt-rate/recent.h"

#include <stdlib.h>

void *recent_get(struct recent *recent, uint64_t key)
{
	void *value = map_get(&recent->young, key);
	if (value == NULL && (value = map_remove(&recent->old, key)) != NULL)
		recent_put(recent, key, value);
	return value;
}

void recent_put(struct recent *recent, uint64_t key, void *value)
{
	recent_forget(recent, key);
	if (recent->young.count >= RECENT_KEPT) {
		map_clear(&recent->old, free);
		recent->old = recent->young;
		recent->young = (struct map){ 0 };
	}
	map_put(&recent->young, key, value);
}

void recent_forget(struct recent *recent, uint64_t key)
{
	void *value = map_remove(&recent->young, key);
	if (value == NULL)
		value = map_remove(&recent->old, key);
	free(value);
}

void recent_clear(struct recent *recent)
{
	map_clear(&recent->young, free);
	map_clear(&recent->old, free);
}
