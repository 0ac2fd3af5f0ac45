/* A private copy of FFTW. Its planner is global: it takes no lock, and an application may give it
 * wisdom or threads, which change the results, or clean it up, which ends every plan. FFTW's own
 * locks do not help, as its OpenMP build leaves them out. So the library's file is loaded again. */
#ifndef STD_FFT_LIBRARY_H
#define STD_FFT_LIBRARY_H

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "numbers.h"

struct library_copy {
    void *handle; /* NULL if FFTW is linked statically, and so is private already */
    int file;
};

/* Replaces the copy's DT_SONAME with DT_SYMBOLIC, so that it looks for symbols in itself first. */
static bool bind_to_itself(int file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Dyn entry;
#define READ(object, offset) (pread(file, &object, sizeof object, (off_t)(offset)) == sizeof object)
    for (size_t i = 0; READ(header, 0) && i < header.e_phnum &&
                       READ(segment, header.e_phoff + i * sizeof segment);
         i++)
        for (size_t at = segment.p_offset;
             segment.p_type == PT_DYNAMIC && READ(entry, at) && entry.d_tag != DT_NULL;
             at += sizeof entry)
            if (entry.d_tag == DT_SONAME)
                return pwrite(file, &(Elf64_Dyn){.d_tag = DT_SYMBOLIC}, sizeof entry, (off_t)at) ==
                       sizeof entry;
    return false;
}

static bool copy_file(const char *path, int to)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t sent = from < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, 1 << 30);
    if (from >= 0)
        close(from);
    return sent == 0;
}

/* Loads a private copy of the library that defines this function. */
static int open_copy(gkrt_call *call, const char *function, struct library_copy *copy)
{
    Dl_info original;
    void *address = dlsym(RTLD_NEXT, function);
    if (!address || !dladdr(address, &original))
        return 0;
    /* dlopen identifies libraries by path, and an earlier one may still hold this descriptor's. */
    char path[48];
    copy->file = memfd_create("fftw", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/../fd/%d", copy->file);
    bool is_copied =
        copy->file >= 0 && copy_file(original.dli_fname, copy->file) && bind_to_itself(copy->file);
    if (is_copied && (copy->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
        return 0;
    if (copy->file >= 0)
        close(copy->file);
    return gkrt_fail(call, "cannot load a copy of %s: %s", original.dli_fname,
                     is_copied ? dlerror() : "it cannot be read, or there is no room for it");
}

static void close_copy(struct library_copy *copy)
{
    if (!copy->handle)
        return;
    dlclose(copy->handle);
    close(copy->file);
    copy->handle = NULL;
}

#endif
