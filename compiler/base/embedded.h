/* The text of the headers that gkc gives to the compilers that it runs. */
#ifndef GKC_EMBEDDED_H
#define GKC_EMBEDDED_H

extern const char call_header_text[], math_header_text[], threads_header_text[],
    stream_wrappers_text[], symbol_wrappers_text[], vector_math_text[];

#endif
