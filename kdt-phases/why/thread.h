/* What one thread did: dyld's work by image, page-ins, and calls that blocked. */
#ifndef KDT_PHASES_THREAD_H
#define KDT_PHASES_THREAD_H

#include "common/kdebug/images.h"
#include "common/kdebug/loss.h"
#include "common/schema/event.h"

enum work_kind {
	WORK_INITIALIZER,
	WORK_LOAD,
	WORK_DLOPEN,
};

struct dyld_work {
	enum work_kind kind;
	struct interval ticks; /* `to` is 0 until it ends */
	uint64_t pair, address;
	char *path; /* of a dlopen; or NULL */
};

/* { 0 } has seen nothing. */
struct dyld_log {
	unsigned markers; /* dyld start markers */
	bool overflowed;
	struct dyld_work *work;
	size_t count, capacity;
	struct image_list *images; /* its program's; or NULL */
};

/* Takes any event of its thread, whose process has that pid. */
void loader_event(struct dyld_log *loader, const struct event *event, struct images *images,
                  int32_t pid);

/* The image's path, or else its UUID, which goes into `text`; NULL if the trace has neither. */
const char *loader_image(const struct dyld_log *loader, const struct dyld_work *work,
                         char text[UUID_TEXT_CAPACITY]);

/* The same for the image that holds an address at that time, or else the shared cache. */
const char *loader_image_at(const struct dyld_log *loader, uint64_t address, uint64_t ticks,
                            char text[UUID_TEXT_CAPACITY]);

void loader_free(struct dyld_log *loader);

struct kernel_entry {
	struct interval ticks; /* `from` is 0 if a page-in's start was not seen */
	uint32_t call;         /* its event id; 0 for a page-in */
	char *path;            /* the first that the call looked up; or NULL */
	uint64_t address;      /* of a page-in */
};

/* { 0 } has seen nothing. */
struct kernel_time {
	struct kernel_entry *entries; /* in the order in which they ended */
	size_t count, capacity;
	bool overflowed;
	uint64_t fault_from;      /* 0 outside a fault */
	struct kernel_entry open; /* its `call` is 0 outside a call */
	bool blocked;             /* in that call */
};

/* Takes any event of its thread. */
void kernel_time_event(struct kernel_time *kernel, const struct event *event);
void kernel_time_path(struct kernel_time *kernel, const char *path);

/* A gap may hold the end of what is open. */
void kernel_time_gap(struct kernel_time *kernel);

/* The page-in, or the call, that was going on at that time; NULL if none is known. */
const struct kernel_entry *kernel_time_at(const struct kernel_time *kernel, uint64_t ticks,
                                          bool page_in);

void kernel_time_free(struct kernel_time *kernel);

#endif
