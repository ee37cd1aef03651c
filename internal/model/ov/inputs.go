package ov

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

// matchInputs returns, for each of a model's inputs in the library's order, its index among the given ports. The
// library may leave out an input that the model does not read.
func matchInputs(model uintptr, given []modelio.Port) ([]int, error) {
	var count int
	if err := api.CountInputs(model, &count).err(); err != nil {
		return nil, err
	}
	if count == 1 && len(given) == 1 {
		return []int{0}, nil // an only input needs no name
	}
	// A tensor may have several names, so both sides are compared by the name that the library prefers.
	preferred := make([]string, len(given))
	for i, port := range given {
		preferred[i] = nameOf(func(found *uintptr) status { return api.InputByName(model, port.Name, found) })
	}
	indices := make([]int, count)
	for i := range indices {
		name := nameOf(func(found *uintptr) status { return api.InputByIndex(model, i, found) })
		indices[i] = slices.Index(preferred, name)
		if name == "" || indices[i] < 0 {
			return nil, fmt.Errorf("its input %d, named %q, is none of %s", i, name, modelio.Describe(given))
		}
	}
	return indices, nil
}

// nameOf returns the name of the port that find gives, or "" if there is no such port or it has no name.
func nameOf(find func(port *uintptr) status) string {
	var port uintptr
	if find(&port) != 0 {
		return ""
	}
	defer api.FreePort(port)
	var name *byte
	if api.PortName(port, &name) != 0 {
		return ""
	}
	return takeString(name)
}

// reshape gives a model's inputs the shapes of the given ports, all at once, since the shapes must agree with each
// other. indices are from matchInputs.
func reshape(model uintptr, indices []int, given []modelio.Port) error {
	if len(indices) == 0 {
		return errors.New("it reads none of its inputs")
	}
	ports := make([]int, len(indices))
	shapes := make([]partialShape, len(indices))
	for i, index := range indices {
		var dims []dimension
		for _, length := range given[index].Shape {
			dims = append(dims, dimension{min: max(length, 0), max: length}) // a maximum of −1 means no limit
		}
		ports[i] = i
		shapes[i] = partialShape{rank: dimension{len(dims), len(dims)}, dims: &dims[0]}
	}
	return api.Reshape(model, &ports[0], &shapes[0], len(shapes)).err()
}
