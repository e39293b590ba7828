"""OpenCV, with the remedy in the error where its desktop build cannot load."""

try:
    import cv2
except ImportError as error:
    if "libGL" not in str(error) and "libg" not in str(error):
        raise
    raise ImportError(
        f"OpenCV needs a system library ({error}). Install it, on Debian or Ubuntu with "
        "`apt-get install libgl1 libglib2.0-0`, or run `make install`, which leaves the "
        "headless build in place."
    ) from error

__all__ = ["cv2"]
