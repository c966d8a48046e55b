/* Compiles the recipes, with every formula's scalar form. */
#include <string.h>

#include "recipe.h"

INLINE double real_of(uint64_t bits) {
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

INLINE uint64_t bits_of(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

#define COLUMNS(count, ...) {count, (const uint16_t[]){__VA_ARGS__}}

#include "generated/recipes.h"
