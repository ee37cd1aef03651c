// Copies a plane's samples, as the other kernels see them, to out from element first on. Each takes 16 bits.
kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void read_samples(global const Plane *s, PLANES, global ushort *out, int first) {
    int i = get_group_id(0) * 64 + get_local_id(0), y = get_group_id(1);
    if (i < s->row_samples) out[first + (long)y * s->row_samples + i] = sample_at(THE_PLANES, s, i, y);
}
