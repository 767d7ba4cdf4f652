"""`n_jobs` and `random_state`, with the meanings that scikit-learn gives them."""

from numbers import Integral
from typing import Any

from tearless.errors import InputError
from tearless.options.declare import number


def jobs(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or value == 0:
        raise InputError(f"{name} must be a number of cores, or -1 for all, not {value!r}.")


def cores(n_jobs: int | None) -> int:
    """How many to use, of those that a container or a batch system leaves this process.

    Counting them costs an import, so ask only once there is work to share.
    """
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(1, int(cpu_count() + 1 + (n_jobs or -1)))


def seed(name: str, value: Any) -> int:
    """A NumPy generator yields a seed, and None asks NumPy's global one."""
    import numpy as np

    if value is None:
        value = np.random
    elif not isinstance(value, np.random.RandomState | np.random.Generator):
        number(whole=True)(name, value)
        return int(value)
    return int(value.random() * 2**31)
