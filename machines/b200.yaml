# NVIDIA B200. Not measured: `gkc devices --yaml` writes a file that is.
backend: cuda
arch: sm_100
streams: 32

# From published data sheets. The shares of the peaks that kernels reach are assumed.
processors: 148
flops: 6.8e13               # 90% of 75 TFLOP/s in f32
bandwidth: 6.5e12           # 85% of 7700 GB/s
cache: 126MiB
clock: 1.96e9
link: 5.0e10                # 80% of PCIe 5.0 x16, one way
peer_link: 5.0e10           # as without NVLink

# Assumed. The times are those of an H200.
saturation: 512             # 128 f32 lanes, and 4 cycles for each result
cache_bandwidth: 1.2e13
launch: 1.25us
dependent_launch: 0.95us
issue: 0.18us
block: 0.6ns
run: 5.5us
