/* Tables and plots laid out in characters, for the styles that have nothing finer. */
#ifndef KDT_REPORT_GRID_H
#define KDT_REPORT_GRID_H

#include "extras/kdt-report/page/page.h"

struct grid {
	size_t columns, lines; /* the first line holds the titles */
	char kinds[MAX_COLUMNS];
	long widths[MAX_COLUMNS];          /* as width_pad takes them */
	const char *(*cells)[MAX_COLUMNS]; /* never NULL; the caller frees the array */
};

/* Turns a cell that is not empty into what the style prints. `row` is NULL for a title. */
typedef const char *grid_dress(const char *text, char kind, const struct row *row);

/* `dress` may be NULL. */
struct grid grid_lay_out(const struct page *page, const struct table *table, grid_dress *dress);

/* `columns` is the width to keep within; 0 for the usual one. */
void plot_in_characters(struct buf *to, const struct plot *plot, size_t columns);

#endif
