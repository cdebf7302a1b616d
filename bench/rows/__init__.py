"""The comparisons. To add one, write a function from a `Setting` to a `Contest`, and list it here.

A peer in Python goes in `bench.peers`. Any other can be run with `bench.measure.measure`.
"""

from bench.rows import arrays, defaults, files, fits, glove, knn, protocol, sentences
from bench.rows.contest import Row

ROWS = {
    "default": Row("The default job on 50,000×384, with a task of 28 values", 5, defaults.defaults),
    "read": Row("Read word2vec text", 30, files.read),
    "text": Row("Text in, MP, text out", 30, files.text),
    "arrow": Row("Arrow in, MP, Arrow out", 2, files.arrow),
    "parquet": Row("Parquet in, MP, Parquet out", 2.5, files.parquet),
    "inlp": Row("Arrow in, 20 INLP rounds, Arrow out", 40, fits.inlp),
    "tmp": Row("Fit TMP, against 3 INLP rounds", 1, fits.tmp),
    "leace": Row("Fit and apply LEACE in Python", 2, arrays.leace),
    "transport": Row("Fit and apply a transport in Python", 2, arrays.transport),
    "embed": Row("Embed 5,000 texts with MiniLM", 1.7, sentences.embed),
    "embed-int8": Row("The same, against a quantised model", 1, sentences.embed_against_int8),
    "knn": Row("kNN, 1,000 queries, k = 100", 2.5, knn.knn),
    "protocol": Row("The paper's protocol, four spaces", 15, protocol.protocol),
    "glove": Row("A GloVe epoch", 20, glove.epoch),
}
