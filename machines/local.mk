# gkc has these built in, so it finds them wherever it is. The installed ones are to read and copy.
machinesdir = $(pkgdatadir)/machines
dist_machines_DATA = \
	machines/a100.yaml \
	machines/b200.yaml \
	machines/h100.yaml \
	machines/h200.yaml \
	machines/l4.yaml \
	machines/l40s.yaml \
	machines/rtx3090.yaml \
	machines/rtx4090.yaml \
	machines/t4.yaml

nodist_compiler_libcompiler_a_SOURCES += machines/shipped.c
CLEANFILES += machines/shipped.c

machines/shipped.c: $(dist_machines_DATA) $(srcdir)/machines/local.mk
	$(AM_V_GEN)$(MKDIR_P) machines && { \
	echo '#include "compiler/schedule/machine.h"'; \
	echo 'const char *const shipped_machine_names[] = {'; \
	for file in $(dist_machines_DATA); do echo "\"$$(basename $$file .yaml)\","; done; \
	echo '0};'; \
	echo 'const char *const shipped_machine_texts[] = {'; \
	for file in $(dist_machines_DATA); do \
		$(AS_C_STRING) $(srcdir)/$$file || exit; echo ','; \
	done; \
	echo '};'; } >$@.new && mv $@.new $@
