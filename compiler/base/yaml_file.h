/* A YAML file as a small tree whose nodes know their source locations. Aliases are refused, depth
 * is bounded, and a mapping's keys are distinct scalars. A function that fails has reported why. */
#ifndef GKC_YAML_FILE_H
#define GKC_YAML_FILE_H

#include "compiler/base/diagnostics.h"

enum yaml_kind { YAML_SCALAR, YAML_SEQUENCE, YAML_MAPPING };

struct yaml_node {
    enum yaml_kind kind;
    struct location location;
    const char *text;            /* a scalar's; otherwise "" */
    const struct yaml_node *key; /* of a mapping's value; otherwise NULL */
    struct yaml_node *items;     /* a sequence's items or a mapping's values, for EACH */
    size_t count, capacity;
};

/* The tree lives in the pool. An empty document is an empty scalar. NULL on failure. */
const struct yaml_node *parse_yaml(struct pool *pool, struct diagnostics *d,
                                   const struct source *source);
const struct yaml_node *read_yaml_file(struct pool *pool, struct diagnostics *d, const char *path);

/* If the node is of another kind, reports "expected WHAT". */
bool expect_yaml(struct diagnostics *d, const struct yaml_node *node, enum yaml_kind kind,
                 const char *what);
/* `keys` ends with NULL. `owner` is as in "a machine has no key 'x'". */
bool check_yaml_keys(struct diagnostics *d, const struct yaml_node *mapping, const char *owner,
                     const char *const *keys);
/* NULL if there is no such key. It searches from the start, so walk a long mapping with EACH. */
const struct yaml_node *yaml_value(const struct yaml_node *mapping, const char *key);

/* Given a NULL node, these succeed and leave the result alone. */
bool read_yaml_text(struct diagnostics *d, const struct yaml_node *node, const char **text);
bool read_yaml_count(struct diagnostics *d, const struct yaml_node *node, uint64_t least,
                     uint64_t most, uint64_t *count);
bool read_yaml_small(struct diagnostics *d, const struct yaml_node *node, uint32_t least,
                     uint32_t most, uint32_t *number);
/* Reads a number of `things` a second, which must be at least one. */
bool read_yaml_rate(struct diagnostics *d, const struct yaml_node *node, const char *things,
                    double *rate);
/* Reads 0, or a number with a unit. `most` is in picoseconds too. */
bool read_yaml_duration(struct diagnostics *d, const struct yaml_node *node, uint64_t most,
                        uint64_t *picoseconds);

/* Writes it in double quotes, on one line. A byte that is not part of UTF-8 text becomes '?'. */
void write_yaml_string(FILE *out, const char *text);

#endif
