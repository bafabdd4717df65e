"""Build a run's network and its training set."""

import torch
from torch import Tensor

from softbio.training.augment.policies import find_augmentation
from softbio.training.config import Config
from softbio.training.engine.batches import Pixels
from softbio.training.engine.job import TrainingSet
from softbio.training.engine.preparation import Prepared
from softbio.training.networks.heads import Heads
from softbio.training.networks.model_file import load_network
from softbio.training.networks.network import Architecture, Network
from softbio.training.settings import model_source


def make_network(config: Config, prepared: Prepared) -> Network:
    settings, recipe, crop = config.settings, config.recipe, prepared.cropper.crop
    start = load_network(model_source(settings.init))[0] if settings.init else None
    central = find_augmentation(recipe.augment).central
    torch.manual_seed(settings.seed)
    network = Network(
        Architecture(recipe.backbone, central, recipe.single_logit, recipe.stretch, recipe.window),
        prepared.tasks,
        (crop.height, crop.width),
        pretrained=settings.pretrained and not start,
        dropout=recipe.dropout,
        drop_path=recipe.drop_path,
    )
    if start:
        network.backbone.load_state_dict(start.backbone.state_dict())
        trained = dict(zip(start.heads.tasks, start.linears, strict=True))
        for task, linear in zip(prepared.tasks, network.linears, strict=True):
            if task in trained and trained[task].out_features == linear.out_features:
                linear.load_state_dict(trained[task].state_dict())
    return network


def make_training_set(prepared: Prepared, heads: Heads, device: torch.device) -> TrainingSet:
    entries, has_face = prepared.entries, prepared.crops.has_face

    def indices(*roles: str) -> Tensor:
        chosen = [i for i, entry in enumerate(entries) if entry.role in roles and has_face[i]]
        return torch.tensor(chosen, dtype=torch.long, device=device)

    visible = indices("labelled", "calibration")
    targets = torch.zeros(len(entries), sum(heads.sizes), device=device)
    targets[visible] = heads.encode([entries[i].sample for i in visible.tolist()]).to(device)
    return TrainingSet(
        prepared.cropper,
        paths=[entry.sample.path for entry in entries],
        digests=[entry.digest for entry in entries],
        pixels=Pixels(prepared.crops, device),
        targets=targets,
        labelled=indices("labelled"),
        calibration=indices("calibration"),
        pool=indices("labelled", "unlabelled"),
        labels_are_chosen=any(entry.sample.picked == "chosen" for entry in entries),
    )
