/* A statement that runs at many shapes, as in a triangular `for`, gets kernels that take their
 * lengths and strides as arguments. Those are a little slower, but its ops then share them. */
#include "compiler/loop/loops.h"
#include "runtime/plan/plan.h"

enum { MOST_OWN_SHAPES = 4 };

struct statement_shapes {
    uint64_t hashes[MOST_OWN_SHAPES];
    uint32_t count; /* which stops at one more than there is room for */
};

static uint64_t hash_shapes(const struct program *p)
{
    uint64_t words[2] = {0};
    EACH(step, p->steps) {
        words[1] = gk_hash(step->nest.space.extents, step->nest.space.rank * sizeof(int64_t));
        words[0] = gk_hash(words, sizeof words);
    }
    return words[0];
}

void generalise_programs(const struct loop_target *t)
{
    struct pool pool = {0};
    struct string_set statements = {0};
    VECTOR(struct statement_shapes) all = {0};
    for (int marks = 0; marks < 2; marks++)
        EACH(block, t->module->blocks)
            EACH(op, block->ops) {
                if (!op->expression)
                    continue;
                const struct location *at = op->location;
                const uint64_t key[] = {(uintptr_t)at->source, at->offset, at->length};
                size_t number = add_to_set(&pool, &statements, (const char *)key, sizeof key);
                while (number >= all.count)
                    POOL_PUSH(&pool, all, (struct statement_shapes){0});
                struct statement_shapes *own = &all.items[number];
                uint64_t hash = hash_shapes(op->expression->program);
                uint32_t i = 0;
                while (i < MIN(own->count, MOST_OWN_SHAPES) && own->hashes[i] != hash)
                    i++;
                own->count += i == own->count;
                if (i < MOST_OWN_SHAPES)
                    own->hashes[i] = hash;
                op->expression->program->is_generic = own->count > MOST_OWN_SHAPES;
            }
    pool_free(&pool);
}
