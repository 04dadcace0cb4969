/* A growing array of any type. { 0 } is an empty one, and free(list.items) ends it. */
#ifndef KDT_LIST_H
#define KDT_LIST_H

#include "common/base/alloc.h"

#define LIST(type) \
	struct { \
		type *items; \
		size_t count, room; \
	}

/* These evaluate `list`, a pointer, more than once. Adding may move the items. */
#define list_add(list, ...) \
	((list)->items = xgrow((list)->items, &(list)->room, (list)->count + 1, \
	                       sizeof(*(list)->items)), /* NOLINT(bugprone-sizeof-expression) */ \
	 (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)
#define list_last(list) (&(list)->items[(list)->count - 1])
#define list_sort(list, order) \
	sort((list)->items, (list)->count, \
	     sizeof(*(list)->items), /* NOLINT(bugprone-sizeof-expression) */ \
	     order)

/* `item` points to each element in turn. */
#define array_foreach(type, item, items, count) \
	for (type * (item) = (items); (item) && (item) < (items) + (count); (item)++) /* NOLINT */
#define list_foreach(type, item, list) array_foreach(type, item, (list)->items, (list)->count)

/* For comparators: -1, 0 or 1. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort, but `items` may be NULL if there are none. */
static inline void sort(void *items, size_t count, size_t size,
                        int (*order)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, order);
}

#endif
