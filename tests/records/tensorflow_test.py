"""TensorFlow reads what Tenon writes, and hashes strings to the same buckets. Usage: tensorflow_test.py PROGRAM"""

import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf
from numpy.testing import assert_array_equal

COUNT = 2000
SPEC = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "extremes": tf.io.FixedLenFeature([2], tf.int64),
    "grid": tf.io.FixedLenFeature([2, 2], tf.float32),
    "tags": tf.io.RaggedFeature(tf.int64),
    "words": tf.io.RaggedFeature(tf.string),
    "名": tf.io.FixedLenFeature([], tf.string),
    "bucket": tf.io.FixedLenFeature([], tf.int64),
}

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.argv[1], folder], check=True)
    for name, compression in [("plain", ""), ("packed.gz", "GZIP"), ("packed.zlib", "ZLIB")]:
        records = list(tf.data.TFRecordDataset(f"{folder}/{name}", compression).as_numpy_iterator())
        parsed = tf.io.parse_example(records, SPEC)
        assert_array_equal(parsed["id"], np.arange(COUNT) - 1000)
        assert_array_equal(parsed["extremes"], [[-(2**63), 2**63 - 1]] * COUNT)
        assert_array_equal(parsed["grid"], np.multiply.outer(range(COUNT), [[0, 0.1], [-2, 1e30]]).astype(np.float32))
        assert parsed["tags"].to_list() == [[i] * (i % 4) for i in range(COUNT)]
        assert parsed["words"].to_list() == [[b""] * (i % 3) for i in range(COUNT)]
        assert list(parsed["名"].numpy()) == [bytes([i % 256]) * (i % 300) + "größe".encode() for i in range(COUNT)]
        assert_array_equal(parsed["bucket"], tf.strings.to_hash_bucket_fast(parsed["名"], 1_000_000_007))
        assert all(tf.train.Example.FromString(record).features.feature.keys() == SPEC.keys() for record in records)
print(f"TensorFlow {tf.__version__} read {COUNT} Examples in each compression")
