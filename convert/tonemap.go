package convert

import "math"

// This file is the reference implementation of tone_map in kernels/color.cl.

const (
	sdrGamma = 2.4
	// toe is the signal below which the gamut step's curve is a straight line. A pure power has infinite slope at
	// black, which would turn rounding error into visible levels.
	toe = 0.06
)

// toneMap takes an HDR or wide-gamut signal to SDR BT.709.
func toneMap(signal [3]float32, transfer int32, gamut *affine) [3]float32 {
	toLight, toSignal := sdrLight, sdrSignal
	switch transfer {
	case transferSRGB:
		toLight, toSignal = srgbLight, srgbSignal
	case transferPQ, transferHLG:
		signal = compressRange(signal, transfer)
	}
	var linear [3]float32
	for i, v := range signal {
		linear[i] = float32(toLight(min(max(float64(v), 0), 1)))
	}
	for i, light := range gamut.apply(linear) {
		signal[i] = float32(toSignal(min(max(float64(light), 0), 1)))
	}
	return signal
}

// sdrLight is BT.1886's EOTF with a linear toe, and sdrSignal is its inverse.
func sdrLight(v float64) float64 { return v * math.Pow(max(v, toe), sdrGamma-1) }

func sdrSignal(v float64) float64 { return v * math.Pow(max(v, math.Pow(toe, sdrGamma)), 1/sdrGamma-1) }

// srgbLight is the curve of IEC 61966-2-1, and srgbSignal its inverse.
func srgbLight(v float64) float64 {
	if v <= 0.04045 {
		return v / 12.92
	}
	return math.Pow((v+0.055)/1.055, 2.4)
}

func srgbSignal(v float64) float64 {
	if v <= 0.0031308 {
		return 12.92 * v
	}
	return 1.055*math.Pow(v, 1/2.4) - 0.055
}

// compressRange takes PQ or HLG to SDR by Method A of Report ITU-R BT.2446-1, from 1000 to 100 cd/m².
func compressRange(signal [3]float32, transfer int32) [3]float32 {
	rgb := displayLight(signal, transfer)
	for i, light := range rgb {
		rgb[i] = math.Pow(min(light, 1), 1/sdrGamma)
	}
	luma := luma2020(rgb)
	mapped := compressLuma(luma)
	saturation := mapped / (1.1 * max(luma, 1e-6))
	mapped -= max(0.1*saturation*(rgb[0]-luma)/1.4746, 0)
	for i := range rgb {
		signal[i] = float32(mapped + saturation*(rgb[i]-luma))
	}
	return signal
}

// displayLight is BT.2100's EOTF, in units of 1000 cd/m².
func displayLight(signal [3]float32, transfer int32) (light [3]float64) {
	if transfer == transferPQ {
		for i, v := range signal {
			p := math.Pow(float64(v), 1/78.84375)
			light[i] = 10 * math.Pow(max(p-0.8359375, 0)/(18.8515625-18.6875*p), 1/0.1593017578125)
		}
		return light
	}
	for i, v := range signal {
		if v > 0.5 {
			light[i] = (math.Exp((float64(v)-0.55991073)/0.17883277) + 0.28466892) / 12
		} else {
			light[i] = float64(v * v / 3)
		}
	}
	// HLG's inverse OETF has given scene light. Its OOTF, with a system gamma of 1.2, gives display light.
	gain := math.Pow(luma2020(light), 0.2)
	return [3]float64{gain * light[0], gain * light[1], gain * light[2]}
}

func luma2020(rgb [3]float64) float64 { return 0.2627*rgb[0] + 0.6780*rgb[1] + 0.0593*rgb[2] }

// compressLuma is Method A's tone curve: into a perceptual domain, through a knee, and back.
func compressLuma(luma float64) float64 {
	const hdrRho, sdrRho = 13.2597979, 5.69695766 // 1 + 32×(peak/10000)^(1/2.4)
	p := math.Log(1+(hdrRho-1)*luma) / math.Log(hdrRho)
	switch {
	case p <= 0.7399:
		p *= 1.0770
	case p < 0.9909:
		p = (-1.1510*p+2.7811)*p - 0.6302
	default:
		p = 0.5*p + 0.5
	}
	return (math.Pow(sdrRho, p) - 1) / (sdrRho - 1)
}
