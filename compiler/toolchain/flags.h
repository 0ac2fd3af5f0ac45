/* Reading and editing compilers' flags. All lists are in the pool. */
#ifndef GKC_FLAGS_H
#define GKC_FLAGS_H

#include "compiler/base/files.h"

/* Appends the words, without their quotes and escapes. */
void split_words(struct pool *pool, const char *text, string_list *words);

/* Flags as every tool behind the compiler will see them. Set the first two. */
struct flag_reader {
    struct pool *pool;
    const char *folder;      /* that paths are relative to */
    string_list words;       /* with response files and lists such as -Wl,a,b spread out */
    struct string_set files; /* those that they name, if they exist */
};

void read_flags(struct flag_reader *r, const char *const *flags, size_t count);
/* Appends what follows `option` in each use, be it -Ifolder or -I folder, as a full path. */
void list_folders(const struct flag_reader *r, const char *option, string_list *folders);
const char *path_from(struct pool *pool, const char *folder, const char *path);
bool is_plain_file(const char *path);

/* These edit a command, whose first word is the program. */
/* For gkc's own code, which must compute the same whatever $CC or $NVCC hold. */
void drop_c_dialect_flags(string_list *command);
bool drop_nvcc_math_flags(struct pool *pool, string_list *command); /* whether there were any */
/* Whatever would thin out or strip the debug information that signatures are read from. */
void drop_debug_flags(struct pool *pool, string_list *command);

#endif
