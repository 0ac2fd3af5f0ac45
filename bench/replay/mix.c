/* The benchmark's one kernel, for the host. README.md defines it. */
#include <stdint.h>

enum { TILE = 256 };

/* A word's rounds depend on each other, so a tile of words goes through each round together. */
void mix(uint32_t *dst, const uint32_t *a, const uint32_t *b, uint32_t n, uint32_t a_length,
         uint32_t b_length, uint32_t rounds)
{
    for (uint32_t first = 0; first < n; first += TILE) {
        uint32_t count = n - first < TILE ? n - first : TILE, v[TILE] = {0};
        for (uint32_t i = 0, k = first; i < count; i++, k++)
            v[i] = 3 * a[(n - 1 - k) % a_length] + b[k % b_length] + k;
        for (uint32_t r = 0; r < rounds; r++)
            for (uint32_t i = 0; i < TILE; i++)
                v[i] = (v[i] ^ v[i] >> 15) * 2654435761u + r;
        for (uint32_t i = 0; i < count; i++)
            dst[first + i] = v[i];
    }
}
