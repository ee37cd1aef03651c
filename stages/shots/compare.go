package shots

import (
	"image"
	"iter"
	"math"
)

const (
	// blockSide is the side of the blocks in which thumbnails are compared. Each block has its own mean, so that light
	// may change unevenly.
	blockSide = 8
	// minBlockPixels is the fewest pixels by which a block is judged.
	minBlockPixels = 16
	// noiseVariance is the variance that noise and compression alone can give to a block of a thumbnail.
	noiseVariance = 1.0
	// clippedLevel is the mean above which a block may have lost its texture to overexposure.
	clippedLevel = 245
)

// blocks yields the blocks of an area.
func blocks(area image.Rectangle) iter.Seq[image.Rectangle] {
	return func(yield func(image.Rectangle) bool) {
		for y := area.Min.Y; y < area.Max.Y; y += blockSide {
			for x := area.Min.X; x < area.Max.X; x += blockSide {
				if !yield(image.Rect(x, y, min(x+blockSide, area.Max.X), min(y+blockSide, area.Max.Y))) {
					return
				}
			}
		}
	}
}

// moments describe one block of two planes, over the pixels that both have.
type moments struct {
	pixels, meanA, meanB, varianceA, varianceB, covariance float64
}

func momentsOf(a, b *plane, block image.Rectangle) moments {
	var n, sumA, sumB, sumAA, sumBB, sumAB float32
	for y := block.Min.Y; y < block.Max.Y; y++ {
		rowA, rowB := a[y][block.Min.X:block.Max.X], b[y][block.Min.X:block.Max.X]
		for x, p := range rowA {
			q := rowB[x]
			if p < 0 || q < 0 {
				continue
			}
			n++
			sumA += p
			sumB += q
			sumAA += p * p
			sumBB += q * q
			sumAB += p * q
		}
	}
	if n < minBlockPixels {
		return moments{}
	}
	m := moments{pixels: float64(n), meanA: float64(sumA / n), meanB: float64(sumB / n)}
	m.varianceA = max(float64(sumAA/n)-m.meanA*m.meanA, 0)
	m.varianceB = max(float64(sumBB/n)-m.meanB*m.meanB, 0)
	m.covariance = float64(sumAB/n) - m.meanA*m.meanB
	return m
}

// distance says how much the structure of two planes differs in an area. It is 0 if only their light differs, and
// near 1 if they are unrelated. It is the mean over the blocks of 1 − SSIM, without SSIM's term for brightness, after
// the planes have been given the same contrast. It is also 0 if the planes have too little in common to judge.
func distance(a, b *plane, area image.Rectangle) float64 {
	judged := make([]moments, 0, width*height/blockSide/blockSide)
	var contrastA, contrastB float64
	for block := range blocks(area) {
		m := momentsOf(a, b, block)
		if m.pixels == 0 || max(m.meanA, m.meanB) > clippedLevel && min(m.meanA, m.meanB) < clippedLevel-10 {
			continue
		}
		judged = append(judged, m)
		contrastA += math.Sqrt(m.varianceA)
		contrastB += math.Sqrt(m.varianceB)
	}
	if contrastA == 0 || contrastB == 0 {
		return 0
	}
	// The plane that has more contrast is scaled down, since scaling the other up would make texture of its noise.
	gainA, gainB := min(contrastB/contrastA, 1), min(contrastA/contrastB, 1)
	var total, weights float64
	for _, m := range judged {
		variance := gainA*gainA*m.varianceA + gainB*gainB*m.varianceB
		unlike := (variance - 2*gainA*gainB*m.covariance) / (variance + 2*noiseVariance)
		weight := m.pixels * textureWeight(variance)
		total += weight * min(unlike, 1)
		weights += weight
	}
	return total / weights
}

// textureWeight is how much a block counts. It grows slowly, so that a few strong edges cannot outvote the rest.
func textureWeight(variance float64) float64 { return math.Sqrt(math.Sqrt(variance)) + 1e-6 }

// mixture tests whether the middle plane is a mix of the first and the last. It returns the share of the picture in
// which that is so, out of the part where the first and the last differ. A block of a moving thing resembles one of
// them or neither, and a block of a dissolve needs both.
func mixture(first, middle, last *plane, area image.Rectangle) float64 {
	var total, weights float64
	for block := range blocks(area) {
		ends := momentsOf(first, last, block)
		if ends.pixels == 0 {
			continue
		}
		// Regress (middle − first) on (last − first). The slope is the last plane's share of the mix.
		var sum, squares, products float64
		for y := block.Min.Y; y < block.Max.Y; y++ {
			for x := block.Min.X; x < block.Max.X; x++ {
				if p, q := first[y][x], last[y][x]; p >= 0 && q >= 0 {
					change := float64(middle[y][x] - p)
					sum += change
					squares += change * change
					products += change * float64(q-p)
				}
			}
		}
		mean := sum / ends.pixels
		variance := squares/ends.pixels - mean*mean
		covariance := products/ends.pixels - mean*(ends.meanB-ends.meanA)
		difference := max(ends.varianceA+ends.varianceB-2*ends.covariance, 0)
		share := covariance / (difference + noiseVariance)
		residual := max(variance-share*covariance, 0) / (difference + noiseVariance)

		// An even mix scores 1.
		evenness := max(4*share*(1-share), 0)
		fit := max(1-residual/maxMixResidual, 0)
		weight := ends.pixels * textureWeight(difference)
		total += weight * evenness * evenness * fit
		weights += weight
	}
	if weights == 0 {
		return 0
	}
	return total / weights
}

// maxMixResidual is the part of the ends' difference that a mix may leave unexplained in a block.
const maxMixResidual = 0.15
