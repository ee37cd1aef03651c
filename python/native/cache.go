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

// cache holds things that are opened once and never closed, since a process makes many calls, and most are short.
type cache[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

func (c *cache[T]) get(key string, open func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, isOpen := c.values[key]; isOpen {
		return value, nil
	}
	value, err := open()
	if err == nil {
		c.values[key] = value
	}
	return value, err
}

var (
	devices  = cache[*interop.Device]{values: map[string]*interop.Device{}}
	samplers = cache[*vidinfer.Sampler]{values: map[string]*vidinfer.Sampler{}}
)

func deviceNamed(name string) (*interop.Device, error) {
	return devices.get(name, func() (device *interop.Device, err error) {
		device, _, err = discover.Open(name)
		return device, err
	})
}

// samplerFor returns the sampler for a config whose OwnDevice is set. Configs that differ only in selection and region
// share a sampler, since each clip carries its own.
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
