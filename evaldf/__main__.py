"""`python -m evaldf` is the `evaldf` command."""

from evaldf.cli import main

if __name__ == "__main__":
    main()
