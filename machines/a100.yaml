# NVIDIA A100 SXM, 80 GB. Not measured: `gkc devices --yaml` writes a file that is.
backend: cuda
arch: sm_80
streams: 32

# From published data sheets. The shares of the peaks that kernels reach are assumed.
processors: 108
flops: 1.8e13               # 90% of 19.5 TFLOP/s in f32
bandwidth: 1.7e12           # 85% of 2039 GB/s
cache: 40MiB
clock: 1.41e9
link: 2.5e10                # 80% of PCIe 4.0 x16, one way
peer_link: 2.5e10           # as without NVLink

# Assumed. The times are those of an H200.
saturation: 256             # 64 f32 lanes, and 4 cycles for each result
cache_bandwidth: 4.0e12
launch: 1.25us
dependent_launch: 1.25us    # there is none before sm_90
issue: 0.18us
block: 0.6ns
run: 5.5us
