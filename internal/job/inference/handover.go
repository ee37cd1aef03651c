package inference

import (
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

// gateMotion is the value of infer.Inference.Motion. It names the two frames of its flow, because a stage between the
// gate and the tracker may drop results.
type gateMotion struct {
	flow     *track.Flow
	from, to int
}

// handover gives the gate's flows of one input to a later tracker.
type handover struct{ lastNumber int }

// attach takes each of the input's results in turn, with the flow from the frame before, which may be nil.
func (h *handover) attach(inference *infer.Inference, flow *track.Flow) {
	if flow != nil {
		inference.Motion = gateMotion{flow, h.lastNumber, inference.Frame.Number}
	}
	h.lastNumber = inference.Frame.Number
}
