"""BayBE with its defaults on the arylation screen, as the peer of campaigns.py.

Run it in an environment of its own, with `pip install baybe`.
"""

import warnings

import pandas as pd
import torch
from baybe import Campaign
from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget
from baybe.utils.random import set_random_seed
from campaign_problems import ARYLATION_BATCHES, CONDITIONS, best_yields, record, table_path


def arylation(seed: int) -> dict[str, float]:
    set_random_seed(seed)
    table = pd.read_csv(table_path("arylation"))
    parameters = [
        *(CategoricalParameter(name, sorted(set(table[name]))) for name in CONDITIONS[:3]),
        *(NumericalDiscreteParameter(name, sorted(set(table[name]))) for name in CONDITIONS[3:]),
    ]
    campaign = Campaign(SearchSpace.from_product(parameters), NumericalTarget("yield"))
    yields: list[float] = []
    for size in ARYLATION_BATCHES:
        runs = campaign.recommend(size).merge(table[[*CONDITIONS, "yield"]], on=CONDITIONS)
        campaign.add_measurements(runs)
        yields += runs["yield"].tolist()
    return best_yields(yields)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    record("arylation", "BayBE", arylation, n_seeds=20)
