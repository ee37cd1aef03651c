package track

import "github.com/vidinfer/vidinfer/stages/infer"

// Noise is in proportion to a box's side, by ByteTrack's weights.
const placeNoise, speedNoise = 1.0 / 20, 1.0 / 160

// filter is a constant-velocity Kalman filter on a box's centre and sides. No noise joins one of those to another, so
// it falls apart into four small ones.
type filter [4]struct {
	place, speed float64
	// The covariance of place and speed.
	pp, ps, ss float64
}

func measure(b infer.Box) [4]float64 {
	return [4]float64{(b[0] + b[2]) / 2, (b[1] + b[3]) / 2, b[2] - b[0], b[3] - b[1]}
}

func newFilter(box infer.Box) (f filter) {
	for i, value := range measure(box) {
		f[i].place = value
	}
	for i := range f {
		f[i].pp, f[i].ss = f.variance(i, 2*placeNoise), f.variance(i, 10*speedNoise)
	}
	return f
}

func (f *filter) variance(axis int, weight float64) float64 {
	deviation := weight * max(f[2+axis%2].place, 1)
	return deviation * deviation
}

// predict steps one frame on. A lost box keeps its size, which would otherwise run away.
func (f *filter) predict(lost bool) {
	if lost {
		f[2].speed, f[3].speed = 0, 0
	}
	for i := range f {
		a := &f[i]
		a.pp, a.ps, a.ss = a.pp+2*a.ps+a.ss+f.variance(i, placeNoise), a.ps+a.ss, a.ss+f.variance(i, speedNoise)
		a.place += a.speed
	}
}

func (f *filter) correct(box infer.Box) {
	for i, value := range measure(box) {
		a := &f[i]
		spread, surprise := a.pp+f.variance(i, placeNoise), value-a.place
		placeGain, speedGain := a.pp/spread, a.ps/spread
		a.place, a.speed = a.place+placeGain*surprise, a.speed+speedGain*surprise
		a.pp, a.ps, a.ss = a.pp*(1-placeGain), a.ps*(1-placeGain), a.ss-speedGain*a.ps
	}
}

func (f *filter) box() infer.Box {
	x, y, halfWidth, halfHeight := f[0].place, f[1].place, f[2].place/2, f[3].place/2
	return infer.Box{x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight}
}
