/* The files of machines/, which the build turns into these two lists. */
#ifndef GKC_SHIPPED_MACHINES_H
#define GKC_SHIPPED_MACHINES_H

/* Without ".yaml", and then NULL. */
extern const char *const shipped_machine_names[];
extern const char *const shipped_machine_texts[];

#endif
