"""File suffixes by format. Except for SVG and PDF, inputs are identified by content."""

PHOTO_SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".ico", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg"),
    *(".jpg", ".jxl", ".png", ".ppm", ".psb", ".psd", ".qoi", ".tga", ".tif", ".tiff", ".webp"),
}
PDF_SUFFIXES = {".ai", ".pdf"}
SVG_SUFFIXES = {".svg", ".svgz"}
VECTOR_SIDE = 2048  # pixels at which those two are rasterized
STILL_SUFFIXES = PHOTO_SUFFIXES | PDF_SUFFIXES | SVG_SUFFIXES  # of designs
WRITABLE_VIDEO_SUFFIXES = {".m4v", ".mkv", ".mov", ".mp4", ".webm"}
VIDEO_SUFFIXES = WRITABLE_VIDEO_SUFFIXES | {
    *(".3gp", ".avi", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".wmv"),
}
