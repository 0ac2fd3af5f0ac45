compiler_libcompiler_a_SOURCES += \
	compiler/emit/c_source.c \
	compiler/emit/c_source.h \
	compiler/emit/drafts.c \
	compiler/emit/drafts.h \
	compiler/emit/json_writer.c \
	compiler/emit/json_writer.h \
	compiler/emit/page.c \
	compiler/emit/page.h \
	compiler/emit/plan_memory.c \
	compiler/emit/plan_tables.c \
	compiler/emit/plan_target.c \
	compiler/emit/plan_writer.h \
	compiler/emit/profile.h \
	compiler/emit/profile_json.c \
	compiler/emit/profile_summary.c \
	compiler/emit/report.c \
	compiler/emit/report.h \
	compiler/emit/report_dot.c \
	compiler/emit/report_explain.c \
	compiler/emit/report_json.c \
	compiler/emit/report_limits.c \
	compiler/emit/report_links.c \
	compiler/emit/report_summary.c \
	compiler/emit/report_trace.c \
	compiler/emit/report_yaml.c

# The HTML page is built into gkc.
nodist_compiler_libcompiler_a_SOURCES += compiler/emit/page_files.c
CLEANFILES += compiler/emit/page_files.c
page_files = compiler/emit/page_markup.html compiler/emit/page_style.css $(page_scripts)
page_scripts = compiler/emit/page_model.js compiler/emit/page_charts.js \
	compiler/emit/page_panels.js
EXTRA_DIST += $(page_files)
compiler/emit/page_files.c: $(page_files)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { \
	echo '#include "compiler/emit/page.h"'; \
	echo 'const char page_markup[] ='; \
	$(AS_C_STRING) $(srcdir)/compiler/emit/page_markup.html && echo '; const char page_style[] =' && \
	$(AS_C_STRING) $(srcdir)/compiler/emit/page_style.css && echo '; const char page_script[] =' && \
	(cd $(srcdir) && $(AS_C_STRING) $(page_scripts)) && echo ';'; } >$@.new && mv $@.new $@
