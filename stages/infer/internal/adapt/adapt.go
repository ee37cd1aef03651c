// Package adapt holds what the engines share: the names of their devices, and the session that binds tensors.
package adapt

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// The kinds of place.
const (
	CPU = "cpu"
	GPU = "gpu"
	NPU = "npu"
)

// Place is where an engine runs.
type Place struct {
	Kind  string
	Index int
}

var placeName = regexp.MustCompile(`^(?:(cpu|npu)|(gpu)(?::(\d{1,4}))?)$`)

// ParsePlace reads cpu, gpu[:N] or npu, and checks the precision that goes with the place.
func ParsePlace(name string, precision infer.Precision) (Place, error) {
	parts := placeName.FindStringSubmatch(name)
	if parts == nil {
		return Place{}, fmt.Errorf("unknown engine device %q: want auto, cpu, gpu[:N] or npu", name)
	}
	index, _ := strconv.Atoi(parts[3]) // no number means 0
	place := Place{Kind: parts[1] + parts[2], Index: index}
	return place, choice.Check("precision", precision, infer.AutoPrecision, infer.F32, infer.F16, infer.BF16)
}

func (p Place) String() string {
	if p.Kind == GPU {
		return fmt.Sprint(GPU, ":", p.Index)
	}
	return p.Kind
}
