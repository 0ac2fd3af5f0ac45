/* For one token these kernels are bound by latency, so each thread starts many loads before it
 * needs any. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

/* At a kernel's start, this overlaps the kernel before it under dependent launch. */
static __device__ __forceinline__ void prefetch(const void *at)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}

/* Elements are kept packed as they were loaded, since unpacked halves take twice the registers. */
template <class T, int N> struct pack {
    uint4 words[N * sizeof(T) / 16];

    __device__ __forceinline__ float operator[](int i) const
    {
        T elements[N];
        memcpy(elements, words, sizeof words);
        return (float)elements[i];
    }
};

/* Loads `count` elements and pads with zeros. `IS_WIDE` promises alignment, and all or none. */
template <class T, int N, bool IS_WIDE>
static __device__ __forceinline__ pack<T, N> load(const T *from, int count)
{
    pack<T, N> loaded = {};
    if constexpr (IS_WIDE) {
#pragma unroll
        for (unsigned i = 0; i < sizeof loaded / 16; i++)
            loaded.words[i] = count > 0 ? ((const uint4 *)from)[i] : uint4{};
    } else {
        T elements[N];
#pragma unroll
        for (int i = 0; i < N; i++)
            elements[i] = i < count ? from[i] : (T)0.0F;
        memcpy(loaded.words, elements, sizeof elements);
    }
    return loaded;
}

constexpr int THREADS = 512, WARPS = THREADS / 32; /* of attention */

/* Reduces over the block. Each call site has its own `SITE` and storage, which saves a barrier. */
template <int SITE, class F> static __device__ __forceinline__ float over_block(float x, F combine)
{
    __shared__ float of_warps[WARPS];
    for (int distance = 16; distance > 0; distance /= 2)
        x = combine(x, __shfl_xor_sync(~0U, x, distance));
    if (threadIdx.x % 32 == 0)
        of_warps[threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warps[threadIdx.x % WARPS];
    for (int distance = WARPS / 2; distance > 0; distance /= 2)
        x = combine(x, __shfl_xor_sync(~0U, x, distance));
    return x;
}

constexpr int SLICE = 8;

/* A group of threads shares each key, with one slice for each thread. Every group computes a
 * softmax over its own keys, and those are merged at the end. */
template <class T, bool IS_WIDE>
static __device__ __forceinline__ void attend(T *y, const T *q, const T *k, const T *v, int keys,
                                              int size, int64_t ldk, int64_t ldv, float *mixes)
{
    constexpr int AT_ONCE = 5;
    const int bits = 32 - __clz((size - 1) / SLICE), team = 1 << bits, teams = THREADS >> bits;
    const int at = (threadIdx.x & (team - 1)) * SLICE, own = threadIdx.x >> bits;
    const pack<T, SLICE> query = load<T, SLICE, IS_WIDE>(q + at, size - at);
    const float scale = 1.44269504F * rsqrtf((float)size); /* for powers of 2 */
    float mix[SLICE] = {}, most = -3e38F, total = 0;
    for (int first = 0; first < keys; first += AT_ONCE * teams) {
        pack<T, SLICE> key[AT_ONCE], value[AT_ONCE];
        float score[AT_ONCE] = {}, before = most;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const int j = first + i * teams + own, count = j < keys ? size - at : 0;
            key[i] = load<T, SLICE, IS_WIDE>(k + j * ldk + at, count);
            value[i] = load<T, SLICE, IS_WIDE>(v + j * ldv + at, count);
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
#pragma unroll
            for (int d = 0; d < SLICE; d++)
                score[i] += query[d] * key[i][d];
        for (int distance = team / 2; distance > 0; distance /= 2)
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                score[i] += __shfl_xor_sync(~0U, score[i], distance);
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            score[i] = first + i * teams + own < keys ? score[i] * scale : -INFINITY;
            most = fmaxf(most, score[i]);
        }
        const float kept = exp2f(before - most);
        total *= kept;
#pragma unroll
        for (int d = 0; d < SLICE; d++)
            mix[d] *= kept;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const float weight = exp2f(score[i] - most);
            total += weight;
#pragma unroll
            for (int d = 0; d < SLICE; d++)
                mix[d] += weight * value[i][d];
        }
    }
    const float kept =
        exp2f(most - over_block<0>(most, [](float a, float b) { return fmaxf(a, b); }));
#pragma unroll
    for (int d = 0; d < SLICE; d++)
        mixes[threadIdx.x * SLICE + d] = mix[d] * kept;
    total = over_block<1>(at == 0 ? total * kept : 0, [](float a, float b) { return a + b; });
    if (threadIdx.x >= size)
        return;
    float sum = 0;
#pragma unroll 16
    for (int other = 0; other < teams; other++)
        sum += mixes[other * team * SLICE + threadIdx.x];
    y[threadIdx.x] = (T)(sum / total);
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    attention(T *y, const T *q, const T *k, const T *v, int heads, int first, bool causal, int,
              int n, int width, int ldy, int ldq, int ldk, int ldv)
{
    __shared__ __align__(16) float mixes[THREADS * SLICE];
    const int size = width / heads, keys = causal ? first + blockIdx.x + 1 : n;
    const int64_t row = blockIdx.x, at = blockIdx.y * size;
    const int64_t early = min((int)threadIdx.x, keys - 1);
    prefetch(k + early * ldk + at);
    prefetch(v + early * ldv + at);
    y += row * ldy + at;
    q += row * ldq + at;
    if (((uintptr_t)q | (uintptr_t)k | (uintptr_t)v) % 16 == 0 && (size | ldk | ldv) % SLICE == 0)
        attend<T, true>(y, q, k + at, v + at, keys, size, ldk, ldv, mixes);
    else
        attend<T, false>(y, q, k + at, v + at, keys, size, ldk, ldv, mixes);
}

template <class T> struct layer {
    T *y;
    const T *x, *w, *bias, *residual, *gain, *shift;
    bool gelu;
    float epsilon;
    int k, n;
    int64_t ldw;
};

static __device__ __forceinline__ float warp_sum(float x)
{
    for (int distance = 16; distance > 0; distance /= 2)
        x += __shfl_xor_sync(~0U, x, distance);
    return x;
}

/* The part of a vector that one warp holds: each lane has one pack of each of the CHUNKS. */
template <class T, bool IS_WIDE, int CHUNKS> struct stretch {
    static constexpr int N = 16 / sizeof(T), LENGTH = 32 * N * CHUNKS;
    pack<T, N> chunks[CHUNKS];
    int left; /* elements from the lane's first on */

    __device__ __forceinline__ void fill(const T *from, int first, int length)
    {
        first += threadIdx.x % 32 * N;
        left = length - first;
#pragma unroll
        for (int i = 0; i < CHUNKS; i++)
            chunks[i] = load<T, N, IS_WIDE>(from + first + i * 32 * N, left - i * 32 * N);
    }

    /* Calls `use` with the chunk and the index in it of each element that is in range. */
    template <class F> __device__ __forceinline__ void each(F use) const
    {
#pragma unroll
        for (int i = 0; i < CHUNKS && i * 32 * N < left; i++)
#pragma unroll
            for (int j = 0; j < N; j++)
                if (IS_WIDE || i * 32 * N + j < left)
                    use(i, j);
    }
};

/* `held` is the warp's part of x, which is often all of it. */
template <class S, class T>
static __device__ __forceinline__ float2 mean_and_scale(const layer<T> &l, const S &held)
{
    const auto mean_of = [&](auto term) {
        float sums[2] = {};
        if (l.k <= S::LENGTH)
            held.each([&](int i, int j) { sums[j % 2] += term(held.chunks[i][j]); });
        else
            for (int i = threadIdx.x % 32; i < l.k; i += 32)
                sums[0] += term((float)l.x[i]);
        return warp_sum(sums[0] + sums[1]) * __frcp_rn(l.k);
    };
    const float mean = mean_of([](float x) { return x; });
    return {mean, rsqrtf(mean_of([=](float x) { return (x - mean) * (x - mean); }) + l.epsilon)};
}

/* With two rows, a warp normalises half as often. */
constexpr int DENSE_WARPS = 8, ROWS = 2;

/* A long row is split among four warps, as the grid in nn.gk expects. Nothing is prefetched: it
 * gains nothing for w, and with all warps asking for one cache line of `gain` the time doubles. */
template <class T, bool IS_WIDE, bool NORMALISES>
static __device__ __forceinline__ void apply_layer(const layer<T> &l, float (*of_warps)[ROWS])
{
    using S = stretch<T, IS_WIDE, IS_WIDE ? 3 : 1>;
    const int bits = l.k * sizeof(T) > 1536 ? 2 : 0, warp = threadIdx.x / 32,
              lane = threadIdx.x % 32;
    const int first_row = ((blockIdx.x * DENSE_WARPS + warp) >> bits) * ROWS;
    const int own = min(first_row + lane % ROWS, l.n - 1), part = warp & ((1 << bits) - 1);
    const T bias = l.bias ? l.bias[own] : (T)0.0F,
            residual = l.residual ? l.residual[own] : (T)0.0F;
    float sums[ROWS] = {};
    float2 norm = {0, 1};
    for (int first = part * S::LENGTH; first < l.k; first += S::LENGTH << bits) {
        S w[ROWS], x, gain, shift;
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            w[row].fill(l.w + min(first_row + row, l.n - 1) * l.ldw, first, l.k);
        x.fill(l.x, first, l.k);
        if (NORMALISES) {
            gain.fill(l.gain, first, l.k);
            shift.fill(l.shift, first, l.shift ? l.k : 0);
            norm = first == part * S::LENGTH ? mean_and_scale(l, x) : norm;
        }
        x.each([&](int i, int j) {
            float factor = x.chunks[i][j];
            if (NORMALISES)
                factor = (factor - norm.x) * norm.y * gain.chunks[i][j] + shift.chunks[i][j];
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                sums[row] += factor * w[row].chunks[i][j];
        });
    }
    float z = 0;
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const float total = warp_sum(sums[row]);
        z = lane == row ? total : z;
    }
    if (bits > 0) {
        if (lane < ROWS)
            of_warps[warp][lane] = z;
        __syncthreads();
        for (int other = 1; part == 0 && other < 4; other++)
            z += of_warps[warp + other][lane % ROWS];
    }
    z += (float)bias;
    z = l.gelu ? z / (1 + expf(-1.5957691F * (z + 0.044715F * z * z * z))) : z;
    if (part == 0 && lane < ROWS && first_row + lane < l.n)
        l.y[own] = (T)(z + (float)residual);
}

template <class T>
__global__ void __launch_bounds__(32 * DENSE_WARPS)
    dense(T *y, const T *x, const T *w, const T *bias, const T *residual, const T *gain,
          const T *shift, bool gelu, float epsilon, int k, int n, int64_t ldw)
{
    __shared__ float of_warps[DENSE_WARPS][ROWS];
    const layer<T> l = {y, x, w, bias, residual, gain, shift, gelu, epsilon, k, n, ldw};
    const uintptr_t starts = (uintptr_t)w | (uintptr_t)x | (uintptr_t)gain | (uintptr_t)shift;
    const bool is_wide = (starts | (k | ldw) * sizeof(T)) % 16 == 0;
    if (gain)
        is_wide ? apply_layer<T, true, true>(l, of_warps)
                : apply_layer<T, false, true>(l, of_warps);
    else
        is_wide ? apply_layer<T, true, false>(l, of_warps)
                : apply_layer<T, false, false>(l, of_warps);
}
