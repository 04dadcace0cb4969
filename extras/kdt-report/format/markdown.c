/* The Markdown format, for a pull request. */
#include "common/base/alloc.h"
#include "extras/kdt-report/format/document.h"
#include "extras/kdt-report/text/phrase.h"

static void begin(struct report *report)
{
	whole_begin(report,
	            &(struct page){ .style = &page_markdown, .all = report->all, .unicode = true });
}

static void end(struct report *report)
{
	struct document *document = report->state;
	if (report->title)
		page_title(&document->chapters[0].page, phrase("%s", report->title));
	document_finish(document, LAUNCHES_SUMMARISED);
	for (size_t i = 0; i < CHAPTER_COUNT; i++)
		chapter_flush(&document->chapters[i]);
	document_free(document);
	free(document);
}

const struct report_format format_markdown = {
	.name = "markdown", .begin = begin, WHOLE_STEPS, .end = end
};
