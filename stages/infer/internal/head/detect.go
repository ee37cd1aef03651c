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
	// maxCandidates, if above 0, is the number of a picture's best candidates that count.
	maxCandidates int
	// scoresAreSquared is set where a detection's score is the square root of what the scan gives.
	scoresAreSquared bool
	// isRotated is set where the decoded extras are a box's corners. Otherwise they are landmarks.
	isRotated bool
	// detail is nil unless the detector gives key points or masks.
	detail detail
}

func (l *layout) add(layer scan.Layer, decoder boxDecoder) {
	l.layers = append(l.layers, layer)
	l.decoders = append(l.decoders, decoder)
}

// detect scans a batch's outputs for candidates, and turns the candidates into each picture's detections.
func (l *layout) detect(batch Batch, options Options) ([]Result, error) {
	outputs, err := batch.outputs()
	if err != nil {
		return nil, err
	}
	minScore := options.Threshold
	if l.scoresAreSquared {
		minScore *= minScore
	}
	found, err := outputs.Scan(l.layers, len(batch.Geometries), float32(minScore))
	if err != nil {
		return nil, err
	}
	results, anchors := l.results(found, batch, options)
	if l.detail == nil {
		return results, nil
	}
	return results, addDetail(l.detail, results, anchors, batch, outputs)
}

func (b Batch) outputs() (*scan.Outputs, error) {
	if b.Tensors != nil {
		return scan.OnDevice(b.Tensors)
	}
	return scan.OnHost(b.Arrays), nil
}

// results takes a batch's candidates in any order. It returns each picture's result, and its detections' anchors.
func (l *layout) results(found []scan.Candidate, batch Batch, options Options) (results []Result, anchors [][]int32) {
	// Layer, anchor and class break ties, since the kernel gives candidates in any order.
	slices.SortFunc(found, func(a, b scan.Candidate) int {
		if a.Row != b.Row {
			return int(a.Row - b.Row)
		}
		return cmp.Or(cmp.Compare(b.Score, a.Score), int(a.Layer-b.Layer), int(a.Anchor-b.Anchor), int(a.Class-b.Class))
	})
	results = make([]Result, len(batch.Geometries))
	anchors = make([][]int32, len(batch.Geometries))
	for row, geometry := range batch.Geometries {
		end := sort.Search(len(found), func(i int) bool { return int(found[i].Row) > row })
		if !slices.ContainsFunc(found[:end], hasNaNOrInf) {
			results[row].Detections, anchors[row] = l.detections(found[:end], geometry, options.forRow(row))
		}
		found = found[end:]
	}
	return results, anchors
}

// detections takes one picture's candidates, best first. It moves them into the picture's pixels, and applies NMS
// within each class.
func (l *layout) detections(found []scan.Candidate, geometry convert.Geometry, options Options) ([]Detection, []int32) {
	if l.maxCandidates > 0 {
		found = found[:min(len(found), l.maxCandidates)]
	}
	detections := []Detection{}
	var anchors []int32
	byClass := map[int32]*nms{}
	for i := range found {
		c := &found[i]
		if !options.wants(int(max(c.Class, 0))) {
			continue
		}
		d := l.decode(c, geometry)
		clipped := d.Box.Intersect(BoxOf(geometry.Picture))
		if clipped.Area() == 0 {
			continue
		}
		if l.needsNMS {
			if byClass[c.Class] == nil {
				byClass[c.Class] = &nms{maxIoU: options.IoU}
			}
			if !l.survives(d, byClass[c.Class]) {
				continue
			}
		}
		d.Box = clipped
		detections = append(detections, d)
		anchors = append(anchors, c.Anchor)
	}
	return detections, anchors
}

func (l *layout) survives(d Detection, suppression *nms) bool {
	if l.isRotated {
		return suppression.keepRotated(d.Corners)
	}
	return suppression.keep(d.Box)
}

// decode returns a candidate's detection, which is not yet clipped.
func (l *layout) decode(c *scan.Candidate, geometry convert.Geometry) Detection {
	toPicture := func(x, y float32) (float64, float64) { return geometry.ToPicture(float64(x), float64(y)) }
	points := func(count int32) (all [][2]float64) {
		for point := range slices.Chunk(c.Extra[:2*count], 2) {
			x, y := toPicture(point[0], point[1])
			all = append(all, [2]float64{x, y})
		}
		return all
	}
	l.decoders[c.Layer](c)
	d := Detection{Class: Class{Index: int(max(c.Class, 0)), Score: float64(c.Score)}}
	if l.scoresAreSquared {
		d.Score = math.Sqrt(d.Score)
	}
	d.Box[0], d.Box[1] = toPicture(c.Box[0], c.Box[1])
	d.Box[2], d.Box[3] = toPicture(c.Box[2], c.Box[3])
	if l.isRotated {
		d.Corners = points(4)
	} else {
		d.Landmarks = points(l.layers[c.Layer].Extras / 2)
	}
	return d
}

func hasNaNOrInf(c scan.Candidate) bool {
	return isNaNOrInf(c.Score) || slices.ContainsFunc(c.Box[:], isNaNOrInf) || slices.ContainsFunc(c.Extra[:], isNaNOrInf)
}

func isNaNOrInf(x float32) bool {
	const exponent = 0x7F800000
	return math.Float32bits(x)&exponent == exponent
}
