package kernel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// plan is the validators' result for one set of given formats.
type plan struct {
	given Formats
	// all holds the given formats, and also the formats of the outputs that a run creates.
	all Formats
	// items is the number of work-items along each axis.
	items [3]int
}

// Verify calls the validators on the formats of the arguments that a run will be given. Input scalars need no format.
// It returns the given formats together with the formats of the outputs that the run will create.
//
// [Kernel.Run] verifies its arguments itself, so Verify is needed only to fail early, before there are any frames.
func (k *Kernel) Verify(given Formats) (Formats, error) {
	plan, err := k.verify(given)
	if err != nil {
		return nil, k.named(err)
	}
	return plan.all.clone(), nil
}

// verify returns the plan for some formats. It calls the validators only if the formats differ from the cached plan's.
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
	all, err := k.validate(given)
	if err != nil {
		return nil, err
	}
	items, err := k.workItems(all)
	if err != nil {
		return nil, err
	}
	k.verified = &plan{given: given, all: all, items: items}
	return k.verified, nil
}

// checkNames refuses a key that is not the name of a parameter.
func checkNames[V any](params []Param, given map[string]V) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(params, func(p Param) bool { return p.Name == name }) {
			return fmt.Errorf("it has no parameter %q", name)
		}
	}
	return nil
}

var errMissing = errors.New("it is required, and was not given")

// resolve checks that every required parameter is given, and fills in the defaults of the given formats.
func (k *Kernel) resolve(given Formats) (Formats, error) {
	if err := checkNames(k.params, given); err != nil {
		return nil, err
	}
	resolved := Formats{}
	for _, p := range k.params {
		format, isGiven := given[p.Name]
		if !isGiven && !p.byValue() {
			if p.Optional || p.canBeCreated() {
				continue
			}
			return nil, p.named(errMissing)
		}
		format, err := p.resolve(format)
		if err != nil {
			return nil, p.named(err)
		}
		resolved[p.Name] = format
	}
	return resolved, nil
}

// canBeCreated reports whether the parameter is an output whose format a run can work out.
func (p Param) canBeCreated() bool {
	return p.Direction == Out && (p.Output != nil || p.Kind == Scalar)
}

// validate calls every input validator, and then every output validator. It returns the given formats together with
// the formats of the outputs to create. Each validator gets its own copy of the formats, which it may change freely.
func (k *Kernel) validate(given Formats) (Formats, error) {
	for _, p := range k.params {
		format, isGiven := given[p.Name]
		if !isGiven || p.Accept == nil {
			continue
		}
		if err := p.Accept(format.clone()); err != nil {
			return nil, p.named(fmt.Errorf("%v is refused: %w", format, err))
		}
	}

	inputs := given.clone()
	for _, p := range k.params {
		if p.Direction == Out {
			delete(inputs, p.Name)
		}
	}
	all := given.clone()
	for _, p := range k.params {
		format, isGiven := given[p.Name]
		mustCheck := isGiven && p.Output != nil
		mustCreate := !isGiven && p.Direction == Out && !p.Optional
		if !mustCheck && !mustCreate {
			continue
		}
		want, err := p.outputFormat(inputs.clone())
		if err != nil {
			return nil, p.named(err)
		}
		if mustCheck && !format.equal(want) {
			return nil, p.named(fmt.Errorf("it is %v, and must be %v", format, want))
		}
		all[p.Name] = want
	}
	return all, nil
}

// outputFormat returns the format that an output must have. A scalar needs no output validator.
func (p Param) outputFormat(inputs Formats) (Format, error) {
	var stated Format
	if p.Output != nil {
		var err error
		stated, err = p.Output(inputs)
		if err != nil {
			return Format{}, err
		}
	}
	resolved, err := p.resolve(stated)
	if err != nil {
		return Format{}, fmt.Errorf("from its output validator: %w", err)
	}
	return resolved, nil
}

func (k *Kernel) workItems(all Formats) ([3]int, error) {
	items := [3]int{1, 1, 1}
	size := k.defaultWork(all)
	if k.work != nil {
		size = k.work(all.clone())
	}
	if len(size) == 0 || len(size) > len(items) || product(size) == 0 {
		return items, fmt.Errorf("work size %v: want one to three numbers from 1, and 2^40 work-items at most", size)
	}
	copy(items[:], size)
	return items, nil
}

// defaultWork is the default of Config.Work.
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
