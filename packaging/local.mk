# What other projects' builds, and people at a shell, find installed.
dist_pkgdata_DATA = packaging/gkc.am
aclocaldir = $(datadir)/aclocal
dist_aclocal_DATA = packaging/gkc.m4
cmakedir = $(libdir)/cmake/gkc
cmake_DATA = packaging/gkc-config.cmake packaging/gkc-config-version.cmake
completionsdir = $(datadir)/bash-completion/completions
completions_DATA = packaging/gkc
man_MANS = packaging/gkc.1 packaging/gkrt.3 packaging/gk.5
dist_doc_DATA = docs/architecture.md docs/page.png docs/performance.md
docguidesdir = $(docdir)/guides
dist_docguides_DATA = \
	docs/guides/building.md \
	docs/guides/control-flow.md \
	docs/guides/cuda-kernels.md \
	docs/guides/cuda-programs.md \
	docs/guides/functions.md \
	docs/guides/inspecting.md \
	docs/guides/memory-limits.md \
	docs/guides/merging.md \
	docs/guides/numpy.md \
	docs/guides/objectives.md \
	docs/guides/overlapping-runs.md \
	docs/guides/places.md \
	docs/guides/running-from-c.md \
	docs/guides/sizes.md \
	docs/guides/tuning.md \
	docs/guides/tutorial.md \
	docs/guides/weights.md \
	docs/guides/wrong-results.md
docreferencedir = $(docdir)/reference
dist_docreference_DATA = \
	docs/reference/command.md \
	docs/reference/cost-profiles.md \
	docs/reference/declarations.md \
	docs/reference/expressions.md \
	docs/reference/functions.md \
	docs/reference/kernels.md \
	docs/reference/language.md \
	docs/reference/launches.md \
	docs/reference/machine-files.md \
	docs/reference/places.md \
	docs/reference/plan-format.md \
	docs/reference/reports.md \
	docs/reference/runtime.md \
	docs/reference/stdlib.md \
	docs/reference/tensor-files.md
docinternalsdir = $(docdir)/internals
dist_docinternals_DATA = \
	docs/internals/dependent-launch.md \
	docs/internals/feeds.md \
	docs/internals/merging.md \
	docs/internals/passes.md \
	docs/internals/passing.md \
	docs/internals/ptx.md \
	docs/internals/runtime.md \
	docs/internals/scheduling.md \
	docs/internals/testing.md \
	docs/internals/verifier.md
docexamplesdir = $(docdir)/examples
docexamples_DATA = docs/examples/basics.c docs/examples/basics.gk docs/examples/signatures.c \
	docs/examples/vendor.cu docs/examples/vendor.gk

EXTRA_DIST += $(cmake_DATA:=.in) $(man_MANS:=.in) packaging/gkc.bash packaging/manual.awk
CLEANFILES += $(cmake_DATA) $(man_MANS) $(completions_DATA)

from_cmakedir = $$(realpath -ms --relative-to="$(cmakedir)" "$(1)")

$(cmake_DATA): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@version[@]|$(VERSION)|' \
		-e 's|@runtime_libs[@]|$(RUNTIME_LIBS)|' \
		-e 's|@nvccdir[@]|$(dir $(NVCC))|' \
		-e "s|@bindir[@]|$(call from_cmakedir,$(bindir))|" \
		-e "s|@libdir[@]|$(call from_cmakedir,$(libdir))|" \
		-e "s|@includedir[@]|$(call from_cmakedir,$(includedir))|" $< >$@.new && mv $@.new $@

$(man_MANS): %: %.in packaging/manual.awk runtime/gkrt.h gkc$(EXEEXT) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ./gkc$(EXEEXT) --help >$@.help && \
	$(AWK) -f $(srcdir)/packaging/manual.awk $@.help $(srcdir)/runtime/gkrt.h $< | \
		sed -e 's|@version[@]|$(VERSION)|' -e 's|@docdir[@]|$(docdir)|' >$@.new && \
	rm $@.help && mv $@.new $@

$(completions_DATA): packaging/gkc.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@
