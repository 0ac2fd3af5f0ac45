# NVIDIA H100 SXM. Not measured: `gkc devices --yaml` writes a file that is.
backend: cuda
arch: sm_90
streams: 32

# From published data sheets. The shares of the peaks that kernels reach are assumed.
processors: 132
flops: 6.0e13               # 90% of 67 TFLOP/s in f32
bandwidth: 2.8e12           # 85% of 3350 GB/s
cache: 50MiB
clock: 1.98e9
link: 5.0e10                # 80% of PCIe 5.0 x16, one way
peer_link: 5.0e10           # as without NVLink

# Assumed. The times are those of an H200.
saturation: 512             # 128 f32 lanes, and 4 cycles for each result
cache_bandwidth: 5.5e12
launch: 1.25us
dependent_launch: 0.95us
issue: 0.18us
block: 0.6ns
run: 5.5us
