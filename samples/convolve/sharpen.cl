// Sharpens each channel of a tensor of any type and layout.
//
//     vidinfer tensor clip.mp4 -o sharp.png --kernel samples/convolve/sharpen.cl
constant float weights[3][3] = {{0, -1, 0}, {-1, 5, -1}, {0, -1, 0}};

kernel void sharpen(global const vi_element *in, global vi_element *out, vi_batch batch) {
    long i = get_global_id(0);
    vi_place p = vi_locate(batch, i);
    float sum = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            sum += weights[y + 1][x + 1] * vi_load(in, vi_at(batch, p.frame, p.channel, p.x - x, p.y - y));
    vi_store(out, i, sum);
}
