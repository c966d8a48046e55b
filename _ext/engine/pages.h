/* Faulting in fresh memory 4 KiB at a time costs several times as much as filling it. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>

/* Only a hint, which NumPy gives for its own large arrays. */
static inline void prefer_huge_pages(uintptr_t start, size_t size) {
    const uintptr_t excess = start % (uintptr_t)getpagesize();
    if (size >= 2 << 20) madvise((void *)(start - excess), size + excess, MADV_HUGEPAGE);
}
#else
/* Windows and macOS choose the size of a page when they allocate it. */
static inline void prefer_huge_pages(uintptr_t start, size_t size) { (void)start, (void)size; }
#endif
