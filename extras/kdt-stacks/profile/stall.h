/* Names the code that held a thread up: in a hang, a late frame, or one wait of a launch. */
#ifndef KDT_STACKS_STALL_H
#define KDT_STACKS_STALL_H

#include "extras/kdt-stacks/profile/tally.h"

/*
 * Adds function, image, file, line and in to the record, from the rows of a stall of that many
 * ticks. The function is the app's innermost that holds over half of their time. All are null if
 * the rows cover less than half of the stall.
 */
void stall_name(json_t *record, const struct stack_table *rows, uint64_t length);

#endif
