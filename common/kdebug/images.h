/* The images that dyld has announced in each process, the shared cache included. */
#ifndef KDT_IMAGES_H
#define KDT_IMAGES_H

#include "common/base/list.h"
#include "common/kdebug/threads.h"

enum {
	UUID_BYTES = 16,
	UUID_TEXT_CAPACITY = 37,
};

/* dyld announces an image only after it is loaded. */
struct image {
	uint64_t address;
	uint8_t uuid[UUID_BYTES];
	char *path;              /* NULL if dyld gave none; it need not be UTF-8 */
	uint64_t unmapped_ticks; /* UINT64_MAX while it is mapped */
	bool is_file;            /* no image, but a mapping from images_mmap */
};

/* One program's, from its exec to the next. It grows, so look addresses up as late as you can. */
struct image_list {
	LIST(struct image);    /* by address */
	struct image cache;    /* the shared cache; its address is 0 if it is not known */
	bool has_system_cache; /* it is the one that the stackshot gave for the whole system */
	bool is_listed;        /* the stackshot has listed its other images */
	uint64_t since;        /* when the program started; 0 if that was not seen */
	bool overflowed;       /* some images were left out */
	bool is_proxy;
	uint64_t executable; /* its address, from the start of dyld's launch; or 0 */
	uint64_t fixed;      /* the address of the last mmap with MAP_FIXED */
	uint64_t starter;    /* the thread of its exec; 0 if that was not seen */
	uint64_t main_loop;  /* the thread that runs its main run loop; likewise */
	uint64_t last_use;
	size_t references;
};

/* { 0 } is an empty table. */
struct images {
	struct joiner joiner;
	struct map strings;   /* by id: the global strings, by which dyld names images */
	struct map lists;     /* by process_key() */
	struct map announced; /* by thread: the address of the image whose path comes next */
	struct image cache;   /* the system's, which each list has until it learns of another */
	size_t total;
	uint64_t uses;
};

/* Whether images_event has any use for that debugid. */
static inline bool images_want(uint32_t id)
{
	return id_subclass(id) == SUBCLASS_IMAGE || id_class(id) == CLASS_TRACE ||
	       id == ID_DYLD_START || id == (ID_DYLD_LAUNCH | FUNC_START);
}

/* Takes any event. `pid` is its owner's, or NO_PID. */
void images_event(struct images *images, const struct event *event, int32_t pid);

/* Takes a BSD call. dyld gives no sizes, but an image ends below any file that is mapped. */
void images_mmap(struct images *images, const struct event *event, int32_t pid);

/* Takes a `mapping` record. */
void images_mapping(struct images *images, const json_t *record);

/* A gap may have cut a string or a pair of records in two, or hold the exec that ends a proxy. */
void images_gap(struct images *images);

/*
 * The list of the program that the process runs now, which may be empty so far. The table lets go
 * of it at an exec or exit, or as the longest unused when it holds 65,536 images or 4,096 lists.
 */
struct image_list *images_of(struct images *images, int32_t pid, uint64_t tid);

void images_clear(struct images *images);

/* To keep a list after the table has let go. Release takes NULL too. */
struct image_list *image_list_retain(struct image_list *list);
void image_list_release(struct image_list *list);

/* The nearest image at or below the address that was not unmapped before `ticks`, or NULL. */
const struct image *image_list_find(const struct image_list *list, uint64_t address,
                                    uint64_t ticks);

/* Whether it lies in the region of the shared cache, which is 6 GiB at most. */
static inline bool image_list_in_cache(const struct image_list *list, uint64_t address)
{
	return list->cache.address && address - list->cache.address < UINT64_C(0x180000000);
}

/* From the fields uuid, path and that of its address. Its path is new. False if it has none. */
bool image_from_record(struct image *image, const json_t *record, const char *address_key);

/* In capitals, with dashes. */
void image_uuid_text(const uint8_t uuid[UUID_BYTES], char text[UUID_TEXT_CAPACITY]);

#endif
