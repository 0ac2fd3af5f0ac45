compiler_libcompiler_a_SOURCES += \
	compiler/base/alloc.c \
	compiler/base/alloc.h \
	compiler/base/budget.c \
	compiler/base/budget.h \
	compiler/base/csr.c \
	compiler/base/csr.h \
	compiler/base/destination.c \
	compiler/base/destination.h \
	compiler/base/diagnostics.c \
	compiler/base/diagnostics.h \
	compiler/base/embedded.h \
	compiler/base/files.c \
	compiler/base/files.h \
	compiler/base/hash.h \
	compiler/base/interrupts.c \
	compiler/base/interrupts.h \
	compiler/base/make_rules.c \
	compiler/base/make_rules.h \
	compiler/base/max_flow.c \
	compiler/base/max_flow.h \
	compiler/base/memory_file.c \
	compiler/base/memory_file.h \
	compiler/base/outputs.c \
	compiler/base/outputs.h \
	compiler/base/shape.c \
	compiler/base/shape.h \
	compiler/base/sort.c \
	compiler/base/sort.h \
	compiler/base/sources.c \
	compiler/base/sources.h \
	compiler/base/status.h \
	compiler/base/text.c \
	compiler/base/text.h \
	compiler/base/utf8.c \
	compiler/base/utf8.h \
	compiler/base/yaml_file.c \
	compiler/base/yaml_file.h

# gkc gives these headers to the compilers that it runs, wherever it is installed.
nodist_compiler_libcompiler_a_SOURCES += compiler/base/embedded.c
CLEANFILES += compiler/base/embedded.c
given_headers = compiler/base/gkc_math.h compiler/loop/gkc_threads.cuh \
	compiler/toolchain/default_stream_wrappers.c compiler/toolchain/symbol_wrappers.c \
	compiler/toolchain/vector_math.c
EXTRA_DIST += $(given_headers)
compiler/base/embedded.c: runtime/gkrt_call.h $(given_headers)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { \
	echo '#include "compiler/base/embedded.h"'; \
	echo 'const char call_header_text[] ='; \
	$(AS_C_STRING) $(srcdir)/runtime/gkrt_call.h && echo '; const char math_header_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/base/gkc_math.h && echo '; const char threads_header_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/loop/gkc_threads.cuh && echo '; const char stream_wrappers_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/toolchain/default_stream_wrappers.c && echo '; const char symbol_wrappers_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/toolchain/symbol_wrappers.c && echo '; const char vector_math_text[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/toolchain/vector_math.c && echo ';'; } >$@.new && mv $@.new $@
