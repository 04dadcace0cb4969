/* form.template, which names its owner and devices too: only what is asked for here is read. */
#ifndef KDT_DECODE_TEMPLATE_H
#define KDT_DECODE_TEMPLATE_H

#include "kdt-decode/bundle/code.h"

/* Takes one run's images, symbols and length. Returns NULL, or a static text of the fault. */
const char *template_read(struct run_code *code, const struct buf *file, uint32_t run);

#endif
