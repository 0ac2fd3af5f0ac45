/* `on host`, `on pinned` and `on device N`: for a block of statements, or as a tensor's home. */
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"

bool evaluate_place(struct elaborator *e, const struct place_syntax *syntax, uint8_t *place)
{
    static const char *const kinds[] = {"host", "pinned", "device", NULL};
    int kind = choose_word(e, &syntax->kind, kinds, "a place");
    int64_t number = 0;
    if (kind < 0)
        return false;
    if (kind < 2) {
        *place = kind ? GKP_PINNED : GKP_ON_HOST;
        return !syntax->number || ERROR(e, &syntax->number->location, "only devices are numbered");
    }
    if (syntax->number && !evaluate_integer(e, syntax->number, &number))
        return false;
    *place = (uint8_t)number;
    return (number >= 0 && number < GKP_MAX_DEVICES) ||
           ERROR(e, &syntax->number->location,
                 "devices are numbered from 0 to %d, and this is %lld", GKP_MAX_DEVICES - 1,
                 (long long)number);
}

bool elaborate_on(struct elaborator *e, const struct statement *s)
{
    uint8_t place, outer = e->ir->place;
    bool was_placed = e->ir->is_placed;
    if (!evaluate_place(e, &s->place, &place) ||
        (place == GKP_PINNED &&
         !ERROR(e, &s->place.kind.location,
                "'pinned' is a kind of memory, for a tensor's home; ops run 'on host'"))) {
        abandon_statement(e, s);
        return false;
    }
    e->ir->is_placed = true;
    e->ir->place = place;
    bool ok = elaborate_list(e, s->body);
    e->ir->is_placed = was_placed;
    e->ir->place = outer;
    return ok;
}
