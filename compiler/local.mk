noinst_LIBRARIES += compiler/libcompiler.a
compiler_libcompiler_a_SOURCES = \
	compiler/arrange/arrange.c \
	compiler/arrange/arrange.h \
	compiler/arrange/dependent.c \
	compiler/arrange/dependent.h \
	compiler/arrange/options.c \
	compiler/arrange/options.h \
	compiler/arrange/priority.c \
	compiler/arrange/priority.h \
	compiler/arrange/shortfall.c \
	compiler/cost/advice.c \
	compiler/cost/advice.h \
	compiler/cost/calls.c \
	compiler/cost/calls.h \
	compiler/cost/costs.c \
	compiler/cost/costs.h \
	compiler/cost/estimate.c \
	compiler/cost/estimate.h \
	compiler/cost/pose.c \
	compiler/cost/pose.h \
	compiler/formula/formula.c \
	compiler/formula/formula.h \
	compiler/formula/operations.c \
	compiler/formula/operations.h \
	compiler/formula/walks.c \
	compiler/fuse/fuse.c \
	compiler/fuse/fuse.h \
	compiler/fuse/join.c \
	compiler/fuse/pieces.c \
	compiler/fuse/work.c \
	compiler/generate/cuda.c \
	compiler/generate/draft.c \
	compiler/generate/draft.h \
	compiler/generate/generate.h \
	compiler/generate/host.c \
	compiler/generate/library.c \
	compiler/generate/lower.c \
	compiler/generate/lower.h \
	compiler/generate/nodes.c \
	compiler/generate/parts.c \
	compiler/generate/tallies.c \
	compiler/graph/blocks.c \
	compiler/graph/box_tree.c \
	compiler/graph/box_tree.h \
	compiler/graph/cover.c \
	compiler/graph/cover.h \
	compiler/graph/coverage.c \
	compiler/graph/coverage.h \
	compiler/graph/graph.c \
	compiler/graph/graph.h \
	compiler/graph/grids.c \
	compiler/graph/grids.h \
	compiler/graph/ranges.c \
	compiler/graph/ranges.h \
	compiler/graph/regions.c \
	compiler/graph/regions.h \
	compiler/graph/templates.c \
	compiler/headers/headers.h \
	compiler/launch/caches.c \
	compiler/launch/host_driven.c \
	compiler/launch/launch.h \
	compiler/launch/limits.c \
	compiler/launch/policy.c \
	compiler/launch/policy.h \
	compiler/launch/settle.c \
	compiler/limit/bound.c \
	compiler/limit/drafts.c \
	compiler/limit/evict.c \
	compiler/limit/excerpt.c \
	compiler/limit/excerpt.h \
	compiler/limit/fit.c \
	compiler/limit/limit.h \
	compiler/limit/residents.c \
	compiler/limit/rewrite.c \
	compiler/limit/search.c \
	compiler/limit/sequence.c \
	compiler/limit/sequence.h \
	compiler/limit/squeeze.c \
	compiler/limit/staging.c \
	compiler/limit/survey.c \
	compiler/limit/transfers.c \
	compiler/machine/gpus.c \
	compiler/machine/gpus.h \
	compiler/machine/machine.c \
	compiler/machine/machine.h \
	compiler/machine/machine_file.c \
	compiler/machine/shipped.h \
	compiler/measure/measure.c \
	compiler/measure/measure.h \
	compiler/measure/print.c \
	compiler/measure/probes.c \
	compiler/measure/probes.h \
	compiler/memory/exact_fit.c \
	compiler/memory/exact_fit.h \
	compiler/memory/first_fit.c \
	compiler/memory/first_fit.h \
	compiler/memory/lifetimes.c \
	compiler/memory/lifetimes.h \
	compiler/memory/pack.c \
	compiler/memory/pack.h \
	compiler/memory/skyline.c \
	compiler/memory/skyline.h \
	compiler/pipeline/compile.c \
	compiler/pipeline/compile.h \
	compiler/pipeline/fitted.c \
	compiler/pipeline/frontier.c \
	compiler/pipeline/targets.c \
	compiler/pipeline/variants.c \
	compiler/place/copies.c \
	compiler/place/locate.c \
	compiler/place/mirror.c \
	compiler/place/place.c \
	compiler/place/place.h \
	compiler/place/refresh.c \
	compiler/problem/problem.c \
	compiler/problem/problem.h \
	compiler/report/additions.c \
	compiler/report/c_source.c \
	compiler/report/c_source.h \
	compiler/report/dot.c \
	compiler/report/explain.c \
	compiler/report/json.c \
	compiler/report/json_writer.c \
	compiler/report/json_writer.h \
	compiler/report/links.c \
	compiler/report/links.h \
	compiler/report/page.c \
	compiler/report/page.h \
	compiler/report/places.c \
	compiler/report/profile.c \
	compiler/report/profile.h \
	compiler/report/profile_json.c \
	compiler/report/profile_summary.c \
	compiler/report/report.c \
	compiler/report/report.h \
	compiler/report/summary.c \
	compiler/report/trace.c \
	compiler/report/yaml.c \
	compiler/run/check.c \
	compiler/run/check.h \
	compiler/run/crashes.c \
	compiler/run/crashes.h \
	compiler/run/exchange.c \
	compiler/run/exchange.h \
	compiler/run/frames.c \
	compiler/run/frames.h \
	compiler/run/guarded.c \
	compiler/run/guarded.h \
	compiler/run/hashes.c \
	compiler/run/hashes.h \
	compiler/run/made_up.c \
	compiler/run/made_up.h \
	compiler/run/passes.c \
	compiler/run/passes.h \
	compiler/run/saving.c \
	compiler/run/scalars.c \
	compiler/run/scalars.h \
	compiler/run/tracing.c \
	compiler/run/tracing.h \
	compiler/schedule/all_orders.c \
	compiler/schedule/anneal.c \
	compiler/schedule/banker.c \
	compiler/schedule/bounds.h \
	compiler/schedule/derive.c \
	compiler/schedule/derive.h \
	compiler/schedule/device.c \
	compiler/schedule/device.h \
	compiler/schedule/greedy_orders.c \
	compiler/schedule/layout.c \
	compiler/schedule/layout.h \
	compiler/schedule/length_bound.c \
	compiler/schedule/list.c \
	compiler/schedule/list.h \
	compiler/schedule/objectives.c \
	compiler/schedule/objectives.h \
	compiler/schedule/orders.h \
	compiler/schedule/peak_bound.c \
	compiler/schedule/phases.c \
	compiler/schedule/phases.h \
	compiler/schedule/placer.c \
	compiler/schedule/placer.h \
	compiler/schedule/pools.c \
	compiler/schedule/predict.c \
	compiler/schedule/reuse.c \
	compiler/schedule/reuse.h \
	compiler/schedule/segments.c \
	compiler/schedule/segments.h \
	compiler/schedule/sharing.c \
	compiler/schedule/sharing.h \
	compiler/schedule/shorten.c \
	compiler/schedule/shorten.h \
	compiler/schedule/shorten_exactly.c \
	compiler/schedule/streams.c \
	compiler/schedule/streams.h \
	compiler/schedule/study.c \
	compiler/schedule/study.h \
	compiler/schedule/waits.c \
	compiler/support/budget.c \
	compiler/support/budget.h \
	compiler/support/destination.c \
	compiler/support/destination.h \
	compiler/support/files.c \
	compiler/support/files.h \
	compiler/support/flow.c \
	compiler/support/flow.h \
	compiler/support/interrupts.c \
	compiler/support/interrupts.h \
	compiler/support/make_rules.c \
	compiler/support/make_rules.h \
	compiler/support/memory_file.c \
	compiler/support/memory_file.h \
	compiler/support/ordering.c \
	compiler/support/ordering.h \
	compiler/support/outputs.c \
	compiler/support/outputs.h \
	compiler/support/replacement.c \
	compiler/support/replacement.h \
	compiler/support/rows.c \
	compiler/support/rows.h \
	compiler/support/shape.c \
	compiler/support/shape.h \
	compiler/support/sources.c \
	compiler/support/sources.h \
	compiler/support/status.h \
	compiler/support/text.c \
	compiler/support/text.h \
	compiler/support/yaml_file.c \
	compiler/support/yaml_file.h \
	compiler/tensors/elements.h \
	compiler/tensors/npy.c \
	compiler/tensors/npz.c \
	compiler/tensors/recognise.c \
	compiler/tensors/requests.c \
	compiler/tensors/safetensors.c \
	compiler/tensors/shards.c \
	compiler/tensors/tensor_file.c \
	compiler/tensors/tensor_file.h \
	compiler/tensors/tensor_formats.h \
	compiler/tensors/tensor_values.c \
	compiler/tensors/tensor_values.h \
	compiler/tensors/tensor_writer.c \
	compiler/tensors/tensor_writer.h \
	compiler/tensors/zip_source.c \
	compiler/tensors/zip_source.h \
	compiler/tune/trial.c \
	compiler/tune/trial.h \
	compiler/tune/tuner.c \
	compiler/tune/tuner.h \
	compiler/write/contexts.c \
	compiler/write/memory.c \
	compiler/write/tables.c \
	compiler/write/target.c \
	compiler/write/writer.h
include compiler/depend/local.mk
include compiler/elaborate/local.mk
include compiler/kernels/local.mk

# gkc gives these headers to the compilers that it runs, wherever it is installed.
nodist_compiler_libcompiler_a_SOURCES = compiler/headers/texts.c compiler/report/page_files.c
CLEANFILES += $(nodist_compiler_libcompiler_a_SOURCES)
AS_C_STRING = sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/'

given_headers = compiler/headers/gkc_math.h compiler/headers/gkc_threads.cuh \
	compiler/headers/strays.c
EXTRA_DIST += $(given_headers)
compiler/headers/texts.c: runtime/gkrt_call.h $(given_headers)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { \
	echo '#include "compiler/headers/headers.h"'; \
	echo 'const char call_header_text[] ='; \
	$(AS_C_STRING) $(srcdir)/runtime/gkrt_call.h && echo '; const char math_header_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/headers/gkc_math.h && echo '; const char threads_header_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/headers/gkc_threads.cuh && echo '; const char strays_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/headers/strays.c && echo ';'; } >$@.new && mv $@.new $@

page_files = compiler/report/page/markup.html compiler/report/page/style.css $(page_scripts)
page_scripts = compiler/report/page/model.js compiler/report/page/charts.js \
	compiler/report/page/panels.js
EXTRA_DIST += $(page_files)
compiler/report/page_files.c: $(page_files)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { \
	echo '#include "compiler/report/page.h"'; \
	echo 'const char page_markup[] ='; \
	$(AS_C_STRING) $(srcdir)/compiler/report/page/markup.html && echo '; const char page_style[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/report/page/style.css && echo '; const char page_script[] =' && \
	(cd $(srcdir) && $(AS_C_STRING) $(page_scripts)) && echo ';'; } >$@.new && mv $@.new $@

# The tests of what gkc reads and writes, which tests/compiler runs.

COMPILER_LDADD = compiler/libcompiler.a grammar/libgrammar.a runtime/libruntime.la

bin_PROGRAMS += gkc
gkc_LDADD = $(COMPILER_LDADD) $(COMPILER_LIBS) $(DEMANGLE_LIBS)
gkc_SOURCES = \
	compiler/commands/commands.h \
	compiler/commands/devices.c \
	compiler/commands/main.c \
	compiler/commands/operands.c \
	compiler/commands/options.c \
	compiler/commands/plans.c \
	compiler/commands/profile.c \
	compiler/commands/reports.c \
	compiler/commands/run.c \
	compiler/commands/runnable.c \
	compiler/commands/tune.c \
	compiler/commands/usage.c \
	compiler/commands/usage.h
