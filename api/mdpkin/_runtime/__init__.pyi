from .progress import Progress as Progress
from .resource_limits import (
    check_memory as check_memory,
    fits_in_memory as fits_in_memory,
    get_available_memory as get_available_memory,
)
from .threads import (
    allocate_counter as allocate_counter,
    get_synchronized_worker_count as get_synchronized_worker_count,
    get_token as get_token,
    get_worker_count as get_worker_count,
    map_parallel as map_parallel,
    raise_if_cancelled as raise_if_cancelled,
    run_in_threads as run_in_threads,
    run_interruptible_kernels as run_interruptible_kernels,
)
