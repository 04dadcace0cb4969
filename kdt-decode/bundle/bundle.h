/* A recording that Instruments has saved: a folder X.trace, with a capture for each run. */
#ifndef KDT_DECODE_BUNDLE_H
#define KDT_DECODE_BUNDLE_H

#include "kdt-decode/bundle/store.h"
#include "kdt-decode/output/writer.h"

void bundle_decode(struct writer *writer, struct bundle_files *files);

#endif
