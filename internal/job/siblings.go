package job

import (
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
)

const (
	// bytesWorthAGPU is about how much video one GPU decodes in the time that another takes to start.
	bytesWorthAGPU = 64 << 20
	// Opening a file costs something too, so a small file counts as minFileBytes. A URL's size is not known.
	minFileBytes = bytesWorthAGPU / 80
	urlBytes     = bytesWorthAGPU / 20
)

// Siblings names the other GPUs of the job's own model, as many as its inputs are worth.
func (j *Job) Siblings() []string {
	if j.Device.IsCPU() || len(j.Inputs) < 2 {
		return nil
	}
	return siblingsAmong(discover.GPUs(j.Device.Kind()), j.Device.Name(), j.Inputs)
}

func siblingsAmong(gpus []discover.Entry, ownName string, inputs []source.Input) (names []string) {
	own := slices.IndexFunc(gpus, func(gpu discover.Entry) bool { return gpu.Name == ownName })
	if own < 0 {
		return nil
	}
	for i, gpu := range gpus {
		if i != own && gpu.Model == gpus[own].Model {
			names = append(names, gpu.Name)
		}
	}
	worth := gpusWorth(inputs, len(names)+1)
	return names[:max(min(worth, len(inputs))-1, 0)]
}

// gpusWorth is the number of GPUs, up to limit, that the inputs would keep busy.
func gpusWorth(inputs []source.Input, limit int) int {
	var bytes int64
	for _, in := range inputs {
		if info, err := os.Stat(in.Path); err == nil {
			bytes += max(info.Size(), minFileBytes)
		} else {
			bytes += urlBytes
		}
		if bytes >= int64(limit)*bytesWorthAGPU {
			return limit
		}
	}
	return int(bytes / bytesWorthAGPU)
}
