/* The floating-point mode belongs to a thread, and an application or a library may have changed it.
 * Work is done in IEEE 754's default: rounding to nearest, with subnormals and without traps. */
#ifndef GK_FLOAT_MODE_H
#define GK_FLOAT_MODE_H

#include "runtime/scope.h"

struct gk_float_mode {
    uint64_t control; /* MXCSR on x86-64, FPCR on AArch64 */
    uint16_t x87;
};

/* Returns the mode that the thread had. */
struct gk_float_mode gk_enter_default_float_mode(void);
void gk_restore_float_mode(const struct gk_float_mode *mode);

/* Sets the default mode until the block is left. */
#define GK_USE_DEFAULT_FLOAT_MODE() \
    GK_SCOPED(gk_restore_float_mode) struct gk_float_mode mode_ = gk_enter_default_float_mode()

#endif
