from .cartoon import cartoon_filter as cartoon_filter
from .gan import AnimeGAN as AnimeGAN
from .generators import Generator as Generator
from .perceptual import colour_shift as colour_shift
from .style_data import (
    PairedBatches as PairedBatches,
    StyleBatches as StyleBatches,
    demo_pictures as demo_pictures,
    edge_smooth as edge_smooth,
    load_named_pictures as load_named_pictures,
    load_pictures as load_pictures,
)
from .stylizing import run_generator as run_generator, stylize_image as stylize_image, to_tensor as to_tensor
from .stylizing_files import stylize as stylize
from .weights import load_generator as load_generator, save_generator as save_generator
