import argparse
import json
import sys

from benchmarks import chaos
from benchmarks.chaos.size import Size

parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=chaos.__doc__)
parser.add_argument("--seed", type=int, default=1)
for field, default in Size._field_defaults.items():
    parser.add_argument(f"--{field}", type=Size.__annotations__[field], default=default)
given = vars(parser.parse_args())
chosen_seed = given.pop("seed")
json.dump(chaos.run(Size(**given), chosen_seed), sys.stdout, indent=2)
print()
