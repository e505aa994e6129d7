"""Measure one of the tables in the docs. `python -m benchmarks SUBCOMMAND --help` gives its method."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

# Each module has a docstring, `add_arguments(parser)` and `run(options)`.
SUBCOMMANDS = {
    "results": ("results", "every model with its defaults, on two data sets"),
    "fair-trial": ("fair_trial.command", "tune the neural models alike, then rerun the papers' tables"),
    "getnext": ("ranker.accuracy", "the ranker on GETNext's split"),
    "chronological": ("ranker.accuracy", "the ranker on each data set"),
    "anytime": ("ranker.anytime", "the ranker asked at any moment"),
    "geolife": ("ranker.geolife", "the ranker on GeoLife, beside the published figures"),
    "forecasts": ("forecasts.tables", "whether, when and how many, beside BG/NBD and LightGBM"),
    "small": ("ranker.accuracy", "the ranker on small logs"),
    "versus-release": ("ranker.versus_release", "the ranker on every kind of log, beside another version"),
    "ablation": ("ranker.ablation", "what each column of the ranker's evidence is worth"),
    "pretrain": ("ranker.pretrain", "rebuild the pretrained scorer"),
    "scale": ("speed.scale", "time and memory of each command"),
    "shards": ("shards.scale", "a log in shards on two Ray workers: time, memory, and a lost worker"),
    "shard-accuracy": ("shards.accuracy", "the ranker in shards, against the whole log"),
    "install": ("speed.install", "a plain install: its size, and the time to its first prediction"),
    "latency": ("speed.latency", "one prediction and one check-in, in the library and over HTTP"),
    "features": ("speed.features", "each question and correction, through each interface"),
    "service-load": ("speed.service_load", "the service under many clients"),
    "kills": ("speed.kills", "whether a killed writer loses rows, or brings any back"),
    "read-snap": ("speed.read_snap", "reading a file of Gowalla's size"),
    "simulate": ("speed.simulate", "simulating 10 million check-ins"),
    "demo": ("speed.demo", "the demo, on first use and after it"),
    "neural-speed": ("speed.neural_speed", "fitting mactp and eagru"),
    "neural-scale": ("speed.neural_scale", "a neural model on over 100,000 places"),
    "neural-shortlist": ("speed.neural_shortlist", "what the shortlist costs in MRR, and saves in time"),
    "training-rate": ("speed.training_rate", "deepmove and rnn-short at LibCity's sizes"),
    "versus-recbole": ("speed.versus_recbole", "the ranker beside RecBole's SASRec"),
    "versus-trackintel": ("speed.versus_trackintel", "stays in a GPS track, beside trackintel's"),
}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = parser.add_subparsers(dest="subcommand", metavar="SUBCOMMAND", required=True)
    for name, (home, summary) in SUBCOMMANDS.items():
        choice = choices.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        # Only the chosen one is imported, since a timed child's peak memory starts from its parent's.
        if name in arguments[:1]:
            module = import_module(f"benchmarks.{home}")
            choice.description = module.__doc__
            choice.set_defaults(run=module.run)
            module.add_arguments(choice)
    options = parser.parse_args(arguments)
    options.run(options)


if __name__ == "__main__":
    main(sys.argv[1:])
