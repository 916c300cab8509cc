"""The same as `figlang evaluate`."""

import sys

from keras_figlang.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
