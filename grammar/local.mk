noinst_LIBRARIES += grammar/libgrammar.a
grammar_libgrammar_a_SOURCES = \
	grammar/alloc.c \
	grammar/alloc.h \
	grammar/diagnostics.c \
	grammar/diagnostics.h \
	grammar/hash.h \
	grammar/literals.c \
	grammar/lookalikes.c \
	grammar/lookalikes.h \
	grammar/parsing.h \
	grammar/precedence.c \
	grammar/strings.c \
	grammar/syntax.c \
	grammar/syntax.h
nodist_grammar_libgrammar_a_SOURCES = grammar/parser.c grammar/parser.h grammar/scanner.c

EXTRA_DIST += grammar/parser.y grammar/scanner.l
CLEANFILES += $(nodist_grammar_libgrammar_a_SOURCES)

# Automake's own rules run bison as yacc, which rejects this grammar.
grammar/parser.c: grammar/parser.y
	$(AM_V_GEN)$(MKDIR_P) grammar && $(BISON) -Wall --defines=grammar/parser.h -o $@ $<

grammar/parser.h: grammar/parser.c
	@test -f $@ || { rm -f $< && $(MAKE) $(AM_MAKEFLAGS) $<; }

grammar/scanner.c: grammar/scanner.l
	$(AM_V_GEN)$(MKDIR_P) grammar && $(FLEX) -o $@ $<

grammar/scanner.$(OBJEXT): grammar/parser.h
