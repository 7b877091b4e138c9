"""`qdup.make_datasets`."""

import keras
import numpy as np

import qdup


def list_pairs(dataset, vocabulary):
    return [
        (" ".join(vocabulary[token_id] for token_id in ids if token_id), class_id)
        for (a_ids, b_ids), class_ids in dataset.as_numpy_iterator()
        for ids, class_id in zip(np.hstack([a_ids, b_ids]), class_ids, strict=True)
    ]


def test_each_epoch_has_the_training_pairs_in_a_new_order(pairs_file, trained_metrics):
    datasets = qdup.make_datasets("quora/bow", pairs_file, "random", batch_size=32)
    first_epoch, second_epoch = (list_pairs(datasets.train, datasets.vocabulary) for _ in range(2))
    assert first_epoch != second_epoch
    assert sorted(first_epoch) == sorted(second_epoch)
    assert len(first_epoch) == trained_metrics["train_pairs"]
    assert len(list_pairs(datasets.test, datasets.vocabulary)) == trained_metrics["test_pairs"]


def test_a_plain_keras_model_fits_the_datasets(pairs_file):
    datasets = qdup.make_datasets("quora/bow", pairs_file, "random")
    keras.utils.set_random_seed(0)
    embedding = keras.layers.Embedding(
        *datasets.embeddings.shape, weights=datasets.embeddings, mask_zero=True
    )
    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    u, v = (keras.layers.GlobalAveragePooling1D()(embedding(ids)) for ids in inputs)
    model = keras.Model(inputs, keras.layers.Dense(len(datasets.labels), "softmax")(u * v))
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    losses = model.fit(datasets.train, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
