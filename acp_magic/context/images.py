"""Figures and PIL images as PNG. Their digests follow the data, as renderers differ."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

lazy from PIL import ImageOps

from acp_magic.context.fingerprint import Fingerprint
from acp_magic.context.kinds import is_a
from acp_magic.core.errors import BadInput

#: 5 MB once it is in base64.
MAX_IMAGE_BYTES = 3_750_000
MAX_SIDE = 1_568
MAX_PIXELS = 64_000_000
_DRAWN = (
    *("get_xydata", "get_offsets", "get_array", "get_sizes", "get_extent", "get_coordinates"),
    *("get_text", "get_color", "get_facecolor", "get_marker", "get_linestyle", "get_visible"),
)
_STYLED = (
    *("get_linewidth", "get_linestyle", "get_drawstyle", "get_alpha", "get_zorder", "get_visible"),
    *("get_color", "get_facecolor", "get_edgecolor", "get_hatch", "get_fill", "get_interpolation"),
    *("get_markersize", "get_markerfacecolor", "get_markeredgecolor", "get_markevery"),
    *("get_fontsize", "get_fontweight", "get_fontstyle", "get_fontfamily", "get_rotation"),
    *("get_size_inches", "get_aspect", "get_frame_on", "get_inverted", "get_ticks_position"),
    *("get_horizontalalignment", "get_verticalalignment"),
)


def figure_of(value: Any) -> Any:
    """The whole figure, given it or a part of it; None for anything else."""
    if not (
        is_a(value, "matplotlib.figure", "FigureBase") or is_a(value, "matplotlib.axes", "Axes")
    ):
        return None
    return value.figure.figure


def _fitted(render: Any) -> bytes:
    """`render(file, side)` is called with ever smaller sides until the PNG is small enough."""
    side = MAX_SIDE
    while True:
        render(file := BytesIO(), side)
        if file.tell() <= MAX_IMAGE_BYTES:
            return file.getvalue()
        side = side * 2 // 3


def figure_png(figure: Any) -> bytes:
    def render(file: BytesIO, side: int) -> None:
        dpi = min(100, side / max(figure.get_size_inches()))
        figure.savefig(
            file,
            format="png",
            dpi=dpi,
            bbox_inches="tight",
            transparent=False,
            metadata={"Software": None},
        )

    return _fitted(render)


def _add_artist(artist: Any, fingerprint: Fingerprint) -> None:
    fingerprint.add([getattr(artist, name)() for name in _DRAWN if hasattr(artist, name)])
    if is_a(artist, "matplotlib.patches", "Patch"):
        # Arrows are laid out in pixels; all else is in the units of the data.
        if not is_a(artist, "matplotlib.patches", "FancyArrowPatch"):
            corners = artist.get_patch_transform().transform(artist.get_path().vertices)
            fingerprint.add(corners.astype("f4"))
    elif is_a(artist, "matplotlib.text", "Text"):
        fingerprint.add([getattr(artist, "xy", None), artist.get_position()])
    elif is_a(artist, "matplotlib.table", "Table"):
        fingerprint.add({at: c.get_text().get_text() for at, c in artist.get_celld().items()})
    elif hasattr(artist, "get_paths") and not hasattr(artist, "get_coordinates"):
        fingerprint.add([path.vertices.astype("f4") for path in artist.get_paths()])
    if hasattr(artist, "get_cmap") and artist.get_array() is not None:
        fingerprint.add([artist.get_cmap().name, artist.get_clim()])


def _add_axes(axes: Any, fingerprint: Fingerprint) -> None:
    fingerprint.note(axes.name, *(axes.get_title(side) for side in ("left", "center", "right")))
    for axis, automatic in (
        (axes.xaxis, axes.get_autoscalex_on()),
        (axes.yaxis, axes.get_autoscaley_on()),
    ):
        fingerprint.note(axis.get_label_text(), axis.get_scale())
        # Limits and ticks that Matplotlib chose itself depend on its version.
        if not automatic:
            fingerprint.add(axis.get_view_interval().astype("f4"))
        if type(axis.get_major_locator()).__name__ in ("FixedLocator", "StrCategoryLocator"):
            fingerprint.note([label.get_text() for label in axis.get_ticklabels()])
    if legend := axes.get_legend():
        fingerprint.note([text.get_text() for text in legend.get_texts()])
    for group in (axes.lines, axes.collections, axes.images, axes.patches, axes.texts, axes.tables):
        for artist in group:
            _add_artist(artist, fingerprint)
    for inset in axes.child_axes:
        _add_axes(inset, fingerprint)


def add_figure(figure: Any, fingerprint: Fingerprint) -> None:
    """Call it once the figure has been drawn, which settles its colours and labels."""
    legends = [text for legend in figure.legends for text in legend.get_texts()]
    fingerprint.note([text.get_text() for text in figure.texts + legends])
    for artist in figure.lines + figure.patches + figure.images:
        _add_artist(artist, fingerprint)
    for axes in figure.axes:
        _add_axes(axes, fingerprint)


def _styled_parts(artist: Any) -> Iterator[Any]:
    yield artist
    children = artist.get_children()
    if is_a(artist, "matplotlib.axis", "Axis"):
        # How many ticks it chose depends on the version, and they are all alike.
        children = [artist.label, *artist.get_major_ticks()[:1], *artist.get_minor_ticks()[:1]]
    for child in children:
        if child.get_visible():
            yield from _styled_parts(child)


def _ticking(axis: Any) -> list[object]:
    """How its ticks are chosen and written, if that is not left to Matplotlib."""
    parts: list[object] = []
    for ticker in (axis.get_major_formatter(), axis.get_major_locator()):
        parts.append(kind := type(ticker).__name__)
        if not kind.startswith(("Auto", "Scalar", "Log", "Null", "Concise")):
            is_formatter = kind.endswith("Formatter")
            parts.append(
                ticker.format_ticks(axis.get_ticklocs()[:1]) if is_formatter else len(ticker())
            )
    return [*parts, getattr(axis.get_major_locator(), "_nbins", None)]


def look_of(figure: Any) -> str:
    """A digest of what `add_figure` leaves out: widths, sizes, fonts, grids and layout."""
    look = Fingerprint(whole=True)
    for part in _styled_parts(figure):
        look.add([getattr(part, name)() for name in _STYLED if hasattr(part, name)])
    for axes in figure.axes:
        place, legend = axes.get_subplotspec(), axes.get_legend()
        look.add([axes.axison, place and place.get_geometry(), legend and legend._get_loc()])
        look.add([_ticking(axis) for axis in (axes.xaxis, axes.yaxis)])
        look.add([getattr(line, "_unscaled_dash_pattern", None) for line in axes.lines])
    if figure.get_layout_engine() is None:  # An engine's margins depend on the fonts.
        look.add(sorted(vars(figure.subplotpars).items()))
    return look.digest()


def picture_png(picture: Any, fingerprint: Fingerprint) -> bytes:
    if not 0 < picture.width * picture.height <= MAX_PIXELS:
        raise BadInput(
            f"The image is {picture.width:,} by {picture.height:,} pixels, and must have from 1 "
            f"to {MAX_PIXELS:,}. Attach a crop, or a copy made smaller with .resize()."
        )
    picture = ImageOps.exif_transpose(picture)
    fingerprint.note(picture.mode, picture.size, picture.getpalette())
    fingerprint.add(picture.tobytes())
    if picture.mode.startswith(("I", "F")):
        # Converting without scaling would turn every value above 255 white.
        picture = picture.convert("F")
        low, high = picture.getextrema()
        picture = picture.point(lambda level: (level - low) * (255 / ((high - low) or 1)))
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")

    def render(file: BytesIO, side: int) -> None:
        picture.thumbnail((side, side))
        picture.save(file, "PNG", compress_level=1, icc_profile=None)

    return _fitted(render)
