package infer

import (
	"cmp"
	"errors"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/extra"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

var errOneInputOnly = errors.New("the engine's session takes one input: it needs the method of infer.MultiInputSession")

// extraPorts returns a model's extra inputs, with the shapes that they have beside tensors of some rows.
func (l *loader) extraPorts(model *Model, rows int) ([]Port, error) {
	const varies = -1
	size := image.Pt(cmp.Or(l.preprocessing.Width, varies), cmp.Or(l.preprocessing.Height, varies))
	shaped, err := extra.Ports(innerPorts(model.ExtraInputs), extra.Batch{Size: size, Rows: rows})
	return publicPorts(shaped), err
}

// forBatch returns the loaded model with a session that also passes a batch's extra inputs. The result shares the
// engine's requests with m, and needs no closing.
func (m *loadedModel) forBatch(b batch) (*loadedModel, error) {
	if len(m.extraInputs) == 0 {
		return m, nil
	}
	described := extra.Batch{Size: b.size(), Rows: len(b.clips)}
	if m.needsWholeBatch {
		described.Rows = m.batch
	}
	for _, geometry := range b.geometries() {
		described.Pictures = append(described.Pictures, geometry.Tensor)
	}
	made, err := extra.Make(m.extraInputs, described)
	if err != nil {
		return nil, err
	}
	arrays := make([]Array, len(made))
	for i, array := range made {
		arrays[i] = Array(array)
	}
	bound := *m
	bound.session = m.session.(MultiInputSession).WithInputs(arrays)
	if m.worksOnDevice() && !bound.worksOnDevice() {
		return nil, errors.New("the engine's session is an infer.DeviceSession, and what its WithInputs returns is not")
	}
	return &bound, nil
}

// outputGeometries says where each clip's picture lies in the coordinates of the model's outputs. A model that reads a
// mask of the padding gives boxes as fractions of the picture alone, as if the picture filled the tensor.
func (m *loadedModel) outputGeometries(b batch) []convert.Geometry {
	geometries := b.geometries()
	if m.readsMask {
		for i := range geometries {
			geometries[i].Tensor = geometries[i].Tensor.Union(image.Rectangle{Max: b.size()})
		}
	}
	return geometries
}

// readsMask reports whether the model's outputs depend on a mask of the padding. Some exports only declare the mask.
func (l *loader) readsMask() bool {
	return modelio.Find(l.description.ExtraInputs, extra.MaskName) >= 0 &&
		!slices.Contains(l.description.UnusedInputs, extra.MaskName)
}
