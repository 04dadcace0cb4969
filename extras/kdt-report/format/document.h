/* A report that is written when the input ends: the verdict first, and each thing once. */
#ifndef KDT_REPORT_DOCUMENT_H
#define KDT_REPORT_DOCUMENT_H

#include "common/base/spool.h"
#include "extras/kdt-report/format/format.h"
#include "extras/kdt-report/page/page.h"

struct chapter {
	struct page page;
	struct spool earlier; /* the text before the page's own */
};

/* The page to write the next section on. */
struct page *chapter_page(struct chapter *chapter);

bool chapter_has_text(const struct chapter *chapter);

/* Moves all its text to stdout. */
void chapter_flush(struct chapter *chapter);

void chapter_free(struct chapter *chapter);

enum chapter_id {
	CHAPTER_VERDICT,
	CHAPTER_TROUBLE,
	CHAPTER_PHONE,
	CHAPTER_WATCH,
	CHAPTER_SUMMARIES,
	CHAPTER_PROFILE,
	CHAPTER_LAUNCHES,
	CHAPTER_CALLS,
	CHAPTER_ACTIVITY,
	CHAPTER_SERIES,
	CHAPTER_COUNT,
};
extern const char *const chapter_names[CHAPTER_COUNT];

struct document {
	struct chapter chapters[CHAPTER_COUNT];
	struct results *results;
	json_t *series; /* `series` records of one capture, which wait for their table */
};

/* Each chapter starts as a copy of `look`. */
void document_init(struct document *document, struct results *results, const struct page *look);

void document_add(struct document *document, const struct record *result);
void document_add_activity(struct document *document, const struct activity *activity);

/* For a format that has shown them in another way. */
void document_forget_activities(struct document *document);

/* What becomes of the launches. */
enum launches_shown {
	LAUNCHES_SUMMARISED, /* their summary, and the one that is nearest its median */
	LAUNCHES_LISTED,     /* their summary, and every one */
	LAUNCHES_ABRIDGED,   /* their summary alone: each has had a line */
	LAUNCHES_LOGGED,     /* each has been shown whole */
};

/* Words what had to wait for the whole input. */
void document_finish(struct document *document, enum launches_shown launches);

void document_free(struct document *document);

/* The steps of a format whose state is a document, and nothing else. */
#define WHOLE_STEPS \
	.reads_results = true, .result = whole_result, .capture_over = whole_capture_over

void whole_begin(struct report *report, const struct page *look);
void whole_result(struct report *report, const struct record *record);
void whole_capture_over(struct report *report);

#endif
