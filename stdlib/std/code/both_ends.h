/* For code that the host and a GPU share. */
#ifndef STD_BOTH_ENDS_H
#define STD_BOTH_ENDS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define SHARED_FUNCTION static __device__ __forceinline__
#else
#define SHARED_FUNCTION static inline __attribute__((always_inline))
#endif

#endif
