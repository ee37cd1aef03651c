package main

import (
	"github.com/vidinfer/vidinfer/interop"
)

// columns describes a batch's rows. It has a list for each field, with an item for each row.
type columns map[string][]any

func (c columns) add(name string, value any) { c[name] = append(c[name], value) }

func (c columns) addStamp(stamp interop.Stamp) {
	c.add("inputs", stamp.Input)
	c.add("frames", stamp.Number)
	c.add("times", float64(stamp.Time)/1e9)
	c.add("dropped", stamp.Dropped)
	c.add("gaps", stamp.Gap)
}

func (j *job) batchOf(rows columns, tensors ...*interop.Tensor) (event, error) {
	e := event{Kind: "result", Value: rows}
	for _, inner := range tensors {
		t, err := share(inner, j.staysOnCUDA)
		if err != nil {
			e.release()
			return event{}, err
		}
		e.Tensors = append(e.Tensors, t)
	}
	return e, nil
}
