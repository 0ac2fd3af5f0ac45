timing_files = bench/replay/timing.c bench/replay/timing.h

noinst_PROGRAMS += bench/replay/time-calls
bench_replay_time_calls_SOURCES = bench/replay/time_calls.c $(timing_files)
bench_replay_time_calls_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_replay_time_calls_LDADD = runtime/libruntime.la

noinst_PROGRAMS += bench/replay/time-plan
bench_replay_time_plan_SOURCES = bench/replay/time_plan.c $(timing_files)
bench_replay_time_plan_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_replay_time_plan_LDADD = runtime/libruntime.la

if WITH_CUDA
noinst_PROGRAMS += bench/replay/time-gpu
bench_replay_time_gpu_SOURCES = \
	bench/replay/launch.h \
	bench/replay/peers.c \
	bench/replay/peers.h \
	bench/replay/time_gpu.c \
	$(timing_files)
bench_replay_time_gpu_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_replay_time_gpu_LDADD = runtime/libruntime.la
endif

EXTRA_DIST += \
	bench/README.md \
	bench/arrays \
	bench/expressions \
	bench/get-peers \
	bench/markdown_tables.py \
	bench/programs \
	bench/sizes \
	bench/racing.py \
	bench/replay/README.md \
	bench/replay/contest.py \
	bench/replay/graphs \
	bench/replay/launch_graphs.py \
	bench/replay/mix.c \
	bench/replay/mix.cu \
	bench/replay/run.py \
	bench/replay/stf_peer.cu \
	bench/replay/tables.py \
	bench/replay/workshop.py \
	bench/run

noinst_PROGRAMS += bench/host/time-gkc
bench_host_time_gkc_SOURCES = bench/host/gkc.c bench/host/turn.c bench/host/turn.h
bench_host_time_gkc_LDADD = runtime/libruntime.la

EXTRA_DIST += \
	bench/host/README.md \
	bench/host/contestants.py \
	bench/host/loop.cpp \
	bench/host/onetbb.cpp \
	bench/host/openmp.cpp \
	bench/host/peer.h \
	bench/host/run.py \
	bench/host/step.c \
	bench/host/task_graphs.py \
	bench/host/taskflow.cpp

feed_files = bench/frames/feed.c bench/frames/feed.h bench/frames/stir.h $(timing_files)

noinst_PROGRAMS += bench/frames/time-host
bench_frames_time_host_SOURCES = bench/frames/time_host.c $(feed_files)
bench_frames_time_host_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_frames_time_host_LDADD = runtime/libruntime.la

if WITH_CUDA
noinst_PROGRAMS += bench/frames/time-gpu
bench_frames_time_gpu_SOURCES = bench/frames/time_gpu.c $(feed_files)
bench_frames_time_gpu_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_frames_time_gpu_LDADD = runtime/libruntime.la
endif

EXTRA_DIST += \
	bench/frames/README.md \
	bench/frames/chain.gk \
	bench/frames/compute.gk \
	bench/frames/frames.gk \
	bench/frames/run.py \
	bench/frames/stir.c \
	bench/frames/stir.cu

EXTRA_DIST += \
	bench/schedule/graphs.py \
	bench/schedule/models \
	bench/schedule/measure.py

noinst_PROGRAMS += bench/costs/time-plans
bench_costs_time_plans_SOURCES = bench/costs/time_plans.c $(timing_files)
bench_costs_time_plans_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime
bench_costs_time_plans_LDADD = runtime/libruntime.la

EXTRA_DIST += \
	bench/costs/README.md \
	bench/costs/probes.cu \
	bench/costs/run.py
