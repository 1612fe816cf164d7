"""Pictures and downloads inside a page, so that no file of them is left on a server."""

from base64 import b64encode
from io import BytesIO

from PIL import Image


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def picture_uri(picture: Image.Image) -> str:
    buffer = BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return data_uri("image/jpeg", buffer.getvalue())
