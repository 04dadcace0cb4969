/* A profile, for people: the heaviest functions, and on a graphic page the flame graphs. */
#ifndef KDT_REPORT_FUNCTIONS_H
#define KDT_REPORT_FUNCTIONS_H

#include "extras/kdt-report/page/page.h"
#include "extras/kdt-report/profile/profile.h"

/* `images` is an array of `image` records. Where the report `compares`, profiles are detail. */
void functions_show(struct page *page, const struct profile *profile, const json_t *images,
                    bool compares);

/* The differential flame graph. Shows nothing unless the input had the stacks of both sides. */
void functions_show_growth(struct page *page, struct profile *profile, const json_t *comparison);

#endif
