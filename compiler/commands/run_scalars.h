/* The value of a scalar, as --set gives it. */
#ifndef GKC_RUN_SCALARS_H
#define GKC_RUN_SCALARS_H

#include "runtime/plan/number.h"

/* False if the text is no value of that type. A complex number is written as in Python: 1.5, 2j or
 * 1.5-2j. */
bool parse_scalar(const char *text, gkrt_type type, unsigned char *bytes);

#endif
