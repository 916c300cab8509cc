"""The same as `figlang train`."""

import sys

from keras_figlang.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
