package tile

import (
	"math"
	"math/cmplx"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// polygon is convex. Its corners may go around it either way.
type polygon [][2]float64

func polygonOf(b infer.Box) polygon {
	return polygon{{b[0], b[1]}, {b[2], b[1]}, {b[2], b[3]}, {b[0], b[3]}}
}

// cross is positive if the point lies to one side of the line from a to b, and negative if it lies to the other.
func cross(a, b, point [2]float64) float64 {
	return (b[0]-a[0])*(point[1]-a[1]) - (b[1]-a[1])*(point[0]-a[0])
}

// signedArea has the sign that cross gives for the points inside.
func (p polygon) signedArea() (area float64) {
	for i := 2; i < len(p); i++ {
		area += cross(p[0], p[i-1], p[i]) / 2
	}
	return area
}

func (p polygon) area() float64 { return math.Abs(p.signedArea()) }

// clip returns the part that two polygons share, by the Sutherland–Hodgman method.
func (p polygon) clip(window polygon) polygon {
	inward := window.signedArea()
	if inward == 0 {
		return nil
	}
	for i, a := range window {
		b := window[(i+1)%len(window)]
		var kept polygon
		for k, from := range p {
			to := p[(k+1)%len(p)]
			fromDepth, toDepth := inward*cross(a, b, from), inward*cross(a, b, to)
			if fromDepth >= 0 {
				kept = append(kept, from)
			}
			if fromDepth*toDepth < 0 {
				t := fromDepth / (fromDepth - toDepth)
				kept = append(kept, [2]float64{from[0] + t*(to[0]-from[0]), from[1] + t*(to[1]-from[1])})
			}
		}
		p = kept
	}
	return p
}

func (p polygon) iou(other polygon) float64 {
	shared := p.clip(other).area()
	if shared == 0 {
		return 0
	}
	return shared / (p.area() + other.area() - shared)
}

// turned returns the corners, rotated about the origin.
func (p polygon) turned(angle float64) (turned polygon) {
	for _, corner := range p {
		z := complex(corner[0], corner[1]) * cmplx.Rect(1, angle)
		turned = append(turned, [2]float64{real(z), imag(z)})
	}
	return turned
}

// bounds also takes corners that form no polygon.
func (p polygon) bounds() infer.Box {
	bounds := infer.Box{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}
	for _, corner := range p {
		bounds = union(bounds, infer.Box{corner[0], corner[1], corner[0], corner[1]})
	}
	return bounds
}

// grownAround returns a rotated box, grown at its own angle until it holds the points.
func (p polygon) grownAround(points polygon) polygon {
	angle := math.Atan2(p[1][1]-p[0][1], p[1][0]-p[0][0])
	bounds := union(p.turned(-angle).bounds(), points.turned(-angle).bounds())
	if p.signedArea() < 0 { // the corners keep their order
		bounds[1], bounds[3] = bounds[3], bounds[1]
	}
	return polygonOf(bounds).turned(angle)
}
