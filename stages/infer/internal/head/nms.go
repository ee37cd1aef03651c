package head

import (
	"math"

	"github.com/vidinfer/vidinfer/internal/base/boxgrid"
)

// nms is non-maximum suppression for one class of one picture. It is offered detections best first, and compares each
// one only with those nearby.
type nms struct {
	maxIoU float64
	// grid indexes the detections that can suppress others. They are in boxes, or in gaussians if they are rotated.
	grid      boxgrid.Grid
	boxes     []Box
	gaussians []gaussian
}

// keep reports whether a box overlaps no kept box by too much. If so, the box becomes a kept box.
func (n *nms) keep(box Box) bool {
	for index := range n.grid.Overlapping(box) {
		if box.IoU(n.boxes[index]) > n.maxIoU {
			return false
		}
	}
	n.grid.Add(box)
	n.boxes = append(n.boxes, box)
	return true
}

// keepRotated reports whether a rotated box overlaps no better box by too much. As in Ultralytics' Fast NMS, a better
// box counts even if it has been dropped itself.
func (n *nms) keepRotated(corners [][2]float64) bool {
	g := gaussianOf(corners)
	reach := g.reach(n.maxIoU)
	isKept := true
	for index := range n.grid.Overlapping(reach) {
		if g.probIoU(n.gaussians[index]) > n.maxIoU {
			isKept = false
			break
		}
	}
	n.grid.Add(reach)
	n.gaussians = append(n.gaussians, g)
	return isKept
}

// ProbIoU returns the similarity, from 0 to 1, of two rotated boxes that are given by their corners. It is 1 less the
// Hellinger distance between two Gaussians that have the boxes' means and covariances.
func ProbIoU(a, b [][2]float64) float64 { return gaussianOf(a).probIoU(gaussianOf(b)) }

// gaussian is a mean and a covariance matrix.
type gaussian struct{ x, y, xx, xy, yy float64 }

// gaussianOf returns the moments of the points in a parallelogram, which is what a stretch makes of a rotated box.
func gaussianOf(corners [][2]float64) gaussian {
	const uniformVariance = 1.0 / 12 // of the numbers from 0 to 1
	g := gaussian{x: (corners[0][0] + corners[2][0]) / 2, y: (corners[0][1] + corners[2][1]) / 2}
	for _, neighbour := range [2][2]float64{corners[1], corners[3]} {
		dx, dy := neighbour[0]-corners[0][0], neighbour[1]-corners[0][1]
		g.xx += dx * dx * uniformVariance
		g.xy += dx * dy * uniformVariance
		g.yy += dy * dy * uniformVariance
	}
	return g
}

func (g gaussian) determinant() float64 { return g.xx*g.yy - g.xy*g.xy }

func (g gaussian) probIoU(other gaussian) float64 {
	if g.determinant() <= 0 || other.determinant() <= 0 {
		return 0
	}
	mean := gaussian{xx: (g.xx + other.xx) / 2, xy: (g.xy + other.xy) / 2, yy: (g.yy + other.yy) / 2}
	dx, dy := g.x-other.x, g.y-other.y
	squaredMahalanobis := (mean.yy*dx*dx - 2*mean.xy*dx*dy + mean.xx*dy*dy) / mean.determinant()
	shapeRatio := mean.determinant() / math.Sqrt(g.determinant()*other.determinant())
	bhattacharyya := max(squaredMahalanobis/8+math.Log(shapeRatio)/2, 0)
	return 1 - math.Sqrt(1-math.Exp(-bhattacharyya))
}

// reach returns a box about the mean. Two Gaussians whose ProbIoU is above minIoU have reaches that overlap, because
// along either axis their Bhattacharyya distance is at least (d / 2(σ₁+σ₂))², for means that are d apart.
func (g gaussian) reach(minIoU float64) Box {
	maxBhattacharyya := -math.Log(minIoU * (2 - minIoU))
	across, down := 2*math.Sqrt(maxBhattacharyya*g.xx), 2*math.Sqrt(maxBhattacharyya*g.yy)
	return Box{g.x - across, g.y - down, g.x + across, g.y + down}
}
