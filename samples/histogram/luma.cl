// Counts a frame's luma, at 8 bits whatever its depth. There is a work-item for each pixel.
kernel void luma_histogram(const VI_IMAGE(frame), VI_HISTOGRAM(levels)) {
    int luma = vi_luma(frame, get_global_id(0), get_global_id(1));
    vi_increment(levels, luma >> (frame_info.depth - 8));
}
