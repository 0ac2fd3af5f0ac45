/* `on host`, `on pinned` and `on device N`: for a block of statements, or as a tensor's home. */
#include "compiler/front/elaborator.h"

bool evaluate_location(struct elaborator *e, const struct location_syntax *syntax,
                       uint8_t *location)
{
    static const char *const kinds[] = {"host", "pinned", "device", NULL};
    int kind = choose_word(e, &syntax->kind, kinds, "a place");
    int64_t number = 0;
    if (kind < 0)
        return false;
    if (kind < 2) {
        *location = kind ? GKP_PINNED : GKP_ON_HOST;
        return !syntax->number || ERROR(e, &syntax->number->place, "only devices are numbered");
    }
    if (syntax->number && !evaluate_integer(e, syntax->number, &number))
        return false;
    *location = (uint8_t)number;
    return (number >= 0 && number < GKP_MAX_DEVICES) ||
           ERROR(e, &syntax->number->place, "devices are numbered from 0 to %d, and this is %lld",
                 GKP_MAX_DEVICES - 1, (long long)number);
}

bool elaborate_on(struct elaborator *e, const struct statement *s)
{
    uint8_t location, outer = e->location;
    bool was_placed = e->is_placed;
    if (!evaluate_location(e, &s->location, &location) ||
        (location == GKP_PINNED &&
         !ERROR(e, &s->location.kind.place,
                "'pinned' is a kind of memory, for a tensor's home; ops run 'on host'"))) {
        abandon_statement(e, s);
        return false;
    }
    e->is_placed = true;
    e->location = location;
    bool sound = elaborate_list(e, s->body);
    e->is_placed = was_placed;
    e->location = outer;
    return sound;
}
