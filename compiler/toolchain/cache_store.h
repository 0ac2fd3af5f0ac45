/* The cache's folder: whole files under names, of which the least recently used are dropped.
 * Nothing here is reported, since a cache that does not work only costs time. */
#ifndef GKC_CACHE_STORE_H
#define GKC_CACHE_STORE_H

#include "compiler/base/files.h"

/* NULL if there is to be none. */
const char *find_store(struct pool *pool);
bool take_from_store(struct pool *pool, const char *store, const char *name, struct bytes *bytes);
void put_in_store(struct pool *pool, const char *store, const char *name, struct bytes bytes);

#endif
