"""RecBole's side of versus_recbole.py, which runs this in RecBole's environment and its scratch folder."""

import copy
import json
import time
from pathlib import Path

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.sequential_recommender import SASRec
from recbole.trainer import Trainer
from recbole.utils import init_seed

PATIENCE = 2
SETTINGS = {
    "data_path": ".",
    "USER_ID_FIELD": "session_id",
    "load_col": None,
    "benchmark_filename": ["train", "valid", "test"],
    "alias_of_item_id": ["item_id_list"],
    "train_neg_sample_args": None,
    "train_batch_size": 256,
    "eval_batch_size": 256,
    "learning_rate": 0.002,
    "metrics": ["Hit", "MRR"],
    "topk": [1, 5, 10, 100],
    "valid_metric": "MRR@100",
    "use_gpu": False,
}

config = Config(model="SASRec", dataset="getnext", config_dict=SETTINGS)
init_seed(0, reproducibility=True)
train, valid, test = data_preparation(config, create_dataset(config))
model = SASRec(config, train.dataset)
trainer = Trainer(config, model)
trainer.eval_collector.data_collect(train)

seconds, best = 0.0, {"valid_mrr": 0.0, "epoch": 0}
for epoch in range(1, 101):
    started = time.process_time()
    trainer._train_epoch(train, epoch)
    seconds += time.process_time() - started
    score = float(trainer.evaluate(valid, load_best_model=False)["mrr@100"])
    print(f"epoch {epoch}: {seconds:.0f} s, validation MRR {score:.4f}", flush=True)
    if score > best["valid_mrr"]:
        best, weights = (
            {"valid_mrr": score, "epoch": epoch, "seconds": seconds},
            copy.deepcopy(model.state_dict()),
        )
    elif epoch - best["epoch"] >= PATIENCE:
        break
model.load_state_dict(weights)
found = {metric: float(value) for metric, value in trainer.evaluate(test, load_best_model=False).items()}
Path("sasrec.json").write_text(json.dumps(best | found))
