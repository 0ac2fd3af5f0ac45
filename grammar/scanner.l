/* The tokens of a graph file. Only for, if, else, repeat and while are reserved: the other
 * keywords carry their name too, and the parser takes them as names where no keyword fits. */
%top{
#include <ctype.h>

#include "grammar/parser.h"
}

%option reentrant bison-bridge bison-locations prefix="gk_" extra-type="struct parsing *"
%option noyywrap nounput noinput nodefault never-interactive 8bit warn

%{
#define YYSTYPE GK_STYPE
#define YYLTYPE GK_LTYPE
#define YY_DECL static int scan(YYSTYPE *yylval_param, YYLTYPE *yylloc_param, yyscan_t yyscanner)
/* A scanner of bytes in memory fails for no other reason. */
#define YY_FATAL_ERROR(message) ((void)yy_fatal_error, out_of_memory())
#define YY_USER_ACTION *yylloc = advance(yyextra, yytext, (uint32_t)yyleng);

#define WORD(token) \
    yylval->IDENTIFIER = \
        (struct word){intern_name(yyextra->syntax, yytext, (size_t)yyleng), *yylloc}; \
    return token
/* These words are keywords only at the start of a statement, and not in `check(x);` or `swap = 1;`.
 * Each needs a rule of its own: if both sides of a rule's '/' vary in length, flex keeps states in
 * a buffer that a long token overruns. */
#define STATEMENT_WORD(token) \
    if (yyextra->at_statement_start) \
        return token; \
    WORD(IDENTIFIER)
/* `<` and `>` are brackets among a template's arguments, except inside other brackets. */
#define TAKES_ANGLES (yyextra->qualified == IN_TEMPLATE && yyextra->call_brackets == 0)
#define CLOSES_TEMPLATE_OR(token) \
    if (!TAKES_ANGLES) \
        return token; \
    yyextra->offset -= (uint32_t)yyleng - 1; \
    yylloc->length = 1; \
    yyless(1); \
    return TEMPLATE_CLOSE
#define LITERAL(token, scanner) \
    return (yylval->NUMBER = scanner(yyextra, yytext, *yylloc)) ? token : GK_error
#define REFUSE(message) \
    report_error(yyextra->syntax->diagnostics, yylloc, message); \
    return GK_error

static struct location advance(struct parsing *p, const char *text, uint32_t length)
{
    struct location location = {p->source, p->line, p->offset, .length = length};
    p->offset += length;
    /* Only white space and comments can span lines. */
    for (uint32_t i = 0; (*text <= ' ' || *text == '/') && i < length; i++)
        p->line += text[i] == '\n';
    return location;
}
%}

DIGITS   [0-9]+
EXPONENT [eE][-+]?{DIGITS}
SUFFIX   [A-Za-z0-9_]*
BLANK    [ \t\r\n]
NAME     [A-Za-z_]{SUFFIX}

/* Where a name may have a namespace, and where an argument may begin with a mode. */
%s SCOPED ARGUMENT

%%

[ \t\r\n\f\v]+              ;
"#".*                       ;
"//".*                      {
                                if (yyextra->after_operand) {
                                    yylloc->length = yytext[2] == '=' ? 3 : 2;
                                    yyextra->offset -= (uint32_t)yyleng - yylloc->length;
                                    yyless((int)yylloc->length);
                                    yylval->UPDATE = OPERATOR_FLOOR_DIVIDE;
                                    return yylloc->length == 3 ? UPDATE : FLOOR_DIVIDE;
                                }
                            }
"/*"([^*]|"*"+[^*/])*"*"+"/" ;
"/*"([^*]|"*"+[^*/])*"*"*   { yylloc->length = 2; REFUSE("this comment is never closed"); }

<SCOPED>{NAME}("::"{NAME})+ { WORD(IDENTIFIER); }
<ARGUMENT>"in"/{BLANK}+[A-Za-z_] { WORD(MODE); }
<ARGUMENT>"out"/{BLANK}+[A-Za-z_] { WORD(MODE); }
<ARGUMENT>"inout"/{BLANK}+[A-Za-z_] { WORD(MODE); }
"for"                       { return FOR; }
"if"                        { return IF; }
"else"                      { return ELSE; }
"repeat"/{BLANK}*"("        { STATEMENT_WORD(REPEAT); }
"repeat"                    { return REPEAT; }
"while"                     { return WHILE; }
"break"/{BLANK}*[;}]        { STATEMENT_WORD(BREAK); }
"check"/[ \t]+[^ \t=\[.]    { STATEMENT_WORD(CHECK); }
"swap"/[ \t]+[^ \t=\[.]     { STATEMENT_WORD(SWAP); }
"token"/[ \t]+[A-Za-z_]     { STATEMENT_WORD(TOKEN); }
"on"/{BLANK}+[A-Za-z_]      {
                                if (yyextra->at_statement_start || yyextra->last_token == ']')
                                    return ON;
                                WORD(IDENTIFIER);
                            }
"input"|"output"|"inout"|"state"|"temp"|"const"|"scalar" { WORD(TENSOR_KIND); }
"align"                     { WORD(ALIGN); }
"backwards"                 { WORD(BACKWARDS); }
"by"                        { WORD(BY); }
"def"                       { WORD(DEF); }
"effect"|"unrepeatable"     { WORD(EFFECT); }
"entry"                     { WORD(ENTRY); }
"function"                  { WORD(FUNCTION); }
"import"                    { WORD(IMPORT); }
"in"                        { WORD(IN); }
"kernel"                    { WORD(KERNEL); }
"let"                       { WORD(LET); }
"library"                   { WORD(LIBRARY); }
"like"                      { WORD(LIKE); }
"math"                      { WORD(MATH); }
"op"                        { WORD(OP); }
"param"                     { WORD(PARAM); }
"struct"/{BLANK}+[A-Za-z_]{SUFFIX}{BLANK}*"{" { return STRUCT; }
"optional"/{BLANK}+("in"|"out"|"inout"|"scratch"){BLANK}+[A-Za-z_] {
                                if (yyextra->brackets > 0)
                                    return OPTIONAL;
                                WORD(IDENTIFIER);
                            }
"view"                      { WORD(VIEW); }
[A-Za-z_][A-Za-z0-9_]*      { WORD(IDENTIFIER); }

{DIGITS}/".."               { LITERAL(NUMBER, scan_number); }
{DIGITS}("."{DIGITS})?({EXPONENT})?{SUFFIX} |
{DIGITS}"."                 |
"."{DIGITS}                 { LITERAL(NUMBER, scan_number); }
\"([^"{\\\n]|\\.)*"{".*     {
                                /* Strings may stand between the braces, so this took the line. */
                                uint32_t length = measure_string(yyextra, yytext);
                                if (!length) {
                                    REFUSE("this string is not closed on its line");
                                }
                                yyextra->offset -= (uint32_t)yyleng - length;
                                yylloc->length = length;
                                yyless((int)length);
                                LITERAL(STRING, scan_string);
                            }
\"([^"\\\n]|\\.)*\"         { LITERAL(STRING, scan_string); }
\"([^"\\\n]|\\.)*           { REFUSE("this string is not closed on its line"); }

"..."                       { return ELLIPSIS; }
".."                        { return RANGE; }
"<<"                        { return SHIFT_LEFT; }
">>"                        { CLOSES_TEMPLATE_OR(SHIFT_RIGHT); }
"<<<"                       { return LAUNCH_OPEN; }
">>>"                       { CLOSES_TEMPLATE_OR(LAUNCH_CLOSE); }
"<"                         { return yyextra->qualified == AFTER_NAME || TAKES_ANGLES ? TEMPLATE_OPEN : '<'; }
">"                         { CLOSES_TEMPLATE_OR('>'); }
"<="                        { return LESS_EQUAL; }
">="                        { return GREATER_EQUAL; }
"=="                        { return EQUAL; }
"!="                        { return NOT_EQUAL; }
"&&"                        { return AND; }
"||"                        { return OR; }
"**"                        { return POWER; }
[-+*/%&|^]"="               { yylval->UPDATE = (unsigned char)*yytext; return UPDATE; }
"**="                       { yylval->UPDATE = OPERATOR_POWER; return UPDATE; }
"<<="                       { yylval->UPDATE = OPERATOR_SHIFT_LEFT; return UPDATE; }
">>="                       { yylval->UPDATE = OPERATOR_SHIFT_RIGHT; return UPDATE; }
"{"                         {
                                if (++yyextra->braces <= MAX_NESTING)
                                    return '{';
                                report_error(yyextra->syntax->diagnostics, yylloc,
                                    "blocks are nested more than %d deep", MAX_NESTING);
                                return GK_EOF;
                            }
"}"                         { yyextra->braces -= yyextra->braces > 0; return '}'; }
[-+*/%@&|^~!=?:;,.()\[\]]    { return yytext[0]; }
'[^'\n;]*'                  |
[\x80-\xff]+|.              { report_stray_character(yyextra, yytext, *yylloc); return GK_error; }
<<EOF>>                     { *yylloc = advance(yyextra, "", 0); return GK_EOF; }

%%

static bool is_word_token(int token)
{
    return token >= IDENTIFIER && token <= VIEW;
}

static void follow_heading(struct parsing *p, int token)
{
    const struct word *first = &p->statement_start;
    if (!p->at_statement_start && is_word_token(token) && first->location.offset == p->previous.offset &&
        (is_word(*first, "kernel") || is_word(*first, "def") || is_word(*first, "function"))) {
        p->in_heading = true;
        p->brackets = 0;
    }
    p->in_heading &= (token != '{' || p->brackets > 0) && token != ';';
    p->brackets += (token == '(' || token == '[') - (token == ')' || token == ']');
    p->in_default = p->in_heading && (token == '=' || p->in_default) &&
                    p->brackets >= (token == ',' ? 2 : 1);
    p->after_operand &= !p->in_heading || p->in_default || p->brackets > 1;
}

static void follow_qualified_statement(struct parsing *p, int token)
{
    p->angles += (token == TEMPLATE_OPEN) - (token == TEMPLATE_CLOSE);
    p->call_brackets += (token == '(' || token == '[') - (token == ')' || token == ']');
    if (p->at_statement_start || token == ';') {
        p->qualified = is_word_token(token) ? AFTER_LIBRARY : NOT_QUALIFIED;
        p->angles = p->call_brackets = 0;
    } else if (p->qualified == AFTER_LIBRARY) {
        p->qualified = token == '.' ? AFTER_DOT : NOT_QUALIFIED;
    } else if (p->qualified == AFTER_DOT) {
        p->qualified = AFTER_NAME;
    } else if (p->qualified != NOT_QUALIFIED) {
        p->qualified = p->angles > 0 ? IN_TEMPLATE : IN_CALL;
    }
}

static int start_condition(const struct parsing *p, int token)
{
    if (token == '.' || (p->qualified == IN_TEMPLATE && p->call_brackets == 0))
        return SCOPED;
    bool begins_argument = token == '(' || token == ',' || token == '{' || token == '[';
    return p->qualified == IN_CALL && begins_argument ? ARGUMENT : INITIAL;
}

/* Warns of f(x, 0,5): the other comma has a space after it, so 0,5 was probably meant as 0.5. */
static void follow_commas(struct parsing *p, int token, bool after_number)
{
    if (p->brackets < 0 || (size_t)p->brackets >= COUNT_OF(p->commas))
        return;
    struct commas *commas = &p->commas[p->brackets];
    const char *at = p->source->text + p->current.offset;
    if (token == ',' && after_number && isdigit((unsigned char)at[-1]) &&
        isdigit((unsigned char)at[1]))
        commas->tight = p->current;
    commas->has_spaced |= token == ',' && at[1] == ' ';
    if (token != ')' && token != ']' && token != ';')
        return;
    if (commas->has_spaced && commas->tight.source)
        report_warning(p->syntax->diagnostics, &commas->tight,
                       "this comma parts two numbers; write a point for one, or a space after it");
    *commas = (struct commas){0};
}

int gk_lex(GK_STYPE *value, struct location *location, void *scanner)
{
    struct parsing *p = gk_get_extra(scanner);
    int token = p->first_token;
    p->first_token = 0;
    if (token)
        return token;
    token = too_many_errors(p->syntax->diagnostics) ? GK_EOF : scan(value, location, scanner);
    if (token != GK_EOF && bytes_taken() - p->syntax->taken_before > MOST_BYTES_TAKEN) {
        report_error(p->syntax->diagnostics, location, TOO_LARGE);
        token = GK_EOF;
    }
    p->previous = p->current;
    p->current = *location;
    follow_commas(p, token, p->last_token == NUMBER);
    p->last_token = token;
    p->after_operand =
        is_word_token(token) || token == NUMBER || token == STRING || token == ')' || token == ']';
    follow_heading(p, token);
    follow_qualified_statement(p, token);
    struct yyguts_t *yyg = scanner; /* for BEGIN */
    BEGIN(start_condition(p, token));
    if (p->at_statement_start)
        p->statement_start = is_word_token(token) ? value->IDENTIFIER : (struct word){0};
    bool is_in_call = p->qualified == IN_CALL && p->call_brackets > 0;
    p->at_statement_start = token == ';' || (!is_in_call && (token == '{' || token == '}'));
    return token;
}

static bool parse(struct parsing *p, struct location part)
{
    unsigned errors = p->syntax->diagnostics->errors;
    if (!p->syntax->taken_before)
        p->syntax->taken_before = bytes_taken();
    p->source = part.source;
    p->line = part.line;
    p->offset = part.offset;
    p->current = part;
    p->current.length = 0;
    p->at_statement_start = true;
    yyscan_t scanner;
    if (gk_lex_init_extra(p, &scanner) != 0)
        out_of_memory();
    gk__scan_bytes(part.source->text + part.offset, (int)part.length, scanner);
    /* A parse that recovered returns 0, so the errors are what counts. */
    bool finished = gk_parse(scanner, p) == 0;
    gk_lex_destroy(scanner);
    return finished && p->syntax->diagnostics->errors == errors;
}

bool parse_field(struct syntax *syntax, struct location location, struct expression **value)
{
    struct parsing p = {syntax, .first_token = START_VALUE, .in_field = true, .value = value};
    return parse(&p, location);
}

bool parse_file(struct syntax *syntax, const struct source *source, struct statement_list *file)
{
    struct parsing p = {syntax, .first_token = START_FILE, .file = file};
    return parse(&p, (struct location){source, .line = 1, .length = (uint32_t)source->size});
}

bool parse_value(struct syntax *syntax, const struct source *source, struct expression **value)
{
    struct parsing p = {syntax, .first_token = START_VALUE, .plain_strings = true, .value = value};
    return parse(&p, (struct location){source, .line = 1, .length = (uint32_t)source->size});
}
