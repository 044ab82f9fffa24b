"""Averages checkpoints, with one tensor in memory at a time: average.py OUT IN..."""

import sys

import tenfold


def main(target: str, *sources: str) -> None:
    models = [tenfold.open(source) for source in sources]
    with tenfold.Writer(target, models[0].metadata) as writer:
        for name, tensor in models[0].items():
            if "float" not in tensor.dtype:
                writer.add(name, tensor)
                continue
            mean = sum(model[name].astype("float64").numpy() for model in models) / len(models)
            writer.add(name, mean.astype(tensor.numpy().dtype))


if __name__ == "__main__":
    main(*sys.argv[1:])
