# Two processes on the CPU, to try a distributed run without GPUs. Accelerate's own --cpu starts
# only one, so launch this with ACCELERATE_USE_CPU=true GLOO_SOCKET_IFNAME=lo in the environment.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: 2
main_process_ip: 127.0.0.1
