/* The conformance suite's tests of copies and fills. */
#ifndef TESTS_MOVES_H
#define TESTS_MOVES_H

#include <check.h>

void add_move_tests(TCase *tests);

#endif
