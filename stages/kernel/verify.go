package kernel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// plan is what the validators made of some formats.
type plan struct {
	// all adds the outputs that a run makes to those given.
	given, all Formats
	items      [3]int
}

// Verify runs the validators on the formats of what a run will be given, and returns those with the formats of the
// outputs that it will make. Input scalars need none. [Kernel.Run] does the same where it must, so this is only for
// failing before frames flow.
func (k *Kernel) Verify(given Formats) (Formats, error) {
	plan, err := k.verify(given)
	if err != nil {
		return nil, k.named(err)
	}
	return plan.all.clone(), nil
}

func (k *Kernel) verify(given Formats) (*plan, error) {
	given, err := k.resolve(given)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.verified != nil && maps.EqualFunc(k.verified.given, given, Format.equal) {
		return k.verified, nil
	}
	p := &plan{given: given}
	if p.all, err = k.validate(given); err != nil {
		return nil, err
	}
	if p.items, err = k.workItems(p.all); err != nil {
		return nil, err
	}
	k.verified = p
	return p, nil
}

func checkNames[V any](params []Param, given map[string]V) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(params, func(p Param) bool { return p.Name == name }) {
			return fmt.Errorf("it has no parameter %q", name)
		}
	}
	return nil
}

var errMissing = errors.New("it is required, and was not given")

func (k *Kernel) resolve(given Formats) (Formats, error) {
	resolved := Formats{}
	if err := checkNames(k.params, given); err != nil {
		return nil, err
	}
	for _, p := range k.params {
		var err error
		switch format, isGiven := given[p.Name]; {
		case isGiven || p.byValue():
			resolved[p.Name], err = p.resolve(format)
		case !p.Optional && (p.Direction != Out || p.Output == nil && p.Kind != Scalar):
			err = errMissing
		}
		if err != nil {
			return nil, p.named(err)
		}
	}
	return resolved, nil
}

// validate runs every input validator, and then every output validator. Each gets a copy of the formats.
func (k *Kernel) validate(given Formats) (Formats, error) {
	all, inputs := given.clone(), given.clone()
	for _, p := range k.params {
		if format, isGiven := given.clone()[p.Name]; isGiven && p.Accept != nil {
			if err := p.Accept(format); err != nil {
				return nil, p.named(fmt.Errorf("%v is refused: %w", given[p.Name], err))
			}
		}
		if p.Direction == Out {
			delete(inputs, p.Name)
		}
	}
	for _, p := range k.params {
		format, isGiven := given[p.Name]
		if p.Direction != Out || isGiven && p.Output == nil || !isGiven && p.Optional {
			continue
		}
		want, err := p.wanted(inputs.clone())
		if err == nil && isGiven && !format.equal(want) {
			err = fmt.Errorf("it is %v, and must be %v", format, want)
		}
		if err != nil {
			return nil, p.named(err)
		}
		all[p.Name] = want
	}
	return all, nil
}

func (p Param) wanted(inputs Formats) (want Format, err error) {
	if p.Output != nil {
		if want, err = p.Output(inputs); err != nil {
			return want, err
		}
	}
	if want, err = p.resolve(want); err != nil {
		return want, fmt.Errorf("from its output validator: %w", err)
	}
	return want, nil
}

func (k *Kernel) workItems(all Formats) ([3]int, error) {
	items, size := [3]int{1, 1, 1}, k.defaultWork(all)
	if k.work != nil {
		size = k.work(all.clone())
	}
	if len(size) == 0 || len(size) > len(items) || product(size) == 0 {
		return items, fmt.Errorf("work size %v: want one to three numbers from 1, and 2^40 work-items at most", size)
	}
	copy(items[:], size)
	return items, nil
}

func (k *Kernel) defaultWork(all Formats) []int {
	for _, p := range k.params {
		if format := all[p.Name]; format.Pixels != "" {
			return []int{format.Width, format.Height}
		}
	}
	for _, p := range k.params {
		if format := all[p.Name]; len(format.Shape) > 0 {
			return []int{product(format.Shape)}
		}
	}
	return []int{1}
}
