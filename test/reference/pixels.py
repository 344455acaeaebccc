"""Applies dochop's pixel budget to transformers' image processors, and recovers the views that they make."""

import hashlib

import torch
from PIL.Image import Image
from transformers import BaseImageProcessor, GotOcr2ImageProcessor, Qwen2VLImageProcessor
from transformers.image_utils import SizeDict
from transformers.models.got_ocr2.image_processing_got_ocr2 import get_optimal_tiled_canvas

UNSCALED = {"do_rescale": False, "do_normalize": False, "return_tensors": "pt"}


def limit_pixels(processor: BaseImageProcessor, budget: int) -> None:
    """Lowers the checkpoint's own size or tile count to `budget` pixels, and never raises it."""
    size = processor.size
    if isinstance(processor, Qwen2VLImageProcessor):  # Both "edges" are areas.
        processor.size = SizeDict(
            shortest_edge=min(size.shortest_edge, budget), longest_edge=min(size.longest_edge, budget)
        )
    elif isinstance(processor, GotOcr2ImageProcessor):  # InternVL's.
        processor.max_patches = min(processor.max_patches, max(1, budget // (size.height * size.width)))
    else:
        limit_longest_edge(processor, budget)


def limit_longest_edge(processor: BaseImageProcessor, budget: int) -> None:
    """SmolVLM takes one longest edge for a whole call, whereas the edge that fits depends on each image's shape."""
    tile = processor.max_image_size["longest_edge"]
    resize = processor.resize

    def grid_area(image: torch.Tensor, edge: int) -> int:
        _, rows, columns = processor.get_number_of_image_patches(*image.shape[-2:], {"size": {"longest_edge": edge}})
        return rows * columns * tile**2

    def resize_within_budget(image: torch.Tensor, size: SizeDict, **options: object) -> torch.Tensor:
        if size.longest_edge:
            edges = range(size.longest_edge // tile * tile, tile, -tile)
            size = SizeDict(longest_edge=next((edge for edge in edges if grid_area(image, edge) <= budget), tile))
        return resize(image, size, **options)

    processor.resize = resize_within_budget


def hash_views(processor: BaseImageProcessor, image: Image) -> str:
    """The SHA-256 of an image's views, one after another, each as 8-bit RGB row by row."""
    data = b"".join(view.to(torch.uint8).numpy().tobytes() for view in views(processor, image))
    return hashlib.sha256(data).hexdigest()


def views(processor: BaseImageProcessor, image: Image) -> list[torch.Tensor]:
    """The whole resized page, then its thumbnail if there is one: each [height, width, 3]."""
    if isinstance(processor, Qwen2VLImageProcessor):
        output = processor(image, **UNSCALED)
        _, rows, columns = output.image_grid_thw[0].tolist()
        merge, patch = processor.merge_size, processor.patch_size
        # [block row, block column, row in block, column in block, channel, time, y, x]
        patches = output.pixel_values.view(rows // merge, columns // merge, merge, merge, 3, -1, patch, patch)
        return [patches.select(5, 0).permute(0, 2, 5, 1, 3, 6, 4).reshape(rows * patch, columns * patch, 3)]
    if isinstance(processor, GotOcr2ImageProcessor):
        tiles = processor(image, crop_to_patches=True, **UNSCALED).pixel_values
        columns, rows = get_optimal_tiled_canvas(
            (image.height, image.width), tuple(tiles.shape[-2:]), processor.min_patches, processor.max_patches
        )
        return join_tiles(tiles, rows, columns)
    output = processor(image, return_row_col_info=True, **UNSCALED)
    return join_tiles(output.pixel_values[0], max(1, output.rows[0][0]), max(1, output.cols[0][0]))


def join_tiles(tiles: torch.Tensor, rows: int, columns: int) -> list[torch.Tensor]:
    """Reassembles the first rows * columns of `tiles` [count, 3, side, side]; any other tile is a view by itself."""
    side = tiles.shape[-1]
    grid = tiles[: rows * columns].reshape(rows, columns, 3, side, side)
    page = grid.permute(0, 3, 1, 4, 2).reshape(rows * side, columns * side, 3)
    return [page, *tiles[rows * columns :].permute(0, 2, 3, 1)]
