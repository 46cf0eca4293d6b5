import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qwarden.rl.convolution import Strip, layer_shapes, new_convnet, read_strip
from qwarden.rl.layers import forward
from qwarden.rl.screens import windows

SIDE, HEIGHTS = 9, np.array([1, 9, 4])


def convolution(x, weight, height, width, strides, padding):
    kernel = weight.reshape(height, width, x.shape[-1], -1)
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=layout)


@pytest.mark.parametrize("kernels", [[(9, 4), (1, 5)], [(3, 2), (3, 4)]], ids=["1d", "2d"])
def test_a_strip_gives_what_an_ordinary_cnn_gives_on_padded_images(kernels):
    rng = np.random.default_rng(0)
    network = new_convnet(rng, layer_shapes(SIDE, kernels, 6), 3)
    network = jax.tree.map(lambda x: x + np.float32(0.1), network)
    is_row = np.arange(SIDE) < HEIGHTS[:, None]
    images = rng.normal(size=(3, SIDE, SIDE)).astype(np.float32) * is_row[..., None]

    x = images[..., None]
    for layer, (span, _) in zip(network.convolutions, kernels, strict=True):
        x = convolution(x, layer.weight, 3, span, (1, span), ((1, 1), (0, 0))) + layer.bias
        x = np.maximum(x, 0) * is_row[..., None, None]
    x = x.reshape(3, SIDE, -1)
    expected = forward(network.head, np.hstack([x.max(axis=1), x.mean(axis=1)]))

    exact = Strip(images[is_row], np.arange(3).repeat(HEIGHTS), HEIGHTS)
    spare = Strip(
        jnp.vstack([exact.pixels, np.full((2, SIDE), 50.0)]), jnp.r_[exact.owners, 3, 3], HEIGHTS
    )
    np.testing.assert_allclose(read_strip(network, exact), expected, rtol=1e-4)
    np.testing.assert_allclose(jax.jit(read_strip)(network, spare), expected, rtol=1e-4)


def test_a_screens_windows_are_those_of_a_strided_convolution():
    x = np.random.default_rng(0).random((2, 14, 12, 3), np.float32)
    sums = convolution(x, np.ones(8 * 8 * 3, np.float32), 8, 8, (4, 4), "VALID")
    np.testing.assert_allclose(windows(x, 4).sum(axis=-1, keepdims=True), sums, rtol=1e-5)
