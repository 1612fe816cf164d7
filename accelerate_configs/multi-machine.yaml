# Two machines of four GPUs. On each, add --machine_rank and --main_process_ip.
# Without GPUs, add --num_processes 2, and set ACCELERATE_USE_CPU=true and GLOO_SOCKET_IFNAME.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 8
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
