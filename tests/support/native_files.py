"""Files in the benchmarks' own formats, built from their published layouts."""

import base64
import bz2
import json
import pickle
import sqlite3
import struct
import tarfile
from collections import OrderedDict
from contextlib import closing
from functools import cache
from pathlib import Path

import google_crc32c
import h5py
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.samples import CHAIN, CHAIN_HASH, FORK

FORK_HASH = "ce9bc2765d63f261e5ad257382c09e92"
CELLS_101 = {CHAIN_HASH: CHAIN, FORK_HASH: FORK}
STATE_KEYS = ("training_time", "train_accuracy", "validation_accuracy", "test_accuracy")
CELL_0 = (
    "|avg_pool_3x3~0|+|nor_conv_1x1~0|skip_connect~1|+"
    "|nor_conv_1x1~0|skip_connect~1|skip_connect~2|"
)
CELL_1 = (
    "|nor_conv_3x3~0|+|nor_conv_3x3~0|avg_pool_3x3~1|+"
    "|skip_connect~0|nor_conv_3x3~1|skip_connect~2|"
)
NORMAL = [("sep_conv_3x3", 0), ("skip_connect", 1), ("dil_conv_3x3", 0), ("sep_conv_5x5", 2)]
NORMAL += [("max_pool_3x3", 1), ("avg_pool_3x3", 3), ("dil_conv_5x5", 2), ("skip_connect", 4)]
REDUCE = [("max_pool_3x3", source) for source in (0, 1, 1, 2, 0, 2, 1, 3)]
CELLS = {"normal": NORMAL, "normal_concat": [2, 3, 4, 5]}
CELLS |= {"reduce": REDUCE, "reduce_concat": [2, 3, 4, 5]}
GENOTYPE = f"Genotype({', '.join(f'{name}={field}' for name, field in CELLS.items())})"
COMPACT = (
    ((0, 3), (1, 2), (0, 5), (2, 4), (1, 0), (3, 1), (2, 6), (4, 2)),
    tuple((source, 0) for _, source in REDUCE),
)


def saved(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(name)


def states(budget, repeat):
    """[halfway or final, STATE_KEYS], in single precision like the benchmark's."""
    final = np.array([10.0 * budget + repeat, 0.99, 0.91 + repeat / 100, 0.9 + repeat / 100])
    return np.array([final / 2, final], np.float32).astype(float)


@cache
def model_metrics():
    """NAS-Bench-101's message class, from Google's own protobuf library."""
    file = descriptor_pb2.FileDescriptorProto(name="metrics.proto", syntax="proto2")
    kind = descriptor_pb2.FieldDescriptorProto
    evaluation = file.message_type.add(name="Evaluation")
    for number, name in enumerate(("current_epoch", *STATE_KEYS), 1):
        evaluation.field.add(name=name, number=number, type=kind.TYPE_DOUBLE)
    evaluation.field.add(name="checkpoint_path", number=6, type=kind.TYPE_STRING)
    fields = file.message_type.add(name="Metrics").field
    fields.add(name="evaluation_data", number=1, type_name="Evaluation", label=kind.LABEL_REPEATED)
    fields.add(name="trainable_parameters", number=2, type=kind.TYPE_INT32)
    fields.add(name="total_time", number=3, type=kind.TYPE_DOUBLE)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Metrics"))


def metrics_message(budget, params, halfway, final):
    message = model_metrics()(trainable_parameters=params, total_time=final[0] + 1)
    untrained = (0, 0.09375, 0.1015625, 0.09765625)
    for epoch, state in ((0, untrained), (budget / 2, halfway), (budget, final)):
        figures = dict(zip(STATE_KEYS, state, strict=True))
        message.evaluation_data.add(current_epoch=epoch, checkpoint_path="model.ckpt", **figures)
    return message


def framed(payload):
    def checksum(data):
        crc = google_crc32c.value(data)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def record(module_hash, budget, cell, message):
    message = message if isinstance(message, bytes) else message.SerializeToString()
    row = [module_hash, budget, *cell.split(":"), base64.b64encode(message).decode()]
    return framed(json.dumps(row).encode())


def tfrecord(name="nasbench.tfrecord"):
    records = (
        record(module_hash, budget, cell, metrics_message(budget, 5000, *states(budget, repeat)))
        for repeat in range(3)
        for budget in (4, 108)
        for module_hash, cell in CELLS_101.items()
    )
    return saved(name, b"".join(records))


def fixed_metrics(cell):
    matrix, names = (part for part in cell.split(":"))
    names = names.split(",")
    adjacency = np.array(list(map(int, matrix)), np.int8).reshape(len(names), -1)
    return {"module_adjacency": adjacency, "module_operations": names, "trainable_parameters": 5000}


def hdf5(name="nasbench.hdf5"):
    codes = {"input": -1, "output": -2, "conv3x3-bn-relu": 0, "conv1x1-bn-relu": 1, "maxpool3x3": 2}
    adjacency, operations = np.zeros((2, 7, 7), np.int8), np.zeros((2, 7), np.int8)
    for row, fixed in enumerate(map(fixed_metrics, CELLS_101.values())):
        size = len(fixed["module_operations"])
        adjacency[row, :size, :size] = fixed["module_adjacency"]
        operations[row, :size] = [codes[each] for each in fixed["module_operations"]]
    metrics = np.zeros((2, 4, 3, 2, 4), np.float32)
    for column, budget in ((0, 4), (3, 108)):
        metrics[:, column] = [states(budget, repeat) for repeat in range(3)]
    with h5py.File(name, "w") as root:
        root["hash"] = np.array(list(CELLS_101), "S32")
        root["num_vertices"] = np.array([3, 5], np.int8)
        root["trainable_parameters"] = np.array([5000, 5000], np.int32)
        root["adjacency"], root["operations"], root["metrics"] = adjacency, operations, metrics
    return name


def naslib_101(name="nasbench_only108.pkl", protocol=3):
    def run(budget, repeat):
        stages = zip(("halfway", "final"), states(budget, repeat).tolist(), strict=True)
        return {
            f"{stage}_{key}": value
            for stage, state in stages
            for key, value in zip(STATE_KEYS, state, strict=True)
        }

    computed = {budget: [run(budget, repeat) for repeat in range(3)] for budget in (4, 108)}
    cells = {each: (fixed_metrics(cell), computed) for each, cell in CELLS_101.items()}
    return saved(name, pickle.dumps(cells, protocol))


def haap(name="train_metrics000002_000001.pkl"):
    means = np.mean([states(108, repeat)[1] for repeat in range(3)], axis=0)
    figures = {"final_training_time": means[0], "final_test_accuracy": means[3]}
    cells = enumerate(map(fixed_metrics, CELLS_101.values()), 1)
    return saved(name, pickle.dumps({n: {"fixed_metrics": fixed, **figures} for n, fixed in cells}))


# The final accuracy of each evaluation set is its base plus a thousandth of the seed.
BASES = {"x-valid": 60, "x-test": 70, "ori-test": 80}
SETS = {
    "cifar10-valid": ("x-valid", "ori-test"),
    "cifar10": ("ori-test",),
    "cifar100": ("x-valid", "x-test", "ori-test"),
}


def nats_result(dataset, seed, epochs):
    whole = (
        SETS[dataset] if epochs == 12 else ["ori-test" if dataset != "cifar10-valid" else "x-valid"]
    )
    every = [(name, epoch) for name in SETS[dataset] for epoch in range(epochs)]
    known = [(name, epoch) for name, epoch in every if name in whole or epoch == epochs - 1]
    return {
        "name": dataset,
        "epochs": epochs,
        "seed": f"{seed:04}",
        "train_acc1es": {epoch: 99 * (epoch + 1) / epochs for epoch in range(epochs)},
        "train_losses": {epoch: float("nan") if epoch == 1 else 0.5 for epoch in range(epochs)},
        "train_times": dict.fromkeys(range(epochs), 7.1),
        "eval_names": list(SETS[dataset]),
        "eval_acc1es": {f"{n}@{e}": BASES[n] * (e + 1) / epochs + seed / 1000 for n, e in known},
        "eval_losses": {f"{name}@{epoch}": 1.5 for name, epoch in known},
        "eval_times": {f"{name}@{epoch}": 0.3 for name, epoch in every},
        "params": np.float64(0.101306 if seed == 999 else 0.129306),
        "flop": 11.7 if seed == 999 else 15.64737,
        "latency": [np.float64(0.0139)],
        "net_state_dict": None,
    }


def nats_cell(index=0, budgets=("12", "200")):
    cell = OrderedDict()
    for budget, epochs, seeds in zip(budgets, (12, 200), ([111], [999, 777, 888]), strict=True):
        results = {(d, seed): nats_result(d, seed, epochs) for d in SETS for seed in seeds}
        spelling = (CELL_0, CELL_1)[index]
        cell[budget] = {"arch_index": index, "arch_str": spelling, "all_results": results}
    return cell


def nats_whole(budgets=("12", "200")):
    infos = {index: nats_cell(index, budgets) for index in (0, 1)}
    return {"meta_archs": [CELL_0, CELL_1], "arch2infos": infos, "evaluated_indexes": {0, 1}}


def nats_folder(name="NATS-simple"):
    meta = {"meta_archs": [CELL_0, CELL_1], "arch2infos": None, "evaluated_indexes": set()}
    for stem, content in (("meta", meta), ("000000", nats_cell(0)), ("000001", nats_cell(1))):
        saved(f"{name}/{stem}.pickle.pbz2", bz2.compress(pickle.dumps(content, 4)))
    return name


def nats_tar(name="NATS-simple.tar"):
    with tarfile.open(name, "w") as archive:
        archive.add(nats_folder())
    return name


def nats_file(name="NATS.pickle.pbz2"):
    return saved(name, bz2.compress(pickle.dumps(nats_whole(), 4)))


def nasbench201_pth(name="NAS-Bench-201.pth"):
    parts = (
        0x1950A86A20F9469CFC6C,
        1001,
        {"little_endian": True},
        nats_whole(("less", "full")),
        [],
    )
    return saved(name, b"".join(pickle.dumps(part, 2) for part in parts))


def naslib_201(name="nb201_full_training.pickle"):
    result = {
        "train_acc1es": [epoch / 2 for epoch in range(200)],
        "train_losses": [0.5] * 200,
        "eval_acc1es": [epoch / 4 for epoch in range(1, 201)],
        "eval_losses": [1.5] * 200,
        "cost_info": {"flops": 15.64737, "params": 0.129306, "latency": 0.0139, "train_time": 7.1},
    }
    return saved(name, pickle.dumps({CELL_0: {"cifar10-valid": result, "cifar100": result}}))


def naslib_301(name="nb301_full_training.pickle"):
    result = {"val_accuracies": [50.0, 80.0, 93.5], "train_losses": [2, 1, 0.5], "runtime": 4000}
    return saved(name, pickle.dumps({COMPACT: result}))


def pinat(name="nasbench201_dict.npy", **changes):
    tasks = {"cifar10": 80, "cifar100": 50, "imagenet16": 20}
    parts = {"train": 9.0, "valid": 1.98, "test": 5.86}
    entry = {
        f"{t}_{p}": round(base + more, 2) for t, base in tasks.items() for p, more in parts.items()
    }
    entry |= {"arch": CELL_0 + "\n", "adj_matrix": np.eye(4), "operation": [4, 2, 1, 2, 1, 1]}
    np.save(name, {"0": entry | changes})
    return name


def suite_zero(name="zc_nasbench201.json", keys=("(4, 0, 3, 1, 4, 3)",), accuracy=85.5, tasks=None):
    proxies = {"synflow": {"score": 1e30, "time": 0.2}, "params": {"score": 0.5, "time": 0.1}}
    entry = {"id": 3, **proxies, "jacov": {"score": float("nan"), "time": 1}}
    cells = {key: entry | {"val_accuracy": accuracy} for key in keys}
    return saved(name, json.dumps(dict.fromkeys(tasks or ["cifar10"], cells)))


def nasbench301(name="results_1.json", accuracy=93.5, **changes):
    config = {"layers": 8, "init_channels": 32, "auxiliary": "True", "drop_path_prob": 0.2}
    for cell, pairs in (("normal", NORMAL), ("reduce", REDUCE)):
        for node, first in enumerate((0, 2, 5, 9)):
            own = pairs[2 * node : 2 * node + 2]
            config |= {f"edge_{cell}_{first + source}": operation for operation, source in own}
            if node:
                config[f"inputs_node_{cell}_{node + 2}"] = f"{own[0][1]}_{own[1][1]}"
    config = {f"NetworkSelectorDatasetInfo:darts:{k}": v for k, v in (config | changes).items()}
    result = {
        "optimized_hyperparamater_config": config | {"ImageAugmentation:cutout": True},
        "info": [{"val_accuracy": accuracy, "val_accuracy_final": 1.0}],
        "test_accuracy": 93.0,
        "runtime": 4000,
        "budget": 100,
    }
    return saved(name, json.dumps(result))


def nds_run(width=16, genotype=CELLS):
    return {
        "net": {"genotype": genotype, "width": width, "depth": 8, "aux": False, "drop_prob": 0.0},
        "optim": {"base_lr": 0.1, "wd": 0.0005, "max_ep": 3},
        "train_ep_top1": [50.0, 20.0, 1.0],
        "test_ep_top1": [40.0, 6.0, 7.0],
        "min_test_top1": 6.0,
        "train_ep_loss": [2.0, float("nan"), 0.1],
        **{"params": 123457, "flops": 45678901, "iter_time": 0.05, "rng_seed": 1},
    }


def nds(name="DARTS.json", runs=None):
    return saved(name, json.dumps(runs or [nds_run(16), nds_run(32)]))


def nni(name, prefix, trials):
    """`trials` holds a configuration, a trial and its intermediate rows for each."""
    tables, ids = {"trialconfig": [], "trialstats": [], "intermediatestats": []}, {}
    for number, (config, stats, epochs) in enumerate(trials, 1):
        config = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in config.items()}
        if str(config) not in ids:
            ids[str(config)] = len(ids) + 1
            tables["trialconfig"].append(config)
        tables["trialstats"].append({"config_id": ids[str(config)], **stats})
        tables["intermediatestats"] += [{"trial_id": number, **row} for row in epochs]
    with closing(sqlite3.connect(name)) as database, database:
        for table, rows in tables.items():
            columns = ", ".join(rows[0])
            database.execute(f"CREATE TABLE {prefix}{table} (id INTEGER PRIMARY KEY, {columns})")
            slots = ", ".join(f":{column}" for column in rows[0])
            database.executemany(f"INSERT INTO {prefix}{table} ({columns}) VALUES ({slots})", rows)
    return name


def nni_101(name="nasbench101.db"):
    archs = {
        CHAIN_HASH: {"op1": "conv3x3-bn-relu", "input1": [0], "input2": [1]},
        FORK_HASH: {"op1": "conv3x3-bn-relu", "op2": "conv1x1-bn-relu", "op3": "maxpool3x3"}
        | {"input1": [0], "input2": [0], "input3": [0], "input4": [1, 2, 3]},
    }

    def trial(module_hash, size, budget, repeat):
        names = ("training_time", "train_acc", "valid_acc", "test_acc")
        scaled = (states(budget, repeat) * [1, 100, 100, 100]).tolist()
        halfway, final = (dict(zip(names, state, strict=True)) for state in scaled)
        return (
            {
                "arch": archs[module_hash],
                "num_vertices": size,
                "hash": module_hash,
                "num_epochs": budget,
            },
            final | {"parameters": 0.005, "training_time": final["training_time"] * 60},
            [halfway | {"current_epoch": budget // 2}, final | {"current_epoch": budget}],
        )

    cells = zip(archs, (3, 5), strict=True)
    return nni(name, "nb101", [trial(*c, b, r) for c in cells for b in (4, 108) for r in range(3)])


def nni_201(name="nasbench201.db"):
    operations = ("avg_pool_3x3", "conv_1x1", "skip_connect", "conv_1x1", *["skip_connect"] * 2)
    arch = dict(zip(("0_1", "0_2", "1_2", "0_3", "1_3", "2_3"), operations, strict=True))
    sets = {
        "cifar10-valid": ("x-valid", "ori-test", "ori-test"),
        "cifar10": ("ori-test",) * 3,
        "cifar100": SETS["cifar100"],
    }

    def at(result, epoch):
        row = {
            "train_acc": result["train_acc1es"][epoch],
            "train_loss": result["train_losses"][epoch],
        }
        for column, part in zip(("valid", "test", "ori_test"), sets[result["name"]], strict=True):
            row[f"{column}_acc"] = result["eval_acc1es"].get(f"{part}@{epoch}")
            row[f"{column}_loss"] = result["eval_losses"].get(f"{part}@{epoch}")
        return row

    trials = [
        (
            {"arch": arch, "num_epochs": r["epochs"], "dataset": dataset},
            at(r, r["epochs"] - 1)
            | {"seed": seed, "parameters": r["params"], "flops": r["flop"], "latency": 0.0139}
            | {"training_time": 7.1 * r["epochs"]},
            [at(r, epoch) | {"current_epoch": epoch + 1} for epoch in range(r["epochs"])],
        )
        for budget in nats_cell().values()
        for (dataset, seed), r in budget["all_results"].items()
    ]
    return nni(name, "nb201", trials)


def nni_nds(name="nds.db"):
    spec = {"normal_concat": [2, 3, 4, 5], "reduce_concat": [2, 3, 4, 5]}
    for cell, pairs in (("normal", NORMAL), ("reduce", REDUCE)):
        for at, (operation, source) in enumerate(pairs):
            spec[f"{cell}_{at // 2}_op_{'xy'[at % 2]}"] = operation
            spec[f"{cell}_{at // 2}_input_{'xy'[at % 2]}"] = source
    net = {"num_nodes_normal": 4, "num_nodes_reduce": 4, "depth": 8, "width": 16}
    net |= {"aux": False, "drop_prob": 0.0}
    config = {"model_family": "nas_cell", "model_spec": net, "cell_spec": spec}
    config |= {"dataset": "cifar10", "base_lr": 0.1, "weight_decay": 0.0005, "num_epochs": 3}
    stats = {"final_train_acc": 99.0, "final_train_loss": 0.1, "final_test_acc": 93.0, "seed": 1}
    stats |= {"best_test_acc": 94.0, "parameters": 0.123457, "flops": 45.678901, "iter_time": 0.05}
    epochs = [
        dict(zip(("current_epoch", "train_acc", "test_acc", "train_loss"), row, strict=True))
        for row in ((1, 50.0, 60.0, 2.0), (2, 80.0, 94.0, None), (3, 99.0, 93.0, 0.1))
    ]
    others = ({"model_family": "vanilla"}, {"model_spec": net | {"num_nodes_reduce": 5}})
    return nni(name, "nds", [(config | change, stats, epochs) for change in ({}, *others)])


def genotypes(name="genotypes.py"):
    lines = [
        "from collections import namedtuple",
        "Genotype = namedtuple('Genotype', 'normal normal_concat reduce reduce_concat')",
        "open('ran', 'w')",
        "V2 = Genotype(  # the second order",
        f"  normal = {NORMAL},",
        "  normal_concat = range(2, 6),",
        f"  reduce = {str(REDUCE)[:-1]},],",
        "  reduce_concat = [2, 3, 4, 5],",
        ")",
        "DARTS = V2",
    ]
    return saved(name, "".join(f"{line}\n" for line in lines))


def log(name, *messages):
    return saved(name, "".join(f"2019-04-01 10:00:00,123 {message}\n" for message in messages))


def training_log(name="eval-EXP/log.txt", seed=0, layers=20):
    genotypes(Path(name).parent / "scripts" / "genotypes.py")
    args = f"arch='DARTS', epochs=3, init_channels=36, layers={layers}, save='{name}', seed={seed}"
    messages = ["gpu device = 0", f"args = Namespace({args})", "param size = 3.349342MB"]
    for epoch, accuracy in enumerate((60, 97.25, 97.125)):
        messages += f"epoch {epoch} lr 2.500000e-02", "train 000 3.2e+00 8.333333 50.000000"
        messages += f"train_acc {50 + epoch:f}", f"valid_acc {accuracy:f}"
    return log(name, *messages)


def search_log(name="search-EXP/log.txt"):
    messages = ["args = Namespace(arch_learning_rate=0.0003, epochs=2, layers=8, seed=2)"]
    for epoch, cell in enumerate((GENOTYPE.replace("sep_conv_3x3", "dil_conv_5x5"), GENOTYPE)):
        messages += f"epoch {epoch} lr 2.5e-02", f"genotype = {cell}", "valid_acc 88.000000"
    return log(name, *messages)
