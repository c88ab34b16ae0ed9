"""File name endings, by what they usually hold."""

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".sph", ".aif", ".aiff", ".aifc"}
    | {".wma", ".caf", ".au", ".w64", ".amr", ".mka", ".wv"}
)
HEIF_SUFFIXES = frozenset({".heic", ".heif", ".hif"})
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif", ".ppm", ".pgm"}
    | HEIF_SUFFIXES
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".flv", ".wmv", ".3gp", ".mts", ".m2ts"}
)
_KINDS = {"audio": AUDIO_SUFFIXES, "image": IMAGE_SUFFIXES, "video": VIDEO_SUFFIXES}


def kind_of(name: str) -> str | None:
    """`audio`, `image`, `video` or None, from a path's or URL's ending."""
    name = name.partition("?")[0] if "://" in name else name
    return next((kind for kind, suffixes in _KINDS.items() if name.lower().endswith(tuple(suffixes))), None)
