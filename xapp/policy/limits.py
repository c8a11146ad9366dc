"""What a policy file may cost. Times are CPU times, so that a busy machine refuses nothing more than an idle one."""

MIB = 1024 * 1024

MAX_FILE_BYTES = 32 * MIB
MAX_METADATA_BYTES = 4 * MIB
MAX_METADATA_DEPTH = 32
MAX_NODES = 5000
MAX_COUNT = 1024
"""The most HAAs, slices, nodes or PRBs that a file may claim to take."""

LOAD_CPU_S = 2.0
LOAD_BYTES = 64 * MIB
"""On top of a few copies of the file itself."""

DECISION_CPU_S = 0.010
BATCH = 256
BATCH_CPU_S = 0.5
RUN_BYTES = 512 * MIB

SANDBOX_CPU_S = 10
SANDBOX_BYTES = 1024 * MIB
SANDBOX_WALL_S = 300
