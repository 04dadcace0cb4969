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

/* Takes its text, or at least that many bytes of it. The caller frees it. */
struct buf chapter_start(struct chapter *chapter, size_t size);

/* Moves all its text to stdout. */
void chapter_flush(struct chapter *chapter);

void chapter_free(struct chapter *chapter);

enum chapter_id {
	CHAPTER_VERDICT,
	CHAPTER_INPUT,
	CHAPTER_TROUBLE,
	CHAPTER_PHONE,
	CHAPTER_WATCH,
	CHAPTER_SUMMARIES,
	CHAPTER_PROFILE,
	CHAPTER_LAUNCHES,
	CHAPTER_CALLS,
	CHAPTER_ACTIVITY,
	CHAPTER_SERIES,
	CHAPTER_HIDDEN,
	CHAPTER_COUNT,
};
extern const char *const chapter_names[CHAPTER_COUNT];

struct document {
	struct chapter chapters[CHAPTER_COUNT];
	struct results *results;
	json_t *said;   /* reasons and warnings, each of which is told once */
	char *watched;  /* the first app that had a metric, or NULL */
	json_t *series; /* `series` records of one capture, which wait for their table */
};

/* Each chapter starts as a copy of `look`. */
void document_init(struct document *document, struct results *results, const struct page *look);

void document_add_series(struct document *document, json_t *series);
void document_add_activity(struct document *document, const struct activity *activity);

/* For a format that has shown them in another way. */
void document_forget_activities(struct document *document);

/* Words what had to wait for the whole input. `logged` launches have been shown one by one. */
void document_finish(struct document *document, bool logged);

/* What the report is about, and its verdict. */
const char *document_title(const struct document *document);

void document_free(struct document *document);

/* The steps of a format whose state is a document, and nothing else. */
#define WHOLE_STEPS .posted = true, .result = whole_result, .capture_over = whole_capture_over

void whole_begin(struct report *report, const struct page *look);
void whole_result(struct report *report, const struct record *record);
void whole_capture_over(struct report *report);

#endif
