"""Every option, declared once for `learn`, the estimators and the command line.

Nothing here imports a numerical library, so that `tearless --help` is quick.
"""

from tearless.options.fitting import Options
from tearless.options.reading import ReadOptions

__all__ = ["Options", "ReadOptions"]
