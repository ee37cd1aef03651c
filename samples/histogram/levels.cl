// Counts each channel's 256 levels in each frame of a tensor. With --channels gray, the result is a luma histogram.
//
//     vidinfer tensor clip.mp4 -o levels.npy --channels gray --kernel samples/histogram/levels.cl
#pragma vidinfer output i32 channels 256

kernel void levels(global const vi_element *in, global int *counts, vi_batch batch) {
    long i = get_global_id(0);
    vi_place p = vi_locate(batch, i);
    uchar level = convert_uchar_sat_rte(vi_load(in, i) * (255 / VI_WHITE));
    atomic_inc(counts + ((long)p.frame * batch.channels + p.channel) * 256 + level);
}
