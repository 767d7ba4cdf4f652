"""`python -m tearless` is the `tearless` command."""

from tearless.cli import main

if __name__ == "__main__":
    main()
