/* The syntax tree of a graph file. It says what was written; names mean nothing yet. */
#ifndef GKC_SYNTAX_H
#define GKC_SYNTAX_H

#include "compiler/base/diagnostics.h"

/* Equal names are one object, numbered from 0. The names in a file that the compiler imports for
 * itself are private: they are other objects than the graph's names with the same text. */
struct name {
    const char *text;
    uint32_t id;
    bool is_private;
};

/* A name and its source location. `name` is NULL where an optional one is absent. */
struct word {
    const struct name *name;
    struct location location;
};

static inline bool is_word(struct word word, const char *text)
{
    return word.name && strcmp(word.name->text, text) == 0;
}

enum expression_kind {
    EXPR_INTEGER,
    EXPR_REAL,
    EXPR_DURATION, /* `real`, in picoseconds */
    EXPR_STRING,
    EXPR_TEMPLATE,    /* a string in pieces: items that are strings and fields */
    EXPR_FIELD,       /* {first}, padded to `integer` digits */
    EXPR_NAME,        /* word; a library's variable has a qualifier, and all of `k.x` as its word */
    EXPR_UNARY,       /* symbol first */
    EXPR_BINARY,      /* first symbol second */
    EXPR_CONDITIONAL, /* first ? second : third */
    EXPR_CALL,        /* qualifier.word(items) */
    EXPR_NAMED,       /* word = first, among a call's arguments */
    EXPR_INDEX,       /* first[items] */
    EXPR_SLICE,       /* first : second : third, among an index's items; each may be NULL */
    EXPR_ELLIPSIS,    /* likewise */
    EXPR_LIST,        /* [items] */
    /* Elaboration turns these two into calls; see compiler/front/methods.c. */
    EXPR_ATTRIBUTE, /* first.word */
    EXPR_METHOD,    /* first.word(items) */

    /* Only in a call that needs no declaration. */
    EXPR_LAUNCH,  /* qualifier.word<first><<<second>>>(items); those two are groups, or NULL */
    EXPR_GROUP,   /* {items} or (items) */
    EXPR_MARKED,  /* word first, as in `out y` */
    EXPR_CXX_TYPE /* word<first>, or several words as one, as in `unsigned int` */
};

/* Operators of one character are that character. */
enum {
    OPERATOR_SHIFT_LEFT = 256,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_POWER,
    OPERATOR_FLOOR_DIVIDE
};

/* For any of the lists below. */
#define LIST_ADD(list, item)                                        \
    do {                                                            \
        *((list).last ? &(list).last->next : &(list).first) = item; \
        (list).last = item;                                         \
        (list).count++;                                             \
    } while (0)

struct expression_list {
    struct expression *first, *last;
    size_t count;
};

struct expression {
    enum expression_kind kind;
    int symbol;
    unsigned depth;
    bool is_bracketed;
    struct location location;
    union {
        int64_t integer;
        double real;
        const char *string;
    };
    struct word word;
    const struct word *qualifier;
    struct expression *first, *second, *third;
    struct expression_list items;
    struct expression *next;
};

/* An index or a slice's bound counts from the end of its axis if it is written with a leading
 * minus. So `x[-k + 1]` does, and `x[(-k) + 1]` does not. */
static inline bool counts_from_end(const struct expression *bound)
{
    return bound->location.source->text[bound->location.offset] == '-';
}

static inline bool is_call_of(const struct expression *x, const char *name)
{
    return x->kind == EXPR_CALL && !x->qualifier && is_word(x->word, name);
}

/* Whether it is written [a, b] or (a, b). */
static inline bool is_sequence(const struct expression *x)
{
    return x->kind == EXPR_LIST || (x->kind == EXPR_GROUP && x->is_bracketed);
}

/* Whether the two lists, which begin with `a` and `b`, differ in nothing but their layout. */
bool are_written_alike(const struct expression *a, const struct expression *b);
/* How often a name occurs in `x` and the expressions after it. NULL stands for any name. */
size_t count_names(const struct expression *x, const struct name *name);

struct shape_syntax {
    enum { SHAPE_NONE, SHAPE_LISTED, SHAPE_ANY, SHAPE_LIKE } kind;
    struct expression_list extents;
    struct word like;
};

/* A kernel's parameter: [[optional] mode] type name [shape] [= value]. An op's argument: mode
 * value. A struct has only a name; its fields are listed in its place. */
struct parameter_syntax {
    struct location location;
    struct word mode, type, name;
    bool optional;
    bool is_filler; /* the byte that C++ gives a struct with no members */
    /* The compiler sets these, as it turns an array or a vector into fields. */
    const struct name *group;
    uint32_t group_size;             /* 0 in all but the first */
    uint32_t alignment;              /* of the struct for a vector */
    struct parameter_syntax *within; /* the struct that it is a member of, or NULL */
    struct shape_syntax shape;
    struct expression *value;
    struct parameter_syntax *next;
};

struct parameter_list {
    struct parameter_syntax *first, *last;
    size_t count;
};

/* Among a declaration's <...>: name [: choice | choice ...]. */
struct type_parameter {
    struct word name;
    struct expression_list choices;
    struct type_parameter *next;
};

struct type_parameter_list {
    struct type_parameter *first, *last;
    size_t count;
};

/* A line of a kernel's or a library's body, or an op's attribute: keyword [label [=]] values. */
struct clause {
    struct location location;
    struct word keyword, label;
    struct expression_list values;
    struct clause *next;
};

struct clause_list {
    struct clause *first, *last;
    size_t count;
};

/* on kind [number]; `kind.name` is NULL where none is given. */
struct place_syntax {
    struct word kind;
    struct expression *number;
};

enum statement_kind {
    STATEMENT_IMPORT,  /* value */
    STATEMENT_MATH,    /* qualifier */
    STATEMENT_PARAM,   /* name = value */
    STATEMENT_LET,     /* name = value */
    STATEMENT_VIEW,    /* name = value */
    STATEMENT_LIBRARY, /* name { clauses } */
    STATEMENT_KERNEL,  /* type qualifier.name(parameters) { clauses }; kernel or function */
    STATEMENT_TENSOR,  /* qualifier type name shape place = value; the qualifier is its kind,
                        * and the targets are the two ends of its range */
    STATEMENT_DEF,     /* name(parameters) { body } */
    STATEMENT_ENTRY,   /* name { body } */
    STATEMENT_FOR,     /* name in value..limit by step backwards { body } */
    STATEMENT_IF,      /* value { body } else { otherwise } */
    STATEMENT_REPEAT,  /* the same as a `for`; or only limit { body } */
    STATEMENT_WHILE,   /* value qualifier limit { body } */
    STATEMENT_BREAK,
    STATEMENT_CHECK, /* value, limit; the second is its message, or NULL */
    STATEMENT_SWAP,  /* value, limit */
    STATEMENT_ON,    /* place { body } */
    STATEMENT_TOKEN, /* name */
    STATEMENT_OP,    /* name(parameters) clauses */
    STATEMENT_ASSIGN /* targets = value; a bare call has no targets */
};

struct statement_list {
    struct statement *first, *last;
    size_t count;
};

/* The comments on the kinds say which members each uses, in the order of the source. */
struct statement {
    enum statement_kind kind;
    struct location location;
    struct word qualifier, type, name;
    struct shape_syntax shape;
    struct place_syntax place;
    struct expression *value, *limit;
    struct expression *step;
    bool backwards;
    bool updates; /* it was written with += or its kin, which `value` spells out */
    struct expression_list targets;
    struct type_parameter_list type_parameters;
    struct parameter_list parameters;
    struct clause_list clauses;
    struct statement_list body, otherwise;
    struct statement *next;
};

/* The most memory that parsing and elaboration may take together. */
#define MOST_BYTES_TAKEN (UINT64_C(3) << 29)
#define TOO_LARGE "the graph is too large: describing it takes more than 1.5 GiB"

/* Owns the names and trees of all the files of one graph. Zero it, and set `diagnostics`. */
struct syntax {
    struct diagnostics *diagnostics;
    const char *root_path;
    struct statement_list root;
    uint64_t taken_before; /* bytes_taken() when parsing began */
    struct pool pool;
    struct name_entry *tables[2]; /* the second is for private names */
    bool parses_privately;
    uint32_t name_count;
};

const struct name *intern_name(struct syntax *syntax, const char *text, size_t length);
const struct name *intern_name_as(struct syntax *syntax, const char *text, size_t length,
                                  bool is_private);

/* The parsers report every error that they can recover from, and return whether there was none. */

/* Parses the graph's own file into `syntax->root`. Its imports are parsed when elaboration reaches
 * them, since their names may depend on params. */
bool parse_root(struct syntax *syntax, const char *path);
/* Parses any file. If it cannot be read, the error is reported at `import`, which may be NULL. */
bool parse_path(struct syntax *syntax, const struct location *import, const char *path,
                const char *label, struct statement_list *file);
/* Parses one expression, as given with -D. Braces in its strings are only text. */
bool parse_value(struct syntax *syntax, const struct source *source, struct expression **value);

/* Writes the root file back as graph source, with brackets that show how it was grouped. */
void print_syntax(const struct syntax *syntax, FILE *out);
const char *operator_text(int symbol);
void syntax_free(struct syntax *syntax);

#endif
