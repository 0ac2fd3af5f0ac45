/* NVTX ranges. They do nothing without a tool that listens, or in a build without CUDA. */
#ifndef GK_RANGES_H
#define GK_RANGES_H

void gk_push_range(const char *name);
void gk_pop_range(void);

#endif
