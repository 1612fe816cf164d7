# One process: on the first GPU if there is one, and otherwise on every core.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_processes: 1
