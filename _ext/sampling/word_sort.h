/* Sorts words that are spread evenly, as a cipher's are, in time proportional to their number. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* `spare` has room for `count` words too. */
void sort_words(uint64_t *words, uint64_t *spare, size_t count);

/* Replaces at most 256 words by the places that would sort them, with ties to the lower place. */
void replace_by_order(uint64_t *words, size_t count);
