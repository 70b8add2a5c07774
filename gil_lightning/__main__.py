import gc
import sys

from gil_lightning.cli.main import main
from gil_lightning.workers import forking

if __name__ == "__main__":
    forking.allow()
    gc.set_threshold(100_000)  # importing torch and Lightning makes a million objects, and no garbage
    status = main(sys.argv[1:])
    gc.freeze()  # or Python would take a second to search them as it exits
    sys.exit(status)
