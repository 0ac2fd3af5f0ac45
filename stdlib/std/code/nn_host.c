#include "halves.h"

enum { LARGEST_HEAD = 256, STRIP = 1024 };

/* Inlined for each type, so that the loops are vectorised. */
#define FOR_ONE_TYPE static inline __attribute__((always_inline))

FOR_ONE_TYPE float dot(enum type type, const float *x, const void *w, int64_t start, int64_t count)
{
    enum { LANES = 32 };
    float lanes[LANES] = {0}, sum = 0;
    int64_t whole = count / LANES * LANES;
    for (int64_t first = 0; first < whole; first += LANES)
        for (int i = 0; i < LANES; i++)
            lanes[i] += x[first + i] * load_element(type, w, start + first + i);
    for (int64_t i = whole; i < count; i++)
        sum += x[i] * load_element(type, w, start + i);
    for (int i = 0; i < LANES; i++)
        sum += lanes[i];
    return sum;
}

/* An online softmax: the sums so far are rescaled whenever a larger score is met. */
FOR_ONE_TYPE void attend(enum type type, void *y, const void *q, const void *k, const void *v,
                         int keys, int size, int ldk, int ldv)
{
    float query[LARGEST_HEAD], mix[LARGEST_HEAD] = {0}, most = -INFINITY, total = 0;
    for (int d = 0; d < size; d++)
        query[d] = load_element(type, q, d) / sqrtf((float)size);
    for (int64_t j = 0; j < keys; j++) {
        float score = dot(type, query, k, j * ldk, size);
        float kept = score > most ? expf(most - score) : 1;
        most = score > most ? score : most;
        float weight = expf(score - most);
        total = total * kept + weight;
        for (int d = 0; d < size; d++)
            mix[d] = mix[d] * kept + weight * load_element(type, v, j * ldv + d);
    }
    for (int d = 0; d < size; d++)
        store_element(type, y, d, mix[d] / total);
}

struct layer {
    const void *x, *w, *bias, *residual, *gain, *shift;
    bool gelu;
    float epsilon;
    int k, n;
    int64_t ldw;
};

FOR_ONE_TYPE float element_or(enum type type, const void *from, int64_t i, float absent)
{
    return from ? load_element(type, from, i) : absent;
}

FOR_ONE_TYPE void apply_layer(enum type type, void *y, struct layer l)
{
    double mean = 0, squares = 0;
    for (int i = 0; l.gain && i < l.k; i++)
        mean += load_element(type, l.x, i) / (double)l.k;
    for (int i = 0; l.gain && i < l.k; i++)
        squares += pow(load_element(type, l.x, i) - mean, 2);
    float scale = l.gain ? (float)(1 / sqrt(squares / l.k + l.epsilon)) : 1;
    for (int64_t first_row = 0; first_row < l.n; first_row += STRIP) {
        float sums[STRIP] = {0}, x[STRIP];
        int64_t rows = minimum_i64(STRIP, l.n - first_row);
        for (int64_t first = 0; first < l.k; first += STRIP) {
            int64_t count = minimum_i64(STRIP, l.k - first);
            for (int64_t i = 0; i < count; i++)
                x[i] = (load_element(type, l.x, first + i) - (float)mean) * scale *
                           element_or(type, l.gain, first + i, 1) +
                       element_or(type, l.shift, first + i, 0);
            for (int64_t j = 0; j < rows; j++)
                sums[j] += dot(type, x, l.w, (first_row + j) * l.ldw + first, count);
        }
        for (int64_t j = first_row; j < first_row + rows; j++) {
            float z = sums[j - first_row] + element_or(type, l.bias, j, 0);
            z = l.gelu ? z / (1 + expf(-1.5957691F * (z + 0.044715F * z * z * z))) : z;
            store_element(type, y, j, z + element_or(type, l.residual, j, 0));
        }
    }
}

#define KERNELS(name, type, T)                                                                    \
    void attention_##name(T *y, const T *q, const T *k, const T *v, int heads, int first,         \
                          bool causal, int m, int n, int width, int ldy, int ldq, int ldk,        \
                          int ldv)                                                                \
    {                                                                                             \
        for (int64_t i = 0; i < m; i++)                                                           \
            for (int at = 0; at < width; at += width / heads)                                     \
                attend(type, y + i * ldy + at, q + i * ldq + at, k + at, v + at,                  \
                       causal ? first + (int)i + 1 : n, width / heads, ldk, ldv);                 \
    }                                                                                             \
    void dense_##name(T *y, const T *x, const T *w, const T *bias, const T *residual,             \
                      const T *gain, const T *shift, bool gelu, float epsilon, int k, int n,      \
                      int64_t ldw)                                                                \
    {                                                                                             \
        apply_layer(type, y,                                                                      \
                    (struct layer){x, w, bias, residual, gain, shift, gelu, epsilon, k, n, ldw}); \
    }
KERNELS(f32, F32, float)
KERNELS(f16, F16, uint16_t)
KERNELS(bf16, BF16, uint16_t)
