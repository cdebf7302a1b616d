"""A job's messages name the command's flags. Python's user set a builder's keyword, or a field of a `v1` message."""

import re

# A flag that a message shows with a value has a second entry for that.
IN_PYTHON = {
    "--allow": "allowed URL",
    "--analogies": "Evaluation.analogies",
    "--axis": "Labels.axis",
    "--axis he,she": 'Labels(axis=["he", "she"])',
    "--axis-words": "Labels.axis_words",
    "--bag-of-words": "Embed.bag_of_words",
    "--baseline": "baseline=",
    "--column": "columns=",
    "--encoding": "Source.encoding",
    "--encoding windows-1252": 'Source(encoding="windows-1252")',
    "--equalize": "Debias.equalize",
    "--group-column": "Labels.group_column",
    "--keep": "Debias.keep",
    "--label-column": "Labels.label_column",
    "--labels": "Labels.file",
    "--memory": "memory=",
    "--method": "methods=",
    "--method hard": 'methods="hard"',
    "--method inlp": 'methods="inlp"',
    "--method random": 'methods="random"',
    "--method leace": 'methods="leace"',
    "--method mp": 'methods="mp"',
    "--method spread": 'methods="spread"',
    "--method transport": 'methods="transport"',
    "--method tmp": 'methods="tmp"',
    "--metrics": "metrics=",
    "--min-count": "GloveTrain.min_count",
    "--min-length": "Corpus.min_length",
    "--model": "model=",
    "--neighbours": "Evaluation.neighbours",
    "--numeric-column": "Labels.numeric_columns",
    "--output-format": "output_format=",
    "--overwrite": "overwrite=True",
    "--pairs": "Debias.pairs",
    "--professions": "Evaluation.professions",
    "--queries": "queries=",
    "--rank": "Debias.rank",
    "--refit": "refit=True",
    "--rounds": "Debias.rounds",
    "--similarity": "Evaluation.similarities",
    "--split-column": "Labels.split_column",
    "--state": "state folder",
    "--swap": "swap=",
    "--task-column": "Labels.task_column",
    "--text-column": "text_column",
    "--token-column": "Source.token_column",
    "--unit-column": "Labels.unit_column",
    "--vector-column": "Source.vector_column",
    "--vectors": "Embed.vectors",
    "--vocab": "Source.vocab",
    "--weat": "v1.Weat",
    "--weat caliskan#weat8": "GloveDebias(weats=[v1.Weat(...)])",
    "--window": "window",
    "--within-task": "within_task=True",
    "--x-max": "x_max",
}
_LONGEST_FIRST = "|".join(map(re.escape, sorted(IN_PYTHON, key=len, reverse=True)))
# Only whole words, since a path or a quoted token of the user's may have two dashes in it.
_FLAG = re.compile(rf"(?<![^\s(`])(?:{_LONGEST_FIRST})(?![\w-])")


def reworded(message: str) -> str:
    return _FLAG.sub(lambda flag: IN_PYTHON[flag[0]], message)
