"""Pictures and downloads inside a page, so that no file of them is left on a server."""

from base64 import b64encode
from io import BytesIO

from PIL import Image


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def picture_uri(picture: Image.Image) -> str:
    """A palette, which may be transparent, needs PNG."""
    kind = "png" if picture.mode == "P" else "jpeg"
    picture.save(buffer := BytesIO(), kind, quality=90, compress_level=1)
    return data_uri(f"image/{kind}", buffer.getvalue())
