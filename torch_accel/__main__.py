import sys

from torch_accel.cli import main

sys.exit(main())
