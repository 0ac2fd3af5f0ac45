/* Running sums and products. CUB's scan groups floats by when its blocks finish, so its bits vary.
 * Here the grouping depends only on the shape: long lines are cut into chunks, the chunks' totals
 * are scanned in the same way, and each chunk then starts from the total before it. */
#include <algorithm>

#include "launches.cuh"

struct Add {
    template <class T> static __device__ T identity()
    {
        return -T(0);
    }
    template <class T> static __device__ T apply(T a, T b)
    {
        return a + b;
    }
};

struct Multiply {
    template <class T> static __device__ T identity()
    {
        return T(1);
    }
    template <class T> static __device__ T apply(T a, T b)
    {
        return a * b;
    }
};

template <class T> struct Complex {
    T re, im;

    Complex() = default;
    template <class U> __device__ explicit Complex(Complex<U> z) : re((T)z.re), im((T)z.im)
    {
    }

    __device__ Complex operator*(Complex b) const
    {
        Complex product;
        product.re = re * b.re - im * b.im;
        product.im = re * b.im + im * b.re;
        return product;
    }
};

struct Lines {
    int64_t outer, n, inner;
    int64_t chunk, chunks; /* their length, and how many a line has */
};

/* Both kernels write each chunk's total to `totals` if `y` is null. Otherwise they read the scanned
 * totals. `y` may be `x`. */

/* A thread for each chunk. Neighbouring threads have neighbouring lines. */
template <class Operation, class T, class Total>
static __global__ void scan_by_threads(T *y, const T *x, Total *totals, Lines lines)
{
    constexpr int AT_ONCE = 8;
    const int64_t own = thread_number(), inner = lines.inner;
    if (own >= lines.outer * lines.chunks * inner)
        return;
    const int64_t chunk = own / inner % lines.chunks, first = chunk * lines.chunk;
    const int64_t length = min(lines.chunk, lines.n - first);
    const int64_t start = (own / inner / lines.chunks * lines.n + first) * inner + own % inner;
    const bool has_carry = y && chunk > 0;
    Total total = has_carry ? totals[own - inner] : Total();
    for (int64_t i = 0; i < length; i += AT_ONCE) {
        T values[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            values[k] = x[start + min(i + k, length - 1) * inner];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            if (i + k < length) {
                total = has_carry || i + k > 0 ? Operation::apply(total, Total(values[k]))
                                               : Total(values[k]);
                if (y)
                    y[start + (i + k) * inner] = T(total);
            }
    }
    if (!y)
        totals[own] = total;
}

/* A warp for each chunk, where lines are contiguous. */
template <class Operation, class T, class Total>
static __global__ void scan_by_warps(T *y, const T *x, Total *totals, Lines lines)
{
    constexpr int AT_ONCE = 8;
    const int64_t own = thread_number() / 32;
    const int lane = threadIdx.x % 32;
    if (own >= lines.outer * lines.chunks)
        return;
    const int64_t chunk = own % lines.chunks, first = chunk * lines.chunk;
    const int64_t length = min(lines.chunk, lines.n - first),
                  start = own / lines.chunks * lines.n + first;
    const Total identity = Operation::template identity<Total>();
    Total total = y && chunk > 0 ? totals[own - 1] : identity;
    for (int64_t i = 0; i < length; i += 32 * AT_ONCE) {
        Total values[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            values[k] = i + 32 * k + lane < length ? Total(x[start + i + 32 * k + lane]) : identity;
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) {
            Total value = values[k];
            if (!y) {
                total = Operation::apply(total, value);
            } else if (i + 32 * k < length) {
                for (int distance = 1; distance < 32; distance *= 2) {
                    const Total earlier = __shfl_up_sync(~0U, value, distance);
                    value = lane >= distance ? Operation::apply(earlier, value) : value;
                }
                value = Operation::apply(total, value);
                if (i + 32 * k + lane < length)
                    y[start + i + 32 * k + lane] = T(value);
                total = __shfl_sync(~0U, value, 31);
            }
        }
    }
    if (y)
        return;
    for (int distance = 16; distance > 0; distance /= 2)
        total = Operation::apply(total, __shfl_down_sync(~0U, total, distance));
    if (lane == 0)
        totals[own] = total;
}

template <class Operation, class T, class Total>
static void scan_in_chunks(gkrt_call *call, Workspace &space, T *y, const T *x, Lines lines)
{
    constexpr int64_t ENOUGH_THREADS = 1 << 17;
    const bool by_warps = lines.inner == 1 && lines.n >= 32;
    const int64_t threads = std::max<int64_t>(lines.outer * lines.inner * (by_warps ? 32 : 1), 1);
    const int64_t shortest = by_warps ? 1024 : 32;
    lines.chunk =
        lines.n <= 4 * shortest
            ? 4 * shortest
            : divide_up(lines.n, divide_up(ENOUGH_THREADS, threads) * shortest) * shortest;
    lines.chunks = divide_up(lines.n, lines.chunk);
    Total *totals =
        space.take<Total>(lines.chunks > 1 ? lines.outer * lines.chunks * lines.inner : 0);
    const auto launch = [&](T *to) {
        const auto kernel =
            by_warps ? scan_by_warps<Operation, T, Total> : scan_by_threads<Operation, T, Total>;
        if (space.start)
            kernel<<<blocks_for(threads * lines.chunks), BLOCK, 0, (cudaStream_t)call->stream>>>(
                to, x, totals, lines);
    };
    if (lines.chunks > 1) {
        launch(nullptr);
        scan_in_chunks<Operation, Total, Total>(call, space, totals, totals,
                                                {lines.outer, lines.chunks, lines.inner});
    }
    launch(y);
}

template <class Operation, class T, class Total>
static int scan(gkrt_call *call, void *y, const void *x, int64_t outer, int64_t n, int64_t inner)
{
    Workspace space(call);
    scan_in_chunks<Operation, T, Total>(call, space, (T *)y, (const T *)x, {outer, n, inner});
    return space.start ? report(call, cudaGetLastError()) : space.answer(call);
}

/* The product of a chunk of floats may overflow where no running product does. */
template <class T, class Total>
static int multiply_in_order(gkrt_call *call, void *y, const void *x, int64_t outer, int64_t n,
                             int64_t inner)
{
    if (!call->workspace)
        return Workspace(call).answer(call);
    scan_by_threads<Multiply, T, Total>
        <<<blocks_for(outer * inner), BLOCK, 0, (cudaStream_t)call->stream>>>(
            (T *)y, (const T *)x, nullptr, {outer, n, inner, n, n > 0});
    return report(call, cudaGetLastError());
}

using Integer = unsigned long long;

/* Complex numbers are added as twice as many lines of their parts. */
#define SCAN(name, Part, Total, parts, ...)                                                       \
    extern "C" int scan_##name(gkrt_call *call, void *y, const void *x, int64_t outer, int64_t n, \
                               int64_t inner, bool multiplies)                                    \
    {                                                                                             \
        return multiplies ? __VA_ARGS__(call, y, x, outer, n, inner)                              \
                          : scan<Add, Part, Total>(call, y, x, outer, n, (parts)*inner);          \
    }
SCAN(i64, Integer, Integer, 1, scan<Multiply, Integer, Integer>)
SCAN(u64, Integer, Integer, 1, scan<Multiply, Integer, Integer>)
SCAN(f32, float, double, 1, multiply_in_order<float, double>)
SCAN(f64, double, double, 1, multiply_in_order<double, double>)
SCAN(c64, float, double, 2, multiply_in_order<Complex<float>, Complex<double>>)
SCAN(c128, double, double, 2, multiply_in_order<Complex<double>, Complex<double>>)
