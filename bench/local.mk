noinst_PROGRAMS += bench/replay/time-plan
bench_replay_time_plan_SOURCES = bench/replay/time_plan.c
bench_replay_time_plan_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_replay_time_plan_LDADD = runtime/libruntime.la

EXTRA_DIST += \
	bench/replay/README.md \
	bench/replay/graphs \
	bench/replay/launch_graphs.py \
	bench/replay/mix.c \
	bench/replay/mix.cu \
	bench/replay/run.py

EXTRA_DIST += \
	bench/schedule/graphs.py \
	bench/schedule/models \
	bench/schedule/measure.py
