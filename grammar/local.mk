compiler_libcompiler_a_SOURCES += \
	grammar/literals.c \
	grammar/parsing.h \
	grammar/precedence.c \
	grammar/print.c \
	grammar/strings.c \
	grammar/syntax.c \
	grammar/syntax.h
generated_parser = grammar/parser.c grammar/parser.h grammar/scanner.c
nodist_compiler_libcompiler_a_SOURCES += $(generated_parser)

EXTRA_DIST += grammar/parser.y grammar/scanner.l
CLEANFILES += $(generated_parser)

# Automake's own rules run bison as yacc, which rejects this grammar.
grammar/parser.c: grammar/parser.y
	$(AM_V_GEN)$(MKDIR_P) grammar && $(BISON) -Wall --defines=grammar/parser.h -o $@ $<

grammar/parser.h: grammar/parser.c
	@test -f $@ || { rm -f $< && $(MAKE) $(AM_MAKEFLAGS) $<; }

grammar/scanner.c: grammar/scanner.l
	$(AM_V_GEN)$(MKDIR_P) grammar && $(FLEX) -o $@ $<

grammar/scanner.$(OBJEXT): grammar/parser.h
