// Convolves a frame's luma, and writes it at 8 bits. There is a work-item for each pixel.
kernel void convolve(const VI_IMAGE(frame), const VI_CONVOLUTION(weights), VI_IMAGE(out)) {
    int x = get_global_id(0), y = get_global_id(1);
    int columns = weights_info.columns, rows = weights_info.rows;
    long sum = 0;
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            sum += (long)vi_cell(weights, column, row) * vi_luma(frame, x + columns / 2 - column, y + rows / 2 - row);
    long divisor = weights_info.scale << (frame_info.depth - 8);
    vi_set_sample(out, 0, x, y, convert_int_sat((sum + divisor / 2) / divisor));
}
