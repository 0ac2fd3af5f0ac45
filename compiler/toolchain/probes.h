/* Asks a compiler what a job would do. A command alone does not say: wrappers, spec files and the
 * environment add flags, -march=native depends on the processor, and a search for a header may
 * find a file that was not there before. */
#ifndef GKC_PROBES_H
#define GKC_PROBES_H

#include "compiler/toolchain/tools.h"

enum probe_kind { DRY_RUN, PREPROCESSING };

struct probe {
    const struct job *job;
    const char *folder;  /* for what the probing writes */
    struct job run;      /* the last */
    bool may_be_skipped; /* its preprocessing, if no header has changed */
};

/* What decides a job's product. */
struct findings {
    bool are_complete;           /* if not, the product must not be kept */
    bool show_preprocessor;      /* it is nvcc's for one GPU, and gets no flags but those seen */
    string_list texts;           /* commands and preprocessed sources */
    const char *source;          /* the last of the latter */
    string_list files;           /* programs, and whatever else the commands name */
    string_list library_folders; /* that a linker would search */
};

/* Runs the probes whose job is not NULL, side by side. False if a program cannot be started. */
bool run_probes(struct workspace *w, struct probe *probes, size_t count, enum probe_kind kind);
/* The texts are in the workspace's pool. */
struct findings read_dry_run(struct workspace *w, const struct probe *probe);
struct findings read_preprocessing(struct workspace *w, const struct probe *probe);
void findings_free(struct findings *findings);

#endif
