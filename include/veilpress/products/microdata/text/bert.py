"""BERT's forward pass (Devlin et al., 2019). It is a few matrix products, so NumPy stands in for a framework."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from veilpress.errors import UsageError
from veilpress.products.microdata.text.model import ModelFiles

_Matrix = NDArray[np.float32]


class TokenClassifier:
    def __init__(self, files: ModelFiles):
        self._config = files.config
        try:
            stored = load_file(files.folder / "model.safetensors")
        except (SafetensorError, TypeError):
            raise UsageError(f"The weights in {files.folder} cannot be read. Fetch the model again.") from None
        self._weights: dict[str, _Matrix] = {
            name.removeprefix("bert."): values.astype(np.float32, copy=False) for name, values in stored.items()
        }

    def chances(self, sequences: Sequence[Sequence[int]]) -> list[_Matrix]:
        """For each sequence, the chance of each label by token. The sequences are laid end to end, with no padding."""
        ends = np.cumsum([len(sequence) for sequence in sequences])[:-1]
        positions = np.concatenate([np.arange(len(sequence)) for sequence in sequences])
        state = self._normalised(
            "embeddings",
            self._weights["embeddings.word_embeddings.weight"][np.concatenate(sequences)]
            + self._weights["embeddings.position_embeddings.weight"][positions]
            + self._weights["embeddings.token_type_embeddings.weight"][0],
        )
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            parts = (self._dense(f"{layer}.attention.self.{part}", state) for part in ("query", "key", "value"))
            attended = np.concatenate(list(map(self._attention, *(np.split(part, ends) for part in parts))))
            state = self._added(f"{layer}.attention.output", attended, state)
            inner = self._dense(f"{layer}.intermediate.dense", state)
            state = self._added(f"{layer}.output", inner * (1 + erf(inner * 2**-0.5)) / 2, state)
        return np.split(softmax(self._dense("classifier", state), axis=1), ends)

    def _attention(self, *parts: _Matrix) -> _Matrix:
        shape = (len(parts[0]), self._config["num_attention_heads"], -1)
        query, key, value = (part.reshape(shape).swapaxes(0, 1) for part in parts)
        weights: _Matrix = softmax(query @ key.swapaxes(1, 2) * query.shape[2] ** -0.5, axis=2)
        return (weights @ value).swapaxes(0, 1).reshape(parts[0].shape)

    def _dense(self, name: str, state: _Matrix) -> _Matrix:
        return state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _added(self, name: str, change: _Matrix, state: _Matrix) -> _Matrix:
        return self._normalised(name, state + self._dense(f"{name}.dense", change))

    def _normalised(self, name: str, state: _Matrix) -> _Matrix:
        spread = np.sqrt(state.var(axis=1, keepdims=True) + self._config.get("layer_norm_eps", 1e-12))
        standard: _Matrix = (state - state.mean(axis=1, keepdims=True)) / spread
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
