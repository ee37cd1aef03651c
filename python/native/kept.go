package main

import (
	"encoding/json"
	"image"
	"sync"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
)

// kept holds what is opened once for the process, since calls are many and often short.
type kept[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

func (k *kept[T]) get(key string, open func() (T, error)) (value T, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	value, isOpen := k.values[key]
	if isOpen {
		return value, nil
	}
	if value, err = open(); err == nil {
		k.values[key] = value
	}
	return value, err
}

var (
	devices  = kept[*interop.Device]{values: map[string]*interop.Device{}}
	samplers = kept[*vidinfer.Sampler]{values: map[string]*vidinfer.Sampler{}}
)

func deviceNamed(name string) (*interop.Device, error) {
	return devices.get(name, func() (device *interop.Device, err error) {
		device, _, err = discover.Open(name)
		return device, err
	})
}

// samplerFor takes a config that is on its device. Clips differ in selection and region alone.
func samplerFor(config vidinfer.Config) (*vidinfer.Sampler, error) {
	config.Source.Selection, config.Source.ROI = source.Selection{}, image.Rectangle{}
	key, err := json.Marshal([]any{config.Device, config.Source, config.Jobs})
	if err != nil {
		return nil, err
	}
	return samplers.get(string(key), func() (*vidinfer.Sampler, error) {
		return vidinfer.NewSampler(vidinfer.Config{OwnDevice: config.OwnDevice, Source: config.Source, Jobs: config.Jobs})
	})
}
