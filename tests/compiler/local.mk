compiler_tests = tests/compiler/language tests/compiler/mangled tests/compiler/source_order \
	tests/compiler/commands tests/compiler/tensor_files tests/compiler/host_libraries \
	tests/compiler/weights tests/compiler/real_signatures \
	tests/compiler/isolation tests/compiler/kernel_cache tests/compiler/toolchain \
	tests/compiler/ptx tests/compiler/effects tests/compiler/code_costs \
	tests/compiler/cuda_libraries tests/compiler/cuda_sources \
	tests/compiler/machines tests/compiler/manual \
	tests/compiler/machine_files tests/compiler/profile tests/compiler/costs tests/compiler/tuning \
	tests/compiler/dependent_launch tests/compiler/expressions tests/compiler/fusion \
	tests/compiler/limits tests/compiler/build_step tests/compiler/views \
	tests/compiler/saved_files tests/compiler/excess tests/compiler/shortages \
	tests/compiler/builder tests/compiler/print_syntax tests/compiler/passes
check_PROGRAMS += $(compiler_tests)
TESTS += $(compiler_tests)
EXTRA_DIST += tests/files tests/compiler/cases tests/compiler/golden tests/compiler/profiles tests/expressions tests/views \
	tests/requirements.txt

compiler_case_sources = tests/compiler/case_file.c tests/compiler/case_file.h

tests_compiler_language_SOURCES = tests/compiler/language.c $(compiler_case_sources)
tests_compiler_language_LDADD = $(TEST_LDADD)
EXTRA_tests_compiler_language_DEPENDENCIES = tests/compiler/kernels.so

tests_compiler_print_syntax_SOURCES = tests/compiler/print_syntax.c $(compiler_case_sources)
EXTRA_tests_compiler_print_syntax_DEPENDENCIES = tests/compiler/kernels.so

tests_compiler_machines_SOURCES = tests/compiler/machines.c tests/compiler/reports.h \
	compiler/commands/devices.c

tests_compiler_machine_files_SOURCES = tests/compiler/machine_files.c tests/compiler/outcomes.h \
	tests/compiler/reports.h
tests_compiler_machine_files_LDADD = $(TEST_LDADD)

tests_compiler_profile_SOURCES = tests/compiler/profile.c tests/compiler/outcomes.h \
	tests/compiler/reports.h
tests_compiler_profile_LDADD = $(TEST_LDADD)

tests_compiler_dependent_launch_SOURCES = tests/compiler/dependent_launch.c tests/compiler/reports.h
tests_compiler_dependent_launch_LDADD = $(TEST_LDADD)

tests_compiler_costs_SOURCES = tests/compiler/costs.c tests/compiler/outcomes.h \
	tests/compiler/reports.h
tests_compiler_costs_LDADD = $(TEST_LDADD)

tests_compiler_passes_SOURCES = tests/compiler/passes.c tests/compiler/reports.h

tests_compiler_tuning_SOURCES = tests/compiler/tuning.c tests/compiler/reports.h

tests_compiler_limits_SOURCES = tests/compiler/limits.c tests/compiler/reports.h
tests_compiler_limits_LDADD = $(TEST_LDADD)

tests_compiler_fusion_SOURCES = tests/compiler/fusion.c tests/compiler/reports.h
tests_compiler_fusion_LDADD = $(TEST_LDADD)

tests_compiler_expressions_SOURCES = tests/compiler/expressions.c

tests_compiler_views_SOURCES = tests/compiler/views.c

tests_compiler_build_step_SOURCES = tests/compiler/build_step.c tests/compiler/outcomes.h
tests_compiler_build_step_LDADD = $(TEST_LDADD)

tests_compiler_isolation_SOURCES = tests/compiler/isolation.c tests/compiler/projects.h
tests_compiler_isolation_LDADD = $(TEST_LDADD) -lm

tests_compiler_kernel_cache_SOURCES = tests/compiler/kernel_cache.c tests/compiler/projects.h
tests_compiler_kernel_cache_LDADD = $(TEST_LDADD)

tests_compiler_ptx_SOURCES = tests/compiler/ptx.c tests/compiler/outcomes.h
tests_compiler_ptx_LDADD = $(TEST_LDADD)

tests_compiler_effects_SOURCES = tests/compiler/effects.c tests/compiler/outcomes.h
tests_compiler_effects_LDADD = $(TEST_LDADD)
EXTRA_DIST += tests/compiler/effects.cu

tests_compiler_code_costs_SOURCES = tests/compiler/code_costs.c tests/compiler/outcomes.h \
	tests/compiler/reports.h
tests_compiler_code_costs_LDADD = $(TEST_LDADD)
EXTRA_DIST += tests/compiler/code_costs.cu

tests_compiler_toolchain_SOURCES = tests/compiler/toolchain.c tests/compiler/projects.h
tests_compiler_toolchain_LDADD = $(TEST_LDADD)

tests_compiler_saved_files_SOURCES = tests/compiler/saved_files.c tests/compiler/outcomes.h
tests_compiler_saved_files_LDADD = $(TEST_LDADD)

tests_compiler_excess_SOURCES = tests/compiler/excess.c tests/compiler/outcomes.h
tests_compiler_excess_LDADD = $(TEST_LDADD)

tests_compiler_shortages_SOURCES = tests/compiler/shortages.c tests/compiler/outcomes.h
tests_compiler_shortages_LDADD = $(TEST_LDADD)
EXTRA_tests_compiler_shortages_DEPENDENCIES = tests/compiler/scarce.so

tests/compiler/scarce.so: $(srcdir)/tests/compiler/scarce.c
	$(AM_V_CC)$(MKDIR_P) tests/compiler && \
	$(CC) -D_GNU_SOURCE -shared -fPIC -o $@ $(srcdir)/tests/compiler/scarce.c -ldl
EXTRA_DIST += tests/compiler/scarce.c
CLEANFILES += tests/compiler/scarce.so

tests_compiler_manual_SOURCES = tests/compiler/manual.c
tests_compiler_manual_LDADD = $(TEST_LDADD)

tests_compiler_mangled_SOURCES = tests/compiler/mangled.c $(compiler_case_sources)
tests_compiler_mangled_LDADD = $(TEST_LDADD)

tests_compiler_source_order_SOURCES = tests/compiler/source_order.c tests/compiler/outcomes.h
tests_compiler_source_order_LDADD = $(TEST_LDADD)
EXTRA_tests_compiler_source_order_DEPENDENCIES = tests/compiler/kernels.so

tests_compiler_commands_SOURCES = tests/compiler/commands.c tests/compiler/outcomes.h \
	tests/compiler/reports.h
tests_compiler_commands_LDADD = $(TEST_LDADD)

tests_compiler_tensor_files_SOURCES = tests/compiler/tensor_files.c tests/compiler/outcomes.h
tests_compiler_tensor_files_LDADD = $(TEST_LDADD)

tests_compiler_weights_SOURCES = tests/compiler/weights.c tests/compiler/outcomes.h
tests_compiler_weights_LDADD = $(TEST_LDADD)

tests_compiler_host_libraries_SOURCES = tests/compiler/host_libraries.c tests/compiler/outcomes.h
tests_compiler_host_libraries_LDADD = $(TEST_LDADD)

tests_compiler_real_signatures_SOURCES = tests/compiler/real_signatures.c tests/compiler/outcomes.h
tests_compiler_real_signatures_LDADD = $(TEST_LDADD)

tests_compiler_cuda_sources_SOURCES = tests/compiler/cuda_sources.c tests/compiler/projects.h
tests_compiler_cuda_sources_LDADD = $(TEST_LDADD)

tests_compiler_cuda_libraries_SOURCES = tests/compiler/cuda_libraries.c tests/compiler/outcomes.h
tests_compiler_cuda_libraries_LDADD = $(TEST_LDADD)

# Built once, not for every case; and without CFLAGS, since a sanitizer would stop the kernels that
# break their declarations on purpose.
tests/compiler/kernels.so: $(srcdir)/tests/compiler/cases/kernels.c
	$(AM_V_CC)$(MKDIR_P) tests/compiler && \
	$(CC) -g -O0 -shared -fPIC -o $@ $(srcdir)/tests/compiler/cases/kernels.c
CLEANFILES += tests/compiler/kernels.so
