import os

from hypothesis import settings

# Tests run in parallel processes, so further threads only compete for the same cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
for variable in ("DAGSTER_HOME", "MLFLOW_TRACKING_URI", "OPTMATCH_DATA_DIR"):
    os.environ.pop(variable, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
