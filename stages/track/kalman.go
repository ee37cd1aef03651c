package track

import "github.com/vidinfer/vidinfer/stages/infer"

// These are ByteTrack's standard deviations of the noise, as fractions of a box's width or height.
const positionNoise, velocityNoise = 1.0 / 20, 1.0 / 160

// The axes of a box, in the order in which a filter holds them.
const (
	centreX = iota
	centreY
	boxWidth
	boxHeight
)

// filter is a constant-velocity Kalman filter on a box's centre, width and height. The noise on one axis is
// independent of the other axes, so the filter is four filters of two states each.
type filter [4]axisFilter

type axisFilter struct {
	position, velocity float64
	// These are the entries of the covariance matrix.
	positionVariance, covariance, velocityVariance float64
}

// measure returns a box's value on each axis.
func measure(b infer.Box) [4]float64 {
	return [4]float64{(b[0] + b[2]) / 2, (b[1] + b[3]) / 2, b[2] - b[0], b[3] - b[1]}
}

func newFilter(box infer.Box) (f filter) {
	for axis, value := range measure(box) {
		f[axis].position = value
	}
	for axis := range f {
		f[axis].positionVariance = f.noiseVariance(axis, 2*positionNoise)
		f[axis].velocityVariance = f.noiseVariance(axis, 10*velocityNoise)
	}
	return f
}

// noiseVariance scales a noise by the box's width for a horizontal axis, and by the box's height for a vertical axis.
func (f *filter) noiseVariance(axis int, noise float64) float64 {
	deviation := noise * max(f[boxWidth+axis%2].position, 1)
	return deviation * deviation
}

// predict steps one frame on. The box of a lost track keeps its size, which would otherwise run away.
func (f *filter) predict(lost bool) {
	if lost {
		f[boxWidth].velocity = 0
		f[boxHeight].velocity = 0
	}
	for axis := range f {
		a := &f[axis]
		a.positionVariance = a.positionVariance + 2*a.covariance + a.velocityVariance + f.noiseVariance(axis, positionNoise)
		a.covariance += a.velocityVariance
		a.velocityVariance += f.noiseVariance(axis, velocityNoise)
		a.position += a.velocity
	}
}

// correct updates the state with a detected box.
func (f *filter) correct(box infer.Box) {
	for axis, measured := range measure(box) {
		a := &f[axis]
		innovation := measured - a.position
		innovationVariance := a.positionVariance + f.noiseVariance(axis, positionNoise)
		positionGain := a.positionVariance / innovationVariance
		velocityGain := a.covariance / innovationVariance
		a.position += positionGain * innovation
		a.velocity += velocityGain * innovation
		a.velocityVariance -= velocityGain * a.covariance
		a.positionVariance *= 1 - positionGain
		a.covariance *= 1 - positionGain
	}
}

func (f *filter) box() infer.Box {
	x, y := f[centreX].position, f[centreY].position
	halfWidth, halfHeight := f[boxWidth].position/2, f[boxHeight].position/2
	return infer.Box{x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight}
}
