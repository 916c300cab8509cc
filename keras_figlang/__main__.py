import sys

from keras_figlang.cli.main import main

sys.exit(main())
