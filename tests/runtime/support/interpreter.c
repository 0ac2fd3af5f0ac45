/* The one rule of the language: each statement reads all that it reads, and then writes. */
#include "tests/runtime/support/program.h"

static uint32_t cell(const struct values *values, struct window window, int row, int column)
{
    return values->cells[window.matrix][window.row + row][window.column + column];
}

static uint32_t result(const struct step *s, const struct values *v, int row, int column)
{
    uint32_t k = s->number + (s->scalar < 0 ? 0 : v->scalars[s->scalar]);
    uint32_t a = cell(v, s->a, row, column), b = cell(v, s->b, row, column);
    switch (s->action) {
    case MIX:
        return 3 * a + (b ^ b / 128) + k;
    case ADVANCE:
        return 5 * a + k;
    case ACCUMULATE:
        return 7 * cell(v, s->to, row, column) + a;
    case FLIP:
        return cell(v, s->a, s->rows - 1 - row, s->columns - 1 - column);
    case SHIFT:
        return column ? cell(v, s->a, row, column - 1) : cell(v, s->to, row, column);
    case FILL:
        return k;
    default:
        return a;
    }
}

void interpret(const struct program *program, struct values *values)
{
    for (const struct step *s = program->steps; s < program->steps + program->step_count; s++) {
        const struct values before = *values;
        uint32_t(*to)[SIDE] = values->cells[s->to.matrix], sum = 7;
        for (int row = 0; row < s->rows; row++)
            for (int column = 0; column < s->columns; column++)
                if (s->action == TOTAL)
                    sum += cell(&before, s->a, row, column);
                else
                    to[s->to.row + row][s->to.column + column] = result(s, &before, row, column);
        if (s->action == TOTAL)
            to[s->to.row][s->to.column] = sum;
    }
}
