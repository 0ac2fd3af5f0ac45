/* The opcodes of PTX that gkc knows, in the order of strcmp. */
#ifndef GKC_PTX_OPCODES_H
#define GKC_PTX_OPCODES_H

enum ptx_family {
    PTX_IS_UNKNOWN,
    PTX_COMPUTES,     /* a result from the thread's own operands */
    PTX_COOPERATES,   /* a result from those of a warp */
    PTX_ACCESSES,     /* memory */
    PTX_SYNCHRONISES, /* or otherwise acts on the thread, and moves no data */
    PTX_BRANCHES
};

/* clang-format off */
#define PTX_OPCODES(X) \
    X(ABS, "abs", COMPUTES) X(ACTIVEMASK, "activemask", COOPERATES) X(ADD, "add", COMPUTES) \
    X(ADDC, "addc", COMPUTES) X(ALLOCA, "alloca", ACCESSES) X(AND, "and", COMPUTES) \
    X(APPLYPRIORITY, "applypriority", ACCESSES) X(ATOM, "atom", ACCESSES) \
    X(BAR, "bar", SYNCHRONISES) X(BARRIER, "barrier", SYNCHRONISES) X(BFE, "bfe", COMPUTES) \
    X(BFI, "bfi", COMPUTES) X(BFIND, "bfind", COMPUTES) X(BMSK, "bmsk", COMPUTES) \
    X(BRA, "bra", BRANCHES) X(BREV, "brev", COMPUTES) X(BRKPT, "brkpt", SYNCHRONISES) \
    X(BRX, "brx", BRANCHES) X(CALL, "call", BRANCHES) X(CLZ, "clz", COMPUTES) \
    X(CNOT, "cnot", COMPUTES) X(COPYSIGN, "copysign", COMPUTES) X(COS, "cos", COMPUTES) \
    X(CP, "cp", ACCESSES) X(CREATEPOLICY, "createpolicy", COMPUTES) X(CVT, "cvt", COMPUTES) \
    X(CVTA, "cvta", COMPUTES) X(DISCARD, "discard", ACCESSES) X(DIV, "div", COMPUTES) \
    X(DP2A, "dp2a", COMPUTES) X(DP4A, "dp4a", COMPUTES) X(ELECT, "elect", COOPERATES) \
    X(EX2, "ex2", COMPUTES) X(EXIT, "exit", BRANCHES) X(FENCE, "fence", SYNCHRONISES) \
    X(FMA, "fma", COMPUTES) X(FNS, "fns", COMPUTES) X(GETCTARANK, "getctarank", COMPUTES) \
    X(GRIDDEPCONTROL, "griddepcontrol", SYNCHRONISES) X(ISSPACEP, "isspacep", COMPUTES) \
    X(ISTYPEP, "istypep", COMPUTES) X(LD, "ld", ACCESSES) X(LDMATRIX, "ldmatrix", ACCESSES) \
    X(LDU, "ldu", ACCESSES) X(LG2, "lg2", COMPUTES) X(LOP3, "lop3", COMPUTES) \
    X(MAD, "mad", COMPUTES) X(MAD24, "mad24", COMPUTES) X(MADC, "madc", COMPUTES) \
    X(MAPA, "mapa", COMPUTES) X(MATCH, "match", COOPERATES) X(MAX, "max", COMPUTES) \
    X(MBARRIER, "mbarrier", SYNCHRONISES) X(MEMBAR, "membar", SYNCHRONISES) \
    X(MIN, "min", COMPUTES) X(MMA, "mma", COOPERATES) X(MOV, "mov", COMPUTES) \
    X(MOVMATRIX, "movmatrix", COOPERATES) X(MUL, "mul", COMPUTES) X(MUL24, "mul24", COMPUTES) \
    X(MULTIMEM, "multimem", ACCESSES) X(NANOSLEEP, "nanosleep", SYNCHRONISES) \
    X(NEG, "neg", COMPUTES) X(NOT, "not", COMPUTES) X(OR, "or", COMPUTES) \
    X(PMEVENT, "pmevent", SYNCHRONISES) X(POPC, "popc", COMPUTES) \
    X(PREFETCH, "prefetch", ACCESSES) X(PREFETCHU, "prefetchu", ACCESSES) \
    X(PRMT, "prmt", COMPUTES) X(RCP, "rcp", COMPUTES) X(RED, "red", ACCESSES) \
    X(REDUX, "redux", COOPERATES) X(REM, "rem", COMPUTES) X(RET, "ret", BRANCHES) \
    X(RSQRT, "rsqrt", COMPUTES) X(SAD, "sad", COMPUTES) X(SELP, "selp", COMPUTES) \
    X(SET, "set", COMPUTES) X(SETMAXNREG, "setmaxnreg", SYNCHRONISES) X(SETP, "setp", COMPUTES) \
    X(SHF, "shf", COMPUTES) X(SHFL, "shfl", COOPERATES) X(SHL, "shl", COMPUTES) \
    X(SHR, "shr", COMPUTES) X(SIN, "sin", COMPUTES) X(SLCT, "slct", COMPUTES) \
    X(SQRT, "sqrt", COMPUTES) X(ST, "st", ACCESSES) \
    X(STACKRESTORE, "stackrestore", SYNCHRONISES) X(STACKSAVE, "stacksave", SYNCHRONISES) \
    X(STMATRIX, "stmatrix", ACCESSES) X(SUB, "sub", COMPUTES) X(SUBC, "subc", COMPUTES) \
    X(SULD, "suld", ACCESSES) X(SUQ, "suq", ACCESSES) X(SURED, "sured", ACCESSES) \
    X(SUST, "sust", ACCESSES) X(SZEXT, "szext", COMPUTES) X(TANH, "tanh", COMPUTES) \
    X(TENSORMAP, "tensormap", ACCESSES) X(TESTP, "testp", COMPUTES) X(TEX, "tex", ACCESSES) \
    X(TLD4, "tld4", ACCESSES) X(TRAP, "trap", BRANCHES) X(TXQ, "txq", ACCESSES) \
    X(VABSDIFF, "vabsdiff", COMPUTES) X(VABSDIFF2, "vabsdiff2", COMPUTES) \
    X(VABSDIFF4, "vabsdiff4", COMPUTES) X(VADD, "vadd", COMPUTES) X(VADD2, "vadd2", COMPUTES) \
    X(VADD4, "vadd4", COMPUTES) X(VAVRG2, "vavrg2", COMPUTES) X(VAVRG4, "vavrg4", COMPUTES) \
    X(VMAD, "vmad", COMPUTES) X(VMAX, "vmax", COMPUTES) X(VMAX2, "vmax2", COMPUTES) \
    X(VMAX4, "vmax4", COMPUTES) X(VMIN, "vmin", COMPUTES) X(VMIN2, "vmin2", COMPUTES) \
    X(VMIN4, "vmin4", COMPUTES) X(VOTE, "vote", COOPERATES) X(VSET, "vset", COMPUTES) \
    X(VSET2, "vset2", COMPUTES) X(VSET4, "vset4", COMPUTES) X(VSHL, "vshl", COMPUTES) \
    X(VSHR, "vshr", COMPUTES) X(VSUB, "vsub", COMPUTES) X(VSUB2, "vsub2", COMPUTES) \
    X(VSUB4, "vsub4", COMPUTES) X(WGMMA, "wgmma", COOPERATES) X(WMMA, "wmma", ACCESSES) \
    X(XOR, "xor", COMPUTES)
/* clang-format on */

#define PTX_ENUMERATOR(name, text, family) PTX_##name,
enum ptx_opcode { PTX_OPCODES(PTX_ENUMERATOR) PTX_UNKNOWN_OPCODE };
#undef PTX_ENUMERATOR

#endif
