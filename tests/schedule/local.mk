SCHEDULE_TESTS = tests/schedule/coverage \
	tests/schedule/dependencies tests/schedule/growth tests/schedule/options \
	tests/schedule/packings tests/schedule/proofs tests/schedule/schedules tests/schedule/contention
check_PROGRAMS += $(SCHEDULE_TESTS)
TESTS += $(SCHEDULE_TESTS)
EXTRA_DIST += bench/schedule/shapes.py

tests_schedule_coverage_SOURCES = tests/schedule/coverage.c tests/schedule/boxes.h
tests_schedule_coverage_LDADD = $(TEST_LDADD)
tests_schedule_dependencies_SOURCES = tests/schedule/dependencies.c tests/schedule/boxes.h
tests_schedule_dependencies_LDADD = $(TEST_LDADD)
tests_schedule_growth_SOURCES = tests/schedule/growth.c
tests_schedule_growth_LDADD = $(TEST_LDADD)
tests_schedule_options_SOURCES = tests/schedule/options.c
tests_schedule_options_LDADD = $(TEST_LDADD) -lutil
tests_schedule_packings_SOURCES = tests/schedule/packings.c
tests_schedule_packings_LDADD = $(TEST_LDADD)
tests_schedule_proofs_SOURCES = tests/schedule/proofs.c tests/schedule/boxes.h
tests_schedule_proofs_LDADD = $(TEST_LDADD)
tests_schedule_schedules_SOURCES = tests/schedule/schedules.c tests/schedule/problems.c \
	tests/schedule/problems.h
tests_schedule_schedules_LDADD = $(TEST_LDADD)
tests_schedule_contention_SOURCES = tests/schedule/contention.c tests/schedule/problems.c \
	tests/schedule/problems.h
tests_schedule_contention_LDADD = $(TEST_LDADD)
