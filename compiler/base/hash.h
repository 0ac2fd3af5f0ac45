/* uthash, failing like every other allocation. */
#ifndef GKC_HASH_H
#define GKC_HASH_H

#include "compiler/base/alloc.h"

#define uthash_fatal(message) out_of_memory()
#include <uthash.h>

#endif
