/* A profile, for people: the heaviest functions, and on a graphic page the flame graphs. */
#ifndef KDT_REPORT_FUNCTIONS_H
#define KDT_REPORT_FUNCTIONS_H

#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/profile/profile.h"

void functions_show(struct page *page, const struct profile *profile,
                    const struct subject *subject);

/* The differential flame graph. Shows nothing unless the input had the stacks of both sides. */
void functions_show_growth(struct page *page, struct profile *profile, const json_t *comparison);

/* An array of `image` records. */
void functions_show_unnamed(struct page *page, const json_t *images);

#endif
