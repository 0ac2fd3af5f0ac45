/* Random programs over small matrices: their text, and what they mean when run one statement at
 * a time. None of this shares code with the compiler, the runtime or the kernels. */
#ifndef TESTS_PROGRAM_H
#define TESTS_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

/* Every objective that random programs are compiled under. */
#define OBJECTIVES                      \
    {                                   \
        "latency", "memory", "balanced" \
    }

enum { SIDE = 8, SCALAR_COUNT = 2, MATRIX_COUNT = 14, MAX_STEPS = 256 };

/* A declared temporary keeps its shape; a name takes that of whatever is assigned to it. */
enum role { AN_INPUT, A_CONSTANT, AN_INOUT, A_STATE, AN_OUTPUT, A_TEMPORARY, A_NAME };

struct matrix {
    const char *name;
    enum role role;
    int rows, columns;
};

struct window {
    int matrix, row, column;
};

enum action { MIX, ADVANCE, ACCUMULATE, FLIP, SHIFT, TOTAL, COPY, FILL, ACTION_COUNT };

struct step {
    enum action action;
    int rows, columns; /* of every window, but TOTAL writes one cell */
    struct window to, a, b;
    int scalar; /* added to `number`, unless it is negative */
    uint32_t number;
};

struct program {
    const char *text; /* the scalars are named k0 and k1 */
    struct matrix matrices[MATRIX_COUNT];
    struct step steps[MAX_STEPS];
    int step_count;
};

struct values {
    uint32_t cells[MATRIX_COUNT][SIDE][SIDE];
    uint32_t scalars[SCALAR_COUNT]; /* below 2^31, so that sums fit their parameters */
};

static inline uint32_t constant_cell(int row, int column)
{
    return (uint32_t)(1000 * row + column);
}

void generate_program(uint64_t seed, struct program *program);
void interpret(const struct program *program, struct values *values);
/* `usual`, unless GK_TEST_SEEDS gives another number. */
int seed_count(int usual);

#endif
