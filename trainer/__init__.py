"""Training, export and evaluation of policies."""

import os

# NumPy's BLAS threads gain nothing on matrices this small, and spin against each other on a busy machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
