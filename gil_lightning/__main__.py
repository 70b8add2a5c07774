import gc
import sys

from gil_lightning.cli.main import main
from gil_lightning.utils import exiting
from gil_lightning.workers import forking

if __name__ == "__main__":
    forking.allow()
    exiting.prepare()
    gc.set_threshold(1_000_000)  # importing torch and Lightning makes a million objects, and no garbage
    exiting.leave(main(sys.argv[1:]))
