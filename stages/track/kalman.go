package track

import (
	"math"
	"math/cmplx"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// These are standard deviations, in units of an object's size. Those of a drift are what builds up in one second.
const (
	// centreNoise and sideNoise are a detector's errors.
	centreNoise, sideNoise = 0.07, 0.12
	// firstSpeed is the speed of an object that has been seen only once, per second.
	firstSpeed                         = 1.2
	speedDrift, centreDrift, sideDrift = 0.3, 0.1, 0.25
	// These drifts are added while the picture's edge cuts a box.
	centreDriftAtEdge, sideDriftAtEdge = 0.25, 1.0
	// cameraError is the error of the camera's measured motion, as a fraction of that motion.
	cameraError = 0.05
)

// filter is a Kalman filter in continuous time, so steps may be of any length. A box's centre has a nearly constant
// velocity against the scene, and the logarithms of its sides drift. Points are complex numbers, with x as the real
// part. Both axes have the same noise, and so share their variances.
type filter struct {
	// centre is in pixels, and velocity is in pixels per second.
	centre, velocity                             complex128
	centreVariance, covariance, velocityVariance float64

	logSides     complex128
	sideVariance float64
}

func centreOf(b infer.Box) complex128 { return complex((b[0]+b[2])/2, (b[1]+b[3])/2) }

func logSidesOf(b infer.Box) complex128 {
	return complex(math.Log(max(b[2]-b[0], 1)), math.Log(max(b[3]-b[1], 1)))
}

func square(x float64) float64 { return x * x }

func squareLength(z complex128) float64 { return square(real(z)) + square(imag(z)) }

func times(z complex128, factor float64) complex128 { return complex(real(z)*factor, imag(z)*factor) }

func newFilter(box infer.Box) filter {
	f := filter{centre: centreOf(box), logSides: logSidesOf(box), sideVariance: square(sideNoise)}
	f.centreVariance = square(centreNoise) * f.area()
	f.velocityVariance = square(firstSpeed) * f.area()
	return f
}

// area is the square of the object's size.
func (f *filter) area() float64 { return math.Exp(real(f.logSides) + imag(f.logSides)) }

// predict steps some seconds on.
func (f *filter) predict(seconds float64) {
	area := f.area()
	drift := square(speedDrift) * area * seconds
	f.centre += times(f.velocity, seconds)
	f.centreVariance += seconds * (2*f.covariance + seconds*(f.velocityVariance+drift/3) + square(centreDrift)*area)
	f.covariance += seconds * (f.velocityVariance + drift/2)
	f.velocityVariance += drift
	f.sideVariance += square(sideDrift) * seconds
}

// allowGrowth widens the prediction over some seconds for a box that the picture's edge cuts. Such a box grows or
// shrinks fast, and its centre jumps, as the object comes or goes.
func (f *filter) allowGrowth(seconds float64) {
	f.sideVariance += square(sideDriftAtEdge) * seconds
	f.centreVariance += square(centreDriftAtEdge) * f.area() * seconds
}

// followCamera moves the state to where a still object would now appear.
func (f *filter) followCamera(m pictureMotion) {
	shift, zoomAndRoll := m.camera(f.centre)
	logZoom := math.Log(cmplx.Abs(zoomAndRoll))
	f.centre += shift
	f.velocity *= zoomAndRoll
	f.logSides += complex(logZoom, logZoom)
	f.centreVariance += square(cameraError) * squareLength(shift)
}

// spread is the variance of a detection's centre about the predicted centre, on each axis.
func (f *filter) spread() float64 { return f.centreVariance + square(centreNoise)*f.area() }

// surprise is the negative log-likelihood of a detected box, apart from a constant. The errors are taken to follow
// Student's distribution, because real objects turn, and real boxes jump when part of an object is hidden.
func (f *filter) surprise(box infer.Box) float64 {
	const degreesOfFreedom = 5.0
	cost := func(miss complex128, variance float64) float64 {
		return (degreesOfFreedom/2 + 1) * math.Log1p(squareLength(miss)/variance/degreesOfFreedom)
	}
	spread := f.spread()
	ofCentre := cost(centreOf(box)-f.centre, spread) + math.Log(spread/f.area())
	return ofCentre + cost(logSidesOf(box)-f.logSides, f.sideVariance+square(sideNoise))
}

// correct updates the state with a detected box.
func (f *filter) correct(box infer.Box) {
	innovation, spread := centreOf(box)-f.centre, f.spread()
	centreGain, velocityGain := f.centreVariance/spread, f.covariance/spread
	f.centre += times(innovation, centreGain)
	f.velocity += times(innovation, velocityGain)
	f.velocityVariance -= velocityGain * f.covariance
	f.centreVariance *= 1 - centreGain
	f.covariance *= 1 - centreGain

	sideGain := f.sideVariance / (f.sideVariance + square(sideNoise))
	f.logSides += times(logSidesOf(box)-f.logSides, sideGain)
	f.sideVariance *= 1 - sideGain
}

// box returns the predicted box, with a margin around it.
func (f *filter) box(margin float64) infer.Box {
	x, y := real(f.centre), imag(f.centre)
	halfWidth, halfHeight := math.Exp(real(f.logSides))/2+margin, math.Exp(imag(f.logSides))/2+margin
	return infer.Box{x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight}
}
