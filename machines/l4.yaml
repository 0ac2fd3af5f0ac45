# NVIDIA L4. Not measured: `gkc devices --yaml` writes a file that is.
backend: cuda
arch: sm_89
streams: 32

# From published data sheets. The shares of the peaks that kernels reach are assumed.
processors: 58
flops: 2.7e13               # 90% of 30.3 TFLOP/s in f32
bandwidth: 2.6e11           # 85% of 300 GB/s
cache: 48MiB
clock: 2.04e9
link: 2.5e10                # 80% of PCIe 4.0 x16, one way
peer_link: 2.5e10           # as without NVLink

# Assumed. The times are those of an H200.
saturation: 512             # 128 f32 lanes, and 4 cycles for each result
cache_bandwidth: 2.0e12
launch: 1.25us
dependent_launch: 1.25us    # there is none before sm_90
issue: 0.18us
block: 0.6ns
run: 5.5us
