// The colour steps, which take resampled components to output channels. The type real is a float on a GPU. On a CPU it
// is a vector that holds the same component of several pixels.

#ifndef real
#define real float
#endif

typedef struct {
    real r, g, b;
} Pixel;

INLINE real unit(real v) { return fmin(fmax(v, (real)0.0f), (real)1.0f); }
INLINE real raise(real v, float power) { return native_exp2(power * native_log2(fmax(v, (real)1e-30f))); }
INLINE real luma2020(Pixel p) { return 0.2627f * p.r + 0.6780f * p.g + 0.0593f * p.b; }

INLINE real mix_row(float4 m, Pixel p) { return unit(m.x * p.r + (m.y * p.g + (m.z * p.b + m.w))); }
INLINE Pixel transform(global const float4 *m, Pixel p) {
    return (Pixel){mix_row(m[0], p), mix_row(m[1], p), mix_row(m[2], p)};
}

#define EACH(f, p) ((Pixel){f((p).r), f((p).g), f((p).b)})

// pq_display and hlg_display return display light in units of 1000 cd/m², raised to the power 1/2.4.
INLINE real pq_display(real signal) {
    real p = raise(signal, 1 / 78.84375f);
    real ratio = native_divide(p - 0.8359375f, 18.8515625f - 18.6875f * p);
    return unit(2.61015722f * raise(ratio, 1 / (0.1593017578125f * 2.4f)));
}

INLINE real hlg_scene(real signal) {
    real bright = (native_exp2((signal - 0.55991073f) * (M_LOG2E_F / 0.17883277f)) + 0.28466892f) * (1 / 12.0f);
    return signal > 0.5f ? bright : signal * signal * (1 / 3.0f);
}

INLINE Pixel hlg_display(Pixel signal) {
    Pixel p = EACH(hlg_scene, signal);
    real gain = raise(luma2020(p), 0.2f);
    return (Pixel){raise(unit(gain * p.r), 1 / 2.4f), raise(unit(gain * p.g), 1 / 2.4f),
                   raise(unit(gain * p.b), 1 / 2.4f)};
}

INLINE real compress_luma(real luma) {
    real p = native_log2(1.0f + 12.2597979f * luma) * (1 / 3.72898688f);
    p = p <= 0.7399f ? 1.0770f * p : p < 0.9909f ? (-1.1510f * p + 2.7811f) * p - 0.6302f : 0.5f * p + 0.5f;
    return (native_exp2(2.51019168f * p) - 1.0f) * (1 / 4.69695766f);
}

INLINE real sdr_light(real v) { return unit(v) * raise(fmax(unit(v), (real)0.06f), 1.4f); }
INLINE real sdr_signal(real v) { return v * raise(fmax(v, (real)0.00116831f), 1 / 2.4f - 1); }

INLINE real srgb_light(real v) { return v <= 0.04045f ? v * (1 / 12.92f) : raise((v + 0.055f) * (1 / 1.055f), 2.4f); }
INLINE real srgb_signal(real v) { return v <= 0.0031308f ? 12.92f * v : unit(1.055f * raise(v, 1 / 2.4f) - 0.055f); }

// Takes PQ or HLG to SDR by Method A of Report ITU-R BT.2446-1.
INLINE Pixel compress_range(global const Job *job, Pixel p) {
    if (job->transfer == TRANSFER_PQ)
        p = EACH(pq_display, p);
    else
        p = hlg_display(p);
    real luma = luma2020(p);
    real mapped = compress_luma(luma);
    real saturation = native_divide(mapped, 1.1f * fmax(luma, (real)1e-6f));
    mapped -= fmax((0.1f / 1.4746f) * saturation * (p.r - luma), (real)0.0f);
    return (Pixel){mapped + saturation * (p.r - luma), mapped + saturation * (p.g - luma),
                   mapped + saturation * (p.b - luma)};
}

// Takes an HDR or wide-gamut signal to SDR BT.709. tonemap.go has the reference implementation, and names the
// constants.
INLINE Pixel tone_map(global const Job *job, Pixel p) {
    if (job->transfer == TRANSFER_SRGB) {
        p = transform(job->gamut, EACH(srgb_light, p));
        return EACH(srgb_signal, p);
    }
    if (job->transfer != TRANSFER_BT1886) p = compress_range(job, p);
    p = transform(job->gamut, EACH(sdr_light, p));
    return EACH(sdr_signal, p);
}

INLINE Pixel to_channels(global const Job *job, Pixel p) {
    if (job->channels == 1)
        p.r = 0.299f * p.r + 0.587f * p.g + 0.114f * p.b;
    else if (job->channels == CHANNELS_BGR)
        p = (Pixel){p.b, p.g, p.r};
    float4 gain = job->gain, bias = job->bias;
    return (Pixel){p.r * gain.x + bias.x, p.g * gain.y + bias.y, p.b * gain.z + bias.z};
}

INLINE void store_element(global uchar *out, long at, float value, int dtype) {
    if (dtype == F16)
        vstore_half(value, 0, (global half *)out + at);
    else if (dtype == F32)
        ((global float *)out)[at] = value;
    else if (dtype == U8)
        out[at] = (uchar)(int)(value + 0.5f);
    else
        ((global ushort *)out)[at] = (ushort)BF16_BITS(as_uint(value));
}
