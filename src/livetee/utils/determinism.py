"""Environment variables that make a seed give the same bytes on every run, even a resumed one."""

# NumPy's AVX-512 power and trigonometry fall back to scalar code when arrays are adjacent in
# memory, and the two differ in the last bit.
DETERMINISTIC_ENV = {"NPY_DISABLE_CPU_FEATURES": "X86_V4", "OPENBLAS_NUM_THREADS": "1"}
# Spin-waiting OpenMP threads slow training severalfold when other processes use the cores.
PASSIVE_WAIT_ENV = {"OMP_WAIT_POLICY": "PASSIVE"}
# Names a directory for checkpoints. The caller guarantees that those in it came from the same inputs.
CHECKPOINTS_VARIABLE = "LIVETEE_CHECKPOINTS"
