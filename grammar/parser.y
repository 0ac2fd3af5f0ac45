/* The grammar of a graph file. The tree lives in a pool, so what recovery discards needs no
 * destructor. Types, modes and the keywords of clauses are plain names here: the compiler checks
 * them, and can then suggest the right one. */
%require "3.6"
%define api.pure full
%define api.prefix {gk_}
%define api.value.type union
%define api.location.type {struct location}
%define parse.error custom
%define parse.lac full
%locations
%param {void *scanner}
%parse-param {struct parsing *p}
%expect 0

%code requires {
#include "grammar/parsing.h"
}

%code provides {
int gk_lex(GK_STYPE *value, struct location *location, void *scanner);
}

%code {
#define YYLLOC_DEFAULT(current, parts, count) \
    ((current) = (count) ? span_locations(YYRHSLOC(parts, 1), YYRHSLOC(parts, count)) \
                         : YYRHSLOC(parts, 0))
#define YYMAXDEPTH 3000

#define EXPRESSION(kind, where, ...) \
    new_expression(p, (struct expression){kind, .location = where, __VA_ARGS__})
#define UNARY(where, sign, a) EXPRESSION(EXPR_UNARY, where, .symbol = sign, .first = a)
#define OPERATION(where, a, sign, b) \
    EXPRESSION(EXPR_BINARY, where, .symbol = sign, .first = a, .second = b)
#define BINARY(where, a, sign, b) check_precedence(p, OPERATION(where, a, sign, b))
#define NODE(type, ...) POOL_INIT(&p->syntax->pool, struct type, {__VA_ARGS__})
#define LAUNCH(where, library, name, ...) \
    EXPRESSION(EXPR_LAUNCH, where, .qualifier = QUALIFIER(library), .word = name, __VA_ARGS__)
#define METHOD(where, subject, name, arguments) \
    EXPRESSION(EXPR_METHOD, where, .first = subject, .word = name, .items = arguments)
#define QUALIFIER(library) POOL_INIT(&p->syntax->pool, struct word, library)
#define STATEMENT(kind, where, ...) NODE(statement, kind, .location = where, __VA_ARGS__)
#define CLAUSE(where, ...) NODE(clause, .location = where, __VA_ARGS__)
#define PARAMETER(where, ...) NODE(parameter_syntax, .location = where, __VA_ARGS__)

/* With custom errors, the parser calls this only when its stack is full. */
static void gk_error(const struct location *location, void *scanner, struct parsing *p, const char *text)
{
    (void)scanner;
    (void)text;
    report_error(p->syntax->diagnostics, location, "this is nested too deeply");
}
}

%token START_FILE START_VALUE STRUCT OPTIONAL
/* The scanner relies on the words being numbered together, from IDENTIFIER to VIEW. */
%token <struct word> IDENTIFIER "a name" TENSOR_KIND ALIGN EFFECT ENTRY IMPORT IN "'in'" KERNEL LET
%token <struct word> BACKWARDS BY DEF FUNCTION
%token <struct word> LIBRARY LIKE MATH OP PARAM VIEW
%token <struct expression *> NUMBER "a number" STRING "a string"
%token REPEAT "'repeat'" WHILE "'while'" BREAK "'break'" CHECK "'check'" SWAP "'swap'" ON "'on'" TOKEN "'token'"
%token FOR "'for'" IF "'if'" ELSE "'else'" RANGE "'..'" ELLIPSIS "'...'"
%token <int> UPDATE
%token <struct word> MODE
%token TEMPLATE_OPEN TEMPLATE_CLOSE "a closing '>'" LAUNCH_OPEN "'<<<'" LAUNCH_CLOSE "'>>>'"
%token FLOOR_DIVIDE POWER SHIFT_LEFT SHIFT_RIGHT LESS_EQUAL GREATER_EQUAL EQUAL NOT_EQUAL AND OR

%right '?' ':'
%left OR
%left AND
%left '|'
%left '^'
%left '&'
%left EQUAL NOT_EQUAL
%left '<' '>' LESS_EQUAL GREATER_EQUAL
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' FLOOR_DIVIDE '%' '@'
%precedence PREFIX
%right POWER

%type <struct word> name callable
%type <struct expression *> target indexed_call
%type <struct expression *> expression reference call argument index optional_expression initial
%type <struct expression_list> expressions list_items arguments some_arguments indices references
%type <struct expression *> initial_value result indexed member tuple
%type <struct expression_list> some_list_items type_choices
%type <struct expression *> step variable launch template configuration template_argument
%type <struct expression_list> template_arguments
%type <struct word> cxx_words
%type <bool> direction
%type <struct place_syntax> place home
%type <struct shape_syntax> shape
%type <struct parameter_syntax *> parameter operand
%type <struct parameter_list> parameters some_parameters passed operands some_operands
%type <struct type_parameter *> type_parameter
%type <struct type_parameter_list> type_parameters some_type_parameters
%type <struct clause *> clause attribute
%type <struct clause_list> body clauses attributes
%type <struct statement *> statement conditional
%type <struct statement_list> statements block otherwise

%%

start
    : START_FILE statements         { *p->file = $2; }
    | START_VALUE expression        { *p->value = $2; }
    ;

name: callable | IDENTIFIER | TENSOR_KIND | ALIGN | EFFECT | ENTRY | IMPORT | IN | LET | LIBRARY
    | BACKWARDS | BY | DEF
    | LIKE | MATH | OP | PARAM | VIEW
    ;

callable: KERNEL | FUNCTION ;

statements
    : %empty                        { $$ = (struct statement_list){0}; }
    | statements statement          { $$ = $1; LIST_ADD($$, $2); }
    | statements ';'
    | statements error ';'          { $$ = $1; yyerrok; }
    | statements error '{' skipped '}' { $$ = $1; yyerrok; }
    ;

/* After an error in a heading, its block is passed over: it may hold statements or clauses. */
skipped
    : %empty
    | skipped error
    | skipped '{' skipped '}'
    ;

block
    : '{' statements '}'            { $$ = $2; }
    | '{' statements error '}'      { $$ = $2; yyerrok; }
    ;

statement
    : IMPORT STRING ';'             { $$ = STATEMENT(STATEMENT_IMPORT, @$, .value = $2); }
    | MATH IDENTIFIER ';'           { $$ = STATEMENT(STATEMENT_MATH, @$, .qualifier = $2); }
    | PARAM name '=' expression ';' { $$ = STATEMENT(STATEMENT_PARAM, @$, .name = $2, .value = $4); }
    | LET name '=' expression ';'   { $$ = STATEMENT(STATEMENT_LET, @$, .name = $2, .value = $4); }
    | VIEW name '=' expression ';'  { $$ = STATEMENT(STATEMENT_VIEW, @$, .name = $2, .value = $4); }
    | LIBRARY name body             { $$ = STATEMENT(STATEMENT_LIBRARY, @1, .name = $2, .clauses = $3); }
    | callable name '.' name type_parameters '(' parameters ')' body
        { $$ = STATEMENT(STATEMENT_KERNEL, @1, .type = $1, .qualifier = $2, .name = $4,
                         .type_parameters = $5, .parameters = $7, .clauses = $9); }
    | callable name type_parameters '(' parameters ')' body
        { $$ = STATEMENT(STATEMENT_KERNEL, @1, .type = $1, .name = $2, .type_parameters = $3,
                         .parameters = $5, .clauses = $7); }
    | TENSOR_KIND name name shape home initial ';'
        { $$ = STATEMENT(STATEMENT_TENSOR, @$, .qualifier = $1, .type = $2, .name = $3, .shape = $4,
                         .place = $5, .value = $6); }
    | TOKEN name ';'                { $$ = STATEMENT(STATEMENT_TOKEN, @$, .name = $2); }
    | place block                { $$ = STATEMENT(STATEMENT_ON, @1, .place = $1, .body = $2); }
    | TENSOR_KIND name name IN expression RANGE expression initial ';'
        { struct expression_list ends = list_of($5);
          LIST_ADD(ends, $7);
          $$ = STATEMENT(STATEMENT_TENSOR, @$, .qualifier = $1, .type = $2, .name = $3,
                         .targets = ends, .value = $8); }
    | DEF name type_parameters '(' parameters ')' block
        { $$ = STATEMENT(STATEMENT_DEF, @1, .name = $2, .type_parameters = $3,
                         .parameters = $5, .body = $7); }
    | ENTRY name block              { $$ = STATEMENT(STATEMENT_ENTRY, @1, .name = $2, .body = $3); }
    | FOR name IN expression RANGE expression step direction block
        { $$ = STATEMENT(STATEMENT_FOR, span_locations(@1, @6), .name = $2, .value = $4, .limit = $6,
                         .step = $7, .backwards = $8, .body = $9); }
    | conditional
    | REPEAT expression block
        { $$ = STATEMENT(STATEMENT_REPEAT, span_locations(@1, @2), .limit = $2, .body = $3); }
    | REPEAT name IN expression RANGE expression step direction block
        { $$ = STATEMENT(STATEMENT_REPEAT, span_locations(@1, @6), .name = $2, .value = $4,
                         .limit = $6, .step = $7, .backwards = $8, .body = $9); }
    | BREAK ';'                     { $$ = STATEMENT(STATEMENT_BREAK, @$, .value = NULL); }
    | WHILE expression block
        { $$ = STATEMENT(STATEMENT_WHILE, span_locations(@1, @2), .value = $2, .body = $3); }
    | WHILE expression IDENTIFIER expression block
        { $$ = STATEMENT(STATEMENT_WHILE, span_locations(@1, @4), .value = $2, .qualifier = $3,
                         .limit = $4, .body = $5); }
    | CHECK expression ';'          { $$ = STATEMENT(STATEMENT_CHECK, @$, .value = $2); }
    | CHECK expression ',' expression ';'
        { $$ = STATEMENT(STATEMENT_CHECK, @$, .value = $2, .limit = $4); }
    | SWAP reference ',' reference ';'
        { $$ = STATEMENT(STATEMENT_SWAP, @$, .value = $2, .limit = $4); }
    | OP name '(' operands ')' attributes ';'
        { $$ = STATEMENT(STATEMENT_OP, @$, .name = $2, .parameters = $4, .clauses = $6); }
    | target '=' expression ';'
        { $$ = STATEMENT(STATEMENT_ASSIGN, @$, .targets = list_of($1), .value = $3); }
    | target UPDATE expression ';'
        { struct expression *value = OPERATION(span_locations(@1, @3), $1, $2, $3);
          $$ = STATEMENT(STATEMENT_ASSIGN, @$, .targets = list_of($1), .value = value, .updates = true); }
    | '(' references ')' '=' expression ';'
        { $$ = STATEMENT(STATEMENT_ASSIGN, @$, .targets = $2, .value = $5); }
    | call ';'                      { $$ = STATEMENT(STATEMENT_ASSIGN, @$, .value = $1); }
    | launch ';'                    { $$ = STATEMENT(STATEMENT_ASSIGN, @$, .value = $1); }
    ;

launch
    : name '.' name configuration '(' arguments ')'
        { $$ = LAUNCH(@$, $1, $3, .second = $4, .items = $6); }
    | name '.' name template configuration '(' arguments ')'
        { $$ = LAUNCH(@$, $1, $3, .first = $4, .second = $5, .items = $7); }
    | name '.' name template '(' arguments ')'
        { $$ = LAUNCH(@$, $1, $3, .first = $4, .items = $6); }
    ;

configuration
    : LAUNCH_OPEN some_arguments LAUNCH_CLOSE { $$ = EXPRESSION(EXPR_GROUP, @$, .items = $2); }
    ;

template
    : TEMPLATE_OPEN TEMPLATE_CLOSE  { $$ = EXPRESSION(EXPR_GROUP, @$, .first = NULL); }
    | TEMPLATE_OPEN template_arguments TEMPLATE_CLOSE { $$ = EXPRESSION(EXPR_GROUP, @$, .items = $2); }
    ;

template_arguments
    : template_argument             { $$ = list_of($1); }
    | template_arguments ',' template_argument { $$ = $1; LIST_ADD($$, $3); }
    ;

template_argument
    : expression
    | cxx_words                     { $$ = EXPRESSION(EXPR_CXX_TYPE, @$, .word = $1); }
    | name template                 { $$ = EXPRESSION(EXPR_CXX_TYPE, @$, .word = $1, .first = $2); }
    ;

cxx_words
    : name name                     { $$ = join_words(p, $1, " ", $2); }
    | cxx_words name                { $$ = join_words(p, $1, " ", $2); }
    ;

conditional
    : IF expression block otherwise
        { $$ = STATEMENT(STATEMENT_IF, span_locations(@1, @2), .value = $2, .body = $3,
                         .otherwise = $4); }
    ;

otherwise
    : %empty                        { $$ = (struct statement_list){0}; }
    | ELSE block                    { $$ = $2; }
    | ELSE conditional              { $$ = (struct statement_list){$2, $2, 1}; }
    ;

place
    : ON name                       { $$ = (struct place_syntax){.kind = $2}; }
    | ON name expression            { $$ = (struct place_syntax){$2, $3}; }
    ;

home
    : %empty                        { $$ = (struct place_syntax){0}; }
    | place
    ;

step
    : %empty                        { $$ = NULL; }
    | BY expression                 { $$ = $2; }
    ;

direction
    : %empty                        { $$ = false; }
    | BACKWARDS                     { $$ = true; }
    ;

shape
    : %empty                        { $$ = (struct shape_syntax){.kind = SHAPE_NONE}; }
    | '[' ']'                       { $$ = (struct shape_syntax){.kind = SHAPE_LISTED}; }
    | '[' expressions ']'           { $$ = (struct shape_syntax){SHAPE_LISTED, .extents = $2}; }
    | '[' ELLIPSIS ']'              { $$ = (struct shape_syntax){.kind = SHAPE_ANY}; }
    | '[' LIKE name ']'             { $$ = (struct shape_syntax){SHAPE_LIKE, .like = $3}; }
    ;

initial
    : %empty                        { $$ = NULL; }
    | '=' initial_value             { $$ = $2; }
    ;

initial_value
    : expression
    | '[' list_items ']'            { $$ = EXPRESSION(EXPR_LIST, @$, .items = $2); }
    | tuple
    ;

tuple
    : '(' expression ',' list_items ')' { $$ = new_tuple(p, @$, $2, $4); }
    | '(' tuple ',' list_items ')'  { $$ = new_tuple(p, @$, $2, $4); }
    ;

list_items
    : %empty                        { $$ = (struct expression_list){0}; }
    | some_list_items
    | some_list_items ','
    ;

some_list_items
    : initial_value                 { $$ = list_of($1); }
    | some_list_items ',' initial_value { $$ = $1; LIST_ADD($$, $3); }
    ;

type_parameters
    : %empty                        { $$ = (struct type_parameter_list){0}; }
    | '<' some_type_parameters '>'  { $$ = $2; }
    ;

some_type_parameters
    : type_parameter                { $$ = (struct type_parameter_list){$1, $1, 1}; }
    | some_type_parameters ',' type_parameter { $$ = $1; LIST_ADD($$, $3); }
    ;

type_parameter
    : name                          { $$ = NODE(type_parameter, .name = $1); }
    | name ':' type_choices         { $$ = NODE(type_parameter, $1, .choices = $3); }
    ;

type_choices
    : name                          { $$ = list_of(EXPRESSION(EXPR_NAME, @1, .word = $1)); }
    | type_choices '|' name         { struct expression *x = EXPRESSION(EXPR_NAME, @3, .word = $3);
                                      $$ = $1; LIST_ADD($$, x); }
    ;

parameters
    : %empty                        { $$ = (struct parameter_list){0}; }
    | some_parameters
    ;

some_parameters
    : passed
    | some_parameters ',' passed    { $$ = join_parameters($1, $3); }
    ;

passed
    : parameter                     { $$ = (struct parameter_list){$1, $1, 1}; }
    | STRUCT name '{' some_parameters '}'
        { $$ = $4; enclose($$, PARAMETER(span_locations(@1, @2), .name = $2)); }
    | STRUCT name '{' '}'
        { $$ = filler_of(p, $2); enclose($$, PARAMETER(span_locations(@1, @2), .name = $2)); }
    ;

parameter
    : OPTIONAL name name name shape initial
        { $$ = PARAMETER(@$, .optional = true, .mode = $2, .type = $3, .name = $4, .shape = $5,
                         .value = $6); }
    | OPTIONAL name name shape initial
        { $$ = PARAMETER(@$, .optional = true, .type = $2, .name = $3, .shape = $4, .value = $5); }
    | name name name shape initial
        { $$ = PARAMETER(@$, .mode = $1, .type = $2, .name = $3, .shape = $4, .value = $5); }
    | name name shape initial
        { $$ = PARAMETER(@$, .type = $1, .name = $2, .shape = $3, .value = $4); }
    ;

body
    : '{' clauses '}'               { $$ = $2; }
    | '{' clauses error '}'         { $$ = $2; yyerrok; }
    | ';'                           { $$ = (struct clause_list){0}; }
    ;

clauses
    : %empty                        { $$ = (struct clause_list){0}; }
    | clauses clause ';'            { $$ = $1; LIST_ADD($$, $2); }
    | clauses error ';'             { $$ = $1; yyerrok; }
    ;

clause
    : EFFECT                        { $$ = CLAUSE(@$, .keyword = $1); }
    | IDENTIFIER                    { $$ = CLAUSE(@$, .keyword = $1); }
    | IDENTIFIER expressions        { $$ = CLAUSE(@$, .keyword = $1, .values = $2); }
    | IDENTIFIER name STRING        { $$ = CLAUSE(@$, .keyword = $1, .label = $2, .values = list_of($3)); }
    | IDENTIFIER name '=' expression
        { $$ = CLAUSE(@$, .keyword = $1, .label = $2, .values = list_of($4)); }
    | ALIGN name expression         { $$ = CLAUSE(@$, .keyword = $1, .label = $2, .values = list_of($3)); }
    ;

operands
    : %empty                        { $$ = (struct parameter_list){0}; }
    | some_operands
    ;

some_operands
    : operand                       { $$ = (struct parameter_list){$1, $1, 1}; }
    | some_operands ',' operand     { $$ = $1; LIST_ADD($$, $3); }
    ;

operand
    : name target                   { $$ = PARAMETER(@$, .mode = $1, .value = $2); }
    ;

attributes
    : %empty                        { $$ = (struct clause_list){0}; }
    | attributes attribute          { $$ = $1; LIST_ADD($$, $2); }
    ;

attribute
    : EFFECT                        { $$ = CLAUSE(@$, .keyword = $1); }
    | IDENTIFIER expression         { $$ = CLAUSE(@$, .keyword = $1, .values = list_of($2)); }
    ;

references
    : target                        { $$ = list_of($1); }
    | references ',' target         { $$ = $1; LIST_ADD($$, $3); }
    ;

reference
    : name                          { $$ = EXPRESSION(EXPR_NAME, @$, .word = $1); }
    | variable
    | indexed
    ;

indexed
    : reference '[' indices ']'     { $$ = EXPRESSION(EXPR_INDEX, @$, .first = $1, .items = $3); }
    | reference '[' ']'             { $$ = EXPRESSION(EXPR_INDEX, @$, .first = $1); }
    ;

/* The call is to a function that makes a view, such as reshape. */
target: reference | indexed_call ;

indexed_call
    : call
    | indexed_call '[' indices ']'  { $$ = EXPRESSION(EXPR_INDEX, @$, .first = $1, .items = $3); }
    ;

variable
    : name '.' name
        { $$ = EXPRESSION(EXPR_NAME, @$, .word = join_words(p, $1, ".", $3), .qualifier = QUALIFIER($1)); }
    | variable '.' name             { $$ = $1; $$->word = join_words(p, $1->word, ".", $3); $$->location = @$; }
    ;

indices
    : index                         { $$ = list_of($1); }
    | indices ',' index             { $$ = $1; LIST_ADD($$, $3); }
    ;

index
    : expression
    | optional_expression ':' optional_expression
        { $$ = EXPRESSION(EXPR_SLICE, span_locations($1 ? @1 : @2, $3 ? @3 : @2), .first = $1,
                          .second = $3); }
    | optional_expression ':' optional_expression ':' optional_expression
        { $$ = EXPRESSION(EXPR_SLICE, span_locations($1 ? @1 : @2, $5 ? @5 : @4), .first = $1,
                          .second = $3, .third = $5); }
    | ELLIPSIS                      { $$ = EXPRESSION(EXPR_ELLIPSIS, @$, .first = NULL); }
    ;

optional_expression
    : %empty                        { $$ = NULL; }
    | expression
    ;

call
    : name '(' arguments ')'        { $$ = EXPRESSION(EXPR_CALL, @$, .word = $1, .items = $3); }
    | name '.' name '(' arguments ')'
        { $$ = EXPRESSION(EXPR_CALL, @$, .qualifier = QUALIFIER($1), .word = $3, .items = $5); }
    ;

arguments
    : %empty                        { $$ = (struct expression_list){0}; }
    | some_arguments
    ;

some_arguments
    : argument                      { $$ = list_of($1); }
    | some_arguments ',' argument   { $$ = $1; LIST_ADD($$, $3); }
    ;

argument
    : initial_value
    | name '=' initial_value        { $$ = EXPRESSION(EXPR_NAMED, @$, .word = $1, .first = $3); }
    | MODE expression               { $$ = EXPRESSION(EXPR_MARKED, @$, .word = $1, .first = $2); }
    | '{' arguments '}'             { $$ = EXPRESSION(EXPR_GROUP, @$, .items = $2); }
    ;

expressions
    : expression                    { $$ = list_of($1); }
    | expressions ',' expression    { $$ = $1; LIST_ADD($$, $3); }
    ;

result
    : call
    | '(' expression ')'            { $$ = $2; $$->location = @$; $$->is_bracketed = true; }
    | result '[' indices ']'        { $$ = EXPRESSION(EXPR_INDEX, @$, .first = $1, .items = $3); }
    | member
    ;

/* After a plain name, the dot may be a library's, so those forms are a `variable` and a `call`. */
member
    : result '.' name               { $$ = EXPRESSION(EXPR_ATTRIBUTE, @$, .first = $1, .word = $3); }
    | indexed '.' name              { $$ = EXPRESSION(EXPR_ATTRIBUTE, @$, .first = $1, .word = $3); }
    | result '.' name '(' arguments ')'   { $$ = METHOD(@$, $1, $3, $5); }
    | indexed '.' name '(' arguments ')'  { $$ = METHOD(@$, $1, $3, $5); }
    | variable '.' name '(' arguments ')' { $$ = METHOD(@$, $1, $3, $5); }
    ;

expression
    : NUMBER
    | STRING
    | reference
    | result
    | expression POWER expression   { $$ = BINARY(@$, $1, OPERATOR_POWER, $3); }
    | '-' expression %prec PREFIX   { $$ = UNARY(@$, '-', $2); }
    | '+' expression %prec PREFIX   { $$ = UNARY(@$, '+', $2); }
    | '!' expression %prec PREFIX   { $$ = UNARY(@$, '!', $2); }
    | '~' expression %prec PREFIX   { $$ = UNARY(@$, '~', $2); }
    | expression '*' expression     { $$ = BINARY(@$, $1, '*', $3); }
    | expression '/' expression     { $$ = BINARY(@$, $1, '/', $3); }
    | expression FLOOR_DIVIDE expression  { $$ = BINARY(@$, $1, OPERATOR_FLOOR_DIVIDE, $3); }
    | expression '%' expression     { $$ = BINARY(@$, $1, '%', $3); }
    | expression '@' expression     { $$ = BINARY(@$, $1, '@', $3); }
    | expression '+' expression     { $$ = BINARY(@$, $1, '+', $3); }
    | expression '-' expression     { $$ = BINARY(@$, $1, '-', $3); }
    | expression '<' expression     { $$ = BINARY(@$, $1, '<', $3); }
    | expression '>' expression     { $$ = BINARY(@$, $1, '>', $3); }
    | expression '&' expression     { $$ = BINARY(@$, $1, '&', $3); }
    | expression '^' expression     { $$ = BINARY(@$, $1, '^', $3); }
    | expression '|' expression     { $$ = BINARY(@$, $1, '|', $3); }
    | expression SHIFT_LEFT expression    { $$ = BINARY(@$, $1, OPERATOR_SHIFT_LEFT, $3); }
    | expression SHIFT_RIGHT expression   { $$ = BINARY(@$, $1, OPERATOR_SHIFT_RIGHT, $3); }
    | expression LESS_EQUAL expression    { $$ = BINARY(@$, $1, OPERATOR_LESS_EQUAL, $3); }
    | expression GREATER_EQUAL expression { $$ = BINARY(@$, $1, OPERATOR_GREATER_EQUAL, $3); }
    | expression EQUAL expression   { $$ = BINARY(@$, $1, OPERATOR_EQUAL, $3); }
    | expression NOT_EQUAL expression     { $$ = BINARY(@$, $1, OPERATOR_NOT_EQUAL, $3); }
    | expression AND expression     { $$ = BINARY(@$, $1, OPERATOR_AND, $3); }
    | expression OR expression      { $$ = BINARY(@$, $1, OPERATOR_OR, $3); }
    | expression '?' expression ':' expression
        { $$ = EXPRESSION(EXPR_CONDITIONAL, @$, .first = $1, .second = $3, .third = $5); }
    ;

%%

static bool allows(const yysymbol_kind_t *symbols, int count, yysymbol_kind_t symbol)
{
    for (int i = 0; i < count; i++)
        if (symbols[i] == symbol)
            return true;
    return false;
}

/* Sums up the tokens that could have come, as a person would: "an expression", "',' or ')'". */
static int yyreport_syntax_error(const yypcontext_t *context, void *scanner, struct parsing *p)
{
    static const yysymbol_kind_t words[] = {YYSYMBOL_RANGE, YYSYMBOL_IN, YYSYMBOL_TEMPLATE_CLOSE,
                                            YYSYMBOL_LAUNCH_CLOSE};
    (void)scanner;
    yysymbol_kind_t symbols[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
    const char *expected[YYNTOKENS];
    size_t listed = 0;
    bool after_operand = allows(symbols, count, YYSYMBOL_OR);
    if (allows(symbols, count, YYSYMBOL_FOR))
        expected[listed++] = "a statement";
    else if (allows(symbols, count, YYSYMBOL_NUMBER))
        expected[listed++] = "an expression";
    else if (allows(symbols, count, YYSYMBOL_IDENTIFIER) && !after_operand)
        expected[listed++] = "a name";
    bool summed_up = listed > 0;
    for (size_t i = 0; !summed_up && i < COUNT_OF(words); i++)
        if (allows(symbols, count, words[i]))
            expected[listed++] = yysymbol_name(words[i]);
    for (int i = 0; i < count; i++) {
        const char *name = yysymbol_name(symbols[i]);
        const char *shown = after_operand || summed_up ? ";,)]{}=" : ";,()[]{}=:";
        if (name[0] == '\'' && name[2] == '\'' && strchr(shown, name[1]) &&
            !(name[1] == ';' && allows(symbols, count, YYSYMBOL_FOR)))
            expected[listed++] = name;
    }
    if (listed == 0)
        expected[listed++] = after_operand ? "an operator" : "something else";
    report_syntax_error(p, *yypcontext_location(context), expected, listed);
    return 0;
}
