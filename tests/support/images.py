"""Real image files of one colour."""

import io

from PIL import Image


def image(format="PNG", colour="red", size=(40, 30)):
    saved = io.BytesIO()
    Image.new("RGB", size, colour).save(saved, format)
    return saved.getvalue()
