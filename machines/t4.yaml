# NVIDIA T4. Not measured: `gkc devices --yaml` writes a file that is.
backend: cuda
arch: sm_75
streams: 32

# From published data sheets. The shares of the peaks that kernels reach are assumed.
processors: 40
flops: 7.3e12               # 90% of 8.1 TFLOP/s in f32
bandwidth: 2.7e11           # 85% of 320 GB/s
cache: 4MiB
clock: 1.59e9
link: 1.2e10                # 80% of PCIe 3.0 x16, one way
peer_link: 1.2e10           # as without NVLink

# Assumed. The times are those of an H200.
saturation: 256             # 64 f32 lanes, and 4 cycles for each result
cache_bandwidth: 1.3e12
launch: 1.25us
dependent_launch: 1.25us    # there is none before sm_90
issue: 0.18us
block: 0.6ns
run: 5.5us
