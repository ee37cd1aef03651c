package vidinfer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
)

// bytesWorthAGPU is about what one decodes while another would start.
const bytesWorthAGPU = 64 << 20

// seat is a job's place among those that share some inputs, each on its own device.
type seat struct {
	place, of int
	// files counts the inputs that have been looked at for taking. A file goes to the first job with room.
	files *atomic.Int64
}

// worker is a job and its stage.
type worker[B any] struct {
	*job
	stage[B]
}

// openWorkers makes one for each device. Those that it returns need closing, even with an error.
func openWorkers[B any](config Config, open opener[B]) (workers []worker[B], err error) {
	add := func(device string, optional bool) error {
		config := config
		config.Device = device
		j, build, err := open(config)
		if err != nil {
			return err
		}
		if optional && j.tied {
			j.close()
			return fmt.Errorf("the model would run on %s", j.engine)
		}
		if j.hasLive() {
			j.live = newDispatcher()
		}
		s, err := build()
		if err != nil {
			j.close()
			return err
		}
		workers = append(workers, worker[B]{j, s})
		return nil
	}
	named := strings.Split(config.Device, ",")
	switch {
	case config.OwnDevice != nil:
		named = named[:1]
	case len(named) > 1 && config.Roster != nil:
		return nil, errors.New("a roster serves one device")
	case len(named) > 1 && (slices.Contains(named, "") || slices.Contains(named, "auto")):
		return nil, fmt.Errorf("device %s: %w", config.Device, discover.ErrName)
	}
	for _, name := range named {
		if err := add(name, false); err != nil {
			return workers, err
		}
	}
	first := workers[0].job
	if config.OwnDevice == nil && config.Roster == nil && (config.Device == "" || config.Device == "auto") {
		for _, name := range first.siblings() {
			if err := add(name, true); err != nil {
				first.skipped = append(first.skipped, fmt.Sprintf("%s is not used: %v", name, err))
			}
		}
	}
	files := new(atomic.Int64)
	for place, w := range workers {
		if len(workers) > 1 {
			w.seat, w.Jobs = seat{place, len(workers), files}, min(w.Jobs, max(compute.CeilDiv(len(w.inputs), len(workers)), 1))
		}
	}
	return workers, nil
}

// siblings names the other GPUs of the job's own model, as many as its inputs are worth.
func (j *job) siblings() []string {
	if j.device.IsCPU() || j.tied || len(j.inputs) < 2 {
		return nil
	}
	return siblingsAmong(discover.GPUs(j.device.Kind()), j.device.Name(), j.inputs)
}

func siblingsAmong(gpus []discover.Entry, own string, inputs []source.Input) (names []string) {
	at := slices.IndexFunc(gpus, func(e discover.Entry) bool { return e.Name == own })
	for i, gpu := range gpus {
		if at >= 0 && i != at && gpu.Model == gpus[at].Model {
			names = append(names, gpu.Name)
		}
	}
	// Opening a file costs something too, and the size of a URL's is not known.
	const filesWorthAGPU = 20
	bytes := int64(0)
	for _, in := range inputs {
		if bytes >= int64(len(names)+1)*bytesWorthAGPU {
			break
		}
		if info, err := os.Stat(in.Path); err == nil {
			bytes += max(info.Size(), bytesWorthAGPU/(4*filesWorthAGPU))
		} else {
			bytes += bytesWorthAGPU / filesWorthAGPU
		}
	}
	return names[:min(len(names), len(inputs)-1, max(int(bytes/bytesWorthAGPU)-1, 0))]
}
