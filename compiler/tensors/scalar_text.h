/* Parses the values of --set. */
#ifndef GKC_SCALAR_TEXT_H
#define GKC_SCALAR_TEXT_H

#include "runtime/plan/number.h"

/* False if the text is no value of that type. A complex number is written as in Python: 1.5, 2j or
 * 1.5-2j. */
bool parse_scalar(const char *text, gkrt_type type, unsigned char *bytes);

#endif
