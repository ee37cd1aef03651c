package infer

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"sort"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// detect runs a detector on a tensor whose first rows have those geometries.
func (r *Runner) detect(input *interop.Tensor, size image.Point, geometries []convert.Geometry) ([]Result, error) {
	layers, found, err := r.candidates(input, size, len(geometries))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(b.score, a.score), cmp.Compare(a.layer, b.layer), cmp.Compare(a.anchor, b.anchor))
	})
	results := make([]Result, len(geometries))
	for row, geometry := range geometries {
		end := sort.Search(len(found), func(i int) bool { return int(found[i].row) > row })
		// The result of a picture with NaN stays empty.
		if !slices.ContainsFunc(found[:end], candidate.isBroken) {
			results[row].Detections = r.detections(layers, found[:end], geometry)
		}
		found = found[end:]
	}
	return results, nil
}

// candidates leaves the outputs on the device where it can. That needs their shapes, which a run on the host teaches.
func (r *Runner) candidates(input *interop.Tensor, size image.Point, rows int) ([]layer, []candidate, error) {
	tensors, err := r.newOutputs(input.Device(), size)
	defer tensors.Release()
	if err != nil {
		return nil, nil, err
	}
	if tensors != nil {
		if err := r.request(func() error { return r.session.(DeviceSession).RunInto(input, tensors) }); err != nil {
			return nil, nil, err
		}
		known, _ := r.outputsBySize.Load(size)
		layers := known.(deviceOutputs).layers
		scanner := scanOnDevice
		if input.Device().IsCPU() {
			scanner = scanInPlace
		}
		found, err := scanner(layers, tensors, rows, float32(r.threshold))
		return layers, found, err
	}

	outputs, err := r.run(input)
	if err != nil {
		return nil, nil, err
	}
	layers, err := r.layers(portsOf(outputs), size)
	if err != nil {
		return nil, nil, err
	}
	r.learn(size, outputs, layers)
	return layers, scanOnHost(layers, outputs, rows, float32(r.threshold)), nil
}

// learn leaves out what may vary in shape: batches that are not padded, and final boxes, which are few anyway.
func (r *Runner) learn(size image.Point, outputs []Array, layers []layer) {
	if _, onDevice := r.session.(DeviceSession); onDevice && r.padded && canScan(portsOf(outputs)) && layers[0].activation != labelled {
		r.outputsBySize.Store(size, deviceOutputs{portsOf(outputs), layers})
	}
}

type deviceOutputs struct {
	ports  []Port
	layers []layer
}

// newOutputs returns nothing where the outputs for that size must go to the host. What it made is to be released, also
// after a failure.
func (r *Runner) newOutputs(device *interop.Device, size image.Point) (tensors pipeline.Items[*interop.Tensor], err error) {
	known, _ := r.outputsBySize.Load(size)
	outputs, _ := known.(deviceOutputs)
	for _, port := range outputs.ports {
		tensor, err := device.NewTensor(port.DType, port.Shape...)
		if err != nil {
			return tensors, err
		}
		tensors = append(tensors, tensor)
	}
	return tensors, nil
}

func (r *Runner) layers(outputs []Port, size image.Point) ([]layer, error) {
	layers, err := r.reading.layers(outputs, size)
	if errors.Is(err, errOther) {
		return nil, fmt.Errorf("at %dx%d its outputs are %s, which are not those of the head %s", size.X, size.Y, describe(outputs), r.reading.head)
	}
	return layers, err
}

// detections takes one picture's candidates, best first.
func (r *Runner) detections(layers []layer, found []candidate, geometry convert.Geometry) []Detection {
	detections, kept, limit := []Detection{}, map[int32][]Box{}, cmp.Or(r.config.IoU, defaultIoU)
	toPicture := func(x, y float32) (float64, float64) { return geometry.ToPicture(float64(x), float64(y)) }
	for _, c := range found {
		class, wanted := r.classes.class(int(max(c.class, 0)), float64(c.score))
		if !wanted {
			continue
		}
		layers[c.layer].decode(&c)
		var box Box
		box[0], box[1] = toPicture(c.box[0], c.box[1])
		box[2], box[3] = toPicture(c.box[2], c.box[3])
		if r.reading.suppress && slices.ContainsFunc(kept[c.class], func(better Box) bool { return box.IoU(better) > limit }) {
			continue
		}
		d := Detection{Class: class, Box: box.Intersect(BoxOf(geometry.Picture))}
		if d.Box.Area() == 0 {
			continue
		}
		for point := range slices.Chunk(c.extra[:layers[c.layer].extras], 2) {
			x, y := toPicture(point[0], point[1])
			d.Landmarks = append(d.Landmarks, [2]float64{x, y})
		}
		detections, kept[c.class] = append(detections, d), append(kept[c.class], box)
	}
	return detections
}

// isBroken reports whether the model gave NaN or infinity for a candidate.
func (c candidate) isBroken() bool {
	isBad := func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }
	return isBad(c.score) || slices.ContainsFunc(c.box[:], isBad) || slices.ContainsFunc(c.extra[:], isBad)
}
