/* Sizes, times and shapes as people read and write them; and lists and sets of strings. */
#ifndef GKC_TEXT_H
#define GKC_TEXT_H

#include "compiler/base/shape.h"

/* Returned by value, so that `size_text(n).text` can be an argument. */
struct text {
    char text[200];
};

struct text size_text(uint64_t bytes);               /* 9.19 MiB */
struct text time_text(uint64_t picoseconds);         /* 12.5 us */
struct text extents_text(const struct shape *shape); /* [3, 4] */
/* It is cut off if it is too long. */
struct text short_text(const char *format, ...) PRINTF_LIKE(1);
struct text axis_text(const struct shape *shape, uint32_t axis);
struct text shape_text(gkrt_type type, const struct shape *shape); /* f32[3, 4] */
/* The fewest digits that read back as the same float: 0.1, 2.0, 1e+20. */
struct text real_text(double real);
/* Gives as much as fits, with ? for each byte that could act on a terminal. */
struct text visible_text(const char *text);

/* By gkrt_backend and gkrt_replay, as options spell them, and then NULL. */
extern const char *const backend_words[], *const replay_words[];
/* By gkrt_replay: "as a graph". */
extern const char *const replay_phrases[];

/* Returns `text` itself if `old` is not in it. */
const char *replace_all(struct pool *pool, const char *text, const char *old, const char *new);
/* The pieces between any of the separators, but for empty ones. */
string_list split_list(struct pool *pool, const char *text, const char *separators);

/* Distinct strings, in the order in which they were added. Zero it to start; it is all in a pool.
 */
struct string_set {
    string_list texts;
    struct set_member *members;
};

/* Adds a copy of the text unless the set has it, and returns its index in `texts`. */
size_t add_to_set(struct pool *pool, struct string_set *set, const char *text, size_t length);
/* The same for a whole string, but it returns whether that is new. */
bool add_if_new(struct pool *pool, struct string_set *set, const char *text);
bool is_in_set(const struct string_set *set, const char *text, size_t length);

static inline uint64_t to_picoseconds(double microseconds)
{
    return (uint64_t)MIN(1e6 * microseconds + 0.5, (double)GKP_MAX_PICOSECONDS);
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Whether a finite number would become infinite as that type. */
bool overflows_type(struct gk_number number, gkrt_type type);

/* 4096, 512MiB, 512 MB or 0.5g. kB, MB, GB and TB count in 1000s; KiB or K, and so on, in 1024s. */
bool parse_size(const char *text, uint64_t *bytes);
/* Picoseconds in one of a duration's units: ns, us, ms or s. 0 for any other text. */
double duration_unit(const char *unit);
/* A whole decimal number from `least` to `most`. */
bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count);

#endif
