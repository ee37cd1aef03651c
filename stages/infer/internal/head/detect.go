package head

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// layout tells where a detector's outputs hold what, for one size of picture. Every detector's Decode builds a layout
// and calls its detect method.
type layout struct {
	layers []scan.Layer
	// decoders holds the box decoder of each layer.
	decoders []boxDecoder
	// needsNMS is set where the detector finds each object many times.
	needsNMS bool
}

func (l *layout) add(layer scan.Layer, decoder boxDecoder) {
	l.layers = append(l.layers, layer)
	l.decoders = append(l.decoders, decoder)
}

// detect scans a batch's outputs for candidates, and turns the candidates into each picture's detections.
func (l *layout) detect(batch Batch, options Options) ([]Result, error) {
	found, err := l.candidates(batch, float32(options.Threshold))
	if err != nil {
		return nil, err
	}
	// Layer and anchor break ties, since the kernel gives candidates in any order.
	slices.SortFunc(found, func(a, b scan.Candidate) int {
		return cmp.Or(
			cmp.Compare(a.Row, b.Row), cmp.Compare(b.Score, a.Score),
			cmp.Compare(a.Layer, b.Layer), cmp.Compare(a.Anchor, b.Anchor),
		)
	})
	results := make([]Result, len(batch.Geometries))
	for row, geometry := range batch.Geometries {
		end := sort.Search(len(found), func(i int) bool { return int(found[i].Row) > row })
		if !slices.ContainsFunc(found[:end], hasNaNOrInf) {
			results[row].Detections = l.detections(found[:end], geometry, options)
		}
		found = found[end:]
	}
	return results, nil
}

func (l *layout) candidates(batch Batch, minScore float32) ([]scan.Candidate, error) {
	rows := len(batch.Geometries)
	if batch.Tensors != nil {
		return scan.OnDevice(l.layers, batch.Tensors, rows, minScore)
	}
	return scan.OnHost(l.layers, batch.Arrays, rows, minScore), nil
}

// detections takes one picture's candidates, best first. It moves them into the picture's pixels, and applies NMS
// within each class.
func (l *layout) detections(found []scan.Candidate, geometry convert.Geometry, options Options) []Detection {
	toPicture := func(x, y float32) (float64, float64) { return geometry.ToPicture(float64(x), float64(y)) }
	region := BoxOf(geometry.Picture)
	detections := []Detection{}
	kept := map[int32][]Box{} // by class, and not clipped to the region
	for i := range found {
		c := &found[i]
		class := Class{Index: int(max(c.Class, 0)), Score: float64(c.Score)}
		if !options.wants(class.Index) {
			continue
		}
		l.decoders[c.Layer](c)
		var box Box
		box[0], box[1] = toPicture(c.Box[0], c.Box[1])
		box[2], box[3] = toPicture(c.Box[2], c.Box[3])
		if l.needsNMS && overlapsAny(box, kept[c.Class], options.IoU) {
			continue
		}
		d := Detection{Class: class, Box: box.Intersect(region)}
		if d.Box.Area() == 0 {
			continue
		}
		for point := range slices.Chunk(c.Extra[:l.layers[c.Layer].Extras], 2) {
			x, y := toPicture(point[0], point[1])
			d.Landmarks = append(d.Landmarks, [2]float64{x, y})
		}
		detections = append(detections, d)
		kept[c.Class] = append(kept[c.Class], box)
	}
	return detections
}

func overlapsAny(box Box, others []Box, maxIoU float64) bool {
	return slices.ContainsFunc(others, func(other Box) bool { return box.IoU(other) > maxIoU })
}

func hasNaNOrInf(c scan.Candidate) bool {
	isBad := func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }
	return isBad(c.Score) || slices.ContainsFunc(c.Box[:], isBad) || slices.ContainsFunc(c.Extra[:], isBad)
}
