/* The Markdown format, for a pull request. */
#include "common/base/alloc.h"
#include "common/base/out.h"
#include "extras/kdt-report/format/document.h"
#include "extras/kdt-report/text/phrase.h"

#include <string.h>

#define CUT_NOTE "\n*Cut here to fit a comment. `--format html` has the rest.*\n\n"

enum {
	MAX_BYTES = 64000, /* GitHub refuses a comment of over 65,536 characters */
	KEPT_BYTES = 3000, /* for each chapter, however long those before it are */
};

static void begin(struct report *report)
{
	whole_begin(report,
	            &(struct page){ .style = &page_markdown, .all = report->all, .unicode = true });
}

/* The size of the start of `text` that fits: whole sections if it can, else whole lines. */
static size_t fitting(const char *text, size_t room)
{
	size_t section = 0, line = 0;
	bool fenced = false;
	for (const char *end = text;
	     (end = strchr(end, '\n')) != NULL && (size_t)(++end - text) <= room;) {
		line = fenced ? line : (size_t)(end - text);
		fenced ^= strncmp(end, "```\n", 4) == 0;
		section = strncmp(end, "### ", 4) == 0 ? (size_t)(end - text) : section;
	}
	return section > room / 2 ? section : line;
}

/* Writes at most `room` bytes of a chapter, and returns how many. */
static size_t write_chapter(struct chapter *chapter, size_t room)
{
	struct buf text = chapter_start(chapter, room + 1);
	size_t size = text.size <= room ? text.size : fitting(text.data, room - strlen(CUT_NOTE));
	out_write(text.data, size);
	if (size < text.size) {
		out_write(CUT_NOTE, strlen(CUT_NOTE));
		size += strlen(CUT_NOTE);
	}
	buf_free(&text);
	return size;
}

/* The chapters are in the order of their weight, and each has the worst first. */
static void end(struct report *report)
{
	struct document *document = report->state;
	size_t room = MAX_BYTES;
	if (report->title)
		page_title(&document->chapters[0].page, phrase("%s", report->title));
	document_finish(document, false);
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		room -= chapter_has_text(&document->chapters[i]) ? KEPT_BYTES : 0;
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		if (chapter_has_text(&document->chapters[i]))
			room += KEPT_BYTES -
			        write_chapter(&document->chapters[i], room + KEPT_BYTES);
	document_free(document);
	free(document);
}

const struct report_format format_markdown = {
	.name = "markdown", .suffix = ".md", .begin = begin, WHOLE_STEPS, .end = end
};
