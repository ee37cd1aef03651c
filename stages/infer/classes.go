package infer

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// classes names a model's classes, and knows which are reported.
type classes struct {
	labels []string
	// wanted is nil for all.
	wanted map[int]bool
}

func (c classes) class(index int, score float64) (_ Class, wanted bool) {
	label := strconv.Itoa(index)
	if index < len(c.labels) && c.labels[index] != "" {
		label = c.labels[index]
	}
	return Class{index, label, score}, c.wanted == nil || c.wanted[index]
}

// newClasses checks the labels against the outputs. A note says why the classes have no names.
func newClasses(m *Model, config Config, r reading) (c classes, note string, err error) {
	fits := func(labels []string) bool {
		return labels != nil && (r.classes == 0 || len(labels) == r.classes || r.background && len(labels) == r.classes+1)
	}
	switch {
	case r.head == Raw:
		return c, "", nil
	case config.Labels != nil && !fits(config.Labels):
		return c, "", fmt.Errorf("it has %d classes, and %d labels were given", r.classes, len(config.Labels))
	case config.Labels != nil:
		c.labels = config.Labels
	case r.head == YuNet:
		c.labels = []string{"face"}
	case fits(m.Labels):
		c.labels = m.Labels
	case m.Labels != nil:
		note = fmt.Sprintf("its files name %d classes and it has %d, so labels are numbers: give %s", len(m.Labels), r.classes, config.flag("labels"))
	default:
		note = "its files name no classes, so labels are numbers: give " + config.flag("labels")
	}
	if config.Classes != nil {
		c.wanted = map[int]bool{}
	}
	for _, name := range config.Classes {
		if err := c.want(name, r.classes); err != nil {
			return c, "", fmt.Errorf("%w; %s", err, cmp.Or(note, "its first are "+strings.Join(c.labels[:min(len(c.labels), 10)], ", ")))
		}
	}
	return c, note, nil
}

func (c classes) want(name string, count int) error {
	name, found := strings.TrimSpace(name), false
	for index, label := range c.labels {
		if first, _, _ := strings.Cut(label, ","); name != "" && (strings.EqualFold(label, name) || strings.EqualFold(first, name)) {
			c.wanted[index], found = true, true
		}
	}
	if index, err := strconv.Atoi(name); !found && err == nil && index >= 0 && (index < count || count == 0) {
		c.wanted[index], found = true, true
	}
	if !found {
		return fmt.Errorf("it has no class %q", name)
	}
	return nil
}
