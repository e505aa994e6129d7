"""Tune the neural models alike, and then measure them with no time cap. It takes hours.

Every fit is kept in WORK, so the same command resumes. After a change to a model's code, delete its files
there. The stages, in order:

  tune          For each neural model, and MACTP without its pointer: `tune` on two logs, and then the best
                trials and the defaults on the validation parts of five. The highest geometric mean of MRR
                is chosen, and written to chosen.json.
  paper-preset  MACTP with preset=paper, to the end, on Los Angeles and Houston.
  papers        The comparisons, the gates' ablation and the sweeps of docs/papers.md.
  results       The cells of docs/results.md. To adopt them, copy results.json to benchmarks/ and run the
                subcommand `results`.
  social        MACTP's social ablation on four logs, with short histories apart.

The last three measure the defaults. While those differ from the chosen settings, the command prints the
settings to adopt and stops.
"""

import argparse
from pathlib import Path

from benchmarks.common.public_sets import add_data_argument
from benchmarks.fair_trial import choosing, tables
from benchmarks.fair_trial.plan import TrialPlan
from nextplace.cli.options import pairs

BEFORE_ADOPTION, AFTER_ADOPTION = ("tune", "paper-preset"), ("papers", "results", "social")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = (*BEFORE_ADOPTION, *AFTER_ADOPTION)
    add_data_argument(parser)
    parser.add_argument("work", type=Path, help="the folder for fits and tables")
    parser.add_argument("--stages", nargs="+", choices=stages, default=stages)
    parser.add_argument("--jobs", type=int, default=2, help="how many run at once, on one thread each")
    parser.add_argument("--trials", type=int, default=20, help="in each search")
    parser.add_argument("--seeds", type=int, default=3, help="of the papers' models and their variants")
    parser.add_argument("--device", default="cpu", help="where all stages but results train")
    parser.add_argument("--models", nargs="+", default=(), help="run only these")
    parser.add_argument(
        "--set", action="append", metavar="KEY=VALUE", help="for a short try, but not in results"
    )
    parser.add_argument("--keep-defaults", action="store_true", help="measure the defaults as they are")


def run(options: argparse.Namespace) -> None:
    sizes, stages = (options.jobs, options.trials, options.seeds), options.stages
    plan = TrialPlan(options.data, options.work, *sizes, options.models, pairs(options.set), options.device)
    if "tune" in stages:
        choosing.choose(plan)
        print("\n".join(["Settings to adopt:", *(choosing.to_adopt(plan) or ["none"])]), flush=True)
    if "paper-preset" in stages:
        tables.write_documents(plan, "paper-preset")
    for stage in (stage for stage in AFTER_ADOPTION if stage in stages):
        if not options.keep_defaults and (lines := choosing.to_adopt(plan)):
            raise SystemExit("\n".join(["Make these the defaults, then run this again:", *lines]))
        tables.write_results(plan) if stage == "results" else tables.write_documents(plan, stage)
    print(f"The results are in {plan.work}.")
