from mtreg.cli import options
from mtreg.cli.terminal import show, show_json, show_paragraph, show_table


def models(*, output: options.Output) -> None:
    """List the methods that -m accepts.

    With --json, it also lists each method's parameters and their defaults.

    \b
    Example:
      mtreg models
    """
    from mtreg.model.catalog import DEFAULT_METHOD, METHODS
    from mtreg.model.making import make_model

    if output.as_json:
        entries = {
            name: {
                "summary": method.summary,
                "parameters": make_model(name).regressor.get_params(deep=False),
            }
            for name, method in METHODS.items()
        }
        show_json({"models": entries, "default": DEFAULT_METHOD})
        return
    rows = [[name, method.summary] for name, method in METHODS.items()]
    show_table(["name", "method"], rows, left=(0, 1))
    show(f"\nThe default is {DEFAULT_METHOD}. Give parameters as in -m fca:n_centers=100")


def datasets(*, output: options.Output) -> None:
    """List the data sets that dataset:NAME accepts.

    A standard set is looked for in the folder $MTREG_DATA, then in the cache, then downloaded.

    \b
    Example:
      mtreg datasets
    """
    from mtreg.io.datasets import COLLECTION_CREDIT, DATASETS, is_available

    entries = {
        name: {
            "rows": dataset.n_rows,
            "inputs": dataset.n_inputs,
            "targets": dataset.n_targets,
            "folds": dataset.n_folds,
            "available": is_available(name),
            "about": dataset.about,
            "credit": dataset.credit,
        }
        for name, dataset in DATASETS.items()
    }
    if output.as_json:
        show_json({"datasets": entries, "credit": COLLECTION_CREDIT})
        return
    sizes = ["rows", "inputs", "targets", "folds"]
    rows = [
        [
            name,
            *(f"{entry[size]:,}" for size in sizes),
            "yes" if entry["available"] else "no",
            f"{entry['about']} ({entry['credit']})",
        ]
        for name, entry in entries.items()
    ]
    show_table(["name", *sizes, "here", "about"], rows, left=(0, 5, 6))
    show()
    show_paragraph(f"{COLLECTION_CREDIT} One that is not here is downloaded on first use.")
