# "NVIDIA H200", measured by `gkc devices --yaml`. Rates are for a second.
backend: cuda
arch: sm_90
streams: 32                 # the most to use; not measured
processors: 132             # multiprocessors
saturation: 480             # threads that one needs to reach its full rate
flops: 6.12e+13             # f32; a multiply-add counts as two
bandwidth: 4.19e+12         # bytes read plus written, in a large copy
cache: 61440KiB             # the L2 cache, as the driver says
cache_bandwidth: 5.50e+12   # bytes, in a copy that fits in that cache
clock: 1.98e+09             # cycles, as the driver says
launch: 839 ns              # for each tiny kernel of a chain, in a graph
dependent_launch: 560 ns    # the same, with dependent launch
issue: 183 ns               # between independent launches
block: 0.604 ns             # between the blocks of one launch
run: 6.08 us                # to start a graph and to learn of its end
