/* The plan file, byte for byte; docs/reference/plan-format.md explains it.
 *
 * Every record is little-endian and has no implicit padding. A field that names another record
 * is an index into that record's section, and a name is an offset into the strings. */
#ifndef GK_FORMAT_H
#define GK_FORMAT_H

#include <stdint.h>

#include "runtime/gkrt.h"

#define GKP_MAGIC "\x89GKP\r\n\x1a\n"
#define GKP_VERSION 1U
#define GKP_FEATURE_CORE "core"
#define GKP_FEATURE_VIEWS "reshaped-views"
#define GKP_FEATURE_GLOBALS "globals"
#define GKP_FEATURE_ALIASES "aliases"
#define GKP_FEATURE_PASSING "passing"
#define GKP_FEATURE_SUPPLIED "supplied-functions"
#define GKP_FEATURE_ASKED "asked-workspaces"
#define GKP_FEATURE_MATHEMATICS "mathematics"
#define GKP_FEATURE_MERGES "merged-launches"
#define GKP_FEATURE_GATES "gates"
#define GKP_FEATURE_SHAPES "run-time-shapes"
#define GKP_FEATURE_FEEDS "feeds"
#define GKP_NONE UINT32_MAX
#define GKP_NO_INDEX UINT16_MAX

/* These keep all arithmetic on a valid plan within 64 bits. */
#define GKP_MAX_BYTES (UINT64_C(1) << 56)
#define GKP_MAX_PICOSECONDS (UINT64_C(1) << 62)
#define GKP_MAX_ALIGNMENT (UINT64_C(1) << 30)
enum { GKP_MAX_STREAMS = 1024, GKP_MAX_PARAMETERS = 4096, GKP_SECTION_ALIGNMENT = 16 };

struct gkp_header {
    char magic[8];
    uint64_t checksum; /* XXH3-64 of all that follows this field */
    uint32_t version;
    uint32_t section_count;
    uint64_t file_size;
};

struct gkp_section {
    uint32_t kind;
    uint32_t record_size;
    uint64_t offset;
    uint64_t count;
};

/* Consecutive records of another section. */
struct gkp_range {
    uint32_t first;
    uint32_t count;
};

/* The stride is in elements. */
struct gkp_axis {
    uint64_t extent;
    uint64_t stride;
};

/* What the application can name: a tensor or a scalar. */
struct gkp_tensor {
    uint32_t name;
    uint8_t kind;    /* gkrt_kind */
    uint8_t storage; /* gkrt_storage */
    uint16_t type;   /* gkrt_type */
    struct gkp_range axes;
    uint64_t size;
    uint64_t data;      /* an offset in the data (scalar) or the constants, or an external */
    uint64_t alignment; /* that its type and its kernels need */
};

/* Where an external constant's bytes are. */
struct gkp_external {
    uint32_t file; /* a name: a path from the folder of weights */
    uint32_t key;  /* a name: the tensor's within the file, or empty. Only messages use it */
    uint64_t offset;
    uint64_t hash; /* XXH3-64 */
};

/* An embedded constant of this size or more is aligned in the file, to be used in place. */
enum { GKP_LARGE_CONSTANT = 64 << 10, GKP_LARGE_ALIGNMENT = 4096 };
enum { GKP_CONSTANTS_SECTION = 32 };

/* The values that an integer scalar may take. */
struct gkp_limit {
    uint32_t tensor;
    uint32_t flags;
    int64_t least, most;
};
enum { GKP_LIMIT_NO_VALUE = 1 }; /* the graph gives it none, so it starts at `least` */

enum gkp_operator {
    GKP_INTEGER, /* bits: the value */
    GKP_REAL,    /* bits: an IEEE double */
    GKP_SCALAR,  /* bits: a tensor */
    GKP_INDEX,   /* bits: its own place in the table, which is the variable of a loop */
    GKP_CAST,    /* one operand; bits: a type */
    GKP_NEGATE,  /* one operand */
    GKP_ADD,     /* two operands, from here on */
    GKP_SUBTRACT,
    GKP_MULTIPLY,
    GKP_DIVIDE,
    GKP_MINIMUM,
    GKP_MAXIMUM,
    GKP_LESS,
    GKP_LESS_EQUAL,
    GKP_EQUAL,
    GKP_NOT_EQUAL,
    GKP_REMAINDER, /* integers only, up to GKP_BIT_XOR */
    GKP_CEILING_DIVIDE,
    GKP_SHIFT_LEFT,
    GKP_SHIFT_RIGHT,
    GKP_BIT_AND,
    GKP_BIT_OR,
    GKP_BIT_XOR,
    GKP_REQUIRE, /* the first operand, but a fault if the second is zero */
    GKP_SELECT,  /* three operands */
    GKP_APPLY,   /* two operands; bits: a function, which may ignore the second */
    GKP_OPERATOR_COUNT
};

/* The functions of GKP_APPLY, in order. The first list has C's names for them. */
/* clang-format off */
#define GKP_C_FUNCTIONS(X)                                                                         \
    X(pow) X(atan2) X(hypot) X(copysign) X(fmod) X(floor) X(ceil) X(trunc) X(rint) X(sqrt) X(cbrt) \
    X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos)  \
    X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf)
/* clang-format on */
#define GKP_FUNCTIONS(X) GKP_C_FUNCTIONS(X) X(remainder) X(floor_divide) X(sign) X(isnan) X(isinf)
#define GKP_FUNCTION_CONSTANT(name) GKP_OF_##name,
enum gkp_function_name { GKP_FUNCTIONS(GKP_FUNCTION_CONSTANT) GKP_FUNCTION_COUNT };
enum { GKP_IN_F32 = 256 }; /* added to a function */

/* The bits of GKP_REQUIRE, which choose only the fault's message. */
enum { GKP_ASSERT, GKP_QUOTIENT, GKP_UNSIGNED };

struct gkp_expression {
    uint32_t operation;
    uint32_t operands[3]; /* earlier expressions */
    uint64_t bits;
};

enum gkp_image_kind { GKP_SHARED_OBJECT, GKP_CUBIN, GKP_PTX, GKP_FATBIN, GKP_IMAGE_KIND_COUNT };
enum { GKP_IMAGE_EXACT = 1 }; /* runs on its own architecture only, like sm_90a */

struct gkp_image {
    uint32_t library; /* a name */
    uint32_t reserved;
    uint16_t kind;
    uint16_t flags;
    uint32_t architecture; /* 90 for sm_90; 0 for a fatbin or a shared object */
    uint64_t data;
    uint64_t size;
};

/* Where one image has a kernel or a variable. For a host kernel, `caller` in `caller_image` unpacks
 * its arguments. A shared object has no caller for the CUDA kernels in it. */
struct gkp_binding {
    uint32_t image;
    uint32_t symbol;
    uint32_t caller_image;
    uint32_t caller;
    uint32_t prepared; /* the symbol of its copy for dependent launches, or GKP_NONE */
};

/* The most bytes in all the struct parameters of one kernel together. */
enum { GKP_MAX_STRUCT_BYTES = 4096 };

/* A struct that is passed by value is a run of its fields, of which only the first has offset 0. */
struct gkp_parameter {
    uint32_t name;
    uint16_t type;
    uint16_t is_tensor;
    uint16_t offset, struct_size; /* both 0 outside a struct */
};

struct gkp_kernel {
    uint32_t name;
    struct gkp_range parameters;
    struct gkp_range bindings;
    uint8_t cache;       /* gkrt_cache */
    uint8_t is_function; /* 0, 1 or GKP_ASKED. It has no bindings, and first takes its workspace */
    uint16_t carveout;   /* per cent, or GKP_NO_INDEX */
};
enum { GKP_ASKED = 2 }; /* a function that is asked how much workspace it needs */

enum gkp_passing_kind {
    GKP_PASS_VALUE, /* the tensor's one element */
    GKP_PASS_GRID,  /* its three i64 are the grid */
    GKP_PASS_POINTERS,
    GKP_PASS_TEXTURE,
    GKP_PASS_TENSOR_MAP,
    GKP_PASSING_KIND_COUNT
};
enum {
    GKP_PASS_LOADED = 1,     /* a value or a grid, whose address the CUDA code takes */
    GKP_PASS_LIST = 2,       /* pointers: one for each argument, and not for each row of one */
    GKP_PASS_LINEAR = 4,     /* these three are a texture's */
    GKP_PASS_NORMALIZED = 8, /* coordinates */
    GKP_PASS_AS_FLOAT = 16,
    GKP_PASS_BY_POINTER = 32, /* these two are a tensor map's */
    GKP_PASS_FILLS_NAN = 64
};
enum { GKP_TEXTURE_ALIGNMENT = 512, GKP_TENSOR_MAP_BYTES = 128, GKP_TENSOR_MAP_RANK = 5 };

/* By coordinates, as from a CUDA array; or by index, as `tex1Dfetch` reads linear memory. */
enum { GKP_SAMPLED = 1, GKP_FETCHED };

/* A tensor argument that reaches the real code as something other than its address. A grid, a table
 * and a list's further entries are parameters too, but come after those that the real code has. */
struct gkp_passing {
    uint32_t kernel; /* they are sorted by it */
    uint16_t parameter;
    uint16_t table;   /* the parameter with scratch for the pointers; or GKP_NO_INDEX */
    uint16_t further; /* the entries of a list after its first, which follow the table */
    uint8_t kind, flags;
    uint8_t channels, address;  /* a texture's; the second as CUaddress_mode */
    uint8_t swizzle, promotion; /* a tensor map's, as CUtensorMapSwizzle and -L2promotion */
    uint16_t box[GKP_TENSOR_MAP_RANK];
    uint16_t reading; /* a texture's */
};

/* What a limit on memory leaves at a place, for all that is sized only when an instance is made. */
struct gkp_allowance {
    uint32_t target, place;
    uint64_t size;
};

enum gkp_backend { GKP_ABSTRACT, GKP_HOST, GKP_CUDA, GKP_BACKEND_COUNT };

/* Where one back end's code has the variable that a tensor is. Its bindings follow the kernels'. */
struct gkp_global {
    uint32_t tensor;
    uint16_t backend, starts_as_zeros;
    struct gkp_range bindings;
};

/* A symbol of a shared object; both are GKP_NONE for none. */
struct gkp_entry_point {
    uint32_t image, symbol;
};

enum { GKP_WORKSPACE_ALIGNMENT = 256 };

/* A function's code for one back end. `caller` unpacks the arguments of `call` and of `setup`. If
 * the application supplies it, `call` has a symbol but no image. */
struct gkp_function {
    uint32_t kernel;
    uint32_t backend;
    struct gkp_entry_point caller, call;
    struct gkp_entry_point setup, open; /* optional */
};

/* One schedule of the whole graph. */
struct gkp_target {
    uint32_t name;
    uint32_t backend;
    uint32_t objective; /* a name */
    uint32_t in_flight; /* the most runs that may overlap */
    struct gkp_range streams;
    struct gkp_range arenas;
    struct gkp_range buffers;
    struct gkp_range entries;
    struct gkp_range blocks;
};

/* Place 0 is the target's own memory and processors. A CUDA target may have more: further devices,
 * and the host, whose ops use both kinds of its memory. */
enum { GKP_MAX_DEVICES = 16, GKP_ON_HOST = GKP_MAX_DEVICES, GKP_PINNED, GKP_PLACE_COUNT };
enum { GKP_MAX_IN_FLIGHT = 64, GKP_MAX_TURNS = 256 };

/* The last two take only copies: to their device from elsewhere, and from it to pinned memory. */
enum gkp_stream_class {
    GKP_COMPUTE_STREAM,
    GKP_UPLOAD_STREAM,
    GKP_DOWNLOAD_STREAM,
    GKP_STREAM_CLASS_COUNT
};

struct gkp_stream {
    uint32_t stream_class;
    uint32_t place;
};

/* A target has one for each of its places, in ascending order. */
struct gkp_arena {
    uint32_t place;
    uint32_t alignment;
    uint64_t size;
};

/* The memory of a tensor, or of a temporary of one block. A tensor's first buffer is its home; only
 * a constant may have more, one for each place. */
struct gkp_buffer {
    uint32_t name;
    uint32_t tensor; /* GKP_NONE for a temporary */
    uint32_t block;  /* these two are GKP_NONE for a tensor */
    uint32_t ring;
    uint16_t type, place;
    uint32_t alignment;
    struct gkp_range axes;
    uint64_t size;
    uint64_t offset;
};

/* An axis of a buffer that *varies*. Its extent is the greatest length, and accesses are written as
 * if it had that. In memory the buffer is dense at its present lengths; see shapes.h. */
struct gkp_length {
    uint32_t buffer; /* they are sorted by it, and then by axis */
    uint32_t axis;
    uint32_t expression;
    uint32_t most; /* an expression: its greatest value if no scalar is above its present one */
    uint32_t name;
};

/* What must hold of the scalars before a run that may enter the block. */
struct gkp_requirement {
    uint32_t block;      /* they are sorted by it */
    uint32_t expression; /* which is not 0 if it holds */
    uint32_t message;
};

/* A mirror is a replica: the buffers of one family hold the same values, each for a part of one
 * axis. They are listed together, by place and then by `first`. A tensor's home may be one. */
struct gkp_mirror {
    uint32_t buffer;
    uint16_t axis;
    uint16_t leads; /* 1 for the first of a family */
    uint64_t first;
};

/* A part of an arena that is repeated `copies` times. Runs in flight use the copies round-robin. */
struct gkp_ring {
    uint32_t place, copies;
    uint64_t offset, size;
};

/* A critical section: these ops begin only when those of the run `distance` before it have
 * ended. */
struct gkp_turn {
    struct gkp_range ops; /* counted from the block's first */
    uint32_t distance;
};

struct gkp_entry {
    uint32_t name;
    uint32_t block;
    struct gkp_range mirrors, rings, turns;
    uint64_t interval; /* picoseconds between runs in flight */
};

struct gkp_block {
    struct gkp_range ops; /* in the order of issue */
    uint64_t peak_memory;
    uint64_t memory_bound;
    uint64_t cost_bound; /* picoseconds */
    uint64_t lead;       /* before its first op starts */
};

enum gkp_tag {
    GKP_OPAQUE,
    GKP_KERNEL,
    GKP_COPY,
    GKP_FILL,
    GKP_LOOP,
    GKP_BRANCH,
    GKP_CHECK,
    GKP_TAG_COUNT
};
enum {
    GKP_OP_EFFECT = 1,
    GKP_OP_BY_HOST = 2,   /* it cannot be part of a CUDA graph, so the host issues it between two */
    GKP_OP_REFRESH = 4,   /* a coherence copy between two mirrors; it changes no value */
    GKP_OP_FOR_LIMIT = 8, /* a memory limit added it, to rematerialise or spill a value */
    GKP_OP_ALIASES = 16,  /* what it writes may overlap its other arguments, as in C */
    GKP_OP_MERGED = 32,   /* it is launched with the op before it, and may run at the same time */
    /* A call on the host whose last three arguments are a first share, an end and the number of
     * shares. Calls for different shares may run side by side. */
    GKP_OP_DIVISIBLE = 64,
    GKP_OP_HOLLOW = 64, /* a fill that does nothing: later ops write what is needed of its view */
    GKP_OP_SIZED = 128  /* its function has a setup for each set of values of its integers */
};

/* The arguments of a loop, a branch or a check. Its condition holds if the count is positive and
 * the test, where there is one, is not zero (or, if negated, is zero). */
enum {
    GKP_COUNT_ARGUMENT,   /* an i64; for a loop, the most passes */
    GKP_TEST_ARGUMENT,    /* one element that is read, or an empty view */
    GKP_FRAME_ARGUMENT,   /* scratch that holds its blocks' temporaries, or an empty view */
    GKP_CONTROL_ARGUMENTS /* any more are the frames for other places */
};
enum {
    GKP_CONTROL_NEGATED = 1,
    GKP_CONTROL_NEVER_SKIPPED = 2 /* a loop with no test, which refuses a count under 1 */
};
enum { GKP_MAX_NESTING = 32 };

/* A loop runs `body` while its condition holds, testing before each pass. A branch runs `body` or
 * else `otherwise`. A check whose condition does not hold fails the run. */
struct gkp_control {
    uint32_t body, otherwise; /* later blocks, which no other op has; or GKP_NONE */
    uint32_t variable;        /* what GKP_INDEX calls it, or GKP_NONE. An inner loop's is higher */
    uint32_t step;            /* the variable is this times the number of finished passes */
    uint32_t message;         /* a name, for a check; else GKP_NONE */
    uint32_t flags;
};

struct gkp_op {
    uint8_t tag;
    uint8_t priority; /* of the kernels that a function launches; higher is more urgent */
    uint16_t flags;
    uint32_t name;
    uint32_t kernel;
    uint32_t launch;
    uint32_t stream; /* counted from the target's first */
    uint32_t stage;
    uint32_t position; /* in the source's order, within the block */
    uint32_t file;
    uint32_t line;
    struct gkp_range accesses;
    struct gkp_range arguments;
    struct gkp_range waits;
    uint32_t control;     /* or GKP_NONE */
    uint64_t cost, alone; /* picoseconds: in the predicted run, and with nothing beside it */
    double flops, bytes;
};

/* One of the source's ops that a fused op stands for. Only reports read these, and check them. */
struct gkp_fused {
    uint32_t op; /* they are sorted by it */
    uint32_t name, file, line;
};

/* A call of a def, or a pass of a loop, in the source. Only messages read these, and check them. A
 * pass's index is `index`, plus the value of `first`, plus the variable of the loop at `depth`. */
struct gkp_context {
    uint32_t outer; /* an earlier context, or GKP_NONE */
    uint32_t name;  /* of the def or the index; empty for a loop that has none */
    uint32_t file, line;
    uint32_t first; /* an expression, or GKP_NONE */
    uint16_t depth; /* of a run-time loop's body, where an entry's block has 0 */
    uint16_t is_pass;
    int64_t index;
};

struct gkp_op_context {
    uint32_t op, context;
};

/* An access with neither bit only gives an address. */
enum { GKP_READ = 1, GKP_WRITE = 2, GKP_SCRATCH = 4 };

struct gkp_access {
    uint32_t buffer; /* GKP_NONE for an empty view */
    uint32_t first_axis;
    uint8_t rank;
    uint8_t mode;
    uint16_t argument; /* which of the op's it belongs to; none for a token or a global, or in an
                          opaque op */
    uint32_t shift;    /* the first of those added to the offset, or GKP_NONE */
    uint64_t offset;   /* in elements */
};

/* A dynamic offset of a view: an expression, which must be from 0 to `most`, times `stride`. */
struct gkp_shift {
    uint32_t expression;
    uint32_t next; /* an earlier shift, or GKP_NONE */
    uint64_t most, stride;
};

/* In a call with GKP_OP_ALIASES: the address is one element past that of the access. */
enum { GKP_PAST_END = 2 };

struct gkp_argument {
    uint32_t index;    /* an access for a tensor, else an expression */
    uint8_t type;      /* gkrt_type */
    uint8_t is_tensor; /* 0, 1 or GKP_PAST_END */
    uint16_t inplace;  /* the argument that this one may overwrite, or GKP_NO_INDEX */
};

enum gkp_wait_kind { GKP_WAIT_DATA, GKP_WAIT_REUSE, GKP_WAIT_KIND_COUNT };

struct gkp_wait {
    uint32_t op; /* counted from the block's first */
    uint32_t kind;
};

enum { GKP_GRID = 0, GKP_BLOCK = 3, GKP_SHARED = 6, GKP_LAUNCH_FIELDS = 7 };

enum { GKP_LAUNCH_COOPERATIVE = 1 };
enum { GKP_PORTABLE_CLUSTER = 8, GKP_MAX_CLUSTER = 16, GKP_MAX_PRIORITY = 255 };

/* Any but a plain launch runs the kernel's prepared copy, which first waits for the ops before it.
 * Prepared ops that follow it may be launched: */
enum gkp_release {
    GKP_PLAIN,
    GKP_RELEASE_EXIT,    /* when all its blocks have ended */
    GKP_RELEASE_STARTED, /* when they have all started */
    GKP_RELEASE_WAITED,  /* when they have all passed their wait */
    GKP_RELEASE_EARLY,   /* when they have all begun to run */
    GKP_RELEASE_COUNT
};

/* A prepared copy's last parameter. In a plan without GKP_FEATURE_GATES it is just the release. */
struct gkp_start {
    uint32_t release;
    uint32_t zero; /* which the assembler cannot know */
    uint64_t gate; /* 0, or the address of a u32: if that is 0 after the wait, the kernel exits */
};
/* This many parameters of any type, and the start, fit the 4 KiB that every driver allows. */
enum { GKP_MAX_PREPARED_PARAMETERS = 255 };

struct gkp_launch {
    uint32_t fields[GKP_LAUNCH_FIELDS]; /* expressions */
    uint8_t cluster[3];                 /* blocks; all zeros for none */
    uint8_t priority;                   /* higher is more urgent */
    uint16_t flags;
    uint16_t release;
};

/* A *fed* op can take what varies among its arguments from the instance's table of words, so that
 * its node in a CUDA graph need not change. docs/internals/feeds.md explains it. */
struct gkp_word {
    uint32_t expression;
    uint16_t type;     /* that it is stored as, in the low bytes of eight */
    uint16_t argument; /* or GKP_NO_INDEX. A tensor's word is added to its address in the plan */
};

enum {
    GKP_FEED_GRID = 1, /* its last three words are its grid, and it is launched in one dimension */
    GKP_FEED_LOOPS = 2 /* and any number of blocks do the whole grid */
};

struct gkp_feed {
    uint32_t op; /* they are sorted by it */
    uint32_t
        kernel; /* which takes the address of the words too; GKP_NONE if the op has no kernel */
    struct gkp_range words;
    uint32_t blocks;      /* an expression: the most that its grid has in any pass of a loop */
    uint32_t most_blocks; /* the most that that can be */
    uint32_t flags;
};

/* A kernel that begins each pass of a loop, and works out the words that depend on the loop's
 * index. It takes the addresses of the table and of the loop's cell. */
struct gkp_feeder {
    uint32_t block; /* they are sorted by it */
    uint32_t kernel;
};

/* A kernel that runs the blocks of any op in the merged launches that name it; see merges.h. Its
 * bindings follow the globals'. One that can be a dependent launch is its own prepared copy. */
struct gkp_dispatcher {
    struct gkp_range bindings;
    uint32_t table_size;
};

/* A merged launch: an op, and those after it that have GKP_OP_MERGED. */
struct gkp_merge {
    uint32_t op;         /* they are sorted by it */
    uint32_t dispatcher; /* GKP_NONE in a plan with no code for it */
    uint32_t shared;     /* bytes, for the op that needs the most */
    uint16_t stride;     /* of the table's records */
    uint16_t release;
};

/* Why an op cannot be merged. Only reports read these, and check them. */
struct gkp_obstacle {
    uint32_t op;     /* they are sorted by it */
    uint32_t reason; /* a name */
};

/* X(kind, name, record type, record size). The constants come last, so that they can be mapped. */
#define GKP_SECTIONS(X)                             \
    X(1, strings, char, 1)                          \
    X(2, features, uint32_t, 4)                     \
    X(3, axes, struct gkp_axis, 16)                 \
    X(4, tensors, struct gkp_tensor, 40)            \
    X(5, expressions, struct gkp_expression, 24)    \
    X(6, images, struct gkp_image, 32)              \
    X(7, bindings, struct gkp_binding, 20)          \
    X(8, parameters, struct gkp_parameter, 12)      \
    X(9, kernels, struct gkp_kernel, 24)            \
    X(10, targets, struct gkp_target, 56)           \
    X(11, streams, struct gkp_stream, 8)            \
    X(12, arenas, struct gkp_arena, 16)             \
    X(13, buffers, struct gkp_buffer, 48)           \
    X(14, entries, struct gkp_entry, 40)            \
    X(15, blocks, struct gkp_block, 40)             \
    X(16, ops, struct gkp_op, 96)                   \
    X(17, accesses, struct gkp_access, 24)          \
    X(18, arguments, struct gkp_argument, 8)        \
    X(19, waits, struct gkp_wait, 8)                \
    X(20, launches, struct gkp_launch, 36)          \
    X(21, data, unsigned char, 1)                   \
    X(22, controls, struct gkp_control, 24)         \
    X(23, shifts, struct gkp_shift, 24)             \
    X(24, limits, struct gkp_limit, 24)             \
    X(25, functions, struct gkp_function, 40)       \
    X(26, mirrors, struct gkp_mirror, 16)           \
    X(27, rings, struct gkp_ring, 24)               \
    X(28, turns, struct gkp_turn, 12)               \
    X(29, fused, struct gkp_fused, 16)              \
    X(30, contexts, struct gkp_context, 32)         \
    X(33, op_contexts, struct gkp_op_context, 8)    \
    X(34, globals, struct gkp_global, 16)           \
    X(36, passings, struct gkp_passing, 28)         \
    X(37, allowances, struct gkp_allowance, 16)     \
    X(38, dispatchers, struct gkp_dispatcher, 12)   \
    X(39, merges, struct gkp_merge, 16)             \
    X(40, obstacles, struct gkp_obstacle, 8)        \
    X(41, lengths, struct gkp_length, 20)           \
    X(42, requirements, struct gkp_requirement, 12) \
    X(43, words, struct gkp_word, 8)                \
    X(44, feeds, struct gkp_feed, 28)               \
    X(45, feeders, struct gkp_feeder, 8)            \
    X(31, externals, struct gkp_external, 24)       \
    X(GKP_CONSTANTS_SECTION, constants, unsigned char, 1)

#define GKP_CHECK_SIZE(kind, name, type, size) _Static_assert(sizeof(type) == (size), #name);
GKP_SECTIONS(GKP_CHECK_SIZE)

#endif
