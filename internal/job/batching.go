package job

import (
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// Batching says when a batch of frames is full.
type Batching = pipeline.BatchConfig[*interop.Frame]

const (
	// BatchDeadline is how long a batch of the default size waits for a slow input.
	BatchDeadline = 100 * time.Millisecond

	// A default batch of tensors has maxTensorFrames frames, or fewer where those would pass the device's bytes. A GPU
	// needs much work to fill it. A CPU gains nothing by that, and loses its cache.
	maxTensorFrames              = 32
	gpuBatchBytes, cpuBatchBytes = 256 << 20, 4 << 20

	// A default batch of motion has maxPairs pairs, or fewer where those would pass the device's pixels. Each input in
	// a batch has its last picture prepared again, so larger batches waste less.
	maxPairs                         = 64
	gpuMotionPixels, cpuMotionPixels = 64 * 1920 * 1088, 8 * 1920 * 1088
)

// BatchBytes is the size of a default batch of tensors.
func (j *Job) BatchBytes() int {
	if j.Device.IsCPU() {
		return cpuBatchBytes
	}
	return gpuBatchBytes
}

// FrameBytes is about the size of a frame or of its row of a tensor, whichever is larger. The spec is resolved.
func FrameBytes(spec convert.Spec, frame *interop.Frame) int {
	return max(3*spec.Width*spec.Height*spec.DType.ByteSize(), 2*frame.Width*frame.Height)
}

// TensorBatching gathers just Batch frames, or by default as many as suit the device. specOf gives a frame's resolved
// spec.
func (j *Job) TensorBatching(specOf func(*interop.Frame) convert.Spec) Batching {
	if j.Batch > 0 {
		return Batching{Size: j.Batch}
	}
	return Batching{Size: maxTensorFrames, Deadline: BatchDeadline, Weight: func(frame *interop.Frame) int {
		return compute.CeilDiv(maxTensorFrames*FrameBytes(specOf(frame), frame), j.BatchBytes())
	}}
}

// MotionBatching is TensorBatching for motion search.
func (j *Job) MotionBatching() Batching {
	if j.Batch > 0 {
		return Batching{Size: min(j.Batch, motion.MaxRequests)}
	}
	maxPixels := gpuMotionPixels
	if j.Device.IsCPU() {
		maxPixels = cpuMotionPixels
	}
	return Batching{Size: maxPairs, Deadline: BatchDeadline, Weight: func(frame *interop.Frame) int {
		return compute.CeilDiv(maxPairs*frame.Size().X*frame.Size().Y, maxPixels)
	}}
}
